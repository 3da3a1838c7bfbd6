"""The largest inputs that labctl takes. Each is checked before the memory is spent."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from charset_normalizer import from_bytes

from labctl.core.errors import InputError

# A table of curves, a bench file, a pool file or a layout.
TEXT_BYTES = 4_000_000
MASK_TEXT_BYTES = 60_000_000
IMAGE_PIXELS = 100_000_000
# A data set's or a score file's arrays, unpacked.
ARRAY_BYTES = 4_000_000_000
# A file of curves or of masks, unpacked.
NAMED_ARRAY_BYTES = 500_000_000
# The numbers of a table of curves, or the entries of a MATLAB cell or struct.
TABLE_CELLS = 500_000
# Lists and tables within one another, in TOML or JSON.
NESTING = 32

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def check_arrays(size_bytes: int, source: object, most_bytes: float = math.inf) -> None:
    if size_bytes > (most_bytes := min(most_bytes, ARRAY_BYTES)):
        raise InputError(
            f"{source} unpacks to {size_bytes / 1e9:.1f} GB, and the limit is "
            f"{most_bytes / 1e9:g} GB. Use fewer or smaller images."
        )


def parse_nested(parse: Callable[[str], Any], text: str, where: object) -> Any:
    """What a parser of TOML or JSON makes of the text, unless it is nested too deeply to use."""
    refusal = InputError(f"{where} has lists or tables nested more than {NESTING} deep.")
    try:
        level = [values := parse(text)]
    except RecursionError:
        raise refusal from None
    for _ in range(NESTING + 1):
        nested = (one for one in level if isinstance(one, dict | list))
        level = [
            item for one in nested for item in (one.values() if isinstance(one, dict) else one)
        ]
    if level:
        raise refusal
    return values


def read_text(path: Path | str, where: object, most_bytes: int = TEXT_BYTES) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise InputError(f"{where} is over the limit of {most_bytes / 1e6:g} MB for text.")
    # Left to judge the prose, it misreads short tables. So the first encoding that fits is taken:
    # nobody's Windows-1252 is also valid UTF-8, and UTF-16 fits only behind its byte order mark.
    if not (texts := from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)):
        raise InputError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(min(texts, key=lambda text: _ENCODINGS.index(text.encoding)))

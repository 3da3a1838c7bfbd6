"""The largest inputs that labctl takes. Each is checked before the memory is spent."""

from pathlib import Path

from charset_normalizer import from_bytes

from labctl.core.errors import InputError

# A table of curves, a bench file, a pool file or a layout.
TEXT_BYTES = 4_000_000
MASK_TEXT_BYTES = 60_000_000
IMAGE_PIXELS = 100_000_000
# A data set's or a score file's arrays, unpacked.
ARRAY_BYTES = 4_000_000_000


def check_arrays(size_bytes: int, source: object) -> None:
    if size_bytes > ARRAY_BYTES:
        raise InputError(
            f"{source} unpacks to {size_bytes / 1e9:.1f} GB, and the limit is "
            f"{ARRAY_BYTES / 1e9:g} GB. Use fewer or smaller images."
        )


def read_text(path: Path | str, where: object, most_bytes: int = TEXT_BYTES) -> str:
    try:
        with Path(path).open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.") from error
    if len(content) > most_bytes:
        raise InputError(f"{where} is over the limit of {most_bytes / 1e6:g} MB for text.")
    # Left to choose among all encodings, or to judge the prose, it misreads short tables.
    text = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None:
        raise InputError(f"{where} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return str(text)

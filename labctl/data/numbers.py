"""Numbers as spreadsheets and instruments write them, in any country."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

from labctl.core.errors import InputError

_EXPONENT = r"(e[+-]?\d+)?"
_PLAIN = re.compile(rf"[+-]?(\d+[.,]?\d*|[.,]\d+){_EXPONENT}", re.I | re.ASCII)
# By the decimal mark. The other mark, a space or an apostrophe may part the thousands.
_STYLES = {
    point: re.compile(
        rf"[+-]?(([1-9]\d{{0,2}}([{other} '’]\d{{3}})+|\d+)([{point}]\d*)?|[{point}]\d+)"
        + _EXPONENT,
        re.I | re.ASCII,
    )
    for point, other in (".,", ",.")
}
# A spreadsheet writes these into the cells that are formatted with them.
_SIGNS = "%°"
# Neighbours on a curve differ by less than this many powers of ten.
_NEAR_DECADES = 1


class Stored(str):
    """A number that its file holds as a number, so that its point can only be a decimal one."""


def is_number(cell: str) -> bool:
    if _PLAIN.fullmatch(cell):
        return True
    text = _tidy(cell).rstrip(_SIGNS).strip()
    return any(style.fullmatch(text) for style in _STYLES.values())


def decimal_mark_in(cells: Iterable[str]) -> str:
    """The point or the comma, if some cells can only have that one and none only the other."""
    written = {_tidy(cell) for cell in cells if not isinstance(cell, Stored)}
    marks = {
        "".join(point for point, style in _STYLES.items() if style.fullmatch(text))
        for text in written
    } & set(_STYLES)
    return marks.pop() if len(marks) == 1 else ""


def read_numbers(
    cells: Sequence[str], name: str, where: Callable[[int], str], beside: Callable[[], str]
) -> list[float]:
    """One column, whose cells together tell a decimal mark from one between thousands.

    `where` gives the place of a cell, for an error. `beside` gives the decimal mark of the whole
    table, or nothing, and is asked only if the column leaves a doubt.
    """
    texts = [_tidy(cell) for cell in cells]
    for sign in _SIGNS:
        if all(text.endswith(sign) for text in texts if text):
            texts = [text.removesuffix(sign).strip() for text in texts]
    if isinstance(point := _decimal_mark(texts, beside), int):
        raise InputError(
            f"{where(point)}: {name} is '{cells[point]}', where the mark may part the decimals or "
            "the thousands. Save the numbers without separators of thousands, and with the same "
            "number of decimals."
        )
    values = []
    for at, text in enumerate(texts):
        if not text:
            raise InputError(f"{where(at)} has no {name}. Fill it in, or delete that row.")
        if point and not isinstance(text, Stored):
            text = re.sub(rf"[^\de+\-{point}]", "", text.lower())
        text = re.sub(r"(?<=\d)[ '’](?=\d{3})", "", text).replace(",", ".")
        if not _PLAIN.fullmatch(text) or not math.isfinite(value := float(text)):
            raise InputError(
                f"{where(at)}: {name} is '{cells[at][:40]}', which is not a number. "
                "Correct it, or delete that row."
            )
        values.append(value)
    return values


def _decimal_mark(texts: list[str], beside: Callable[[], str]) -> str | int:
    """Empty unless the column has separators of thousands: then either mark is a decimal one.

    If there is no telling, this is the index of a cell that is in doubt.
    """
    written = {at: text for at, text in enumerate(texts) if not isinstance(text, Stored)}
    for point, other in (".,", ",."):
        grouped = [at for at, text in written.items() if other in text]
        if grouped and all(map(_STYLES[point].fullmatch, written.values())):
            break
    else:
        return ""
    if any(point in texts[at] or texts[at].count(other) > 1 for at in grouped):
        return point
    # Each marked cell is now like 1,250. If all are, the curve's shape is the same either way.
    if not (steps := _steps_if_grouped(texts, set(grouped))):
        return ""
    is_smoother = sum(map(abs, steps)) < sum(abs(step - 3) for step in steps)
    # A program that writes 1.5 as 1,500 also writes 980 as 980,000.
    ends_in_zero = any(texts[at].endswith("0") for at in grouped)
    looks_grouped = ends_in_zero and max(map(abs, steps)) < _NEAR_DECADES
    known = beside()
    if is_smoother and (known == point or (looks_grouped and not known)):
        return point
    if (known == other and not looks_grouped) or not (known or is_smoother or ends_in_zero):
        return ""
    return grouped[0]


def _steps_if_grouped(texts: list[str], grouped: set[int]) -> list[float]:
    """By how many decades those cells, read as thousands, lie above their other neighbours."""
    decades = [
        (at in grouped, math.log10(size) + 3 * (at in grouped))
        for at, text in enumerate(texts)
        if _PLAIN.fullmatch(text) and (size := abs(float(text.replace(",", "."))))
    ]
    return [max(pair)[1] - min(pair)[1] for pair in pairwise(decades) if pair[0][0] != pair[1][0]]


def _tidy(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")

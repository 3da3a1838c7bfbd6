"""Numbers as spreadsheets and instruments write them, in any country."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence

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
            "the thousands. If it parts the thousands, save the numbers without it. Otherwise "
            "give them all the same number of decimals."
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
    # Each marked cell is now like 1,250. If all but zeros are, they keep their ratios either way.
    marked = set(grouped)
    if not any(re.search("[1-9]", text) for at, text in enumerate(texts) if at not in marked):
        return ""
    if not (known := beside()):
        return grouped[0]
    return point if known == point else ""


def _tidy(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("−", "-")

"""A table of one panel's curves, as a lab's spreadsheet or script saved it."""

import csv
import math
import re
from pathlib import Path

import numpy as np

from labctl.errors import InputError
from labctl.optics.response import Response

_COLUMNS = ("grey", "amplitude", "phase_rad")
_DELIMITERS = ",;\t| "


def read_curve_table(path: Path) -> Response:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text. Save it again as CSV UTF-8.") from error
    header_line, delimiter, header = _find_header(path, lines)
    rows: dict[float, tuple[float, float]] = {}
    for number, line in enumerate(lines[header_line:], start=header_line + 1):
        cells = _cells(line, delimiter)
        # A comment has a space after its "#"; a spreadsheet's "#N/A" is a missing value.
        if not any(cells) or line.lstrip().startswith("# ") or _names(cells) == header:
            continue
        where = f"{path}, line {number}"
        if any(cells[len(header) :]):
            raise InputError(
                f"{where} has more values than the header has columns. "
                "If the numbers have decimal commas, separate the columns with semicolons."
            )
        values = dict(zip(header, cells, strict=False))
        grey, amplitude, phase_rad = (_number(values, column, where) for column in _COLUMNS)
        if grey not in range(256):
            raise InputError(f"{where}: grey level {grey:g} is not a whole number from 0 to 255.")
        if amplitude < 0:
            raise InputError(f"{where}: the amplitude is negative.")
        if rows.setdefault(grey, (amplitude, phase_rad)) != (amplitude, phase_rad):
            raise InputError(f"{where}: grey level {grey:g} appears twice, with different values.")
    if len(rows) < 2:
        found = "only one row" if rows else "no rows"
        raise InputError(f"{path} has {found} under its header. A curve needs at least two.")
    amplitudes, phases_rad = np.array(list(rows.values())).T
    if np.ptp(phases_rad) > 10 * np.pi:
        raise InputError(
            f"{path}: phase_rad spans {np.ptp(phases_rad):.0f}, which no panel reaches in radians. "
            "If it is in degrees, convert it."
        )
    if not amplitudes.any():
        raise InputError(f"{path}: every amplitude is zero.")
    return Response.from_samples(list(rows), amplitudes, phases_rad)


def _find_header(path: Path, lines: list[str]) -> tuple[int, str, list[str]]:
    """The first line that names all the columns, and the delimiter with which it does."""
    for number, line in enumerate(lines, start=1):
        for delimiter in _DELIMITERS:
            header = _names(_cells(line, delimiter))
            if set(_COLUMNS) <= set(header):
                if twice := [column for column in _COLUMNS if header.count(column) > 1]:
                    raise InputError(f"{path}, line {number}: two columns are named {twice[0]}.")
                return number, delimiter, header
    found = "has no header with" if any(map(str.strip, lines)) else "is empty. It needs"
    raise InputError(f"{path} {found} the columns {', '.join(_COLUMNS)}.")


def _cells(line: str, delimiter: str) -> list[str]:
    line = line.strip() if delimiter == " " else line
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]  # Not a row of a table; whoever expects one says so.
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    """'Gray', 'Grey level' and 'Phase (rad)' all find their column."""
    words = ("_".join(re.findall(r"[^\W_]+", cell.lower())) for cell in cells)
    return [re.sub(r"^gr[ae]y(_level)?$", "grey", word) for word in words]


def _number(values: dict[str, str], column: str, where: str) -> float:
    text = values.get(column, "")
    if not text:
        raise InputError(f"{where} has no {column}.")
    try:
        value = float(text.replace(",", ".").replace("−", "-"))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where}: {column} is '{text[:40]}', which is not a number.")
    return value

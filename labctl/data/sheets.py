"""A file as rows of cells: text with any separator, a workbook, or MATLAB's or NumPy's arrays."""

import csv
import re
import zipfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.data.arrays import ARRAY_SUFFIXES, named_arrays
from labctl.data.numbers import Stored, decimal_mark_in, is_number

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

# In order of preference, where two would part the numbers equally well.
_SEPARATORS = "\t;,| "
# A spreadsheet's #N/A, #DIV/0! or ### is a missing value, and no comment.
_COMMENT = re.compile(r" *(?!#N/?[AV]|#[A-Z/0]+[!?]|#+[,;\t] *[\d-])(#+|%+|//) *")
# Between spaces, "Gray level" and "Phase (rad)" are still one heading each.
_WORDS = r"\S+(?:\s+(?:level|value|shift|[(\[][^)\]]*[)\]]\S*))*"
_SPACED = [
    re.compile(rf'"[^"]*"|{pattern}', re.I)
    for pattern in (
        r"\S+(?: \S+)*",
        _WORDS,
        rf"(?:(?:mean|measured|normali[sz]ed|relative|set|(?:un)?wrapped) )*{_WORDS}",
    )
]
_TWO_LINE_CELL = re.compile(r'(?<![^\n,;\t])("[^"\n]{0,80})\n([^"\n]{0,80}")')
# An array with more rows and more columns than this is a picture, and no table.
_MOST_COLUMNS = 32
_SAMPLED_LINES = 300


class Row(NamedTuple):
    # As an editor or a spreadsheet counts.
    number: int
    cells: list[str]
    is_comment: bool = False


@dataclass(frozen=True)
class Sheet:
    """The rows that are not empty. `name` is that of a worksheet, or of the arrays."""

    path: Path
    rows: list[Row]
    name: str = ""
    # Only in text.
    separator: str = ""

    @property
    def title(self) -> str:
        return f"{self.path} [{self.name}]" if self.name else str(self.path)

    def place(self, row: Row) -> str:
        return f"{self.title}, {'line' if self.separator else 'row'} {row.number}"

    def decimal_mark(self, rows: list[Row]) -> str:
        """That of these rows' numbers, or nothing if they do not tell."""
        shown = decimal_mark_in(cell for row in rows for cell in row.cells)
        return "." if not shown and self.separator == "," else shown


def read_sheets(
    path: Path, chosen: str | None = None, most_bytes: int = limits.TEXT_BYTES
) -> list[Sheet]:
    """`chosen` names a worksheet, or arrays with commas between. Text is always one sheet."""
    if (suffix := path.suffix.lower()) in ARRAY_SUFFIXES:
        sheets = _of_arrays(path, named_arrays(path, chosen))
    elif suffix in WORKBOOK_SUFFIXES:
        sheets = _of_workbook(path, chosen)
    else:
        sheets = [_of_text(path, limits.read_text(path, path, most_bytes))]
    if not (filled := [sheet for sheet in sheets if sheet.rows]):
        raise InputError(f"{path} is empty.")
    return filled


def _of_workbook(path: Path, chosen: str | None) -> list[Sheet]:
    from python_calamine import CalamineError, CalamineWorkbook

    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                limits.check_arrays(sum(entry.file_size for entry in archive.infolist()), path)
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            if chosen is not None and chosen not in names:
                raise InputError(f"{path} has no sheet '{chosen}'. It has {', '.join(names)}.")
            grids = {}
            for name in [chosen] if chosen else names:
                worksheet = book.get_sheet_by_name(name, load_merged_cells=False)
                grids[name] = worksheet.to_python(skip_empty_area=False)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{path} cannot be read as a workbook: {error}. If it is really text, as LabVIEW's "
            "spreadsheet files are, rename it to .txt. Otherwise save it again with no password."
        ) from error
    return [Sheet(path, _rows_of(grid), name) for name, grid in grids.items()]


def _rows_of(grid: list[list[Any]]) -> list[Row]:
    rows = [Row(at, list(map(_as_shown, row))) for at, row in enumerate(grid, start=1)]
    rows = [row for row in rows if any(row.cells)]
    margin = min((next(i for i, cell in enumerate(row.cells) if cell) for row in rows), default=0)
    return [row._replace(cells=row.cells[margin:]) for row in rows]


def _as_shown(cell: Any) -> str:
    if isinstance(cell, float):
        return Stored(int(cell) if cell.is_integer() else cell)
    return str(cell).strip()


def _of_arrays(path: Path, arrays: dict[str, NDArray[Any]]) -> list[Sheet]:
    """Arrays of one length are the columns of one sheet, under their names."""
    names: dict[int, list[str]] = {}
    columns: dict[int, list[list[Any]]] = {}
    # The name of a file's only struct says nothing about its fields.
    in_one = len({name.partition(".")[0] for name in arrays}) == 1
    cells = 0
    for name, array in arrays.items():
        heading = name.split(".", 1)[-1] if in_one else name
        is_table = array.ndim == 1 or (array.ndim == 2 and min(array.shape) <= _MOST_COLUMNS)
        if is_table and (cells := cells + array.size) > limits.TABLE_CELLS:
            raise InputError(
                f"{path} has over {limits.TABLE_CELLS:,} numbers, too many for a table of curves. "
                "Name the arrays to read, or save only those."
            )
        if array.ndim == 1:
            found = [[heading, *array.tolist()]]
        elif is_table:
            lines = (array.T if len(array) >= array.shape[1] else array).tolist()
            found = [[f"{heading}(:,{at})", *line] for at, line in enumerate(lines, start=1)]
        else:
            continue
        names.setdefault(len(found[0]), []).append(name)
        columns.setdefault(len(found[0]), []).extend(found)
    if not columns:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise InputError(f"{path} holds no vectors and no table, but {shapes}.")
    return [
        Sheet(
            path,
            [Row(at, list(map(str, row))) for at, row in enumerate(zip(*group, strict=True))],
            ",".join(names[length]),
        )
        for length, group in columns.items()
    ]


def _of_text(path: Path, text: str) -> Sheet:
    text, joined = _TWO_LINE_CELL.subn(r"\1 \2", text.replace("\r\n", "\n"))
    lines = [(at, line) for at, line in enumerate(text.splitlines(), 1 + joined) if line.strip()]
    plain = [line for _, line in lines if not _COMMENT.match(line)]
    sample = [line[:2000] for line in plain[:: len(plain) // _SAMPLED_LINES + 1]]
    separator = max(_SEPARATORS, key=lambda one: sum(_fit(_cells(line, one)) for line in sample))
    counts = Counter(len(cells) for line in sample if _fit(cells := _cells(line, separator)))
    width = counts.most_common(1)[0][0] if counts else 0
    rows = []
    for number, line in lines:
        mark = _COMMENT.match(line)
        cells = _cells(line := line[mark.end() if mark else 0 :], separator)
        if width and not _fit(cells[:_MOST_COLUMNS]):
            cells = _headings(line, separator, width, bool(mark))
        if any(cells):
            rows.append(Row(number, cells, bool(mark)))
    return Sheet(path, _without_padding(rows) if separator == "\t" else rows, separator=separator)


def _without_padding(rows: list[Row]) -> list[Row]:
    """Less the empty cells, if tabs were doubled to line the columns up.

    They were if the values stand in different places from row to row, but every row has as many
    as the headings. A missed reading leaves its row shorter, or ending in a tab.
    """
    places = [tuple(at for at, cell in enumerate(row.cells) if cell) for row in rows]
    body = [at for at, row in enumerate(rows) if not row.is_comment and _fit(row.cells)]
    if not body or len({(len(places[at]), not rows[at].cells[-1]) for at in body}) > 1:
        return rows
    count, others = len(places[body[0]]), sorted(set(range(body[-1])) - set(body))
    headings = [at for at in others if len(places[at]) >= count]
    if any(len(places[at]) > count for at in headings):
        return rows
    if len({places[at] for at in (*headings, *body)}) == 1:
        return rows
    # Nothing says which columns a shorter row of units belongs to, so it is left out.
    short = (at for at in others if headings and at > headings[0] and len(places[at]) < count)
    units = {at for at in short if not any(map(is_number, rows[at].cells))}
    return [
        row._replace(cells=[cell for cell in row.cells if cell])
        for at, row in enumerate(rows)
        if at not in units
    ]


def _fit(cells: list[str]) -> float:
    """The share of numbers among the cells, if there are two or more."""
    numbers = sum(map(is_number, filled := [cell for cell in cells if cell]))
    return numbers / len(filled) if numbers > 1 else 0


def _headings(line: str, separator: str, width: int, marked: bool) -> list[str]:
    """A script's headings need not be parted as its numbers are, but there must be as many."""
    cells = _cells(line, separator)
    if separator != " " and len(cells) > 1:
        return cells[1:] if marked and len(cells) == width + 1 and not cells[0] else cells
    ways = [_cells(line, one) for one in _SEPARATORS[:-1]]
    ways += [[cell.strip('"') for cell in pattern.findall(line)] for pattern in _SPACED]
    if separator == " " and is_number(cells[0] if cells else ""):
        return cells
    return next((way for way in ways if len(way) == width), [line.strip()])


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip('"') for cell in line.split()]
    try:
        cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        cells = [line]  # Not a row of a table; whoever expects one says so.
    return [cell.strip() for cell in cells]

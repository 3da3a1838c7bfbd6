"""The columns in a table of curves, as a lab's spreadsheet or script saved it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.data.grids import Grid, grid_of
from labctl.data.headings import (
    LIGHTS,
    PHASES,
    QUANTITIES,
    is_ruled_out,
    meaning_of,
    phase_unit_of,
)
from labctl.data.numbers import is_number, read_numbers
from labctl.data.sheets import Row, read_sheets

IMPORT = "`labctl calibrate import`"

_LEVELS = 256
_DECIMAL_COMMAS = "If the numbers have decimal commas, separate the columns with semicolons."
# What programs write in place of a number. Other text under a table is a remark, or a total.
_MISSING = re.compile(r"#.*|-+|[+-]?(nan|inf|n/?a)|.*\d", re.I)
_MISSED_READING = re.compile(r"|nan|#?n/?a|#nv", re.I)


@dataclass(frozen=True, eq=False)
class Column:
    """A column that may be a curve, with the grey level of each value, as the file has them."""

    grid: Grid
    at: int
    # One of LIGHTS or PHASES.
    quantity: str
    # None if the rows themselves are the levels.
    grey_at: int | None
    rows: list[Row]
    # The rows that have no reading in this column.
    missed: list[Row]

    @property
    def label(self) -> str:
        return self.grid.label(self.at)

    def place(self, index: int) -> str:
        return self.grid.sheet.place(self.rows[index])

    def greys(self) -> NDArray[np.float64]:
        if self.grey_at is None:
            return np.flatnonzero([row not in self.missed for row in self.grid.rows]).astype(float)
        return self._numbers(self.grey_at, "grey")

    def values(self) -> NDArray[np.float64]:
        return self._numbers(self.at, self.quantity)

    def _numbers(self, at: int, name: str) -> NDArray[np.float64]:
        cells = [_cell(row, at) for row in self.rows]
        beside = partial(self.grid.sheet.decimal_mark, self.rows)
        return np.array(read_numbers(cells, name, self.place, beside))


def read_grids(path: Path, sheet: str | None = None) -> list[Grid]:
    """A file's tables: one for text, and one for each worksheet that has numbers."""
    grids = [grid_of(one) for one in read_sheets(path, sheet)]
    return [grid for grid in grids if grid.rows] or grids[:1]


def read_columns(
    path: Path, names: Sequence[str] | None = None, sheet: str | None = None
) -> list[Column]:
    """Every column that could be a curve. `names` are those of all the columns, if it is told."""
    grids = read_grids(path, sheet)
    if not grids[0].rows:
        raise InputError(f"{path} has no rows of numbers. A curve needs at least two.")
    _check_lined_up(grids[0])
    if names is not None:
        fitting = [grid for grid in grids if grid.width == len(names)] or grids
        if len(fitting) > 1:
            listed = "; ".join(grid.sheet.name for grid in fitting)
            raise InputError(f"{path} has several tables: {listed}. Choose one with --sheet.")
        return _columns(fitting[0], _as_given(fitting[0], names))
    found = [(grid, guess_names(grid)) for grid in grids]
    named = [pair for pair in found if set(pair[1]) - {"", "grey"}]
    # A sheet of settings or of raw readings may name a power too, but has no levels.
    named = [(g, n) for g, n in named if "grey" in n or _is_levels_alone(g, n)] or named[:1]
    if not named:
        grid = max(grids, key=lambda one: len(one.rows))
        raise InputError(
            f"{grid.sheet.title} has no header that names the grey level, and amplitude, intensity "
            f"or phase. {_advice(grid)}"
        )
    for grid, guessed in named:
        _check_guess(grid, guessed)
    return [column for grid, guessed in named for column in _columns(grid, guessed)]


def guess_names(grid: Grid) -> list[str]:
    """For each column, the quantity that its heading names, or nothing."""
    meanings = [meaning_of(heading) for heading in grid.headings]
    has_plain_grey = ("grey", True) in meanings
    return [
        "" if (name == "grey" and has_plain_grey and not is_plain) or _is_spare(grid, at) else name
        for at, (name, is_plain) in enumerate(meanings)
    ]


def example_names(grid: Grid, *kept: int) -> str:
    """A value for --columns that fits the table, and takes those columns and the levels."""
    guessed = guess_names(grid)[: grid.width]
    guessed += [""] * (grid.width - len(guessed))
    if not kept and set(guessed) <= {"", "grey"}:
        usual = {1: ["phase_rad"], 2: ["grey", "phase_rad"]}
        names = usual.get(grid.width, ["grey", "intensity", "phase_rad"])
        return ",".join(names + ["-"] * (grid.width - len(names)))
    if "grey" not in guessed and "" in guessed:
        guessed[guessed.index("")] = "grey"
    wanted = {guessed.index("grey")} if "grey" in guessed else set()
    for kind in (LIGHTS, PHASES):
        of_kind = [at for at, name in enumerate(guessed) if name in kind]
        wanted.update(([at for at in of_kind if at in kept] or of_kind)[:1])
    return ",".join(name if at in wanted else "-" for at, name in enumerate(guessed))


def _advice(grid: Grid) -> str:
    headings = [f"'{heading[:40]}'" for heading in grid.headings[:12] if heading]
    headed = f", headed {', '.join(headings)}" if headings else ""
    columns = "column" if grid.width == 1 else "columns"
    return (
        f"It has {grid.width} {columns}{headed}. Each may be {', '.join(QUANTITIES)}, or - to pass "
        "over it. Name them in order with "
        f"{IMPORT} and --columns, as in --columns {example_names(grid)}"
    )


def _is_spare(grid: Grid, at: int) -> bool:
    """A heading with words that we do not know, over a column without a number."""
    return not meaning_of(grid.headings[at]).is_plain and not any(map(is_number, grid.column(at)))


def _unnamed(grid: Grid, names: list[str]) -> list[int]:
    """The columns of numbers that might be anything."""
    return [
        at
        for at in range(grid.width)
        if (at >= len(names) or not (names[at] or is_ruled_out(grid.headings[at])))
        and any(map(is_number, grid.column(at)[:3]))
    ]


def _is_levels_alone(grid: Grid, names: list[str]) -> bool:
    """Whether the rows can only be the levels: any unnamed column merely counts them."""
    counted = [str(level) for level in range(_LEVELS)]
    others = ([cell.removesuffix(".0") for cell in grid.column(at)] for at in _unnamed(grid, names))
    return len(grid.rows) == _LEVELS and all(other == counted for other in others)


def _filled_columns(grid: Grid) -> list[int]:
    """Those that hold a number in any row."""
    widest = max(len(row.cells) for row in grid.rows)
    return [at for at in range(widest) if any(map(is_number, grid.column(at)))]


def _check_lined_up(grid: Grid) -> None:
    """Doubled tabs and missed readings look alike, so a table may have only one of the two."""
    if grid.sheet.separator != "\t":
        return
    used = _filled_columns(grid)
    is_headed = all(at < len(grid.headings) and grid.headings[at] for at in used)
    if not is_headed and not any(all(_cell(row, at) for at in used) for row in grid.rows):
        shortest = min(grid.rows, key=lambda row: sum(map(bool, row.cells)))
        raise InputError(
            f"{grid.sheet.place(shortest)}: the empty places in this table may be missed readings, "
            "or tabs that line its columns up. Write NaN for each missed reading."
        )


def _check_guess(grid: Grid, names: list[str]) -> None:
    title = grid.sheet.title
    for row in grid.rows:
        extra = [cell for cell in row.cells[len(names) :] if cell]
        # A remark, or a sum, may stand beside the table.
        if extra and is_number(row.cells[len(names)]):
            advice = f"Give each column a heading, or name them all with {IMPORT} and --columns."
            if grid.sheet.separator == "," and "." not in "".join(row.cells):
                advice = f"{_DECIMAL_COMMAS} {advice}"
            raise InputError(
                f"{grid.sheet.place(row)} has {len(names) + len(extra)} values under "
                f"{len(names)} headings. {advice}"
            )
    if "grey" not in names and not _is_levels_alone(grid, names):
        raise InputError(f"{title} has no header that names the grey level. {_advice(grid)}")
    for at, name in enumerate(names):
        if name and not meaning_of(grid.headings[at]).is_plain:
            kind = next(kind for kind in (("grey",), LIGHTS, PHASES) if name in kind)
            if sum(one in kind for one in names) == 1 and (others := _unnamed(grid, names)):
                raise InputError(
                    f"{title}: is {grid.label(at)} the {name}, or is {grid.label(others[0])}? Say "
                    f"which with {IMPORT} and --columns, as in --columns {example_names(grid, at)}"
                )


def _as_given(grid: Grid, given: Sequence[str]) -> list[str]:
    names = [meaning_of(name).quantity for name in given]
    unknown = [one for one, name in zip(given, names, strict=True) if not name]
    if not set(names) - {"", "grey"} or set(map(str.strip, unknown)) - {"-"}:
        raise InputError(
            f"--columns needs grey and at least one of {', '.join(QUANTITIES[1:])}, with - for "
            f"any other column. It has {','.join(given)}."
        )
    if "grey" not in names and len(grid.rows) != _LEVELS:
        raise InputError(
            f"--columns needs grey, since {grid.sheet.title} has {len(grid.rows)} rows and not one "
            f"for each of the {_LEVELS} levels."
        )
    if len(filled := _filled_columns(grid)) == len(names) < grid.width:
        # The empty columns between them need no names.
        named = dict(zip(filled, names, strict=True))
        names = [named.get(at, "") for at in range(filled[-1] + 1)]
    needed = max(at for at, name in enumerate(names, start=1) if name)
    if (width := grid.width) > len(names) or width < needed:
        more = f"Add {','.join('-' * (width - len(names)))} to pass over the rest."
        raise InputError(
            f"{grid.sheet.title} has {width} columns, and --columns names {len(names)}. "
            + (more if width > len(names) else "Name each of its columns, in order.")
        )
    longest = max(grid.rows, key=lambda row: sum(map(is_number, row.cells)))
    if grid.sheet.separator == "," and sum(map(is_number, longest.cells)) > len(names):
        raise InputError(
            f"{grid.sheet.place(longest)} has more values than the other rows. {_DECIMAL_COMMAS}"
        )
    for at, (name, heading) in enumerate(zip(names, grid.headings, strict=False)):
        if name == "phase" and (unit := phase_unit_of(heading)):
            names[at] = f"phase_{unit}"
    return names


def _columns(grid: Grid, names: list[str]) -> list[Column]:
    greys = [at for at, name in enumerate(names) if name == "grey"]
    curves = [at for at, name in enumerate(names) if name not in ("", "grey")]
    # Tables side by side each begin with their own levels, as Origin's do.
    own = {at: max((grey for grey in greys if grey < at), default=None) for at in curves}
    if len(greys) > 1 and set(own.values()) != set(greys):
        if other := [at for at in greys if grid.column(at) != grid.column(greys[0])]:
            raise InputError(
                f"{grid.sheet.title}: both {grid.label(greys[0])} and {grid.label(other[0])} could "
                f"be the grey level. Choose one with {IMPORT} and --columns, as in "
                f"--columns {example_names(grid)}"
            )
        greys = greys[:1]
    if len(greys) < 2:
        own = dict.fromkeys(curves, greys[0] if greys else None)
    return [_column(grid, at, names[at], own[at]) for at in curves]


def _column(grid: Grid, at: int, quantity: str, grey_at: int | None) -> Column:
    read: list[Row] = []
    missed: list[Row] = []
    for row in _rows(grid, grey_at, at):
        # A row that is merely short does not say which of its values is missing.
        is_missed = at < len(row.cells) and _MISSED_READING.fullmatch(row.cells[at])
        (missed if is_missed else read).append(row)
    if len(read) < 2:
        raise InputError(
            f"{grid.sheet.title}: {grid.label(at)} has fewer than two readings. Fill it in, or "
            f"pass over it with a - in --columns."
        )
    return Column(grid, at, quantity, grey_at, read, missed)


def _rows(grid: Grid, grey_at: int | None, at: int) -> list[Row]:
    if grey_at is None:
        return grid.rows
    rows = [row for row in grid.rows if _cell(row, grey_at) or _cell(row, at)]
    while rows and not (is_number(last := _cell(rows[-1], grey_at)) or _MISSING.fullmatch(last)):
        rows.pop()
    if grid.sheet.separator == " ":
        # Between spaces, a missing value moves the rest into other columns.
        usual = grid.width
        short = [row for row in rows if len(row.cells) < usual]
        if short and any(map(is_number, grid.column(usual - 1))):
            raise InputError(
                f"{grid.sheet.place(short[0])} has {len(short[0].cells)} values, and the other "
                f"rows have {usual}. Fill in the missing one, or delete that row."
            )
    if len(rows) < 2:
        raise InputError(f"{grid.sheet.title} has only one row. A curve needs at least two.")
    return rows


def _cell(row: Row, at: int) -> str:
    return row.cells[at] if at < len(row.cells) else ""

"""The Import page's tab for curves, which shows what it will make of a table before it does."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtWidgets import QWidget

from gui import theme
from gui.jobs import explain
from gui.pages.page import Page
from gui.widgets.fields import Button, Choice, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.plot import Plot
from gui.widgets.tables import Table
from labctl.core import files
from labctl.core.errors import LabctlError
from labctl.core.options.fields import PHASE_UNITS
from labctl.core.options.tables import TableOptions
from labctl.data.grids import Grid
from labctl.data.tables import IMPORT, guess_names, read_grids
from labctl.models.curve_tables import ImportedCurves, import_curves
from labctl.reports.calibration_figures import curve, curve_chart, samples
from labctl.reports.charts import ORANGE
from labctl.workflows import ImportCurves

_ROLES = {
    "-": "not used",
    "grey": "grey level",
    "amplitude": "amplitude",
    "intensity": "intensity",
    "intensity_db": "intensity (dB)",
    **{f"phase_{unit}": f"phase ({words})" for unit, words in PHASE_UNITS.words.items()},
    "phase": "phase",
    "first_order": "grating's first order",
}
_SHOWN_ROWS, _SHOWN_COLUMNS = 60, 40
_HERE = (
    "Here, the lists over the columns stand for --columns, and the other options are on the left."
)


@dataclass(frozen=True)
class _Preview:
    path: Path | None = None
    sheets: tuple[str, ...] = ()
    grid: Grid | None = None
    curves: ImportedCurves | None = None
    problem: str = ""


class CurvesTab(QWidget):
    def __init__(self, page: Page) -> None:
        super().__init__()
        self._session, self.preview = page.session, _Preview()
        # What the user has chosen for each file.
        self._names: dict[Path, str] = {}
        self._sheets: dict[Path, str] = {}
        self._asked = 0
        self.tables = page.form_for(ImportCurves, "tables")["tables"]
        self.sheet = Choice("The selected file's worksheet, or its MATLAB variables.")
        self.form = page.form_for(
            ImportCurves, "phase_unit", "wrapped", "first_level", "last_level", "flat_amplitude"
        )
        self.table = Table("The first rows of the selected file appear here.")
        self.roles: list[Choice] = []
        self.verdict = Text()
        self.amplitude = Plot(curve_chart("amplitude"), "The amplitude appears here.")
        self.phase = Plot(curve_chart("phase_rad"), "The phase appears here.")
        self.tables.changed.connect(self.look)
        self.tables.list.currentRowChanged.connect(self.look)
        self.sheet.currentIndexChanged.connect(self._choose_sheet)
        self.form.on_edit(self.look)

    def lay_out(self, page: Page, *buttons: Button) -> None:
        options = Group("How to read them", ("Sheet", self.sheet), *self.form.lines())
        views = column((self.table, 1), self.verdict, (row(self.amplitude, self.phase), 1))
        controls = side_panel(Group("Tables", self.tables), options, *buttons)
        promise = "A table's rows appear here, with the curves that labctl reads in them."
        self.setLayout(row(controls, (page.once_filled(views, promise), 1)))

    def needs(self) -> str:
        if not self.tables.paths:
            return "Add a table of curves."
        if self._asked:
            return "The table is being read."
        return "" if self.preview.curves else "Settle the question under the table."

    def supplied(self) -> dict[str, Any]:
        paths = self.tables.paths
        out = files.unused_path(self._session.folder / "curves" / f"{paths[0].stem}.csv")
        return {"out": out, **self._for_each_file()}

    def look(self) -> None:
        self._asked += 1
        selected = self.tables.selected
        sheet = self._sheets.get(selected or Path())
        options = TableOptions.parse(self._for_each_file() | self.form.value(), "The options")
        work = partial(_preview, self.tables.paths, options, selected, sheet)
        self._session.file_worker.submit(work, self._show)
        self._session.changed.emit()

    def _for_each_file(self) -> dict[str, Any]:
        return {
            key: given
            for key, chosen in (("columns", self._names), ("sheets", self._sheets))
            if any(given := [chosen.get(path, "") for path in self.tables.paths])
        }

    def _choose_sheet(self) -> None:
        if (path := self.preview.path) is not None:
            self._sheets[path] = self.sheet.key
            self._names.pop(path, None)
            self.look()

    def _choose_roles(self) -> None:
        path, grid = self.preview.path, self.preview.grid
        assert path is not None and grid is not None
        unseen = ["-"] * (grid.width - len(self.roles))
        self._names[path] = ",".join([role.key for role in self.roles] + unseen)
        if self.preview.sheets:
            self._sheets[path] = grid.sheet.name
        self.look()

    def _show(self, preview: _Preview) -> None:
        self._asked -= 1
        if self._asked:
            return
        self.preview, curves = preview, preview.curves
        self.sheet.blockSignals(True)
        self.sheet.offer({"": "find out"} | {name: name for name in preview.sheets})
        self.sheet.choose(self._sheets.get(preview.path or Path(), ""))
        self.sheet.blockSignals(False)
        self._show_grid(preview)
        warnings = [f"Warning: {text}" for text in curves.warnings] if curves else []
        self.verdict.setText(" ".join(curves.taken + warnings) if curves else preview.problem)
        self.verdict.tint(theme.BAD if preview.problem else theme.WARNING if warnings else None)
        for plot, name in ((self.amplitude, "amplitude"), (self.phase, "phase_rad")):
            plot.erase()
            if curves is not None:
                fitted = curve("Curve", getattr(curves.response, name), in_legend=False)
                greys, values = getattr(curves, name)
                points = samples("Curve", greys, values, colour=ORANGE)
                plot.display(curve_chart(name, [fitted, points]))
        self._session.changed.emit()

    def _show_grid(self, preview: _Preview) -> None:
        self.table.setRowCount(0)
        self.roles = []
        if preview.path is None or (grid := preview.grid) is None:
            self.table.setColumnCount(0)
            return
        width, rows = min(grid.width, _SHOWN_COLUMNS), grid.rows[:_SHOWN_ROWS]
        given = self._names.get(preview.path)
        names = (given.split(",") if given else guess_names(grid)) + ["-"] * width
        self.table.setColumnCount(width)
        self.table.setRowCount(len(rows) + 1)
        self.table.setHorizontalHeaderLabels([grid.label(at) for at in range(width)])
        self.table.setVerticalHeaderLabels(["is the", *(str(one.number) for one in rows)])
        for at in range(width):
            self.roles.append(role := Choice("What this column holds.", _ROLES))
            role.choose(names[at] or "-")
            role.currentIndexChanged.connect(self._choose_roles)
            self.table.setCellWidget(0, at, role)
            self.table.setColumnWidth(
                at, max(self.table.horizontalHeader().sectionSizeHint(at), 150)
            )
        for place, one in enumerate(rows, start=1):
            self.table.put_row(place, *one.cells[:width])


def _preview(
    paths: list[Path], options: TableOptions, selected: Path | None, sheet: str | None
) -> _Preview:
    if selected is None:
        return _Preview()
    grid, curves, problem = None, None, ""
    sheets: tuple[str, ...] = ()
    try:
        with suppress(LabctlError):  # Importing it says the same.
            grids = read_grids(selected)
            sheets = tuple(one.sheet.name for one in grids if one.sheet.name)
            named = [one for one in grids if one.sheet.name == sheet]
            grid = max(named or grids, key=lambda one: (any(guess_names(one)), len(one.rows)))
        curves = import_curves(paths, options)
    except Exception as error:
        problem = explain(error).replace(f"{IMPORT} and ", "").replace(f"{IMPORT} ", "")
        for path in paths:
            problem = problem.replace(str(path), path.name)
        problem = f"{problem.rstrip('.')}. {_HERE}" if " --" in problem else problem
    return _Preview(selected, sheets, grid, curves, problem)

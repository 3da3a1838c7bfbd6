"""What each calibration step found, as a table. It is read from the records, so it lasts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from pathlib import Path

import numpy as np
from PySide6 import QtWidgets
from PySide6.QtGui import QColor

from calibration.drift import check_drift
from calibration.quality import Verdict, judge
from calibration.steps import STEPS
from gui import theme
from gui.pages.calibration_steps import DRIFT, ROUTINES
from gui.widgets.fields import explain_with
from gui.widgets.layouts import column
from gui.widgets.tables import Table
from labctl.core.errors import InputError
from labctl.core.planes import Plane
from labctl.models.calibration import Calibration
from labctl.runs import Notice, Record
from labctl.workflows.records.declared import headline_of

_STEP_OF = {routine.__name__: step for step, routine in {**STEPS, DRIFT: check_drift}.items()}
_COLOURS = {
    **dict.fromkeys(("good", "done"), theme.GOOD),
    **dict.fromkeys(("usable", "warning"), theme.WARNING),
    **dict.fromkeys(("poor", "failed"), theme.BAD),
}


@dataclass(frozen=True)
class VerdictLine:
    subject: str
    grade: str
    figure: str
    prose: str


class VerdictTable(QtWidgets.QWidget):
    """Choosing a line shows its prose under the table."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: Sequence[VerdictLine] = ()
        self.table = Table("Each step's verdicts appear here.", "Subject", "Verdict", "Figure")
        self.table.setWordWrap(False)
        self.table.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        self.table.itemSelectionChanged.connect(self._show_prose)
        explain_with(self.table, "Click a line to read the findings and the advice in full.")
        self.prose = QtWidgets.QPlainTextEdit(readOnly=True)
        self.prose.setMaximumHeight(8 * self.fontMetrics().height())
        self.prose.hide()
        self.setLayout(column((self.table, 1), self.prose))

    def display(self, lines: Sequence[VerdictLine]) -> None:
        if lines == self.lines:
            return
        self.table.clearSelection()
        self.lines = lines
        self.table.setRowCount(len(lines))
        for place, line in enumerate(lines):
            items = self.table.put_row(place, line.subject, line.grade, line.figure)
            items[1].setForeground(QColor(_COLOURS.get(line.grade, theme.MUTED)))
        for at in range(2):
            self.table.resizeColumnToContents(at)

    def _show_prose(self) -> None:
        chosen = self.table.selectionModel().selectedRows()
        self.prose.setPlainText(self.lines[chosen[0].row()].prose if chosen else "")
        self.prose.setVisible(bool(chosen))


def verdicts_of(
    calibration: Calibration | None, folder: Path, latest: Sequence[Path], planes: Sequence[Plane]
) -> list[VerdictLine]:
    """Those of the steps that made the calibration, and then those of the `latest` records.

    The steps' records are looked for in `folder`. `planes` are the connected bench's.
    """
    lines, made = [], []
    if calibration is not None:
        own = calibration.geometry.beam_path
        made = _records_of(calibration, folder)
        lines = [line for record in made for line in _lines_in(record, own)]
        if not any(record.row_counts.get(Verdict.__name__) for record in made):
            lines = [*_from_curves(calibration), *lines]
    for path in latest:
        with suppress(InputError, OSError):  # It is still being written.
            if path not in [record.path for record in made]:
                lines += _lines_in(Record(path), planes)
    return lines


def _records_of(calibration: Calibration, folder: Path) -> list[Record]:
    """A step's record is the one whose result first has that step, with the same time."""
    missing, found = set(calibration.provenance.steps.items()), []
    paths = [path for routine in STEPS.values() for path in folder.glob(f"*-{routine.__name__}-*")]
    for path in sorted((path for path in paths if path.suffix == ".h5"), reverse=True):
        if not missing:
            break
        with suppress(InputError, OSError, LookupError):
            if (record := Record(path)).status != "completed":
                continue
            before = record.header["parameters"]["calibration"]["steps"].items()
            if taken := missing & (record.detail["steps"].items() - before):
                missing -= taken
                found.append(record)
    return sorted(found, key=lambda record: list(_STEP_OF).index(record.routine))


def _lines_in(record: Record, planes: Sequence[Plane]) -> Iterator[VerdictLine]:
    if record.routine not in _STEP_OF or record.status == "running":
        return
    title = ROUTINES[_STEP_OF[record.routine]].title
    started = datetime.fromisoformat(record.started).astimezone()
    source = f"{title}, measured on {started:%Y-%m-%d at %H:%M}. Its record is {record.path.name}."
    rows = record.rows(Verdict, [field.name for field in fields(Verdict)])
    if _STEP_OF[record.routine] == "cross-check":
        rows = []  # Its curves are not kept, so they get no lines of their own.
    judged = [(Verdict(**row), planes[row["slm"]]) for row in rows if row["slm"] < len(planes)]
    yield from (_line_for(verdict, plane, source) for verdict, plane in judged)
    told = {verdict.text(plane) for verdict, plane in judged}
    notices = [row for row in record.rows(Notice) if row["text"] not in told]
    words = [row["text"] for row in notices]
    if record.status != "completed":
        cause = str(record.detail).strip().splitlines()[-1:] if record.detail else []
        yield VerdictLine(title, record.status, "", "\n".join([*words, *cause, source]))
    elif notices or not judged:
        grade = "warning" if any(row["warning"] for row in notices) else "done"
        figure = str(headline_of(record) or "")
        prose = "\n".join([f"{figure}.", *words, source] if figure else [*words, source])
        yield VerdictLine(title, grade, figure, prose)


def _from_curves(calibration: Calibration) -> Iterator[VerdictLine]:
    made, source = calibration.provenance, "Judged from the curves, with no record of a sweep."
    for plane in calibration.geometry.beam_path:
        # A table holds the layers' curves, and says nothing about the input.
        step = "phase" if plane.index else "amplitude"
        if step in made.steps or (made.bench is None and plane.index):
            yield _line_for(judge(plane.index, calibration.responses[plane.index]), plane, source)


def _line_for(verdict: Verdict, plane: Plane, source: str) -> VerdictLine:
    figure = f"Contrast {verdict.contrast:.0f}:1"
    if verdict.slm:
        figure = f"Phase range {verdict.phase_range_rad / np.pi:.2f}π"
    return VerdictLine(plane.name, verdict.grade, figure, f"{verdict.text(plane)}\n{source}")

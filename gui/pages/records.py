"""The Records page: every run, with its figures, its sources, a name and a note."""

import time
from collections.abc import Callable, Generator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import QSignalBlocker, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QShowEvent

from gui.dialogs import REPORT_FILE, FileKind
from gui.jobs import explain
from gui.pages.page import Page
from gui.pages.run_list import RunList
from gui.pages.run_views import Look, RunViews, Sight
from gui.session import NO_CALIBRATION, Session
from gui.widgets.curtain import Way
from gui.widgets.fields import Button, Line, Text, explain_with
from gui.widgets.layouts import Group, column, holder, row, side_panel
from labctl.core import files
from labctl.models.calibration import Calibration
from labctl.models.loading import load_classifier
from labctl.reports.contrast import Contrast
from labctl.runs import Record
from labctl.runs.notes import write_note
from labctl.workflows import Compare, ExportRecord, Job, ReplayAttack
from labctl.workflows.comparing import contrast_of
from labctl.workflows.records.catalogue import Entry, entries_in
from labctl.workflows.records.report import write_report
from labctl.workflows.records.run_contrast import MOST_DRAWN
from labctl.workflows.records.summaries import Source

_RECORDS_FOLDER = FileKind("Choose a folder of records", "folder", "runs")
_EXPORT_FOLDER = FileKind("Choose a folder to export to", "folder", "exports")
_COMPARED = ("Models and calibrations (*.model *.ensemble *.calibration *.csv)", "All (*)")
_FIRST = FileKind("Choose the first model or calibration", "open", "models", _COMPARED)
_SECOND = replace(_FIRST, title="Choose the second, to compare with it")
_NOTE_DELAY_MS = 400
# A folder's first listing opens every record, so it goes in steps between other work.
_STEP_S = 0.5
_SOURCE_TIPS = {
    "model": "Load the run's model.",
    "calibration": "Use the run's calibration.",
    "bench": "Open the bench file as it is today. The tab shows it as it was.",
}


class RecordsPage(Page):
    title = "Records"
    remembered = ("exporting",)
    jobs = (ExportRecord, Compare, ReplayAttack)
    # A record, and whether to resume its job and not repeat it.
    job_wanted = Signal(object, bool)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._elsewhere: Path | None = None
        # The names and notes that have been typed here, which are newer than any listing.
        self._typed: dict[tuple[Path, str], str] = {}
        self._unsaved: set[tuple[Path, str]] = set()
        self._listing: Generator[Entry, None, None] | None = None
        self._listed_for: object = None
        self._shown: object = None
        self._sources: dict[str, Source] = {}
        # The one run that is chosen, or else the files that are being compared.
        self.entry: Entry | None = None
        self.compared: tuple[Path, ...] = ()
        self.search = Line(
            "Show only runs with these words. seed:1 or model:wide looks in one column.",
            hint="Search runs and notes",
        )
        self.table, self.views = RunList(), RunViews()
        explain_with(self.table, RunList.__doc__ or "")
        self.search.textChanged.connect(self.table.search)
        self.table.chosen_changed.connect(self._select)
        self.name = Line("It is kept in a text file beside the record.", hint="The run's name")
        self.name.textEdited.connect(partial(self._edit, "name"))
        self.note = QtWidgets.QPlainTextEdit()
        self.note.setPlaceholderText("A note on the chosen run. It is saved as you type.")
        self.note.setFixedHeight(4 * self.fontMetrics().height())
        explain_with(self.note, "It is kept in a text file beside the record.")
        self.note.textChanged.connect(lambda: self._edit("note", self.note.toPlainText()))
        self._note_timer = QTimer(self, singleShot=True, interval=_NOTE_DELAY_MS)
        self._note_timer.timeout.connect(self.save_notes)
        self._add_buttons()
        self._lay_out()
        self._select()

    @property
    def is_empty(self) -> bool:
        return not self.table.entries

    def way(self) -> Way:
        """The first job that leaves a record is a calibration."""
        return self.remedy(self.session.needs_controls() or NO_CALIBRATION) or super().way()

    def guide(self) -> str:
        return "Choose a run to see its figures, or several with Ctrl or Shift to compare them."

    def refresh(self) -> None:
        if self.isVisible() and self._listed_for != self._progress():
            self.reload()
        super().refresh()

    def showEvent(self, event: QShowEvent) -> None:
        self.reload()

    def reload(self) -> None:
        self._listed_for = self._progress()
        listing = self._listing = entries_in(self._elsewhere or self.session.records)
        found: list[Entry] = []

        def step() -> bool:
            end_s = time.monotonic() + _STEP_S
            for entry in listing:
                found.append(entry := self._as_typed(entry))
                entry.words  # noqa: B018 - paid for here, and not at the first search
                if time.monotonic() > end_s:
                    return False
            return True

        def done(is_whole: bool) -> None:
            if listing is not self._listing or not self.isEnabled():
                self.session.file_worker.submit(listing.close)
                return
            if is_whole or len(found) > len(self.table.entries):
                self.table.display([self._as_typed(entry) for entry in found])
                self.refresh()
            if not is_whole:
                self.session.file_worker.submit(step, done)

        self.session.file_worker.submit(step, done)

    def save_notes(self) -> None:
        """A note that could not be written stays here, and is tried again with the next."""

        def failed(key: tuple[Path, str], error: Exception) -> None:
            self._unsaved.add(key)
            self.session.report(error)

        while self._unsaved:
            key = path, kind = self._unsaved.pop()
            work = partial(write_note, path, self._typed[key], kind)
            self.session.file_worker.submit(work, failed=partial(failed, key))

    def compare(self, *paths: Path) -> None:
        """Show how these models or calibrations differ."""
        self.table.clearSelection()
        self._look_at(None, paths)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        """A replay is on the bench if one is connected, and otherwise in the model."""
        bench = None if self.session.needs_bench() else self.session.bench_file
        return {"record": self._record.path, "bench": bench}

    def finish(self, spec: Any, result: Any) -> None:
        if isinstance(spec, ReplayAttack):
            accuracies = result.accuracies.items()
            shares = ", ".join(f"{name} {share:.1%}" for name, share in accuracies)
            self.session.say(f"Replayed in the {result.measured_in}: {shares}.")
        else:
            self.session.say(f"Files written to {spec.out}: {len(result.files)}.")

    def _add_buttons(self) -> None:
        self.folder = Button(
            "Folder…", "Browse other records.", lambda: self.pick(_RECORDS_FOLDER, self._browse)
        )
        self.main = Button("Refresh", "Look for new records (F5).", self.reload)
        self.pair = Button(
            "Compare files…",
            "Compare two calibrations, or two models with their calibrations.",
            lambda: self.pick(_FIRST, lambda one: self.pick(_SECOND, partial(self.compare, one))),
        )
        self.again = Button(
            "Repeat",
            "Run its job again. New files go beside the earlier ones.",
            lambda: self.job_wanted.emit(self._record, False),
            lambda: self._needs_record() or self.session.needs_no_job(),
        )
        self.resume = Button(
            "Resume",
            "Finish a job that was interrupted, was cancelled or failed.",
            lambda: self.job_wanted.emit(self._record, True),
            self._needs_to_resume,
        )
        self.replay = self.starter(
            ReplayAttack, "Replay", lambda: self.again.needs() or self._needs_attack()
        )
        self.exporting = self.form_for(ExportRecord, "figure_format", "images")
        self.export = Button(
            "Export…",
            "Write each figure as a file, and the tables as CSV.",
            lambda: self.pick(_EXPORT_FOLDER, self._export),
            lambda: self.session.needs_no_job() if self.compared else self.again.needs(),
        )
        self.report = Button("Report…", "Write one HTML page.", self._report, self._needs_record)
        self.sources = {kind: Text(wrap=False) for kind in _SOURCE_TIPS}
        for text in self.sources.values():
            text.setMinimumWidth(40)  # A long name must not widen the panel.
        self.openers = {
            kind: Button("Open", tip, partial(self._open, kind), partial(self._needs_file, kind))
            for kind, tip in _SOURCE_TIPS.items()
        }

    def _lay_out(self) -> None:
        sources = [
            (kind.capitalize(), row((text, 1), self.openers[kind]))
            for kind, text in self.sources.items()
        ]
        lines: list[Any] = [self.name, self.note, *sources, *self.exporting.lines("images")]
        chosen = side_panel(Group("The chosen run", *lines))
        splitter = QtWidgets.QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        promise = "Each job that you run is listed here, with its result and its figures."
        splitter.addWidget(self.once_filled(self.table, promise))
        splitter.addWidget(holder(row((self.views, 1), chosen)))
        splitter.setSizes([200, 320])
        runs = (self.again, self.resume, self.replay)
        outputs = (self.exporting["figure_format"], self.export, self.report)
        above = row((self.search, 1), self.folder, self.main, self.pair, *runs, *outputs)
        self.setLayout(column(above, (splitter, 1)))
        self.session.theme_changed.connect(self._redraw)

    def _progress(self) -> object:
        job = self.session.job
        return job and len(job.records), self.session.records

    @property
    def _record(self) -> Record:
        record = self.entry.record if self.entry else None
        assert record is not None
        return record

    def _needs_record(self) -> str:
        if self.entry is None:
            return "Choose one run."
        return "" if self.entry.summary else self.entry.problem or "Wait for this run to end."

    def _needs_to_resume(self) -> str:
        if self.entry and self.entry.status in ("completed", "running"):
            return f"This run is {self.entry.status}."
        return self.again.needs()

    def _needs_attack(self) -> str:
        run = self.entry and self.entry.summary
        is_attack = run and run.routine in ("attack", "attack_curve")
        return "" if is_attack else "Choose the record of an attack."

    def _needs_file(self, kind: str) -> str:
        source, model = self._sources.get(kind), self._sources.get("model")
        if source is None or not source.path:
            return self._needs_record() or f"This run names no {kind} file."
        if kind == "calibration" and model and model.path == source.path:
            return "It is inside the model's file."
        return "" if kind == "bench" else self.session.needs_no_job()

    def _open(self, kind: str) -> None:
        source, session = self._sources[kind], self.session
        path = Path(source.path)

        def use_calibration(found: Path) -> None:
            session.load_calibration(found, lambda: session.say(f"Using {found.name}."))

        if kind == "model":
            find = partial(source.file, lambda one: load_classifier(one).summary().get("masks"))
            session.file_worker.submit(find, session.load_model)
        elif kind == "calibration":
            find = partial(source.file, lambda one: Calibration.load(one).identity)
            session.file_worker.submit(find, use_calibration)
        elif path.suffix.lower() == ".toml" and path.is_file():
            QDesktopServices.openUrl(QUrl.fromLocalFile(path))
        else:
            self.session.troubled.emit(f"There is no bench file at {path}. See the run's tab.")

    def _export(self, folder: Path) -> None:
        chosen = self.exporting.value() | {"out": folder}
        if self.compared:
            del chosen["images"]
            self.run(Compare(files=self.compared, **chosen))
        else:
            self.run(ExportRecord(record=self._record.path, **chosen))

    def _report(self) -> None:
        record = self._record.path
        headline = {"Note": note} if (note := self.note.toPlainText().strip()) else {}

        def write(path: Path) -> None:
            def work() -> None:
                with files.warning_through(partial(self.session.say, warning=True)):
                    write_report(path, [record], headline)

            self.session.file_worker.submit(work, lambda _: self.session.say("Wrote the report."))

        self.pick(REPORT_FILE, write, f"{record.stem}.html")

    def _browse(self, folder: Path) -> None:
        self._elsewhere = None if folder == self.session.records else folder
        self.table.display([])
        self.reload()

    def _select(self) -> None:
        chosen = self.table.chosen
        readable = tuple(entry.path for entry in chosen if entry.summary)
        if len(readable) > 1:
            self._look_at(None, readable)
        elif chosen or not self.compared or self.compared[0].suffix == ".h5":
            self._look_at(chosen[0] if len(chosen) == 1 else None, ())

    def _redraw(self) -> None:
        self.save_notes()
        self._shown = None
        self._look_at(self.entry, self.compared)

    def _look_at(self, entry: Entry | None, compared: tuple[Path, ...]) -> None:
        self.entry, self.compared = entry, compared
        shown = (entry and (entry.path, entry.status), compared)
        if shown == self._shown:
            return
        self._shown = shown
        self.name.setText(entry.name if entry else "")
        with QSignalBlocker(self.note):
            self.note.setPlainText(entry.note if entry else "")
        for field in (self.name, self.note):
            field.setEnabled(entry is not None)
        look = Look.of(self.views)
        if compared:
            # Thousands may be chosen for one table, which only the export then reads.
            spec = Compare(files=compared[:MOST_DRAWN])
            more = [f"Only the first {MOST_DRAWN} are shown."] if len(compared) > MOST_DRAWN else []
            self._draw(lambda: Sight.of_contrast(contrast_of(spec) | Contrast(remarks=more), look))
        elif entry is not None and entry.summary is not None:
            self._draw(lambda: Sight.of_run(Record(entry.path), look))
        else:
            self._display(Sight(), self._needs_record() if entry else self.guide())

    def _draw(self, work: Callable[[], Sight]) -> None:
        shown = self._shown

        def display(sight: Sight, otherwise: str = "There are no figures. See the tabs.") -> None:
            if shown is self._shown:
                self._display(sight, otherwise)

        self._display(Sight(), "Drawing…")
        self.session.file_worker.submit(
            work, display, lambda error: display(Sight(), explain(error)), replaces="figures"
        )

    def _display(self, sight: Sight, otherwise: str) -> None:
        self._sources = sight.sources
        for kind, text in self.sources.items():
            source = sight.sources.get(kind)
            text.setText(source.name or source.identity if source else "")
            explain_with(text, str(source or "The run has none."))
        self.views.display(sight, otherwise)
        super().refresh()

    def _edit(self, kind: str, text: str) -> None:
        assert self.entry is not None
        self._typed[self.entry.path, kind] = text
        self._unsaved.add((self.entry.path, kind))
        self.entry = self._as_typed(self.entry)
        self.table.change(self.entry)
        self._note_timer.start()

    def _as_typed(self, entry: Entry) -> Entry:
        for kind in ("name", "note") if self._typed else ():
            text = self._typed.get((entry.path, kind), getattr(entry, kind))
            if text != getattr(entry, kind):
                entry = replace(entry, **{kind: text})  # type: ignore[arg-type]
        return entry

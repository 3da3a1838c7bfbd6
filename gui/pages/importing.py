"""The Import page: another lab's or another program's curves, masks and fringe sweeps."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtWidgets import QTabWidget

from calibration.fringe_folder import parse_span
from gui.jobs import RunningJob
from gui.pages.import_curves import CurvesTab
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.curtain import Curtain, Way
from gui.widgets.fields import Button, Switch, Text
from gui.widgets.layouts import Group, column, holder, row, side_panel
from gui.widgets.pictures import Picture, tones
from gui.widgets.plot import Plot
from gui.widgets.slms import SlmStrip
from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.options.tables import TableOptions
from labctl.data.pictures import list_pictures, read_picture
from labctl.models.curve_tables import ImportedCurves, import_curves
from labctl.reports.calibration_figures import curve_chart, fringe_curve
from labctl.runs import Notice
from labctl.workflows import FitFringes, ImportCurves, ImportMasks, Job

_FRINGE_OPTIONS = (
    "signal",
    "reference",
    "columns",
    "names",
    "reference_names",
    "levels",
    "first_level",
)
_AS_FIELDS = "If a message names an option, such as --names, give its value in that field."
_MOST_NOTES = 7


class ImportPage(Page):
    title = "Import"
    jobs = (ImportCurves, ImportMasks, FitFringes)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.notes, self.tabs = Text(), QTabWidget(documentMode=True)
        self._said: list[str] = []
        self._frame: tuple[Path | None, NDArray[np.uint8] | None] = (None, None)
        # The file that each kind of job wrote last.
        self.written: dict[type[Job], Path] = {}
        self._add_curves()
        self._add_masks()
        self._add_fringes()
        self.tabs.currentChanged.connect(self._turn)
        self.setLayout(column((self.tabs, 1), self.notes))
        self._turn()

    @property
    def is_empty(self) -> bool:
        shown = (self.curves.tables.paths, self.written.get(ImportMasks), self._frames)
        return not shown[self.tabs.currentIndex()]

    def way(self) -> Way:
        if self.main is self.take_curves:
            return self.way_by(self.curves.tables.browse, "Add a table…")
        if self.main is self.fit:
            browse_for_folder = self.fringes["folder"].menu.actions()[0]
            return Way("Choose a folder of frames…", browse_for_folder.trigger)
        if not self.masks["masks"].paths:
            return self.way_by(self.masks["masks"].browse, "Add the masks…")
        return super().way()

    def forget_model(self) -> None:
        loaded = self.session.loaded
        if loaded is None or loaded.path != self.written.get(ImportMasks):
            self.written.pop(ImportMasks, None)
            if self.main is self.take_masks:
                self.notes.clear()

    def guide(self) -> str:
        ready = (
            "Check the columns and the curves, and import them.",
            "Import the masks. The model is then saved and loaded.",
            "Check the bands on the frame, and fit the phase.",
        )
        return self.main.needs() or ready[self.tabs.currentIndex()]

    def later_jobs(self) -> dict[type[Job], Button]:
        return {kind: button for kind, button in self.starters.items() if button is self.main}

    def refresh(self) -> None:
        if (path := self._frames) != self._frame[0]:
            self._frame = (path, None)
            self._forget_fit()
            if path is not None:
                load = partial(_first_frame, path)
                self.session.file_worker.submit(load, partial(self._keep, path), replaces="frame")
        self._show_bands()
        self.for_bench.lacks("" if self.session.bench_file else "Choose a bench file first.")
        super().refresh()

    def draw(self, update: object) -> None:
        if self.job is not None and isinstance(update, Notice) and update.warning:
            self._note(f"Warning: {update.text}")

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session = self.session
        if kind is ImportCurves:
            return self.curves.supplied()
        if kind is FitFringes:
            name = f"{(self._frames or Path()).stem}-phase.csv"
            return {"out": files.unused_path(session.folder / "curves" / name)}
        in_use = [session.calibration and session.calibration.path]
        return {
            "curves": self.masks["curves"].paths or in_use,
            "geometry": session.bench_file if self.for_bench.isChecked() else None,
            "out": session.new_file("model"),
        }

    def show_spec(self, spec: Any) -> None:
        """These jobs have no records, so each comes from the forms as they are."""

    def begin(self, spec: Any, job: RunningJob) -> None:
        self._said.clear()
        self.notes.clear()
        if isinstance(spec, FitFringes):
            self._forget_fit()

    def finish(self, spec: Any, result: Any) -> None:
        session, self.written[type(spec)] = self.session, spec.out
        if isinstance(spec, ImportMasks):
            text = f"The masks have a window of {result.window_px} px."
            session.load_model(spec.out, then=self._show_masks)
        else:
            text = f"The phase spans {result.phase_range_rad:.3f} rad."
        if isinstance(spec, FitFringes):
            read = partial(import_curves, [spec.out], TableOptions(flat_amplitude=True))
            session.file_worker.submit(read, partial(self._show_phase, result.flagged))
        self._note(f"{text} Saved as {spec.out}.", first=True)

    @property
    def _frames(self) -> Path | None:
        return Path(typed) if (typed := self.fringes["folder"].get()) else None

    def _add_curves(self) -> None:
        session, self.curves = self.session, CurvesTab(self)
        self.take_curves = self.starter(
            ImportCurves, "Import the curves", lambda: self.curves.needs() or session.needs_no_job()
        )
        self.use = Button(
            "Use them for training",
            "Make the imported curves the calibration in use.",
            lambda: session.load_calibration(self.written[ImportCurves]),
            lambda: "" if ImportCurves in self.written else "Import the curves first.",
        )
        self.curves.tables.changed.connect(self._forget_import)
        self.curves.lay_out(self, self.take_curves, self.use)
        self.tabs.addTab(self.curves, "Curves")

    def _add_masks(self) -> None:
        names = ("masks", "layout", "curves", "phase_unit", "variables")
        self.masks = form = self.form_for(ImportMasks, *names, spare=["curves"])
        tip = ImportMasks.model_fields["geometry"].description or ""
        self.for_bench = Switch("For this bench's layout", tip)
        self.take_masks = self.starter(ImportMasks, "Import the masks", self._needs_masks)
        self.strip = SlmStrip(first=1, hint="The mask appears here once it is imported.")
        controls = side_panel(
            Group("Masks", form["masks"], *form.lines("phase_unit", "variables")),
            Group("Labels and detectors", form["layout"], self.for_bench),
            Group("Curves, if not those in use", form["curves"]),
            self.take_masks,
        )
        strip = self.once_filled(self.strip, "The masks appear here once they are imported.")
        self.tabs.addTab(holder(row(controls, (strip, 1))), "Masks")

    def _add_fringes(self) -> None:
        self.fringes = form = self.form_for(FitFringes, "folder", *_FRINGE_OPTIONS)
        self.fit = self.starter(FitFringes, "Fit the phase", self.session.needs_no_job)
        self.onwards = Button(
            "Add an amplitude to it",
            "Put the fitted table on the Curves tab.",
            self._pass_on,
            lambda: "" if FitFringes in self.written else "Fit the phase first.",
        )
        self.frame = Picture("The first frame", "A frame appears here, with the bands on it.")
        self.phase = Plot(curve_chart("phase_rad"), "The fitted phase appears here.")
        options = Group("How to read them", *form.lines(*_FRINGE_OPTIONS), Text(_AS_FIELDS))
        controls = side_panel(Group("Frames", form["folder"]), options, self.fit, self.onwards)
        promise = "A frame of the fringes appears here, and then the phase that is fitted to them."
        views = self.once_filled(column((self.frame, 1), (self.phase, 1)), promise)
        self.tabs.addTab(holder(row(controls, (views, 1))), "Fringe sweep")

    def _needs_masks(self) -> str:
        session = self.session
        if problem := self.masks.problem:
            return problem
        if not (self.masks["curves"].paths or (session.calibration and session.calibration.path)):
            return "Add the panels' curves, or open a calibration."
        return session.needs_no_job()

    def _turn(self) -> None:
        self.main = (self.take_curves, self.take_masks, self.fit)[self.tabs.currentIndex()]
        self.curtain = self.tabs.currentWidget().findChild(Curtain)
        self.notes.clear()
        self.session.changed.emit()

    def _note(self, text: str, first: bool = False) -> None:
        self._said.insert(0 if first else len(self._said), text)
        more = ["The log has the rest."] if len(self._said) > _MOST_NOTES else []
        self.notes.setText(" ".join(self._said[:_MOST_NOTES] + more))

    def _pass_on(self) -> None:
        self.curves.tables.add(self.written[FitFringes])
        self.tabs.setCurrentIndex(0)

    def _keep(self, path: Path, frame: NDArray[np.uint8] | None) -> None:
        if path == self._frame[0]:
            self._frame = (path, frame)
            self._show_bands()

    def _show_bands(self) -> None:
        if (frame := self._frame[1]) is None:
            self.frame.title = "The first frame"
            self.frame.display(None)
            return
        # A band's name stands above it, and must be legible over the fringes.
        boxes, margin = [], len(frame) // 10
        for name in ("signal", "reference"):
            with suppress(InputError):  # It is still being typed.
                rows = parse_span(self.fringes[name].text(), name)
                across = parse_span(self.fringes["columns"].text() or f"0:{frame.shape[1]}", name)
                size = (rows.stop - rows.start, across.stop - across.start)
                boxes.append((name, (margin + rows.start, across.start, *size)))
        self.frame.title = f"The first frame: {len(frame)} rows, {frame.shape[1]} columns"
        self.frame.display(np.pad(frame // 2, ((margin, 0), (0, 0))), boxes)

    def _forget_import(self) -> None:
        self.written.pop(ImportCurves, None)
        self.notes.clear()

    def _forget_fit(self) -> None:
        """One sweep's curve must not stand under another's frame, nor be passed on as its."""
        self.written.pop(FitFringes, None)
        self.phase.erase()
        self.notes.clear()

    def _show_masks(self) -> None:
        assert self.session.loaded is not None
        self.strip.show_masks(self.session.loaded.model.members[0].model.levels)

    def _show_phase(self, flagged: list[int], found: ImportedCurves) -> None:
        greys, phases_rad = found.phase_rad
        self.phase.display(fringe_curve(greys, phases_rad, np.isin(greys, flagged)))


def _first_frame(path: Path) -> NDArray[np.uint8] | None:
    with suppress(InputError, OSError):  # The fit says what is wrong with it.
        for picture in list_pictures(path)[:1] if path.is_dir() else [path]:
            return tones(read_picture(picture).astype(float))
    return None

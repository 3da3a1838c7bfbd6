"""The Prepare page: one button from a cold bench to a working classifier."""

from pathlib import Path
from typing import Any

from calibration.twin.routine import TwinJudged
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.camera import CameraView
from gui.widgets.fields import Button, Text
from gui.widgets.layouts import Fold, Group, column, row, side_panel
from gui.widgets.plot import EventPlot
from labctl.core.errors import LabctlError
from labctl.reports.calibration_figures import twin_progress
from labctl.workflows import Job, Prepare


class PreparePage(Page):
    title = "Prepare"
    remembered = ("images", "form")
    jobs = (Prepare,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.images = self.form_for(Prepare, "data", "labels", starts={"labels": "1,2,7"})
        self.form = self.form_for(Prepare, "effort", "input_mode", "readout", "rearrange", "seed")
        self.main = self.starter(Prepare, "Prepare the bench", session.needs_bench)
        self.mend = Button(
            "Mend drift",
            "Measure what has moved, and retouch the loaded model's masks into a new model.",
            self._mend,
            lambda: session.needs_model() or session.needs_bench(),
        )
        self.camera, self.outcome = CameraView(), Text().emphasise().reserve(2)
        # The model, the data and the calibration of which the results speak.
        self._made: tuple[Path, Path | None, Path] | None = None
        self.mismatch = EventPlot(twin_progress, "The twin's progress appears here.", TwinJudged)
        controls = side_panel(
            Group("Data", *self.images.lines()),
            Group("Model", *self.form.lines("effort", "input_mode")),
            *(self.main, self.mend, Fold(*self.form.lines("readout", "rearrange", "seed"))),
        )
        views = column(self.outcome, (self.camera, 1), (self.mismatch, 1))
        promise = "The camera's frames appear here, and then the accuracy of the new classifier."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))

    def guide(self) -> str:
        if self.job is not None:
            return "Stay for the first minute, in case of handwork. The rest needs nobody."
        return (
            self.main.needs() or "Calibrate, train and check a classifier on the bench, in one run."
        )

    def forget_model(self) -> None:
        loaded = self.session.loaded
        if not (self._made and loaded and (loaded.path, loaded.data) == self._made[:2]):
            self._forget()

    def forget_calibration(self) -> None:
        calibration = self.session.calibration
        if not (self._made and calibration and calibration.path == self._made[2]):
            self._forget()

    def draw(self, update: object) -> None:
        if self.job is None:
            return
        self.camera.draw(update)
        self.mismatch.draw(update)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        return {"bench": self.session.bench_file, "out": self.session.new_file("model")}

    def show_spec(self, spec: Any) -> None:
        if spec.start is None:  # Mending takes the model's own settings.
            super().show_spec(spec)

    def begin(self, spec: Any, job: RunningJob) -> None:
        self.mismatch.erase()
        self.outcome.clear()

    def finish(self, spec: Any, result: Any) -> None:
        self.outcome.setText(
            f"Of {result.images} test images, the model gets "
            f"{result.model_accuracy:.1%} right and the {result.measured_in} "
            f"{result.bench_accuracy:.1%}. It took {result.frames} frames and "
            f"{result.bench_seconds:.0f} s of the bench. Saved as {spec.out.name}."
        )
        self.session.say(self.outcome.text())
        self._made = spec.out, spec.data, result.calibration.absolute()
        self.session.load_calibration(result.calibration)
        self.session.load_model(spec.out, spec.data)

    def _forget(self) -> None:
        if self.job is None:
            self._made, self.has_results = None, False
            self.camera.forget()
            self.mismatch.erase()
            self.outcome.clear()

    def _mend(self) -> None:
        session, loaded = self.session, self.session.loaded
        assert loaded is not None
        files = {"bench": session.bench_file, "start": loaded.path, "data": loaded.data}
        try:
            values = files | {"out": session.new_file("model"), "name": session.job_name}
            self.run(Prepare.parse(values, Prepare.title))
        except LabctlError as error:
            session.report(error)

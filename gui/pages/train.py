"""The Train page."""

from typing import Any

from PySide6.QtWidgets import QWidget

from gui.forms.file_kinds import CALIBRATION_FILE
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.pages.readout_words import readout_words
from gui.session import NO_CALIBRATION, Session
from gui.widgets.fields import Button, Switch, Text
from gui.widgets.inputs import InputStrip
from gui.widgets.layouts import Fold, Group, column, row, side_panel
from gui.widgets.plot import EventPlot
from gui.widgets.slms import SlmStrip
from labctl.core.errors import InputError
from labctl.core.options.training import TrainingSettings
from labctl.reports.experiment_figures import descent_accuracy, descent_loss
from labctl.training import MasksUpdated, TrainingStep
from labctl.workflows import Job, ShowInputs, Train
from labctl.workflows.result import as_text

_BASICS = (
    "effort",
    "input_mode",
    "readout",
)


class TrainPage(Page):
    title = "Train"
    remembered = ("images", "form")
    jobs = (Train, ShowInputs)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.images = self.form_for(Train, "data", "labels", also=[ShowInputs])
        self.calibration, self.outcome = Text(), Text().emphasise().reserve(2)
        # The job whose results are shown.
        self._shown: Train | None = None
        self.open = Button(
            "Open…",
            "Train on another calibration, or on a table of curves.",
            lambda: self.pick(CALIBRATION_FILE, session.load_calibration),
            session.needs_no_job,
        )
        self.form = self.form_for(Train, *TrainingSettings.model_fields)
        self.warm = Switch(
            "Start from the loaded model", "After a new calibration, this halves the steps."
        )
        self.main = self.starter(Train, "Train", self._needs)
        self.stop = Button(
            "Stop and keep the best",
            "End the descent now, and save the best masks so far. Cancel keeps none.",
            self._stop,
            self._needs_training,
        )
        self.look = Button(
            "Show the inputs",
            ShowInputs.__doc__ or "",
            lambda: self.start(ShowInputs),
            lambda: session.needs_no_job() or self.images.problem,
        )
        self.inputs = InputStrip()
        self.loss = EventPlot(descent_loss, "The loss appears here as training runs.", TrainingStep)
        self.accuracy = EventPlot(
            descent_accuracy, "Accuracy on the training images.", TrainingStep
        )
        self.masks = SlmStrip(first=1, hint="The mask appears here as it is trained.")
        plots = column(
            self.outcome, (self.inputs, 1), (row(self.loss, self.accuracy), 2), (self.masks, 2)
        )
        promise = "The loss, the accuracy and the masks appear here as a model is trained."
        self.setLayout(row(self._controls(), (self.once_filled(plots, promise), 1)))

    def guide(self) -> str:
        if self.job is not None:
            return "Training. The model is saved and loaded when it ends."
        if self.outcome.text() and not self.main.needs():
            return "The model is saved. Put it on the bench on the Deploy page."
        return self.main.needs() or "Choose the data and the labels, and train."

    def refresh(self) -> None:
        calibration = self.session.calibration
        name = calibration.path.stem if calibration and calibration.path else "None"
        self.calibration.setText(name)
        self.warm.lacks(self.session.needs_model())
        super().refresh()

    def forget_model(self) -> None:
        loaded = self.session.loaded
        if self._shown and loaded and (loaded.path, loaded.data) != (self._shown.out, None):
            self._forget()

    def forget_calibration(self) -> None:
        calibration = self.session.calibration
        if self._shown and (calibration and calibration.path) != self._shown.curves:
            self._forget()

    def draw(self, update: object) -> None:
        if self.job is None:
            return
        self.inputs.draw(update)
        self.loss.draw(update)
        self.accuracy.draw(update)
        if isinstance(update, MasksUpdated):
            self.masks.show_masks(update.levels)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, loaded = self.session, self.session.loaded
        if kind is ShowInputs:
            return {
                "input_mode": self.form["input_mode"].get() or "binary",
                "geometry": session.bench_file,
                "out": session.folder / "exports" / "inputs.png",
            }
        assert session.calibration is not None
        return {
            "curves": session.calibration.path,
            "geometry": session.bench_file,
            "start": loaded.path if loaded and self.warm.isChecked() else None,
            "out": session.new_file("model"),
        }

    def begin(self, spec: Any, job: RunningJob) -> None:
        if isinstance(spec, ShowInputs):
            return
        self._erase()
        self._shown = spec
        self.warm.setChecked(spec.start is not None)

    def finish(self, spec: Any, result: Any) -> None:
        if isinstance(spec, ShowInputs):
            self.session.troubled.emit(" ".join(result.warnings))
            return
        validation = as_text(result.validation_accuracy, is_share=True) or "no figure"
        text = (
            f"In the model: {validation} in validation, and "
            f"{result.test_accuracy:.1%} on {result.images} test images."
        )
        text += readout_words(result)
        self.outcome.setText(f"{text} Saved as {spec.out.name}.")
        self.session.say(self.outcome.text())
        self.session.load_model(spec.out, None)

    def _forget(self) -> None:
        if self.job is None:
            self._erase()
            self.inputs.display(None)
            self._shown, self.has_results = None, False

    def _erase(self) -> None:
        self.loss.erase()
        self.accuracy.erase()
        self.outcome.clear()
        for picture in self.masks.pictures.values():
            picture.display(None)

    def _controls(self) -> QWidget:
        rest = (name for name in self.form.editors if name not in _BASICS)
        self.more = Fold(self.warm, *self.form.lines(*rest))
        model = Group("Model", *self.form.lines(*_BASICS), self.main, self.stop, self.more)
        inputs = Group("Data", *self.images.lines(), self.look)
        calibration = Group("Calibration", row((self.calibration, 1), self.open))
        return side_panel(inputs, calibration, model)

    def _needs(self) -> str:
        calibration = self.session.calibration
        if calibration is None:
            return NO_CALIBRATION
        if calibration.provenance.bench and "phase" not in calibration.provenance.steps:
            return "This calibration has no phase curves. Run “Phase” on the Calibrate page."
        if calibration.provenance.bench and self.session.bench is not None:
            try:
                calibration.check_fits(self.session.bench.config.geometry)
            except InputError as error:
                return str(error)
        if all(self.form[name].get() == 0 for name in ("basis_steps", "exact_steps")):
            return "Give at least one step."
        return self.session.needs_no_job()

    def _needs_training(self) -> str:
        if self.job is None or self.job.on_bench:
            return "No training is running."
        return "It is stopping." if self.job.stop_early.is_set() else ""

    def _stop(self) -> None:
        assert self.job is not None
        self.job.stop_early.set()
        self.refresh()

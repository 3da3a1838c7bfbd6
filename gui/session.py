"""What the pages share: the bench, the calibration and model in use, and the running job."""

import threading
import time
import traceback
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from PySide6.QtCore import QObject, QSettings, QStandardPaths, QTimer, Signal

from gui.jobs import RunningJob, explain
from gui.relay import Relay
from gui.station import Question, Station
from gui.worker import Failed, Worker, ignore
from labctl import workflows
from labctl.core import destinations, files
from labctl.core.errors import Cancelled, LabctlError
from labctl.core.geometry import Geometry
from labctl.data import LabelledImages
from labctl.measurement.manual import BenchState, ManualControl
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.loading import load_classifier
from labctl.models.prediction import Predictor
from labctl.runs import Notice, Runner
from labctl.runs.events import Levels, RunStarted, ShutterMoved, SlmShown
from labctl.workflows.curve_files import tell_how_read
from labctl.workflows.running import carry_out

_SHUTTER_POLL_MS = 1000
# What an action may lack. An empty page has a button for each.
NO_BENCH = "Connect a bench on the Bench page."
NO_MODEL = "Train a model, or load one on the Deploy page."
NO_CALIBRATION = "Calibrate the bench and accept the result, or open a calibration."

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class LoadedModel:
    path: Path
    # The data that was chosen for it; None for what it was trained on.
    data: Path | None
    model: Classifier
    predictor: Predictor
    # Both are None if the data could not be read.
    training: LabelledImages | None
    test: LabelledImages | None

    @property
    def name(self) -> str:
        return self.path.stem


class Session(QObject):
    changed = Signal()
    # These come before `changed`. Other data count as another model.
    model_changed, calibration_changed, theme_changed = Signal(), Signal(), Signal()
    folder_changed = Signal()
    # A message for the banner; empty once it no longer holds.
    troubled = Signal(str)

    def __init__(self, settings: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.settings, self.relay = settings, Relay(self)
        self.station = Station(self.relay, self.report)
        # Apart, so that neither training nor a slow file keeps a slider waiting.
        workers = [
            Worker(one, self.relay, self.report) for one in ("model", "proof", "files", "job")
        ]
        self.model_worker, self.proof_worker, self.file_worker, self._job_worker = workers
        self._workers = [self.station.worker, *workers]
        self.bench: BenchState | None = None
        self.bench_file: Path | None = None
        self.check_drift = True
        # What the user has typed as the name of the runs to come.
        self.job_name = ""
        self.calibration: Calibration | None = None
        self.loaded: LoadedModel | None = None
        # Those that have been loaded since the start, each with its data.
        self.models: dict[Path, Path | None] = {}
        self.job: RunningJob | None = None
        self.question: Question | None = None
        # What each plane holds, as far as that is known.
        self.slm_frames: dict[int, Levels] = {}
        self._planning = False
        self.relay.arrived.connect(self._note)
        self._poll = QTimer(self, interval=_SHUTTER_POLL_MS)
        self._poll.timeout.connect(self._look_at_shutter)
        self._poll.start()

    def recall(self, key: str) -> Path | None:
        text = str(self.settings.value(f"paths/{key}", ""))
        return Path(text) if text else None

    def remember(self, key: str, path: Path | None) -> None:
        self.settings.setValue(f"paths/{key}", str(path.absolute()) if path else "")
        if key == "work":
            self.folder_changed.emit()

    @property
    def folder(self) -> Path:
        """Where records, calibrations and models go."""
        place = QStandardPaths.StandardLocation.DocumentsLocation
        return self.recall("work") or Path(QStandardPaths.writableLocation(place), "labctl")

    @property
    def geometry(self) -> Geometry:
        """The bench's or, until one is chosen, the usual one."""
        return self.bench.config.geometry if self.bench else Geometry()

    @property
    def place(self) -> str:
        """Where light is measured, as reports name it."""
        return f"{self.bench.nature} bench" if self.bench else "bench"

    @property
    def records(self) -> Path:
        return self.folder / "runs"

    @property
    def logs(self) -> Path:
        """The log files lie beside the settings, so they stay together if the work folder moves."""
        return Path(self.settings.fileName()).with_name("logs")

    def new_file(self, kind: str) -> Path:
        """An unused path for a "model", "calibration" or "ensemble"."""
        return files.unused_path(self.folder / f"{kind}s" / time.strftime(f"%Y%m%d-%H%M%S.{kind}"))

    @contextmanager
    def planning(self) -> Iterator[None]:
        """Meanwhile the running job is no obstacle, since the one in question is for later."""
        self._planning = True
        try:
            yield
        finally:
            self._planning = False

    # Each of these says what an action lacks, or nothing.

    def needs_no_job(self) -> str:
        busy = self.job and not self._planning and self.job.title
        return f"Wait for “{busy}” to end, or cancel it." if busy else ""

    def needs_controls(self) -> str:
        if self.bench is None or not self.bench.connected:
            return NO_BENCH
        return self.needs_no_job() if self.job and self.job.on_bench else ""

    def needs_bench(self) -> str:
        return self.needs_controls() or self.needs_no_job()

    def needs_model(self) -> str:
        return "" if self.loaded else NO_MODEL

    def needs_test_images(self) -> str:
        if self.loaded and self.loaded.test is None:
            return "Choose test data on the Deploy page."
        return self.needs_model()

    @property
    def deployed(self) -> bool:
        """Whether the bench can answer an image now."""
        if self.loaded is None or self.bench is None or self.needs_controls():
            return False
        return self.bench.deployed is self.loaded.model and not self.bench.shutter_blocking

    @property
    def idle(self) -> bool:
        return not any(worker.pending for worker in self._workers)

    def say(self, text: str, warning: bool = False) -> None:
        self.relay(Notice(text, warning))

    def report(self, error: BaseException) -> None:
        if isinstance(error, Cancelled):
            return
        if not isinstance(error, LabctlError | OSError):
            self.say("".join(traceback.format_exception(error)), warning=True)
        self.say(explain(error), warning=True)
        self.troubled.emit(explain(error))
        self.changed.emit()

    def start(
        self, job: RunningJob, work: Callable[[Runner], T], done: Callable[[T], None] = ignore
    ) -> None:
        if self.job is not None:  # It began while some dialog was open.
            self.troubled.emit(f"“{job.title}” is not possible now. {self.needs_no_job()}")
            job.ended()
            return
        runner = Runner(self.records, [self._pass_on], job.cancel)

        def run() -> T:
            destinations.check_output_folder(runner.records)
            if job.cancel.is_set():
                raise Cancelled
            return work(runner)

        def end(outcome: str, then: Callable[[], None]) -> None:
            self.job = None
            self.say(f"{job.title}: {outcome}.")
            try:
                then()
            finally:
                job.ended()
                self.changed.emit()

        def failed(error: Exception) -> None:
            outcome = "cancelled" if isinstance(error, Cancelled) else "failed"
            end(outcome, partial(self.report, error))

        self.job = job
        self.troubled.emit("")
        worker = self.station.worker if job.on_bench else self._job_worker
        attended = partial(self.station.attend, run) if job.on_bench else run
        worker.submit(attended, lambda result: end("done", partial(done, result)), failed)
        self.changed.emit()

    def measure(
        self,
        job: RunningJob,
        work: Callable[[ManualControl, Runner], T],
        done: Callable[[T], None] = ignore,
    ) -> None:
        """Start a job that takes over the SLMs."""

        def run(runner: Runner) -> T:
            self.station.control.forget_masks()
            return work(self.station.control, runner)

        self.start(job, run, done)

    def run(
        self,
        job: RunningJob,
        spec: workflows.Job,
        done: Callable[[workflows.Result], None] = ignore,
        resumes: Path | None = None,
    ) -> None:
        """Carry out a spec, or with it finish the job of the record that it `resumes`."""

        def work(control: ManualControl | None, runner: Runner) -> workflows.Result:
            bench = control.bench if control else None
            lab = workflows.Lab(runner, bench, self.station.ask, job.stop_early)
            return carry_out(spec, lab, resumes)

        if job.on_bench:
            self.measure(
                job,
                lambda control, runner: job.around(control, partial(work, control, runner)),
                done,
            )
        else:
            self.start(job, partial(work, None), done)

    def command(
        self,
        work: Callable[[ManualControl], T],
        done: Callable[[T], None] = ignore,
        replaces: Hashable = None,
        failed: Failed | None = None,
    ) -> None:
        """Something short on the hardware thread, which needs no progress bar."""
        attended = partial(self.station.attend, lambda: work(self.station.control))
        self.station.worker.submit(attended, done, failed, replaces)

    def cancel(self) -> None:
        if self.job is not None:
            self.job.cancel.set()
        self.answer(carried_out=False)

    def answer(self, carried_out: bool) -> None:
        question, self.question = self.question, None
        if question is not None:
            question.carried_out = carried_out
            question.closed.set()
        self.changed.emit()

    def blank(self) -> None:
        """A job on the bench is cancelled first. Training goes on."""
        if self.bench is None:
            return
        if self.job is not None and self.job.on_bench:
            self.job.cancel.set()
        self.answer(carried_out=False)
        shutter = "the shutter is closed" if self.bench.config.shutter else "there is no shutter"
        self.command(ManualControl.blank, lambda _: self.say(f"The SLMs are blank; {shutter}."))

    def use_calibration(self, calibration: Calibration | None) -> None:
        self.calibration = calibration
        self.remember("calibration", calibration.path if calibration else None)
        self.calibration_changed.emit()
        self.changed.emit()

    def load_calibration(self, path: Path, then: Callable[[], None] = lambda: None) -> None:
        def done(calibration: Calibration) -> None:
            self.use_calibration(calibration)
            then()

        lab = workflows.Lab(Runner(self.records, [self.relay], threading.Event()))

        def load() -> Calibration:
            calibration = Calibration.load(path)
            tell_how_read(path, lab)
            return calibration

        self.file_worker.submit(load, done)

    def load_model(
        self, path: Path, data: Path | None = None, then: Callable[[], None] = lambda: None
    ) -> None:
        """Load a model or an ensemble, with the test images of `data` or else its own."""

        def load() -> LoadedModel:
            model = load_classifier(path)
            predictor = Predictor(model)
            predictor.transfer  # noqa: B018 - paid for now, and not at the first move of a slider
            try:
                images = model.dataset(data)
            except (LabctlError, OSError) as error:
                if data is not None:
                    raise
                self.relay.call(partial(self.report, error))
                return LoadedModel(path, data, model, predictor, None, None)
            return LoadedModel(path, data, model, predictor, images.training, images.test)

        def done(loaded: LoadedModel) -> None:
            self.loaded, self.models[path] = loaded, data
            self.remember("model", path)
            self.say(f"Loaded {path.name}.")
            self.model_changed.emit()
            self.changed.emit()
            then()

        self.model_worker.submit(load, done)

    def stop(self) -> None:
        self._poll.stop()
        for worker in self._workers:
            worker.stop()
        self.settings.sync()

    def _pass_on(self, update: object) -> None:
        """A job may open a simulated bench of its own, whose panels and shutter are not ours."""
        if isinstance(update, SlmShown | ShutterMoved) and update.bench_id != self.station.bench_id:
            return
        self.relay(update)

    def _look_at_shutter(self) -> None:
        if not self.needs_controls() and not self.station.worker.pending:
            self.station.worker.continue_with(lambda: self.station.control.report_shutter())

    def _note(self, update: object) -> None:
        if isinstance(update, BenchState):
            self.bench = update
            if not update.connected:
                self.slm_frames.clear()
        elif isinstance(update, SlmShown):
            self.slm_frames[update.slm] = update.levels
            return
        elif isinstance(update, ShutterMoved) and self.bench is not None:
            if update.blocking == self.bench.shutter_blocking:
                return
            self.bench = replace(self.bench, shutter_blocking=update.blocking)
        elif isinstance(update, RunStarted) and self.job is not None:
            self.job.records += filter(None, [update.record])
        elif isinstance(update, Question):
            self.question = update
            if self.job is not None and self.job.on_bench and self.job.cancel.is_set():
                self.answer(carried_out=False)
        else:
            return
        self.changed.emit()

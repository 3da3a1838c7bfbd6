"""The finished parts of a preparation, kept beside its model until that is written."""

from labctl.bench import BenchConfig
from labctl.core import files
from labctl.core.geometry import Geometry
from labctl.core.integrity import digest
from labctl.data import LabelledImages
from labctl.devices import Clock
from labctl.measurement.health import HealthChecked
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.runs.events import FrameGrabbed
from labctl.runs.work import Part, WorkFolder
from labctl.workflows.bench_use import identity_of
from labctl.workflows.jobs.prepare import Prepare
from labctl.workflows.lab import Lab
from labctl.workflows.paths import made_from


class Progress:
    """The calibration and the model so far. As a sink, it counts the frames and the alarms."""

    def __init__(
        self,
        spec: Prepare,
        lab: Lab,
        config: BenchConfig,
        geometry: Geometry,
        images: LabelledImages,
    ) -> None:
        whole = made_from(spec) | {
            "bench": identity_of(config.replace(geometry=geometry)),
            "data": digest(images.pixels, images.classes),
        }
        # The calibration outlives a change of the training's other settings.
        measuring = {
            name: whole[name] for name in ("bench", "curves", "rearrange", "seed", "start")
        } | {"input_mode": spec.input_mode or "binary"}
        self._work = WorkFolder.beside(spec.out, lab.display.say)
        self._calibration = self._work.part("calibration", measuring)
        self._model = self._work.part("model", whole)
        self.folder = self._work.path
        self.checkpoint = self._model.path.with_suffix(".checkpoint")
        self._count = Part(self.folder / "frames.json", measuring)
        spent = kept.values if (kept := self._count.kept()) else {}
        self.frames: int = spent.get("frames", 0)
        self.alarms: int = spent.get("alarms", 0)
        self._earlier_s: float = spent.get("bench_seconds", 0.0)
        self._clock: Clock | None = None

    def __call__(self, update: object) -> None:
        if isinstance(update, FrameGrabbed):
            self.frames += 1
        elif isinstance(update, HealthChecked) and not update.good:
            self.alarms += 1

    def time_by(self, clock: Clock) -> None:
        """The bench's time runs from now."""
        self._clock, self._earlier_s = clock, self._earlier_s - clock.now_s()

    @property
    def bench_seconds(self) -> float:
        """On the bench's own clock, with those of earlier attempts."""
        return self._earlier_s + (self._clock.now_s() if self._clock else 0)

    def calibration(self) -> Calibration | None:
        """That of the steps that are finished."""
        return Calibration.load(kept.files[0]) if (kept := self._calibration.kept()) else None

    def model(self) -> Model | None:
        """The model, once its training is finished."""
        return Model.load(kept.files[0]) if (kept := self._model.kept()) else None

    def keep_calibration(self, calibration: Calibration) -> None:
        """After each step."""
        calibration.save(path := self._calibration.new_file(".calibration"))
        self._calibration.keep([path])
        self.keep_count()

    def keep_model(self, model: Model) -> None:
        """After the training."""
        model.save(path := self._model.new_file(".model"))
        self._model.keep([path])
        self.keep_count()
        files.discard(self.checkpoint)

    def keep_count(self) -> None:
        """The frames of an unfinished part cost the bench's time too."""
        if self.folder.exists():
            self._count.keep(
                frames=self.frames, alarms=self.alarms, bench_seconds=self.bench_seconds
            )

    def discard(self) -> None:
        """Once the job's own files are written."""
        self._count.discard()
        self._work.discard()

"""The images, calibration and settings for `train`."""

import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from labctl.core.errors import InputError
from labctl.core.integrity import digest
from labctl.core.options.training import Plan, TrainingSettings
from labctl.data import LabelledImages
from labctl.models.calibration import Calibration
from labctl.models.feasibility import check_runnable
from labctl.models.model import Model
from labctl.training import feasibility
from labctl.training.checkpoint import Checkpoint
from labctl.training.start import check_trainable, untrained_model


@dataclass(frozen=True)
class Training:
    """What `train` needs. Raises InputError if the parts do not fit together.

    `images` are training images only, and a tenth of them is kept back for validation. Setting the
    event `stop_early`, from any thread, ends the descent and keeps the best masks so far. `start`
    is a model whose masks and limit on grey levels to start from. If it was defended, run `defend`
    again afterwards. `checkpoint` is a file to which progress is saved, and from which the same job
    resumes.
    """

    images: LabelledImages
    calibration: Calibration
    settings: TrainingSettings = field(default_factory=TrainingSettings)
    stop_early: threading.Event = field(default_factory=threading.Event)
    start: Model | None = None
    checkpoint: Path | str | None = None

    def __post_init__(self) -> None:
        if len(self.images) < 4:
            raise InputError(f"Training needs at least 4 images, not {len(self.images)}.")
        if self.start is not None and self.settings.grey_levels is None:
            kept = self.start.history.get("settings", {}).get("grey_levels")
            object.__setattr__(self, "settings", self.settings.replace(grey_levels=kept))
        if not self.plan.basis_steps + self.plan.exact_steps:
            raise InputError("Training needs at least one step.")
        check_trainable(self.calibration, self.settings)
        feasibility.choose_device(self.settings.device)
        check_runnable(self.untrained)
        saves = self.checkpoint is not None
        feasibility.check_memory(self.untrained, self.settings, self.plan, len(self.images), saves)
        if self.checkpoint_file is not None:
            self.checkpoint_file.check()

    @cached_property
    def plan(self) -> Plan:
        """The steps, components and learning rate, with the defaults filled in."""
        return self.settings.plan(len(self.images.labels), warm=self.start is not None)

    @cached_property
    def untrained(self) -> Model:
        """A model with the right labels, detectors and calibration, before any step."""
        return untrained_model(self.images.labels, self.calibration, self.settings, self.start)

    @cached_property
    def checkpoint_file(self) -> Checkpoint | None:
        """The checkpoint, with all that a resumed job must share with this one."""
        if self.checkpoint is None:
            return None
        job = self.settings.model_dump(exclude={"device"}) | self.plan._asdict()
        job |= {
            "images": digest(self.images.pixels, self.images.classes),
            "calibration": self.calibration.identity,
            "geometry": self.calibration.geometry.model_dump_json(),
            "detectors": self.untrained.detectors,
            "sensor": self.calibration.sensor,
            "start": self.start and digest(self.start.levels),
            "starting_readout": self.start and self.start.summary().get("readout"),
        }
        return Checkpoint(Path(self.checkpoint), job)

    def summary(self) -> dict[str, object]:
        """What the run's record stores about this job."""
        keys = ("images", "calibration", "settings", "start", "checkpoint")
        return {key: getattr(self, key) for key in keys}

"""Reading batch after batch of images while the masks change, as training with light does."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.deployment import Reading
from labctl.measurement.monitor.reader import CheckedReader, OtherMasks
from labctl.models.input_modes import Inputs
from labctl.models.model import Model
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Masks

# A reading less its dark frame can be negative, and a loss may take its logarithm. So none is
# given as less than this share of the first batch's mean.
_FAINTEST = 1e-4


@dataclass(frozen=True)
class MasksShown(Event):
    """The grey levels (layer, y, x) that were shown from this image of this batch onwards."""

    batch: int
    index: int
    levels: Masks


@dataclass(frozen=True)
class BatchMeasured(Event):
    """One batch, counted from 1, that a good check of the bench has followed."""

    batch: int
    # (image, y, x): SLM0's grey levels.
    shown: Masks
    # (image, detector), as shares of the laser's power. The second is as the camera read it.
    predicted: Image
    measured: Image
    # The camera's counts per second for all of the laser's power, as the first batch gave them.
    full_scale: float


@emits(CheckedReader, MasksShown, BatchMeasured)
class BatchReader:
    """The monitor's references keep the masks of `model`, so they compare across the whole run.

    Readings are put into the model's units by one factor, which the first batch fixes.
    """

    def __init__(self, bench: Bench, model: Model, run: RunContext) -> None:
        self._reader = CheckedReader(bench, model, run, masks_change=True)
        self._run, self._model = run, model
        self._full_scale = self._floor = 0.0
        self.batches = 0

    def read(
        self,
        images: Inputs,
        levels: NDArray[np.uint8],
        predicted: NDArray[np.float32],
        patterns: bool = False,
    ) -> NDArray[np.float32]:
        """The powers (image, detector) or the `patterns` (image, y, x), behind each one's `levels`.

        `predicted` are the powers that the model gives.
        """
        masks, changes = [], []
        for index, (one, powers) in enumerate(zip(levels, predicted, strict=True)):
            if not np.array_equal(one, self._model.levels):
                self._model = replace(self._model, levels=one)
                changes.append(MasksShown(self.batches + 1, index, one))
            masks.append(OtherMasks(self._model, powers.astype(float)))

        def keep(_: int, one: Reading) -> tuple[NDArray[np.float64], NDArray[np.float32] | None]:
            return one.detector_powers, one.pattern if patterns else None

        kept: list[tuple[NDArray[np.float64], NDArray[np.float32] | None]] = []
        task = f"Measuring batch {self.batches + 1}"
        self._reader.read_each(images, task, keep, kept.append, masks=masks)
        rates = np.array([powers for powers, _ in kept])
        if not self._full_scale:
            if rates.sum() <= 0 or predicted.sum() <= 0:
                raise MeasurementError(
                    "No light of the first batch reaches the detectors, so the camera's scale "
                    "cannot be found. Begin with images that are not dark."
                )
            self._full_scale = float(rates.sum() / predicted.sum())
            self._floor = _FAINTEST * float(predicted.mean())
        self.batches += 1
        measured = (rates / self._full_scale).astype(np.float32)
        for change in changes:
            self._run.emit(change)
        shown = self._model.input_levels(images)
        self._run.emit(BatchMeasured(self.batches, shown, predicted, measured, self._full_scale))
        if patterns:
            return (np.array([pattern for _, pattern in kept]) / self._full_scale).clip(min=0)
        return measured.clip(min=self._floor)

"""The one way in which a measurement reads a model's detectors: under the health monitor."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.measurement.deployment import Deployment, Reading
from labctl.measurement.health import SuspectReading
from labctl.measurement.monitor.likeness import distance
from labctl.measurement.monitor.model_references import ModelReferences
from labctl.measurement.monitor.monitor import HealthMonitor
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.runs import RunContext, emits

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class OtherMasks:
    """Masks for one image in the place of the model's, and the powers that they should give."""

    model: Model
    predicted: NDArray[np.float64]


@dataclass(eq=False)
class _HeldReading:
    task: str
    index: int
    image: Inputs
    detector_powers: NDArray[np.float64]
    masks: OtherMasks | None
    # Known once a check has begun.
    distance_from_model: float = 0.0


@emits(HealthMonitor, ModelReferences, SuspectReading, Deployment)
class CheckedReader:
    """Making one shows the masks. Its readings count once a good check has followed them."""

    def __init__(
        self, bench: Bench, model: Classifier, run: RunContext, masks_change: bool = False
    ) -> None:
        """If the `masks_change`, each reading is given its `OtherMasks`."""
        self._deployment = Deployment(bench, model, run)
        self._model, self._run = model, run
        self._references = ModelReferences(bench, self._deployment, model, run, masks_change)
        self.monitor = HealthMonitor(
            bench, self._references, run, resumable=True, before_check=self._repeat_any_outlier
        )
        self._held: list[_HeldReading] = []
        # How far each accepted reading was from the model's.
        self._usual_distances: list[float] = []

    def detector_powers(self, images: Inputs, task: str) -> NDArray[np.float64]:
        """(image, detector)."""
        found: list[NDArray[np.float64]] = []
        self.read_each(images, task, lambda _, one: one.detector_powers, found.append)
        return np.array(found)

    def read_each(
        self,
        images: Inputs,
        task: str,
        keep: Callable[[int, Reading], T],
        accept: Callable[[T], object],
        done: Container[int] = (),
        masks: Sequence[OtherMasks] = (),
    ) -> None:
        """Read the images whose indices are not `done`.

        `keep` is given each index and reading at once, and takes from them what it needs. That
        goes to `accept`, once for each image and in order, when a good check has followed it.
        """
        accepted: set[int] = set()

        def accept_once(index: int, kept: T) -> None:
            accept(kept)
            accepted.add(index)

        def work() -> None:
            for index in self._run.steps(range(len(images)), task):
                if index not in done and index not in accepted:
                    own = masks[index] if masks else None
                    kept = keep(index, self.read(images[index], index, task, own))
                    self.monitor.hold(partial(accept_once, index, kept))

        self.monitor.protect(work)

    def read(
        self, image: Inputs, index: int, task: str, masks: OtherMasks | None = None
    ) -> Reading:
        """For work that `monitor` protects. `index` and `task` name a reading that is set aside."""
        self._run.check_cancelled()
        self.monitor.start()
        self.monitor.check_if_due()
        with self.monitor.suspecting_the_bench():
            reading = self._read(image, masks)
        self.monitor.count_reading(frames=len(self._model.members))
        held = _HeldReading(task, index, image.copy(), reading.detector_powers, masks)
        self._held.append(held)
        self.monitor.hold(partial(self._accept, held), partial(self._set_aside, held))
        return reading

    def _read(self, image: Inputs, masks: OtherMasks | None) -> Reading:
        return (
            self._deployment.read(image)
            if masks is None
            else self._deployment.read(image, masks.model)
        )

    def _accept(self, held: _HeldReading) -> None:
        self._held.remove(held)
        self._usual_distances.append(held.distance_from_model)
        self._references.note_accepted_reading()

    def _set_aside(self, held: _HeldReading, cause: str) -> None:
        self._held.remove(held)
        self._run.emit(SuspectReading(held.task, held.index, cause, held.detector_powers))

    def _repeat_any_outlier(self) -> None:
        """A fault that came and went between two checks leaves a reading unlike the model's.

        The model only chooses the reading to repeat, and the bench decides: so a poor model
        raises no alarm, and no reading is replaced for having given the wrong answer.
        """
        images: NDArray[Any] = np.array([one.image for one in self._held])
        given = [one.masks.predicted for one in self._held if one.masks is not None]
        predicted = given or self._predictor.detector_powers(images)
        for one, powers in zip(self._held, predicted, strict=True):
            one.distance_from_model = self._distance(one.detector_powers, powers)
        distances = [one.distance_from_model for one in self._held]
        usual, furthest = self._usual_distances or [min(distances)], max(distances)
        allowed = self._references.reading_tolerance()
        if furthest <= max(4 * float(np.median(usual)), 1.5 * max(usual), allowed):
            return
        outlier = self._held[distances.index(furthest)]
        second = self._read(outlier.image, outlier.masks).detector_powers
        if (change := self._distance(outlier.detector_powers, second)) > allowed:
            third = self._read(outlier.image, outlier.masks).detector_powers
            if change > 4 * self._distance(second, third):
                raise BenchFault(
                    f"Image {outlier.index} read differently when it was shown again, so "
                    "something disturbed the bench between two checks."
                )

    def _distance(self, one: NDArray[np.float64], other: NDArray[np.float64]) -> float:
        """Between two images' detector powers. Each member's frame has its own laser power."""
        shape = len(self._model.members), -1
        return float(distance(one.reshape(shape), other.reshape(shape)).max())

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._model)

"""The one way in which a measurement reads the bench: no reading counts until a check follows."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault, Cancelled, MeasurementError
from labctl.measurement.deployment import Deployment, Reading
from labctl.measurement.health import HealthChecked, ReferencePattern, SuspectReading
from labctl.measurement.watchdog.inspector import Inspector
from labctl.measurement.watchdog.likeness import distance
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.models.prediction import Predictor
from labctl.runs import RunContext, emits

T = TypeVar("T")

# The frames between two checks. They start few and double, so that a bad start costs little.
FIRST_INTERVAL, LONGEST_INTERVAL = 5, 40
_MOST_FAULTS_IN_A_ROW = 4


class _MeasureAgain(BaseException):
    """A fault has come and gone. It has to get through a user's attack that catches errors."""


@dataclass(frozen=True)
class _Held:
    index: int
    image: Inputs
    detector_powers: NDArray[np.float64]


@emits(HealthChecked, SuspectReading, ReferencePattern, Deployment)
class Watchdog:
    """Making one shows the masks. Say so if the `masks_change` later, through `show`."""

    def __init__(
        self, bench: Bench, model: Classifier, run: RunContext, masks_change: bool = False
    ) -> None:
        self._deployment = Deployment(bench, model, run)
        self._model, self._run, self._masks_change = model, run, masks_change
        in_turns = masks_change or len(model.members) > 1
        self._inspector = Inspector(bench, self._deployment, model, run, in_turns)
        self._started = False
        self._interval = FIRST_INTERVAL
        self._held: list[_Held] = []
        self._faults_in_a_row = 0
        # How far each reading that stood was from the model's, and each of those that are held.
        self._oddities: list[float] = []
        self._held_oddities: list[float] = []
        self._task = ""
        self._vouched: Callable[[], None] = lambda: None

    def show(self, model: Classifier) -> None:
        """Change to other masks, between two measurements."""
        assert self._masks_change and not self._held
        self._deployment.show(model)

    def detector_powers(
        self, images: Inputs, task: str, quiet: bool = False
    ) -> NDArray[np.float64]:
        """(image, detector). If `quiet`, it reports no progress."""
        found: list[NDArray[np.float64]] = []
        self.read_each(images, task, lambda _, one: one.detector_powers, found.append, quiet=quiet)
        return np.array(found)

    def read_each(
        self,
        images: Inputs,
        task: str,
        keep: Callable[[int, Reading], T],
        accept: Callable[[T], object],
        done: Container[int] = (),
        quiet: bool = False,
    ) -> None:
        """Read the images whose indices are not `done`.

        `keep` is given each index and reading at once, and takes from them what it needs. That
        goes to `accept`, once for each image and in order, when a check has vouched for it.
        """
        accepted: set[int] = set()
        kept: dict[int, T] = {}

        def work() -> None:
            kept.clear()
            indices = range(len(images))
            for index in indices if quiet else self._run.steps(indices, task):
                if index not in done and index not in accepted:
                    reading = self.read(images[index], index)
                    kept[index] = keep(index, reading)

        def vouched() -> None:
            for one in kept.values():
                accept(one)
            accepted.update(kept)
            kept.clear()

        self.guard(task, work, vouched)

    def guard(self, task: str, work: Callable[[], T], vouched: Callable[[], None]) -> T:
        """The result of `work`, which calls `read`, once all of its readings have been checked.

        `vouched` is called whenever the readings so far prove good. After a fault that passes,
        `work` is started afresh, and must forget the readings since then. A fault that stays is
        raised.
        """
        self._task, self._vouched = task, vouched
        try:
            while True:
                try:
                    result = work()
                    self._check()
                    return result
                except _MeasureAgain:
                    continue
        except Cancelled:
            # One more frame saves the readings since the last check.
            if self._held and self._fault() is None:
                self._vouch()
            raise
        finally:
            self._set_aside("The run stopped before a check could follow it.")

    def read(self, image: Inputs, index: int) -> Reading:
        """For the `work` of `guard`. `index` names the image, should the reading be suspect."""
        self._run.check_cancelled()
        if not self._started:
            self._inspector.start()
            self._started = True
        if len(self._held) * len(self._model.members) >= self._interval:
            self._check()
            self._interval = min(2 * self._interval, LONGEST_INTERVAL)
        try:
            reading = self._deployment.read(image)
        except MeasurementError as fault:
            self._inspector.report(fault)
            self._recover(fault)
        self._inspector.readings += 1
        self._held.append(_Held(index, image.copy(), reading.detector_powers))
        return reading

    def _check(self) -> None:
        if self._held:
            if fault := self._fault():
                self._recover(fault)
            self._vouch()

    def _fault(self) -> MeasurementError | None:
        # The check comes last, so that it covers any second reading too.
        passing: MeasurementError | None
        try:
            passing = self._passing_fault()
        except MeasurementError as error:
            passing = error
        fault: MeasurementError | None = self._inspector.check()
        if fault is None and (fault := passing) is not None:
            self._inspector.report(fault)
        if fault is not None:
            self._set_aside(str(fault))
        return fault

    def _vouch(self) -> None:
        self._held, self._faults_in_a_row = [], 0
        self._oddities += self._held_oddities
        self._vouched()

    def _recover(self, fault: MeasurementError) -> NoReturn:
        self._set_aside(str(fault))
        self._faults_in_a_row += 1
        if self._faults_in_a_row >= _MOST_FAULTS_IN_A_ROW:
            raise fault
        self._inspector.wait_out(fault)
        self._interval = FIRST_INTERVAL
        raise _MeasureAgain

    def _set_aside(self, cause: str) -> None:
        held, self._held = self._held, []
        for one in held:
            self._run.emit(SuspectReading(self._task, one.index, cause, one.detector_powers))
        if held:
            self._run.warn(
                f"The readings since the last good check, {len(held)} in all, are set aside. "
                "They are measured again when the run goes on or is resumed."
            )

    def _passing_fault(self) -> BenchFault | None:
        """A fault that came and went between two checks leaves a reading unlike the model's.

        The model only chooses the reading to repeat, and the bench decides: so a poor model
        raises no alarm, and no reading is replaced for having given the wrong answer.
        """
        if self._masks_change:
            return None
        images: NDArray[Any] = np.array([one.image for one in self._held])
        predicted = self._predictor.detector_powers(images)
        oddities = self._apart(np.array([one.detector_powers for one in self._held]), predicted)
        usual, tolerance = self._oddities or [float(oddities.min())], self._inspector.tolerance
        if oddities.max() > max(4 * float(np.median(usual)), 1.5 * max(usual), 2 * tolerance):
            odd = self._held[int(oddities.argmax())]
            second = self._deployment.read(odd.image).detector_powers
            if (change := self._apart(odd.detector_powers, second)) > 2 * tolerance:
                third = self._deployment.read(odd.image).detector_powers
                if change > 4 * self._apart(second, third):
                    return BenchFault(
                        f"Image {odd.index} read differently when it was shown again, so "
                        "something disturbed the bench between two checks."
                    )
        self._held_oddities = oddities.tolist()
        return None

    def _apart(self, one: NDArray[np.float64], other: NDArray[np.float64]) -> NDArray[np.float64]:
        """Between detector powers (..., detector). Each member's frame has its own laser power."""
        shape = (*one.shape[:-1], len(self._model.members), -1)
        return distance(one.reshape(shape), other.reshape(shape)).max(-1)

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self._model)

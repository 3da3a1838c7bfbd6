"""The guard that every calibration step measures under.

A curve from a broken bench looks like the curve of a poor panel, so the result cannot show the
fault. References can: they must differ from each other, and each must repeat. The guard slips one
in between a step's own measurements, through the devices' observers, so a step needs no code for
it. If one fails, the step's measuring is done again or, if the fault stays, stopped.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.references import CameraReferences, References
from calibration.sweeps import DeadPanel
from labctl.bench import Bench
from labctl.core.errors import BenchFault, InputError, MeasurementError
from labctl.devices import Device, OverRange
from labctl.devices.operator import BlockBeam, Request
from labctl.models.calibration import Calibration
from labctl.runs import Event, Notice, RunContext

T = TypeVar("T")

_ATTEMPTS = 3
# A fault is given this many looks to pass, with a pause before each.
_LOOKS, _PAUSE_S = 30, 1.0
_RESTART_PAUSE_S = 5.0
# A reference may change by this many times its usual change, or by its tolerance if that is more.
_SCATTERS = 5
# The usual change is the median of the looks so far or, of fewer than this, the greatest.
_ENOUGH_LOOKS = 6
# Beyond this time between two looks, the tolerance widens as a random walk does.
_STEADY_S = 15.0
# However noisy the bench or long the wait, nothing passes that exceeds this many tolerances.
_MOST_TOLERANCES = 2
# What arithmetic on the frames of a broken bench may end in.
_SYMPTOMS = (MeasurementError, OverRange, ValueError, ArithmeticError, IndexError, cv2.error)


def guarded(
    bench: Bench, calibration: Calibration, run: RunContext, measure: Callable[[RunContext], T]
) -> T:
    """`measure(run)`, with the camera's references. Arrange the bench first.

    `measure` may be called again, and must itself show every frame that it needs.
    """
    return under_guard(bench, CameraReferences(bench, calibration), run, measure)


def under_guard(
    bench: Bench,
    references: References[Any] | None,
    run: RunContext,
    measure: Callable[[RunContext], T],
) -> T:
    """With no `references`, `measure` has to raise BenchFault by its own checks."""
    unexplained = False
    for attempt in range(1, _ATTEMPTS + 1):
        held, guard = _HeldBack(run), _Guard(bench, references) if references else None
        try:
            if guard is None:
                result = measure(held)
            else:
                with guard.watching():
                    result = measure(held)
        except _SYMPTOMS as error:
            if isinstance(error, InputError) and not (guard and guard.has_measured):
                raise
            bench.arrange(bench.setup)  # An error leaves the beam blocked.
            if guard is not None and guard.has_references:
                guard.wait_for_mending(run)
            else:
                bench.camera.clock.sleep(_RESTART_PAUSE_S)
            seen = guard and guard.fault
            cause = seen or error
            if attempt == _ATTEMPTS or (unexplained and not isinstance(cause, BenchFault)):
                if not seen:
                    held.release()
                raise cause from cause.__cause__
            # A fault too short for the references may be behind any error, but not twice.
            unexplained |= not isinstance(cause, BenchFault)
            words = cause if isinstance(cause, MeasurementError) else "The readings made no sense."
            run.warn(f"{words} In case that has passed, this part is measured again.")
            run.check_cancelled()
        except BaseException:
            held.release()
            raise
        else:
            held.release()
            break
    return result


class _HeldBack(RunContext):
    """Shows events at once, but keeps them from the record, and notices from the user too."""

    def __init__(self, run: RunContext) -> None:
        super().__init__([run.display], run._cancel, None, run._earlier)
        self._run, self._events = run, list[Event]()

    def emit(self, event: Event) -> None:
        self._events.append(event)
        if not isinstance(event, Notice):
            self.display(event)

    def release(self) -> None:
        for event in self._events:
            if isinstance(event, Notice):
                self._run.emit(event)
            elif self._run._store is not None:
                self._run._store(event)


class _Guard:
    """Compares each look at a reference with the last good look at it, so slow drift passes."""

    def __init__(self, bench: Bench, references: References[Any]) -> None:
        self._bench, self._references, self._clock = bench, references, bench.camera.clock
        # For each reference, its last good look, the time of that, and the filter's density then.
        self._last: list[tuple[Any, float, float]] = []
        # For each look that passed: its change in tolerances, and what the time allowed.
        self._changes: list[NDArray[np.float64]] = []
        self._allowed: list[float] = []
        self._shown: dict[int, NDArray[np.uint8]] = {}
        self._turn = self._unchecked = 0
        self._looking = self._blocked_by_hand = self.has_measured = False
        self.fault: BenchFault | None = None

    @property
    def has_references(self) -> bool:
        """A filter dims the laser and not the room's light, so it may call for new ones."""
        return {density for *_, density in self._last} == {self._bench.optical_density}

    @contextmanager
    def watching(self) -> Iterator[None]:
        self._begin()
        bench, instrument = self._bench, self._references.instrument
        before = {device: device.observer for device in (*bench.slms, instrument)}
        told = bench.observer

        def observe(device: Device, value: Any) -> None:
            if observer := before[device]:
                observer(device, value)
            if self._looking:
                return
            if device is instrument:
                self._unchecked, self.has_measured = self._unchecked + 1, True
                if self._unchecked >= self._references.interval and not self._is_dark():
                    self._check_between()
            else:
                self._shown[bench.slms.index(device)] = value.copy()

        def follow(request: Request) -> None:
            if told:
                told(request)
            if isinstance(request, BlockBeam):
                self._blocked_by_hand = request.blocked

        bench.observer = follow
        for device in before:
            device.observer = observe
        try:
            yield
            if self._unchecked:
                self._check_between()
        finally:
            bench.observer = told
            for device, observer in before.items():
                device.observer = observer

    def wait_for_mending(self, run: RunContext) -> None:
        """Return once every reference is as it was, or raise the likeliest cause."""
        good = 0
        for _ in range(_LOOKS):
            run.check_cancelled()
            try:
                good = good + 1 if self._look_again(learn=False) else 0
            except BenchFault as fault:
                good, self.fault = 0, fault
            if good == 2:
                return
            if not good:
                self._clock.sleep(_PAUSE_S)
        # Starting afresh tries the light, the instrument and each panel, and names a dead one.
        _Guard(self._bench, self._references)._begin()
        assert self.fault is not None
        raise self.fault from None

    def _begin(self) -> None:
        looks, differences = self._references.begin()
        self._last = [(look, self._clock.now_s(), self._bench.optical_density) for look in looks]
        self._check()
        self._check()
        noise = max(change[0] for change in self._changes) * self._references.tolerance
        for index, difference in differences.items():
            if difference < max(2 * noise, self._references.least_difference):
                self._last = []
                raise DeadPanel(index, self._bench.geometry.beam_path[index].name)

    def _is_dark(self) -> bool:
        shutter = self._bench.shutter
        return self._blocked_by_hand if shutter is None else shutter.blocking

    def _check_between(self) -> None:
        """Leave the panels as the step had them."""
        self._looking = True
        self._check()
        if self._shown:
            self._bench.show(self._shown)
        self._looking, self._unchecked = False, 0

    def _check(self) -> None:
        if not self._look_again(learn=True):
            assert self.fault is not None
            raise self.fault

    def _look_again(self, learn: bool) -> bool:
        # They take turns, since a panel that froze on one reference would pass on that one.
        turn, self._turn = self._turn, (self._turn + 1) % len(self._last)
        (old, then_s, density), new = self._last[turn], self._references.look(turn)
        change, now_s = self._references.change(new, old), self._clock.now_s()
        allowed = [*self._allowed, max((now_s - then_s) / _STEADY_S, 1) ** 0.5]
        changes = np.abs([*self._changes, change])
        typical = np.median if len(self._changes) >= _ENOUGH_LOOKS else np.max
        usual = typical(changes[:-1], axis=0) if self._changes else np.inf
        limits = np.maximum(np.array(allowed)[:, None], _SCATTERS * usual)
        # The earlier looks are judged anew: at first, a fault could pass for the usual scatter.
        beyond = ~(changes <= np.minimum(limits, _MOST_TOLERANCES)).all(axis=1)
        if beyond[-1] or (learn and beyond.any()):
            if density != self._bench.optical_density:
                self.fault = BenchFault("The references look different behind another filter.")
            elif beyond[-1]:
                self.fault = self._references.cause(new, old)
            else:
                self.fault = BenchFault("The bench changed as the measuring began.")
            return False
        if learn:
            self._last[turn], self._allowed = (new, now_s, self._bench.optical_density), allowed
            self._changes.append(changes[-1])
        return True

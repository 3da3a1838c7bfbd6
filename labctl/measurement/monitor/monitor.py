"""No reading counts until a good check of the bench has followed it.

A result from a broken bench looks like that of a poor panel or a poor model, so it cannot show the
fault. References can: each panel must change them, and each must repeat.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import cv2

from labctl.bench import Bench
from labctl.core.errors import BenchFault, InputError, LabctlError, MeasurementError
from labctl.devices import DeviceError, OverRange
from labctl.measurement.health import HealthChecked
from labctl.measurement.monitor.baseline import Comparison
from labctl.measurement.monitor.causes import came_and_went
from labctl.measurement.monitor.references import References
from labctl.runs import RunContext, emits

T = TypeVar("T")

# What reading a broken bench, or arithmetic on its frames, may end in.
SYMPTOMS = (MeasurementError, OverRange, ValueError, ArithmeticError, IndexError, cv2.error)
_MOST_FAULTS_IN_A_ROW = 3
# How often we try, and the pause between tries. A start takes many more frames than a look.
_LOOKS, _LOOK_PAUSE_S = 50, 0.6
_STARTS, _START_PAUSE_S = 5, 3.0


class _Interruption(BaseException):
    """It carries a fault out of the work, and must get through a user's code that catches errors.

    `seen` is the look that failed, if it was the references that showed the fault.
    """

    def __init__(self, fault: Exception, seen: Comparison[Any] | None = None) -> None:
        self.fault, self.seen = fault, seen


@emits(HealthChecked)
class HealthMonitor:
    """It checks the references between a job's readings, and repeats work that a fault spoilt.

    If the work is `resumable`, each good check accepts the readings before it. Otherwise all are
    held until the end. With no `references`, the work has to find faults by its own checks.
    `before_check` may test the held readings in some further way, and raise BenchFault.
    """

    def __init__(
        self,
        bench: Bench,
        references: References[Any] | None,
        run: RunContext,
        resumable: bool,
        before_check: Callable[[], None] = lambda: None,
    ) -> None:
        self._bench, self._run = bench, run
        self._references, self._resumable, self._before_check = references, resumable, before_check
        self._held: list[tuple[Callable[[], object], Callable[[str], object]]] = []
        self._readings = self._held_readings = self._unchecked_frames = 0
        self._interval = self._faults_in_a_row = 0
        # The reference for the next check. It is never the one that was shown last, since a panel
        # that froze on a reference would pass on that one.
        self._turn = 0
        self._has_started = self._had_unexplained_error = False
        # Until a reading has been accepted, nothing rests on the references, and they can be
        # taken afresh.
        self._has_accepted = False

    def protect(self, work: Callable[[], T]) -> T:
        """The result of `work`, once a good check has followed all its readings.

        After a fault that passes, `work` is called again, and must measure whatever has not been
        accepted. A fault that stays is raised.
        """
        try:
            while True:
                try:
                    result = work()
                    self._check()
                    self._accept_held_readings()
                    return result
                except _Interruption as interruption:
                    failure = interruption
                self._recover(failure)
        except Exception as error:
            if not isinstance(error, BenchFault | DeviceError):
                self._save_held_readings()
            raise
        finally:
            self._set_aside("The run stopped before a check could follow it.")

    def start(self) -> None:
        """Take the references, unless that is done. Call it in the work, before any reading."""
        if self._has_started or (references := self._references) is None:
            return
        for attempt in range(1, _STARTS + 1):
            try:
                repeats = references.take()
                break
            except SYMPTOMS as error:
                if isinstance(error, InputError) or attempt == _STARTS:
                    raise
                if attempt == 1:
                    self._report_fault(error)
                self._pause(_START_PAUSE_S)
        self._turn, self._interval = 0, references.interval
        if (worst := _worst(repeats)).is_change:
            with self.suspecting_the_bench():
                raise _Interruption(self._cause_of(references, worst), worst)
        if attempt > 1:
            self._run.say("The fault has passed.")
        self._has_started = True
        self._report_good(worst)

    def count_reading(self, frames: int = 1) -> None:
        """The work has taken one more reading, of that many frames."""
        self._readings += 1
        self._held_readings += 1
        self._unchecked_frames += frames

    def hold(
        self, accept: Callable[[], object], set_aside: Callable[[str], object] = lambda _: None
    ) -> None:
        """Have `accept` called once the readings so far prove good, or `set_aside` with a cause."""
        self._held.append((accept, set_aside))

    def check_if_due(self) -> bool:
        """Whether a check was made, which leaves a reference on the panels."""
        if self._references is None or self._unchecked_frames < self._interval:
            return False
        self._check()
        if self._resumable:
            self._accept_held_readings()
        longest = max(self._references.longest_interval, self._references.interval)
        self._interval = min(2 * self._interval, longest)
        return True

    @contextmanager
    def suspecting_the_bench(self) -> Iterator[None]:
        """An error in this part of the work is taken for a fault, if a fault could cause it."""
        try:
            yield
        except SYMPTOMS as error:
            if isinstance(error, InputError) and not self._readings:
                raise
            raise _Interruption(error) from None

    def _check(self) -> None:
        if self._references is None or not self._unchecked_frames:
            return
        count = len(self._references.baseline.first)
        due = range(count) if self._references.all_in_each_check else [self._turn]
        self._turn = (self._turn + 1) % count
        with self.suspecting_the_bench():
            # The references come last, so that they cover any reading that this takes.
            self._before_check()
            good = self._look_at(self._references, due)
        for one in good:
            self._references.baseline.follow(one)
        self._unchecked_frames = 0
        self._report_good(_worst(good))

    def _look_at(self, references: References[Any], due: Sequence[int]) -> list[Comparison[Any]]:
        """The good looks at those references. One that has changed interrupts the work."""
        good = []
        for reference in due:
            if (seen := references.look(reference)).is_change:
                second = references.look(reference)
                if second.is_change:
                    raise _Interruption(self._cause_of(references, second), second)
                if not seen.is_narrow_miss:
                    raise _Interruption(came_and_went(), seen)
                seen = second
            good.append(seen)
        return good

    def _cause_of(self, references: References[Any], seen: Comparison[Any]) -> BenchFault:
        if self._is_filter_to_blame(seen):
            return BenchFault("The references look different behind another filter.")
        return references.cause(seen.new.reading, seen.old.reading)

    def _is_filter_to_blame(self, seen: Comparison[Any] | None) -> bool:
        """A filter dims the laser and not the room's light, so it may call for new references."""
        if seen is None or self._has_accepted:
            return False
        return seen.new.optical_density != seen.old.optical_density

    def _recover(self, failure: _Interruption) -> None:
        """Name the cause and wait for it to pass, or raise it."""
        shown = failure if failure.seen is not None else self._fault_in_references()
        failure = shown or failure
        fault = failure.fault
        self._faults_in_a_row += 1
        gives_up = self._faults_in_a_row >= _MOST_FAULTS_IN_A_ROW
        if not isinstance(fault, BenchFault):
            # A fault too short for the references may be behind any error, but not twice.
            gives_up |= self._had_unexplained_error
            self._had_unexplained_error = True
        self._report_fault(fault, failure.seen)
        if gives_up and shown is None and not self._resumable:
            # No result will rest on these readings, and they show the user why the work failed.
            self._accept_held_readings()
        self._set_aside(_in_words(fault))
        if gives_up:
            raise fault
        if self._references is None:
            self._pause(_START_PAUSE_S)
        elif not self._is_filter_to_blame(failure.seen):
            self._wait_out(self._references, fault)
        self._has_started = self._has_accepted

    def _fault_in_references(self) -> _Interruption | None:
        """The references name a cause better than the error that it led to, if they show one."""
        self._let_the_light_in()
        if (references := self._references) is not None:
            try:
                self._look_at(references, range(len(references.baseline.first)))
            except _Interruption as seen:
                return seen
            except SYMPTOMS as error:
                if isinstance(error, BenchFault):
                    return _Interruption(error)
        return None

    def _wait_out(self, references: References[Any], fault: Exception) -> None:
        """Return once all references are as they were, or raise the likeliest cause."""
        count = len(references.baseline.first)
        self._turn, self._interval = 0, references.interval
        for _ in range(_LOOKS):
            self._pause(_LOOK_PAUSE_S)
            references.resend_frames()
            with suppress(*SYMPTOMS):
                # Two looks at least, since a restless bench may pass one by chance.
                for turn in range(max(count, 2)):
                    if (seen := references.look(turn % count)).is_change:
                        break
                else:
                    self._run.say("The fault has passed.")
                    return self._report_good(seen)
                if not self._has_accepted and references.were_spoilt(seen.new):
                    return None
        if not self._has_accepted:
            # Starting afresh tries the light, the instrument and each panel, and names a dead one.
            references.take()
        raise fault

    def _pause(self, pause_s: float) -> None:
        self._run.check_cancelled()
        self._let_the_light_in()
        self._bench.camera.clock.sleep(pause_s)

    def _let_the_light_in(self) -> None:
        """An error during a dark reading leaves the beam blocked."""
        self._bench.arrange(self._bench.setup)

    def _accept_held_readings(self) -> None:
        if self._held_readings:
            self._has_accepted, self._faults_in_a_row = True, 0
            self._had_unexplained_error = False
        held, self._held, self._held_readings = self._held, [], 0
        for accept, _ in held:
            accept()

    def _save_held_readings(self) -> None:
        """The run stops through no fault of the bench, so one more check saves its readings."""
        shutter = self._bench.shutter
        if self._held_readings and not (shutter is not None and shutter.blocking):
            with suppress(_Interruption, LabctlError):
                self._check()
                self._accept_held_readings()

    def _set_aside(self, cause: str) -> None:
        held, self._held = self._held, []
        for _, set_aside in held:
            set_aside(cause)
        if self._held_readings:
            which = "since the last good check" if self._resumable else "of this part"
            self._run.warn(
                f"The readings {which}, {self._held_readings} in all, are set aside. "
                "They are measured again when the run goes on or is resumed."
            )
        self._held_readings = self._unchecked_frames = 0

    def _report_good(self, seen: Comparison[Any]) -> None:
        self._run.emit(HealthChecked(self._readings, True, *self._figures(seen)))

    def _report_fault(self, fault: Exception, seen: Comparison[Any] | None = None) -> None:
        cause = _in_words(fault)
        self._run.emit(HealthChecked(self._readings, False, *self._figures(seen), cause))
        self._run.warn(f"The bench has failed a check. {cause}")

    def _figures(self, seen: Comparison[Any] | None) -> tuple[float, float, float]:
        """The change, its limit and the share of the light, as `HealthChecked` has them."""
        if seen is None or self._references is None:
            return math.nan, math.nan, math.nan
        unit = self._references.tolerance
        return seen.change * unit, seen.limit * unit, self._references.light_share(seen.new)


def _worst(comparisons: list[Comparison[Any]]) -> Comparison[Any]:
    return max(comparisons, key=lambda one: one.change / one.limit)


def _in_words(fault: Exception) -> str:
    return str(fault) if isinstance(fault, MeasurementError) else "The readings made no sense."

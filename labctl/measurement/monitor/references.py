"""Frames whose readings must repeat, and which a dead panel or instrument cannot give."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Generic

from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.measurement.monitor.baseline import (
    Allowance,
    Baseline,
    Changes,
    Comparison,
    Look,
    ReadingT,
)
from labctl.measurement.monitor.causes import DeadPanel, only_room_light

# The looks that give the first scatter: the least, and the most, which a noisy bench needs.
_FEWEST_REPEATS, _MOST_REPEATS = 2, 6
# In cells: a shift of the whole picture that turns no clear answer, and one that no shaking gives.
_HARMLESS_SHIFT_PX, _LARGEST_SHAKE_PX = 0.4, 3.0
# Two frames of a shaking picture are seldom further apart than this many times its rms.
_SHAKES_APART = 5


class References(ABC, Generic[ReadingT]):
    """A subclass says what to show and read, how two readings differ, and why they might."""

    # The job's own readings between two checks. The interval doubles up to the longest, if any.
    interval: int
    longest_interval = 0
    # Whether a check looks at all the references. Otherwise they take turns.
    all_in_each_check = False
    allowance = Allowance()
    # In the unit of the first kind of change: the most that is harmless, and the least by which a
    # live panel changes a reference.
    tolerance: float
    least_difference: float
    baseline: Baseline[ReadingT]

    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        # A shift of the picture is a kind of change of its own, so that shaking hides no other.
        cell_m, shake_m = min(bench.geometry.cell_m), bench.temper.shake_m if bench.temper else 0
        self._shift_tolerance_m = max(_HARMLESS_SHIFT_PX * cell_m, _SHAKES_APART * shake_m)
        self._reach_m = max(_LARGEST_SHAKE_PX * cell_m, 2 * self._shift_tolerance_m)
        # A shift beyond the reach is not undone, and so changes the pattern.
        self._most_shift = self._reach_m / self._shift_tolerance_m

    @abstractmethod
    def begin(self) -> tuple[list[ReadingT], dict[int, float]]:
        """A reading of each reference, and by how much a change of each plane's frame alters it."""

    @abstractmethod
    def read(self, reference: int) -> ReadingT:
        """Show that reference, and read it."""

    @abstractmethod
    def change(self, new: ReadingT, old: ReadingT) -> Changes:
        """Each kind of change between two readings of one reference, in its own tolerances."""

    @abstractmethod
    def light(self, reading: ReadingT) -> float:
        """A figure in proportion to the laser's power."""

    @abstractmethod
    def cause(self, new: ReadingT, old: ReadingT) -> BenchFault:
        """The likeliest cause of a change that is too great."""

    def check_start(self) -> None:
        """Raise BenchFault if the bench was already wrong when the references were taken."""

    def were_spoilt(self, now: Look[ReadingT]) -> bool:
        """Whether it is the first readings that a fault changed, and not this one."""
        return False

    def resend_frames(self) -> None:
        """Have the next reading send all its frames, which mends a panel that has lost one."""

    def take(self) -> list[Comparison[ReadingT]]:
        """Make a new baseline, and give the repeats from which it has its scatter.

        If those are steady, this raises BenchFault unless each plane changes the light.
        """
        readings, differences = self.begin()
        first = [self._stamped(*numbered) for numbered in enumerate(readings)]
        self.baseline = baseline = Baseline(first, self.change, self.allowance)
        looks = list(first)
        for count in range(1, _MOST_REPEATS + 1):
            before = looks[-len(first)]
            looks.append(self._stamped(before.reference, self.read(before.reference)))
            baseline.add_to_scatter(looks[-1], before)
            if count % _FEWEST_REPEATS == 0 and baseline.repeats_closely:
                break
        repeats = list(map(baseline.compare, looks[len(first) :], looks))
        if not any(one.is_change for one in repeats):
            if fault := self.dead_panels(differences):
                raise fault
            self.check_start()
        return repeats

    def look(self, reference: int) -> Comparison[ReadingT]:
        """That reference now, beside its latest good look."""
        now = self._stamped(reference, self.read(reference))
        return self.baseline.compare(now, self.baseline.latest[reference])

    def light_share(self, look: Look[ReadingT]) -> float:
        """Its light, as a share of that reference's at the start."""
        first = self.baseline.first[look.reference]
        return self.light(look.reading) / max(self.light(first.reading), 1e-30)

    def dead_panels(self, differences: Mapping[int, float]) -> BenchFault | None:
        """The fault, if another frame on any of these planes made no difference to speak of."""
        least = max(self.least_difference, self.baseline.distinct * self.tolerance)
        planes = self._bench.geometry.beam_path
        dead = [planes[index].name for index, size in differences.items() if size < least]
        if len(dead) == len(planes):
            return only_room_light()
        return DeadPanel(*dead) if dead else None

    def _stamped(self, reference: int, reading: ReadingT) -> Look[ReadingT]:
        bench = self._bench
        return Look(reference, reading, bench.camera.clock.now_s(), bench.optical_density)

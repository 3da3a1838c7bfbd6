"""What the references read before, how well that repeats, and so what counts as a change."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

ReadingT = TypeVar("ReadingT")
# One size for each kind of change, in tolerances. A change of less than one tolerance is harmless.
Changes = NDArray[np.float64]

# In multiples of the scatter: what is surely a difference, and what is surely a fault.
_DISTINCT, _FAULTY = 2.5, 5.0
# The scatter of so few looks may well be half of the true one.
_FEW_LOOKS = 3
# Unless a reference allows more, no change of more than so many tolerances passes for noise.
MOST_TOLERANCES = 2.0


@dataclass(frozen=True)
class Allowance:
    """How far a healthy bench's references may go. Sizes are in tolerances."""

    # However great the noise or the wait, no greater change passes. Each kind may have its own.
    most: float | tuple[float, ...] = MOST_TOLERANCES
    # Slow drift may add up to this many times what is allowed between two looks.
    drift: float = math.inf
    # Beyond this time between two looks, the limit widens as a random walk does.
    steady_s: float = 15.0


@dataclass(frozen=True)
class Look(Generic[ReadingT]):
    """One reading of one reference."""

    reference: int
    reading: ReadingT
    time_s: float
    optical_density: float


@dataclass(frozen=True)
class Comparison(Generic[ReadingT]):
    """A look beside an earlier one, by the kind of change that comes nearest to its limit."""

    new: Look[ReadingT]
    old: Look[ReadingT]
    change: float
    limit: float
    # Whether it is over the limit by so little that it may be noise, if a second look is good.
    is_narrow_miss: bool

    @property
    def is_change(self) -> bool:
        """Whether the bench is no longer as it was."""
        return self.change > self.limit


class Baseline(Generic[ReadingT]):
    """Each reference's first look and its latest good one. `change(new, old)` takes readings."""

    def __init__(
        self,
        first: list[Look[ReadingT]],
        change: Callable[[ReadingT, ReadingT], Changes],
        allowance: Allowance,
    ) -> None:
        self.first, self.latest = first, list(first)
        self._change, self._allowance = change, allowance
        self._repeats: list[Changes] = []

    @property
    def distinct(self) -> float:
        """A change of the first kind is no noise if it exceeds this."""
        return _DISTINCT * float(self.scatter[0])

    @property
    def repeats_closely(self) -> bool:
        """Whether the noise so far is too small to bear on any limit."""
        return bool(_DISTINCT * np.max(self._repeats) < 1)

    def limits(self, elapsed_s: float = 0.0) -> Changes:
        """The most that a healthy bench changes by in that time."""
        harmless = math.sqrt(max(elapsed_s / self._allowance.steady_s, 1))
        noise = _FAULTY * self.scatter * (1 + _FEW_LOOKS / len(self._repeats))
        return np.minimum(np.maximum(harmless, noise), self._allowance.most)

    def compare(self, new: Look[ReadingT], old: Look[ReadingT]) -> Comparison[ReadingT]:
        """Judge `new` by the earlier look `old` at the same reference, and by the first."""
        changes = self._sizes(new.reading, old.reading)
        if math.isfinite(self._allowance.drift):
            drift = self._sizes(new.reading, self.first[new.reference].reading)
            changes = np.maximum(changes, drift / self._allowance.drift)
        limits = self.limits(new.time_s - old.time_s)
        worst = int(np.argmax(changes / limits))
        with_noise = limits + _FAULTY * self.scatter
        is_narrow_miss = bool(np.any(changes > limits) and np.all(changes <= with_noise))
        return Comparison(new, old, float(changes[worst]), float(limits[worst]), is_narrow_miss)

    def has_drifted(self, new: ReadingT, old: ReadingT) -> bool:
        """Whether two readings, however far apart in time, differ by more than drift may."""
        return bool(np.any(self._sizes(new, old) > self._allowance.drift * self.limits()))

    def add_to_scatter(self, new: Look[ReadingT], old: Look[ReadingT]) -> None:
        """Count the change between two looks as the bench's own noise."""
        self._repeats.append(self._sizes(new.reading, old.reading))

    def follow(self, good: Comparison[ReadingT]) -> None:
        """Compare later looks with this one, so that slow drift passes."""
        self.add_to_scatter(good.new, good.old)
        self.latest[good.new.reference] = good.new

    @property
    def scatter(self) -> Changes:
        """The usual change between two looks. It is a median, which a fault cannot inflate."""
        return np.asarray(np.median(self._repeats, axis=0))

    def _sizes(self, new: ReadingT, old: ReadingT) -> Changes:
        changes = np.abs(self._change(new, old))
        return np.where(np.isnan(changes), np.inf, changes)

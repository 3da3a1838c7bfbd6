"""The references for the power meter: one plane's brightest level and its dimmest."""

import math

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.core.planes import Plane
from labctl.devices import OverRange
from labctl.measurement.monitor.causes import laser_changed, room_light_changed
from labctl.measurement.monitor.references import References
from labctl.measurement.photometer import NoLight

# The least that a PM16-130 reads, and the least that we take for light.
_NOISE_W, _LEAST_POWER_W = 5e-9, 50e-9
# In amplitude, of which a calibration should hold 0.05.
_TOLERANCE = 0.03
_FIRST_LOOK = (0, 32, 64, 96, 128, 160, 192, 224, 255)
_RANGE_HEADROOM = 1.3
# A sweep averages its readings, so a look that took only one would be the noisier of the two.
_MOST_READINGS = 3
_DARK_READINGS = 6

# At the brightest level and at the dimmest.
_Powers = tuple[float, float]


class MeterReferences(References[_Powers]):
    """Changes are judged in amplitude, where the brightest level has 1.

    Every look reads both levels. A panel that freezes on one passes for it, the dimmest cannot
    show the laser's power, and each has its own scatter.
    """

    tolerance, least_difference = _TOLERANCE, 0.002

    def __init__(self, bench: Bench, plane: Plane, readings: int) -> None:
        super().__init__(bench)
        self._plane = plane
        self.interval = min(4 * readings, 32)
        self._readings = min(readings, _MOST_READINGS)

    def begin(self) -> tuple[list[_Powers], dict[int, float]]:
        """It also zeroes the meter, and holds the range that suits the plane."""
        meter = self._bench.meter
        zero_meter(self._bench)
        first_w = np.array([self._read_w(grey) for grey in _FIRST_LOOK])
        require_light(first_w, self._plane)
        self.full_w = float(first_w.max())
        meter.set_range_w(min(_RANGE_HEADROOM * self.full_w, meter.max_power_w))
        self.bright_grey = _FIRST_LOOK[first_w.argmax()]
        self._dim_grey = _FIRST_LOOK[first_w.argmin()]
        powers_w = self.read(0)
        # Only a phase-only panel may truly pass the same light at every level.
        difference = self._amplitude(powers_w[0]) - self._amplitude(powers_w[1])
        return [powers_w], {} if self._plane.kind == "phase" else {self._plane.index: difference}

    def read(self, reference: int) -> _Powers:
        return self._mean_w(self.bright_grey, self._readings), self._mean_w(self._dim_grey, 1)

    def change(self, new: _Powers, old: _Powers) -> NDArray[np.float64]:
        changes = [self._amplitude(a) - self._amplitude(b) for a, b in zip(new, old, strict=True)]
        return np.array(changes) / self.tolerance

    def light(self, reading: _Powers) -> float:
        return reading[0]

    def cause(self, new: _Powers, old: _Powers) -> BenchFault:
        worst = int(np.abs(self.change(new, old)).argmax())
        return self._cause_at_one_level(new[worst], old[worst])

    def _cause_at_one_level(self, new: float, old: float) -> BenchFault:
        if new > _RANGE_HEADROOM * self.full_w or old < 0.05 * self.full_w < 2 * new:
            return BenchFault(
                f"The meter behind {self._plane.name} reads too much: room light falls on it, or "
                "the meter or the panel is frozen."
            )
        if old < 0.05 * self.full_w:
            return room_light_changed()
        if not 0.05 < new / old < 2:
            return BenchFault(
                f"The meter behind {self._plane.name} lost its light: the laser is off, or the "
                "meter or a panel is frozen or blank."
            )
        return BenchFault(f"{laser_changed(new / old)} A panel may also have gone blank.")

    def _amplitude(self, power_w: float) -> float:
        # The root is softened near zero, where it would blow the noise up.
        return math.sqrt((max(power_w, 0) + _NOISE_W) / self.full_w)

    def _mean_w(self, grey: int, readings: int) -> float:
        try:
            return self._read_w(grey, readings)
        except OverRange:
            return math.inf

    def _read_w(self, grey: int, readings: int = 1) -> float:
        self._bench.slms[self._plane.index].fill(grey)
        return sum(self._bench.meter.read_power_w() for _ in range(readings)) / readings


def zero_meter(bench: Bench) -> None:
    """Room light differs from place to place, so the meter is zeroed in each."""
    bench.meter.set_range_w(None)
    with bench.beam_blocked():
        bench.meter.zero()


def check_zero(bench: Bench, full_w: float) -> None:
    """Raise unless the zero still holds, which light that came just after it would spoil."""
    with bench.beam_blocked():
        dark_w = np.array([bench.meter.read_power_w() for _ in range(_DARK_READINGS)])
    # A meter is noisier on its higher ranges.
    if abs(dark_w.mean()) > _TOLERANCE**2 * full_w + 5 * max(_NOISE_W, dark_w.std(ddof=1)):
        raise BenchFault(
            "The meter no longer reads zero with the beam blocked: the room's light changed, or "
            "the meter is frozen."
        )


def require_light(powers_w: NDArray[np.float64], plane: Plane) -> None:
    """Raise unless these readings of different levels are those of a live meter in the beam."""
    if plane.kind != "phase" and np.ptp(powers_w) == 0 and powers_w.max() != 0:
        raise BenchFault(
            f"The power meter is frozen, or {plane.name} is: every level gives the very same "
            "reading. Check their cables, or switch them off and on."
        )
    if powers_w.max() < _LEAST_POWER_W:
        raise NoLight(f"meter behind {plane.name}")

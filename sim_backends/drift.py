"""What changes by itself as the bench's clock runs."""

import math

import numpy as np
from numpy.typing import NDArray

from sim_backends.presets import Preset

# The beam's pointing moves in steps this small, so that most frames can reuse the light upstream.
_POINTING_STEP_RAD = 1e-6
_VIBRATION_SAMPLES = 16


class Drift:
    def __init__(self, preset: Preset, start_s: float, rng: np.random.Generator) -> None:
        self._preset, self._start_s, self._rng = preset, start_s, rng
        self._periods_s = rng.uniform([40, 200, 60], [80, 400, 120])
        self._phases_rad = rng.uniform(0, math.tau, 3)
        self._walk_rad, self._walked_to_s = 0.0, start_s
        # For each axis: the slow warming and cooling of the laser's mount, and the table's hum.
        motion_rng = rng.spawn(1)[0]
        self._pointing_hz = 1 / motion_rng.uniform(600, 1800, 2)
        self._vibration_hz = motion_rng.uniform(20, 90, 2)
        self._motion_phases_rad = motion_rng.uniform(0, math.tau, (2, 2))
        self._shake_rng = motion_rng

    def cold_depth(self, now_s: float) -> float:
        """What the panels' phase range has still to lose as they warm, as a share of it."""
        if (unrest := self._preset.unrest) is None:
            return 0.0
        return unrest.cold_depth * math.exp((self._start_s - now_s) / unrest.warming_s)

    def laser_factor(self, now_s: float) -> float:
        quick, slow, _ = self._waves(now_s)
        return 1 + self._preset.laser_drift * (0.3 * quick + 0.7 * slow)

    def fringe_rad(self, now_s: float) -> float:
        """The phase between the two slits that the air and the mounts add."""
        step = math.sqrt(max(now_s - self._walked_to_s, 0)) * self._rng.normal()
        self._walk_rad += self._preset.fringe_walk_rad_per_root_s * step
        self._walked_to_s = now_s
        sway_s = self._periods_s[2] / math.tau * self._waves(now_s)[2]
        return self._preset.fringe_drift_rad_per_s * sway_s + self._walk_rad

    def pointing_rad(self, now_s: float) -> tuple[float, float]:
        if (rough := self._preset.roughness) is None:
            return 0.0, 0.0
        cycles = (now_s - self._start_s) * self._pointing_hz
        sway_rad = rough.pointing_rad * np.sin(math.tau * cycles + self._motion_phases_rad[0])
        y_rad, x_rad = np.rint(sway_rad / _POINTING_STEP_RAD) * _POINTING_STEP_RAD
        return y_rad, x_rad

    def camera_path_m(self, start_s: float, exposure_s: float) -> NDArray[np.float64]:
        """(axis, moment): where vibration takes the camera during an exposure."""
        amplitude_m = self._preset.roughness.vibration_m if self._preset.roughness else 0
        # Of many cycles, one stands for all.
        span = np.minimum(exposure_s * self._vibration_hz, 1)
        cycles = np.outer(span, np.arange(_VIBRATION_SAMPLES) / _VIBRATION_SAMPLES)
        start_rad = math.tau * start_s * self._vibration_hz + self._motion_phases_rad[1]
        path_m = amplitude_m * np.sin(start_rad[:, None] + math.tau * cycles)
        if (unrest := self._preset.unrest) is not None:
            path_m += self._shake_rng.normal(0, unrest.shake_rms_m, (2, 1))
        return path_m

    def _waves(self, now_s: float) -> list[float]:
        cycles = (now_s - self._start_s) / self._periods_s
        return np.sin(math.tau * cycles + self._phases_rad).tolist()

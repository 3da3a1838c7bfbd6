"""What changes by itself as the bench's clock runs."""

import math

import numpy as np

from sim_backends.presets import Preset


class Drift:
    def __init__(self, preset: Preset, start_s: float, rng: np.random.Generator) -> None:
        self._preset, self._start_s, self._rng = preset, start_s, rng
        self._periods_s = rng.uniform([40, 200, 60], [80, 400, 120])
        self._phases_rad = rng.uniform(0, math.tau, 3)
        self._walk_rad, self._walked_to_s = 0.0, start_s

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

    def _waves(self, now_s: float) -> list[float]:
        cycles = (now_s - self._start_s) / self._periods_s
        return np.sin(math.tau * cycles + self._phases_rad).tolist()

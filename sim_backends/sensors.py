"""How the simulated camera and meter turn light into numbers."""

import math
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import constants

from labctl.devices import CameraSpec
from sim_backends.flaws import SensorFlaws
from sim_backends.presets import Preset, Unrest
from sim_backends.strips import in_strips


class ImageSensor:
    """A CS165MU by its data sheet. Its black level is not published, so that is drawn.

    Another sensor is scaled from it: the full well by a pixel's area, and the read noise by its
    side. Black level and hot pixels keep their shares of the full scale and of the sensor.
    """

    _USUAL = CameraSpec()
    _QUANTUM_EFFICIENCY = 0.67
    _FULL_WELL_E = 11_000
    _READ_NOISE_E = 3.5
    _EXPOSURE_STEP_S = 25e-6
    READOUT_S = 1 / 34.8

    def __init__(
        self, spec: CameraSpec, preset: Preset, wavelength_m: float, rng: np.random.Generator
    ) -> None:
        self.spec, self._preset, self._rng = spec, preset, rng
        side, depth = spec.pixel_m / self._USUAL.pixel_m, spec.full_scale / self._USUAL.full_scale
        self._electrons_per_count = self._FULL_WELL_E * side**2 / spec.full_scale
        self._read_noise_e = self._READ_NOISE_E * side
        photon_j = constants.h * constants.c / wavelength_m
        electrons = spec.pixel_m**2 * self._QUANTUM_EFFICIENCY / photon_j
        self._counts_per_j_per_m2 = electrons / self._electrons_per_count
        self._black_level = rng.uniform(4, 8) * depth
        pixels = math.prod(spec.shape)
        hot = math.ceil(preset.hot_pixels * pixels / math.prod(self._USUAL.shape))
        self._hot_where = rng.choice(pixels, hot, replace=False)
        self._hot_counts = rng.uniform(50, 1500, hot) * depth

    def as_seen(
        self, image: NDArray[np.float32], path_m: NDArray[np.float64]
    ) -> NDArray[np.float32]:
        """The image through the sensor's flaws, while it moves along that (axis, moment) path."""
        if self._flaws is None:
            return image
        path_px = path_m / self.spec.pixel_m
        reach = math.ceil(np.abs(path_px).max())
        nearness = 1 - np.abs(path_px[..., None] - np.arange(-reach, reach + 1))
        along_y, along_x = nearness.clip(0).mean(axis=1)
        seen = np.asarray(cv2.sepFilter2D(image, -1, along_x, along_y), np.float32)
        if (unrest := self._preset.unrest) is not None:
            seen = _hazy(seen, unrest, self.spec.pixel_m)
        self._flaws.apply(seen)
        return seen

    def round_exposure_s(self, exposure_s: float) -> float:
        shortest_s, step_s = self.spec.min_exposure_s, self._EXPOSURE_STEP_S
        rounded_s = shortest_s + step_s * round((exposure_s - shortest_s) / step_s)
        return min(rounded_s, self.spec.max_exposure_s)

    def read(
        self,
        image_w_per_m2: NDArray[np.float32],
        scale: float,
        exposure_s: float,
        lamps_w_per_m2: float,
    ) -> NDArray[np.uint16]:
        """Counts for an exposure to `scale` times the image, and to the room."""
        gain = self._counts_per_j_per_m2 * exposure_s
        shape, room = self.spec.shape, (self._preset.room_light_w_per_m2 + lamps_w_per_m2) * gain
        room_counts = np.linspace(0.7 * room, 1.3 * room, shape[1], dtype=np.float32)
        start = self._rng.integers(len(self._normals) - math.prod(shape))
        normals = self._normals[start : start + math.prod(shape)].reshape(shape)
        hot_rows, hot_columns = np.unravel_index(self._hot_where, shape)
        frame = np.empty(shape, np.uint16)

        def read_out(rows: slice) -> None:
            counts = image_w_per_m2[rows] * np.float32(scale * gain)
            counts += room_counts
            hot = (rows.start <= hot_rows) & (hot_rows < rows.stop)
            counts[hot_rows[hot] - rows.start, hot_columns[hot]] += self._hot_counts[hot]
            # Shot noise is taken as Gaussian: one count is already eleven electrons.
            noise = counts * np.float32(1 / self._electrons_per_count)
            noise += np.float32((self._read_noise_e / self._electrons_per_count) ** 2)
            np.sqrt(noise, out=noise)
            noise *= normals[rows]
            counts += noise
            counts += np.float32(self._black_level + 0.5)
            frame[rows] = np.clip(counts, 0, self.spec.full_scale, out=counts)

        in_strips(read_out, shape[0], 2 * normals[0].nbytes)
        return frame

    @cached_property
    def _flaws(self) -> SensorFlaws | None:
        rough = self._preset.roughness
        return SensorFlaws(self._rng.spawn(1)[0], rough, self.spec) if rough else None

    @cached_property
    def _normals(self) -> NDArray[np.float32]:
        """Each frame takes a random stretch of these; drawing anew would cost as much as a hop."""
        return self._rng.standard_normal(3 * math.prod(self.spec.shape), np.float32)


def _hazy(image: NDArray[np.float32], unrest: Unrest, pixel_m: float) -> NDArray[np.float32]:
    """Light that does not interfere goes where the rest does, but makes no fine structure."""
    step = max(1, int(min(unrest.haze_rms_m) / pixel_m / 3))
    coarse = cv2.resize(image, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA)
    blurs = [cv2.GaussianBlur(coarse, (0, 0), m / pixel_m / step) for m in unrest.haze_rms_m]
    haze = cv2.resize(np.mean(blurs, axis=0), image.shape[::-1])
    return np.asarray(cv2.addWeighted(image, 1 - unrest.haze, haze, unrest.haze, 0), np.float32)


class PowerSensor:
    """A PM16-130: ranges a factor 100 apart that disagree a little, an offset, and noise."""

    RANGES_W = (5e-7, 5e-5, 5e-3, 0.5)
    READING_S = 0.06
    AREA_M2 = math.pi * 4.75e-3**2

    def __init__(self, preset: Preset, wavelength_m: float, rng: np.random.Generator) -> None:
        self._rng, self._light_wavelength_m = rng, wavelength_m
        # The meter remembers its last user's settings.
        self.wavelength_m = 633e-9
        self.held_range_w: float | None = None
        self.zero_w = 0.0
        self._offset_w = rng.uniform(10e-9, 40e-9) + preset.room_light_w_per_m2 * self.AREA_M2
        self._gains = dict(zip(self.RANGES_W, rng.uniform(0.97, 1.03, 4), strict=True))

    def range_for_w(self, power_w: float) -> float:
        return next((top_w for top_w in self.RANGES_W if power_w <= top_w), self.RANGES_W[-1])

    def zero(self, power_w: float) -> None:
        self.zero_w = power_w + self._offset_w

    def read_w(self, power_w: float) -> float:
        """Infinite when over range."""
        range_w = self.held_range_w or self.range_for_w(power_w + self._offset_w)
        if power_w + self._offset_w > range_w:
            return math.inf
        # A silicon diode gives roughly one electron for each photon.
        gain = self._gains[range_w] * self._light_wavelength_m / self.wavelength_m
        noise_w = math.hypot(1e-3 * power_w, 1e-5 * range_w, 3e-10)
        return gain * (power_w + self._offset_w - self.zero_w) + self._rng.normal(0, noise_w)

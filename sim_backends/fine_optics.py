"""The fine model: Fresnel diffraction with the field resolved inside each pixel's open area.

A field is an array (y mode, row, x mode, column) of coefficients of Legendre polynomials that are
orthonormal across the open area, so its squared sum is its power. Lengths are in SLM pixels. A
distance enters as `spread_px` = λz / pitch², which is how far the first grid order walks sideways.
"""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from sim_backends.truth import Mounting

Field = NDArray[np.complex64]

# Coarse samples beyond the sensor over which the field is faded out before it is interpolated.
_FADE_SAMPLES = 10
_STRIP = 64


@dataclass(frozen=True)
class Lattice:
    """The simulated part of a panel: its pixel centres from the axis, in its own frame."""

    y_px: NDArray[np.float64]
    x_px: NDArray[np.float64]
    roll_rad: float
    # The side of a pixel's open area.
    open_px: float


class PanelHop:
    """From one panel to the next, through the spectrum of the pixel grid's first few orders.

    A roll between the two is a shear on the way in and another on the way out. They act on
    half-transformed fields, where each is a plain product.
    """

    def __init__(self, source: Lattice, target: Lattice, spread_px: float, modes: int) -> None:
        orders = 2 * modes - 1
        size = len(source.y_px)
        self._length = fft.next_fast_len(size + math.ceil(spread_px * orders / 2) + 8)
        # (order, bin), in cycles per pixel.
        frequency = fft.fftfreq(self._length) + np.arange(1 - modes, modes)[:, None]
        # A hard edge to the band would ring right round the padded window.
        band = np.sin(np.pi / 2 * np.clip((orders / 2 - np.abs(frequency)) / 0.15, 0, 1)) ** 2
        self._spectra = _mode_spectra(frequency, source.open_px, modes).astype(np.complex64)

        roll_rad = target.roll_rad - source.roll_rad
        f_y, f_x = frequency[:, None, :, None], frequency[None, :, None, :]
        cycles = f_y * (target.y_px[0] - source.y_px[0]) + f_x * (target.x_px[0] - source.x_px[0])
        cycles = cycles - spread_px / 2 * ((f_x - roll_rad * f_y) ** 2 + f_y**2)
        self._transfer = _phasor(cycles) * (band[:, None, :, None] * band[:, None]).astype("f4")
        self._shear_in = _phasor(roll_rad * frequency[:, :, None, None] * source.x_px)
        self._shear_out = _phasor(-roll_rad * target.y_px[:, None] * frequency[:, None, :])

    def __call__(self, field: Field) -> Field:
        y_modes, size, x_modes, _ = field.shape
        modes, orders, length = self._spectra.shape
        spectra, duals = self._spectra, self._spectra.conj()

        columns = fft.fft(field, length, axis=1, workers=-1)
        folded = np.zeros((modes, orders, length, length), np.complex64)

        def work_on(bins: slice) -> None:
            for y_order in range(orders):
                rows = _mix(spectra[:y_modes, y_order, bins, None, None], columns[:, bins])
                rows *= self._shear_in[y_order, bins]
                plane = fft.fft(rows.transpose(1, 0, 2), length)
                for x_order in range(orders):
                    block = _mix(spectra[:x_modes, x_order], plane)
                    block *= self._transfer[y_order, x_order, bins]
                    for mode in range(modes):
                        folded[mode, x_order, bins] += duals[mode, y_order, bins, None] * block

        # Strips that fit the processor's cache, and that share nothing.
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(work_on, [slice(at, at + _STRIP) for at in range(0, length, _STRIP)]))

        arrived = fft.ifft(folded, axis=2, overwrite_x=True, workers=-1)[:, :, :size]
        by_order = (arrived * self._shear_out).swapaxes(0, 1)
        result = np.stack([_mix(duals[mode], by_order) for mode in range(modes)], axis=2)
        return fft.ifft(result, overwrite_x=True, workers=-1)[..., :size]


class SensorHop:
    """From a panel to the centres of a camera's pixels.

    Without its quadratic phase, which no camera sees, the field is band-limited by the panel's
    size. So it is integrated on a coarse grid and interpolated exactly.
    """

    def __init__(
        self,
        source: Lattice,
        spread_px: float,
        modes: int,
        camera: Mounting,
        shape: tuple[int, int],
        pixel_px: float,
    ) -> None:
        self._shape = shape
        to_source = _sensor_to_frame(camera, source.roll_rad, shape, pixel_px)
        corners = to_source @ [[0, 0, shape[0], shape[0]], [0, shape[1], 0, shape[1]], [1] * 4]
        self._zoom = max(1, int(spread_px / (1.05 * len(source.y_px)) / pixel_px))
        step_px = self._zoom * pixel_px
        starts_px, self._kernels = [], []
        for centres_px, extent_px in zip((source.y_px, source.x_px), corners, strict=True):
            count = fft.next_fast_len(math.ceil(np.ptp(extent_px) / step_px) + 4 * _FADE_SAMPLES)
            points_px = extent_px.mean() + step_px * (np.arange(count) - count / 2)
            starts_px.append(points_px[0])
            self._kernels.append(
                _kernel_to_points(centres_px, source.open_px, modes, points_px, spread_px)
            )
        to_canvas = (to_source - np.outer(starts_px, [0, 0, 1])) / pixel_px
        self._warp = to_canvas[::-1][:, [1, 0, 2]]  # OpenCV counts x first.

    def __call__(self, field: Field) -> NDArray[np.float32]:
        """Power per square SLM pixel, at each camera pixel."""
        y_modes, rows, x_modes, columns = field.shape
        along_y, along_x = self._kernels
        coarse = along_y[:, : y_modes * rows] @ field.reshape(y_modes * rows, -1)
        coarse = coarse @ along_x[:, : x_modes * columns].T
        fine = _interpolate(_interpolate(coarse.T, self._zoom).T, self._zoom)
        intensity = np.abs(fine)
        intensity *= intensity
        flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
        on_sensor = cv2.warpAffine(intensity, self._warp, self._shape[::-1], flags=flags)
        return np.maximum(np.asarray(on_sensor, np.float32), 0)


def _mix(weights: Field, parts: Field) -> Field:
    total = weights[0] * parts[0]
    for weight, part in zip(weights[1:], parts[1:], strict=True):
        total += weight * part
    return total


def _phasor(cycles: NDArray[np.float64]) -> Field:
    return np.exp(2j * np.pi * cycles).astype(np.complex64)


def _mode_spectra(
    frequency: NDArray[np.float64], open_px: float, modes: int
) -> NDArray[np.complex128]:
    return np.array(
        [
            math.sqrt((2 * mode + 1) * open_px)
            * (-1j * np.sign(frequency)) ** mode
            * special.spherical_jn(mode, np.pi * open_px * np.abs(frequency))
            for mode in range(modes)
        ]
    )


def _kernel_to_points(
    centres_px: NDArray[np.float64],
    open_px: float,
    modes: int,
    points_px: NDArray[np.float64],
    spread_px: float,
) -> Field:
    """(point, mode × pixel). Across one open area the kernel's phase is as good as linear."""
    spectra = _mode_spectra((points_px[:, None] - centres_px) / spread_px, open_px, modes)
    phase = _phasor((centres_px**2 / 2 - np.outer(points_px, centres_px)) / spread_px)
    from_edge = np.minimum(np.arange(len(points_px)), np.arange(len(points_px))[::-1])
    fade = np.sin(np.pi / 2 * np.minimum(from_edge / _FADE_SAMPLES, 1)) ** 2
    kernel = spectra * phase * fade[:, None] / math.sqrt(spread_px)
    return kernel.swapaxes(0, 1).reshape(len(points_px), -1).astype(np.complex64)


def _interpolate(field: Field, zoom: int) -> Field:
    """Along the last axis, by padding the spectrum."""
    count = field.shape[-1]
    spectrum = fft.fft(field, norm="forward", workers=-1)
    padded = np.zeros((len(field), count * zoom), np.complex64)
    padded[:, : count // 2] = spectrum[:, : count // 2]
    padded[:, count // 2 - count :] = spectrum[:, count // 2 :]
    return fft.ifft(padded, norm="forward", overwrite_x=True, workers=-1)


def _sensor_to_frame(
    camera: Mounting, frame_roll_rad: float, shape: tuple[int, int], pixel_px: float
) -> NDArray[np.float64]:
    """The affine map from a camera's (row, column, 1) to (y, x) in a frame with that roll."""
    steps_px = np.where(camera.flips, -pixel_px, pixel_px)
    first_px = np.array(camera.shift_px) - steps_px * (np.array(shape) - 1) / 2
    roll_rad = camera.roll_rad - frame_roll_rad
    cos, sin = math.cos(roll_rad), math.sin(roll_rad)
    return np.array([[cos, sin], [-sin, cos]]) @ np.column_stack([np.diag(steps_px), first_px])

"""The flaws of the `rough` preset that stay put: on the panels, in the beam and on the sensor.

They are drawn as maps and not from formulas with a few numbers, so no fit can mirror them.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from labctl.core.planes import Plane
from labctl.devices import CameraSpec
from sim_backends.presets import Roughness

_Map = NDArray[np.float32]


@dataclass(frozen=True)
class PanelFlaws:
    """One value for each pixel. The maps repeat, and their corner is the middle of the plane."""

    phase_rad: _Map
    # The share of the field that dust lets by.
    clearness: _Map
    # The phase range, as a share of the panel's usual one.
    depth: _Map
    # The grey level of a dead pixel, and −1 for a live one.
    stuck_grey: _Map

    def at(self, rows: NDArray[np.intp], columns: NDArray[np.intp]) -> Self:
        """The maps at these pixels, counted from the middle of the plane."""
        where = np.ix_(rows % len(self.depth), columns % len(self.depth))
        return type(self)(*(values[where] for values in vars(self).values()))


def draw_panel_flaws(
    rng: np.random.Generator, rough: Roughness, plane: Plane, side_px: int, beam_px: float
) -> PanelFlaws:
    """For a square of `side_px` neurons, on which the beam's diameter is `beam_px` of them."""
    side, beam = side_px * plane.neuron_px, beam_px * plane.neuron_px
    phase_rad = rough.ripple_rms_rad * _random_map(rng, side, beam / 2, 0)
    depth_rms = 0.0 if plane.kind == "dmd" else rough.depth_rms
    depth = 1 + depth_rms * _random_map(rng, side, beam, beam / 6)
    clearness = np.ones((side, side), np.float32)
    for _ in range(rng.poisson(rough.specks_in_beam * side**2 / (np.pi * beam**2 / 4))):
        radius = beam * math.exp(rng.uniform(math.log(0.004), math.log(0.03)))
        reach = min(math.ceil(3 * radius), side // 2 - 1)
        steps = np.arange(-reach, reach + 1)
        where = np.ix_(*((steps + rng.integers(side)) % side for _ in range(2)))
        y, x = (steps / radius * rng.uniform(0.7, 1.4) for _ in range(2))
        speck = np.exp(-((y[:, None] ** 2 + x**2) ** 2))
        clearness[where] *= 1 - rng.uniform(0.4, 1) * speck
        phase_rad[where] += rng.normal() * speck
    dead = rng.random((side, side)) < rough.dead_share
    stuck_grey = np.full((side, side), -1, np.float32)
    stuck_grey[dead] = 255 * rng.integers(2, size=dead.sum())
    return PanelFlaws(phase_rad, clearness, depth, stuck_grey)


def draw_crosstalk(rng: np.random.Generator, share: float) -> NDArray[np.float64]:
    """A kernel on the drive that takes `share` from the neighbours, most of it from one side."""
    kernel = rng.uniform(0.5, 1.5, (3, 3)) * [[0.2, 1, 0.2], [4, 0, 1], [0.2, 1, 0.2]]
    kernel *= share / kernel.sum()
    kernel[1, 1] = 1 - share
    return np.rot90(kernel, int(rng.integers(4))).copy()


@dataclass(frozen=True)
class BeamFlaws:
    """An oval beam with a flattened top, mottled by the optics before the input."""

    # Multiplies (y, x).
    squeeze: NDArray[np.float64]
    # The amplitude falls as exp(−r^power).
    power: float
    # Weak plane waves beside the main one. The first is a ghost from a wedged window.
    cycles_per_radius: NDArray[np.float64]
    weights: NDArray[np.complex128]

    def field(self, y: NDArray[np.float64], x: NDArray[np.float64]) -> NDArray[np.complex128]:
        """At these rows and columns, in beam radii. It stands in for exp(−y² − x²)."""
        one, other = (by_y * y[:, None] + by_x * x for by_y, by_x in self.squeeze)
        along_y = np.exp(2j * np.pi * np.outer(y, self.cycles_per_radius[:, 0]))
        along_x = np.exp(2j * np.pi * np.outer(self.cycles_per_radius[:, 1], x))
        waves = 1 + (along_y * self.weights) @ along_x
        return np.exp(-(np.hypot(one, other) ** self.power)) * waves


def draw_beam_flaws(rng: np.random.Generator, rough: Roughness) -> BeamFlaws:
    count, stretch = 40, math.sqrt(1 + rough.beam_ovality)
    cos, sin = _direction(rng)
    cycles = rng.normal(0, 1.2, (count, 2))
    weights = rough.beam_mottle_rms * (rng.normal(size=(count, 2)) @ [1, 1j]) / math.sqrt(count)
    cycles[0] = rng.uniform(3, 6) * _direction(rng)
    weights[0] *= math.sqrt(rough.beam_ghost) / abs(weights[0])
    squeeze = np.array([[cos * stretch, sin * stretch], [-sin / stretch, cos / stretch]])
    return BeamFlaws(squeeze, rng.uniform(2.3, 2.9), cycles, weights.astype(complex))


class SensorFlaws:
    """What a camera's cover glass and pixels do to the light that reaches it."""

    def __init__(self, rng: np.random.Generator, rough: Roughness, spec: CameraSpec) -> None:
        y, x = (np.linspace(-1, 1, count, dtype=np.float32) for count in spec.shape)
        y, half_m = y[:, None], min(spec.shape) * spec.pixel_m / 2
        self._gain = 1 + rough.pixel_gain_rms * rng.standard_normal(spec.shape, np.float32)
        self._gain *= 1 - rough.shading * ((y - rng.uniform(-1, 1)) ** 2 + x**2) / 4
        for share in (1, 0.5):  # One set of fringes from the cover glass, and one from the window.
            by_y, by_x = (half_m / rng.uniform(0.1e-3, 0.5e-3) * _direction(rng)).tolist()
            cycles = by_y * y + by_x * x + rng.normal() * y**2 + rng.normal() * x**2 + rng.random()
            self._gain *= 1 + share * rough.sensor_fringes * np.cos(math.tau * cycles)
        self._ghost = np.float32(rough.sensor_ghost)
        offsets = np.rint(rng.uniform(0.1, 0.25) * min(spec.shape) / 2 * _direction(rng)).astype(
            int
        )
        self._to, self._from = (
            tuple(slice(max(by, 0), min(by, 0) or None) for by in sign * offsets)
            for sign in (1, -1)
        )

    def apply(self, image: _Map) -> None:
        """In place."""
        image[self._to] += self._ghost * image[self._from]
        image *= self._gain


def _direction(rng: np.random.Generator) -> NDArray[np.float64]:
    angle_rad = rng.uniform(0, math.tau)
    return np.array([math.cos(angle_rad), math.sin(angle_rad)])


def _random_map(rng: np.random.Generator, side: int, longest: float, shortest: float) -> _Map:
    """Of unit rms, with as much variance in each octave between those two wavelengths."""
    squared = fft.fftfreq(side)[:, None] ** 2 + fft.rfftfreq(side) ** 2
    spectrum = np.sqrt(squared) / (squared + longest**-2) * np.exp(-squared * shortest**2)
    values = fft.irfft2(spectrum * fft.rfft2(rng.standard_normal((side, side))), (side, side))
    return (values / values.std()).astype(np.float32)

"""In-line holograms of each plane in turn, with the other planes flat.

A plane shows random cells of two grey levels, and then the same cells with the levels swapped. The
difference between the two frames is linear in the pattern: it is the pattern's diffracted wave,
beating with the undiffracted beam. Cells are several neurons wide, so crosstalk only softens their
edges, and there are hundreds in the beam, so dust and ripple average out. No frame is much brighter
than a flat one, so none needs a filter of its own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.alignment.beam import BeamView, in_bins, view_beam
from calibration.sweeps import brightest_levels, plain_input_grey
from labctl.bench import Bench
from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices import CameraSpec
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import Frame, Photometer
from labctl.measurement.registration import without_shaking
from labctl.models.calibration import Calibration
from labctl.runs import RunContext

# Cells that the camera should see, over all of a plane's patterns: to measure where the plane is,
# and only to find it.
TO_MEASURE, TO_FIND = 1200, 450
MOST_PATTERNS = 8
_CELLS_IN_RADIUS = 14
# In neurons, and in camera pixels.
_SMALLEST_CELL = 3
# A plane is dead if its patterns change the frame by less than this many times the noise.
_ALIVE_ABOVE = 3


@dataclass(frozen=True)
class Holograms:
    plane: Plane
    cell_px: int
    # (pattern, row, column): +1 for a cell that has the first level in the first frame, or −1.
    cells: NDArray[np.int8]
    # For each pattern, the first frame less the second.
    changes: Sequence[Frame]
    # What the curves predict for the strength and phase of the beat.
    contrast: complex
    # The rms of the changes over that of the change between two flat frames.
    over_noise: float

    @property
    def cell_m(self) -> NDArray[np.float64]:
        return self.cell_px * np.array(self.plane.pitch_m)

    def require_alive(self) -> None:
        if self.over_noise < _ALIVE_ABOVE:
            raise DeadPanel(self.plane.name)


def choose_cells(plane: Plane, geometry: Geometry, camera: CameraSpec) -> tuple[int, float]:
    """A cell's side in neurons, and about how many cells the camera then sees."""
    half_sides_m = np.array(camera.shape) * camera.pixel_m / 2
    radii_m = np.minimum(geometry.beam_diameter_m / 2, 1.2 * half_sides_m)
    radius_m, pitch_m = math.sqrt(radii_m.prod()), min(plane.pitch_m)
    # The light from finer cells would spread beyond the beam, and have nothing to beat with.
    spreading_m = geometry.wavelength_m * sum(geometry.gaps_m[plane.index :]) / (2.5 * radius_m)
    least_m = _SMALLEST_CELL * max(pitch_m, camera.pixel_m)
    cell_m = max(radius_m / _CELLS_IN_RADIUS, spreading_m, least_m)
    return round(cell_m / pitch_m), math.pi * (radius_m / cell_m) ** 2


def patterns_for(plane: Plane, geometry: Geometry, camera: CameraSpec, wanted_cells: int) -> int:
    """How many patterns it takes for the camera to see so many cells."""
    return min(math.ceil(wanted_cells / choose_cells(plane, geometry, camera)[1]), MOST_PATTERNS)


def take_holograms(
    bench: Bench,
    photometer: Photometer,
    calibration: Calibration,
    planes: Sequence[Plane],
    wanted_cells: int | None,
    run: RunContext,
) -> tuple[BeamView, list[Holograms]]:
    """With no `wanted_cells`, a plane gets one frame, which can only confirm a known place."""
    geometry, camera, flats = bench.geometry, bench.camera.spec, brightest_levels(calibration)
    flats[0] = plain_input_grey(bench, calibration.responses[0].amplitude)
    bin_m = min(min(plane.pitch_m) for plane in geometry.beam_path) / 2

    def shoot(frames: dict[int, NDArray[np.uint8]]) -> Frame:
        bench.show({**flats, **frames})
        return in_bins(photometer.shoot().rate, camera.pixel_m, bin_m)

    def change(first: Frame, second: Frame) -> Frame:
        """What the laser's drift and the picture's shaking do not explain."""
        return without_shaking(first - second * np.float32(first.sum() / second.sum()), of=flat)

    flat = shoot({})
    noise = change(flat, shoot({})) if wanted_cells else 0 * flat
    view, taken = view_beam(flat, np.array(camera.shape) * camera.pixel_m, geometry), []
    for plane in planes:
        cell_px, _ = choose_cells(plane, geometry, camera)
        count = patterns_for(plane, geometry, camera, wanted_cells or 1)
        shape = [2 * math.ceil(side / cell_px / 2) for side in plane.shape]
        rng = np.random.default_rng(plane.index)
        cells = 2 * rng.integers(2, size=(count, *shape), dtype=np.int8) - 1
        (first, second), contrast = _choose_levels(plane, calibration)
        changes = []
        for pattern in run.steps(cells, f"{plane.name}: holograms"):
            firsts = across_plane(pattern, cell_px, plane) > 0
            one, other = (np.where(at, first, second).astype(np.uint8) for at in (firsts, ~firsts))
            shown = shoot({plane.index: one})
            changes.append(change(shown, shoot({plane.index: other}) if wanted_cells else flat))
        blur_m = cell_px * plane.pitch_m[0] / 4
        size, floor = (float(view.blurred(one, blur_m).std()) for one in (changes[0], noise))
        over_noise = size / max(floor, 1e-6 * float(flat.max()))
        taken.append(Holograms(plane, cell_px, cells, changes, contrast, over_noise))
    return view, taken


def _choose_levels(plane: Plane, calibration: Calibration) -> tuple[tuple[int, int], complex]:
    """Dark and bright for the input. For a layer, two levels that beat strongly through phase."""
    transmission = calibration.responses[plane.index].transmission
    one, other = transmission[:, None], transmission
    contrasts = (one + other).conj() * (one - other)
    first, second = calibration.encoding.bright_grey, calibration.encoding.dark_grey
    if plane.index:
        merits = np.abs(contrasts.imag) + 0.1 * np.abs(contrasts.real)
        # Crosstalk does least harm between levels that lie close together.
        apart = np.abs(np.subtract(*np.indices(merits.shape))) / len(merits)
        first, second = divmod(int((merits * (1 - 0.3 * apart)).argmax()), len(merits))
    return (first, second), complex(contrasts[first, second])


def across_plane(cells: NDArray[np.int8], cell_px: int, plane: Plane) -> NDArray[np.int8]:
    """The cells neuron by neuron, centred on the plane."""
    neurons = cells.repeat(cell_px, 0).repeat(cell_px, 1)
    top, left = np.subtract(neurons.shape, plane.shape) // 2
    return neurons[top : top + plane.shape[0], left : left + plane.shape[1]]

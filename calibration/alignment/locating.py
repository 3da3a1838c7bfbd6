"""Where a plane is, from its holograms.

Focusing a hologram back onto the plane and correlating it with the pattern finds the place and the
flips. A least-squares fit then refines the place, the distance, and the linear map from plane to
sensor. A curved beam needs no model of its own: it magnifies the hologram by some M, and makes the
distance look M times shorter.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage, optimize, special

from calibration.alignment.beam import BeamView, Point
from calibration.alignment.holograms import Holograms
from labctl.core.errors import MeasurementError
from labctl.core.geometry import Geometry
from labctl.optics.alignment import rotation

Matrix = NDArray[np.float64]
Field = NDArray[np.complex128]

_FLIPS = tuple(itertools.product((1, -1), repeat=2))
# In beam radii: how far round its middle holograms are read, how far out their light starts, and
# how far from a plane's centre the beam is looked for at first.
_READ, _LIT, _NEAR = 1.3, 2.0, 4.0
_FAINTEST = 0.04
# A bowed panel changes a hologram's size by a few hundredths. A wrong pitch changes it by more.
SIZE_TOLERANCE = 0.08
# The chance that a search takes noise for the pattern.
_FALSE_ALARM = 1e-6
# A poorer match may still be right, but is only taken if a wide search finds no better.
_GOOD_MATCH = 0.6
# To confirm a place, a match must beat a hologram's side lobes, and fix it to this share of a cell.
_SIDE_LOBE, _CONFIRMED_WITHIN = 0.3, 0.08


@dataclass(frozen=True)
class Sighting:
    """On the sensor, the plane's point p lies at the beam's middle + matrix @ (p − origin_m)."""

    matrix: Matrix
    # From the plane's centre, along its own rows and columns.
    origin_m: Point
    distance_m: float
    # The beat's measured strength and phase, to compare with `Holograms.contrast`.
    contrast: complex = 0
    # The correlation between the holograms and their model.
    match: float = 0.0
    # The standard error of `origin_m`.
    error_m: float = 0.0

    @property
    def magnification(self) -> float:
        return math.sqrt(abs(np.linalg.det(self.matrix)))

    @property
    def roll_rad(self) -> float:
        """Clockwise in the camera's picture, however the plane is mirrored."""
        upright = self.matrix * np.where(np.diag(self.matrix) < 0, -1, 1)
        return math.atan2(upright[0, 1] - upright[1, 0], np.trace(upright))


def locate_all(view: BeamView, taken: Sequence[Holograms], geometry: Geometry) -> list[Sighting]:
    """From the camera backwards, since each plane tells roughly how the one before it will look."""
    found: list[Sighting] = []
    matrix, distance_m, curvature_per_m = np.eye(2), 0.0, 0.0
    for holograms in taken:
        holograms.require_alive()
    for holograms in reversed(taken):
        distance_m += holograms.plane.gap_m
        scale = 1 / max(1 - distance_m * curvature_per_m, 0.5)
        guess = Sighting(scale * matrix, np.zeros(2), distance_m)
        found.insert(0, last := locate(view, holograms, guess, geometry))
        matrix, distance_m = last.matrix / last.magnification, last.distance_m
        # A panel that its desktop scales must not mislead the search for the others.
        if abs(last.magnification / scale - 1) < SIZE_TOLERANCE:
            curvature_per_m = curvature_at_camera_per_m([last])
    return found


def curvature_at_camera_per_m(sightings: Sequence[Sighting]) -> float:
    """The beam's: a plane at a distance z is magnified by 1 / (1 − z × curvature)."""
    distances_m = np.array([one.distance_m for one in sightings])
    shrinkages = [1 - 1 / one.magnification for one in sightings]
    return float(distances_m @ shrinkages / (distances_m @ distances_m))


def locate(
    view: BeamView,
    holograms: Holograms,
    guess: Sighting,
    geometry: Geometry,
    good_match: float = _GOOD_MATCH,
) -> Sighting:
    """The guess needs no flips and no origin. Raises MeasurementError if nothing is found."""
    matcher = _Matcher(view, holograms, geometry.wavelength_m)
    near = matcher.search([guess], _NEAR * view.radius_m)
    found = [matcher.refine(near)] if near else []
    if not found or found[0].match < good_match:
        far = matcher.search(list(_other_guesses(guess, holograms, geometry)), math.inf)
        found += [matcher.refine(far)] if far else []
    if not found:
        raise MeasurementError(
            f"{holograms.plane.name} changes the light, but the camera does not see the pattern "
            "that was sent to it. Check that the beam falls on that panel and on the camera, that "
            "the desktop does not scale the panel's screen, and the bench file's gaps and pitch."
        )
    return max(found, key=lambda one: one.match)


def confirm(
    view: BeamView, holograms: Holograms, expected: Sighting, geometry: Geometry
) -> Sighting | None:
    """Where the plane is, if that is within about a cell of where it is expected."""
    found = _Matcher(view, holograms, geometry.wavelength_m).refine(expected)
    sure = found.match > _SIDE_LOBE and found.error_m < _CONFIRMED_WITHIN * holograms.cell_m[0]
    return found if sure else None


def _other_guesses(guess: Sighting, holograms: Holograms, geometry: Geometry) -> Iterator[Sighting]:
    """Turned, of another size, on its side, or anywhere else along the beam."""
    for roll_deg, scale in itertools.product((0, -5, 5, -10, 10), (1, 0.9, 1.1, 0.8, 1.25)):
        yield replace(guess, matrix=scale * rotation(math.radians(roll_deg)) @ guess.matrix)
    yield replace(guess, matrix=guess.matrix[::-1])
    depth_m = 2 * holograms.cell_m.prod() / geometry.wavelength_m
    nearest_m, farthest_m = min(geometry.gaps_m) / 2, 1.5 * sum(geometry.gaps_m)
    count = min(math.ceil((farthest_m - nearest_m) / depth_m) + 1, 30)
    for distance_m in np.linspace(nearest_m, farthest_m, count):
        yield replace(guess, distance_m=distance_m)


class _Matcher:
    """Holograms are read on a grid of half cells in the plane's frame, round the beam's middle."""

    def __init__(self, view: BeamView, holograms: Holograms, wavelength_m: float) -> None:
        self._view, self._cells, self._cell_m = view, holograms.cells, holograms.cell_m
        self._wavelength_m, self._blur_m = wavelength_m, self._cell_m[0] / 4
        flat = view.blurred(view.flat, 4 * self._blur_m)
        self._light = flat / flat.max()
        # The beat is in proportion to the beam's amplitude where it lands, however uneven that is.
        amplitude = np.sqrt(np.maximum(flat, _FAINTEST * flat.max()) * flat.max())
        self._images = [view.blurred(one, self._blur_m) / amplitude for one in holograms.changes]
        self._read_m = self._half_cells(min(_READ * view.radius_m, view.sensor_m.max()))
        self._points_m = np.stack(np.meshgrid(*self._read_m, indexing="ij"), axis=-1)

    def search(self, guesses: Sequence[Sighting], reach_m: float) -> Sighting | None:
        """The best of these at any place and with any flips, if it stands clear of the noise."""
        lit_m = self._half_cells(_LIT * self._view.radius_m)
        spare = np.maximum(np.array(self._cells.shape[1:]) / 2 - reach_m / self._cell_m, 0)
        kept = (slice(n, -n or None) for n in spare.astype(int))
        patterns = self._cells[:, *kept].repeat(2, 1).repeat(2, 2).astype(np.complex64)
        whole = np.add(patterns.shape[1:], [len(axis) - 1 for axis in lit_m])
        size = [fft.next_fast_len(side) for side in whole]
        spectra = [fft.fft2(patterns[:, ::down, ::across], size) for down, across in _FLIPS]
        # Where there is no pattern, a correlation's squared height has an exponential distribution.
        highest, best = math.log(len(guesses) * 4 * whole.prod() / _FALSE_ALARM), None
        for guess in guesses:
            seen = self._sample(guess.matrix, np.zeros(2)) * self._usable(guess.matrix)
            down, across = self._kernels(guess, lit_m, self._cell_m / 2)
            focused = down.conj().T @ seen @ across.conj()
            # Half cells make whole ones in four ways, and each cell adds with a random sign.
            rows = focused[:, 1:] + focused[:, :-1]
            variance = np.sum(np.abs(rows[..., 1:] + rows[..., :-1]) ** 2) / 4 + 1e-30
            spectrum = fft.fft2(focused[:, ::-1, ::-1].astype(np.complex64), size)
            for signs, pattern in zip(_FLIPS, spectra, strict=True):
                heights = np.abs(fft.ifft2((spectrum * pattern).sum(axis=0))) ** 2 / variance
                if heights.max() > highest:
                    highest, peak = heights.max(), np.unravel_index(heights.argmax(), size)
                    origin_m = signs * (peak - (whole - 1) / 2) * self._cell_m / 2
                    best = replace(guess, matrix=guess.matrix * signs, origin_m=origin_m)
        return best

    def refine(self, start: Sighting) -> Sighting:
        radius_m, usable = self._view.radius_m, self._usable(start.matrix)
        places_m = [
            (np.arange(count) - (count - 1) / 2) * cell_m - origin_m
            for count, cell_m, origin_m in zip(
                self._cells.shape[1:], self._cell_m, start.origin_m, strict=True
            )
        ]
        rows, columns = (np.abs(axis) < _LIT * radius_m for axis in places_m)
        cells, lit_m = self._cells[:, rows][..., columns], [places_m[0][rows], places_m[1][columns]]
        # Each unknown is in units that spoil the match about as much as the others do.
        cell_m = self._cell_m[0]
        depth_m = cell_m**2 / self._wavelength_m

        def distance_m(farther: float) -> float:
            return start.distance_m * math.exp(farther * min(depth_m / start.distance_m, 1))

        def matrix_of(values: Point) -> Matrix:
            return start.matrix + values[3:].reshape(2, 2) * cell_m / radius_m

        @lru_cache(maxsize=4)
        def model(farther: float) -> tuple[Matrix, Matrix]:
            """The two quadratures of the wave, and what finds their weights in a hologram."""
            moved = replace(start, distance_m=distance_m(farther))
            down, across = self._kernels(moved, lit_m, self._cell_m)
            wave = (down @ cells @ across.T)[:, usable].ravel()
            terms = np.array([wave.real, -wave.imag])
            return terms, np.linalg.pinv(terms @ terms.T) @ terms

        @lru_cache(maxsize=8)
        def seen(*values: float) -> Point:
            vector = np.array([0, *values])
            found = self._sample(matrix_of(vector), vector[1:3] * cell_m)[:, usable].ravel()
            return found / np.linalg.norm(found)

        def misses(values: Point) -> Point:
            (terms, weigh), measured = model(values[0]), seen(*values[1:])
            return measured - (weigh @ measured) @ terms

        def slopes(values: Point) -> Matrix:
            here = misses(values)
            return np.array([misses(values + 0.02 * step) - here for step in np.eye(7)]).T / 0.02

        fit = optimize.least_squares(misses, np.zeros(7), slopes, ftol=1e-3, max_nfev=20)
        matrix, unexplained = matrix_of(fit.x), 2 * fit.cost
        # Four samples share a cell, and so share their errors.
        variances = np.diag(np.linalg.pinv(fit.jac.T @ fit.jac)) * unexplained * 4 / len(fit.fun)
        found = Sighting(
            matrix,
            start.origin_m - np.linalg.solve(matrix, fit.x[1:3] * cell_m),
            distance_m(fit.x[0]),
            complex(*model(fit.x[0])[1] @ seen(*fit.x[1:])),
            math.sqrt(max(1 - unexplained, 0)),
            math.sqrt(variances[1:3].mean()) * cell_m,
        )
        return replace(
            found, distance_m=found.distance_m * found.magnification / start.magnification
        )

    def _half_cells(self, reach_m: float) -> list[Point]:
        counts = np.ceil(2 * reach_m / self._cell_m)
        return [(np.arange(-n, n) + 0.5) * m / 2 for n, m in zip(counts, self._cell_m, strict=True)]

    def _bins(self, matrix: Matrix, shift_m: Point) -> NDArray[np.float64]:
        view = self._view
        sensor_m = self._points_m @ matrix.T + view.centre_m + shift_m
        return np.moveaxis((sensor_m + view.sensor_m / 2) / view.bin_m - 0.5, -1, 0)

    def _sample(self, matrix: Matrix, shift_m: Point) -> NDArray[np.float64]:
        bins = self._bins(matrix, shift_m)
        return np.array(
            [ndimage.map_coordinates(one, bins, float, 1, "nearest") for one in self._images]
        )

    def _usable(self, matrix: Matrix) -> NDArray[np.bool_]:
        """The points that lie in the beam, and a cell or more inside the sensor's edge."""
        bins, margin = self._bins(matrix, np.zeros(2)), self._cell_m[0] / self._view.bin_m
        limits = zip(bins, margin, self._light.shape, strict=True)
        inside = np.all([(edge < at) & (at < count - 1 - edge) for at, edge, count in limits], 0)
        return inside & (ndimage.map_coordinates(self._light, bins, order=1) > _FAINTEST)

    def _kernels(self, guess: Sighting, sources_m: list[Point], widths_m: Point) -> list[Field]:
        """Along each axis: from strips that the beam lights, to their beat with the whole beam."""
        waist_m = self._view.radius_m / guess.magnification
        zone_m2 = self._wavelength_m * guess.distance_m / guess.magnification
        # A Fresnel kernel with a Gaussian blur is a Gaussian of complex width.
        spread_m2 = 2 * self._blur_m**2 + 1j * zone_m2 / np.pi
        kernels = []
        for read_m, source_m, width_m in zip(self._read_m, sources_m, widths_m, strict=True):
            edges_m = np.append(source_m - width_m / 2, source_m[-1] + width_m / 2)
            strips = -np.diff(special.erf((read_m[:, None] - edges_m) / np.sqrt(spread_m2))) / 2
            beam_m2 = waist_m**2 + spread_m2
            beam_rad = (-(read_m**2) / beam_m2 - np.log(beam_m2) / 2).imag
            lit = np.exp(-((source_m / waist_m) ** 2))
            kernels.append(np.exp(-1j * beam_rad)[:, None] * strips * lit)
        return kernels

"""Where the beam lands, even if the sensor has only half of it."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from calibration.alignment.beam import BeamView, Point, in_bins
from labctl.core.geometry import Geometry

_PROFILE_BINS = 40
# Of the peak. Fainter light is as likely to be stray, and counts less and less.
_FLOOR = 0.03
# How hard the shape is drawn to the bench file's round Gaussian. It decides only what the sensor
# does not show.
_AS_DESIGNED = 0.2
# The ratio of a beam's diameter to the bench file's, beyond which it is taken for stray light.
_SIZE_RATIO = 2.5
# A middle that is this many radii beyond the sensor's edge is a guess.
_BEYOND_EDGE = 0.25
# The share of the picture's variance that a beam's profile explains.
_LEAST_EXPLAINED = 0.5


def fit_beam(
    view: BeamView, geometry: Geometry, clear: NDArray[np.bool_] | None = None
) -> BeamView | None:
    """The view with the middle of an oval beam, or None if that is no beam on this sensor.

    `clear` marks the points of `profile_points_m` that no panel's edge shades.
    """
    nominal_m, last = geometry.beam_diameter_m, geometry.beam_path[-1]
    # The last panel's pixel grid puts four faint copies round the beam.
    apart = geometry.wavelength_m * last.gap_m / last.pixel_m / nominal_m
    places = apart * np.array([(0, 0), (1, 0), (-1, 0), (0, 1), (0, -1)])[:, None]
    shares = np.array([1, *[np.sinc(np.sqrt(last.fill_factor)) ** 2] * 4])
    image, points = _profile(view), profile_points_m(view) / nominal_m
    if clear is None or clear.mean() < 0.2:
        clear = np.ones(image.shape, bool)
    light, points = image[clear].clip(0), points[clear]
    # Dust and ripple multiply the light, so its logarithm is fitted, in which the skirts count too.
    seen = np.log(light / max(np.percentile(light, 98), 1e-30) + _FLOOR)

    def misses(values: Point) -> Point:
        height, centre, (size, stretch, skew, flatness, halo) = values[0], values[1:3], values[3:]
        y, x = np.moveaxis(points - centre - places, -1, 0) * 2 / np.exp(size)
        squares = y**2 * np.exp(stretch) + x**2 * np.exp(-stretch) + 2 * skew * x * y
        beam = shares @ np.exp(height - 2 * squares ** np.exp(flatness))
        beam += np.exp(halo - 4 - squares[0] / 8)
        wrong = (np.log(beam + _FLOOR) - seen) / np.sqrt(len(seen))
        return np.append(wrong, _AS_DESIGNED * np.array([size, stretch, 2 * skew, flatness]))

    reach = view.sensor_m / 2 / nominal_m + 1
    start = [0, *np.clip(view.centre_m / nominal_m, -0.9 * reach, 0.9 * reach), 0, 0, 0, 0, 0]
    bounds = np.array([9, *reach, 2, 1, 0.5, 1, 3])
    fit = optimize.least_squares(misses, start, bounds=(-bounds, bounds), ftol=1e-5)
    centre_m, radius_m = fit.x[1:3] * nominal_m, float(np.exp(fit.x[3])) * nominal_m / 2
    if (
        np.sum(fit.fun[: len(seen)] ** 2) >= (1 - _LEAST_EXPLAINED) * seen.var()
        or abs(fit.x[3]) > np.log(_SIZE_RATIO)
        or (np.abs(centre_m) - view.sensor_m / 2).max() > _BEYOND_EDGE * radius_m
    ):
        return None
    return replace(view, centre_m=centre_m, radius_m=radius_m)


def profile_points_m(view: BeamView) -> NDArray[np.float64]:
    """(row, column, 2): the places on the sensor at which the beam's profile is fitted."""
    axes = [
        ((np.arange(count) + 0.5) / count - 0.5) * side_m
        for count, side_m in zip(_profile(view).shape, view.sensor_m, strict=True)
    ]
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)


def _profile(view: BeamView) -> NDArray[np.float64]:
    bin_m = view.sensor_m.min() / _PROFILE_BINS
    return in_bins(view.flat, view.bin_m[0], bin_m).astype(float)

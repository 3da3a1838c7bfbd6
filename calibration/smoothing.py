"""From sparse, noisy samples to a curve over all grey levels, with 95 % intervals."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, stats
from scipy.interpolate import CubicSpline

from labctl.optics.response import GREYS

Vector = NDArray[np.float64]

_LENGTHS_GREY = np.geomspace(10, 640, 13)
_HEIGHTS = np.geomspace(0.25, 16, 7)
_FLICKERS = np.append(0, np.geomspace(1e-3, 0.064, 13))
# In units of one reading's variance, for white noise.
_MIDWAY_VARIANCE, _MISS_VARIANCE = 1.76, 70 / 36


def smooth_curve(
    greys: Vector, values: Vector, errors: Vector, flickers: bool = False
) -> tuple[Vector, Vector]:
    """The curve and its intervals' half-widths, given samples and their standard errors.

    It is the Gaussian process that makes the samples likeliest, so the intervals cover what may
    happen between the samples as well as their noise. If the curve `flickers`, it may have further
    noise in proportion to its value, which readings at zero do not show.
    """
    mean, spread = values.mean(), max(values.std(), errors.max(), 1e-9)
    centred = (values - mean) / spread

    def noise_with(flicker: float) -> Vector:
        return np.diag((errors**2 + (flicker * values) ** 2) / spread**2 + 1e-10)

    def surprise(length: float, height: float, flicker: float) -> float:
        factor = linalg.cho_factor(_covariance(greys, greys, length, height) + noise_with(flicker))
        return centred @ linalg.cho_solve(factor, centred) / 2 + np.log(np.diag(factor[0])).sum()

    choices = itertools.product(_LENGTHS_GREY, _HEIGHTS, _FLICKERS if flickers else [0])
    length, height, flicker = min(choices, key=lambda choice: surprise(*choice))
    noise = noise_with(flicker)
    across = _covariance(GREYS.astype(float), greys, length, height)
    weights = linalg.solve(_covariance(greys, greys, length, height) + noise, across.T).T
    variance = np.maximum(height**2 - (weights * across).sum(axis=1), 0)
    # The errors are themselves estimates, from about as many readings as there are samples.
    coverage = stats.t.ppf(0.975, max(len(greys) - 2, 1))
    return mean + spread * weights @ centred, coverage * spread * np.sqrt(variance)


def between_references(references: Vector) -> tuple[Vector, float]:
    """The reference's value midway between each two readings, and the error of a sample there.

    Cubics follow smooth drift. What is left is how far each reading lies from the cubic through
    its four neighbours, scaled from five readings' noise to that of a sample and its references.
    """
    index = np.arange(len(references))
    midway = CubicSpline(index, references)(index[:-1] + 0.5)
    misses = np.diff(references, 4) / 6
    return midway, float(np.sqrt(np.mean(misses**2) * _MIDWAY_VARIANCE / _MISS_VARIANCE))


def _covariance(first: Vector, second: Vector, length: float, height: float) -> Vector:
    """Matérn 5/2: smooth, yet able to follow the sharp turns of real panels."""
    apart = np.sqrt(5) * np.abs(first[:, None] - second) / length
    return height**2 * (1 + apart + apart**2 / 3) * np.exp(-apart)

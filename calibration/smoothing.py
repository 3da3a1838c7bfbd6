"""From sparse, noisy samples to a curve over all grey levels, with 95 % intervals."""

import itertools

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, stats

from labctl.optics.response import GREYS

Vector = NDArray[np.float64]

_LENGTHS_GREY = np.geomspace(10, 640, 13)
_HEIGHTS = np.geomspace(0.25, 16, 7)


def smooth_curve(greys: Vector, values: Vector, errors: Vector) -> tuple[Vector, Vector]:
    """The curve and its intervals' half-widths, given samples and their standard errors.

    It is the Gaussian process that makes the samples likeliest, so the intervals cover what may
    happen between the samples as well as their noise.
    """
    mean, spread = values.mean(), max(values.std(), errors.max(), 1e-9)
    centred = (values - mean) / spread
    noise = np.diag((errors / spread) ** 2 + 1e-10)

    def surprise(length: float, height: float) -> float:
        factor = linalg.cho_factor(_covariance(greys, greys, length, height) + noise)
        return centred @ linalg.cho_solve(factor, centred) / 2 + np.log(np.diag(factor[0])).sum()

    length, height = min(itertools.product(_LENGTHS_GREY, _HEIGHTS), key=lambda p: surprise(*p))
    across = _covariance(GREYS.astype(float), greys, length, height)
    weights = linalg.solve(_covariance(greys, greys, length, height) + noise, across.T).T
    variance = np.maximum(height**2 - (weights * across).sum(axis=1), 0)
    # The errors are themselves estimates, from about as many readings as there are samples.
    coverage = stats.t.ppf(0.975, max(len(greys) - 2, 1))
    return mean + spread * weights @ centred, coverage * spread * np.sqrt(variance)


def between_references(references: Vector) -> tuple[Vector, float]:
    """The reference's value midway between each two readings, and the error of a sample there.

    A reading's miss from the mean of its neighbours holds both noise and drift. Those neighbours
    are twice as far off as a sample's, so drift is somewhat overstated.
    """
    misses = references[1:-1] - (references[:-2] + references[2:]) / 2
    return (references[:-1] + references[1:]) / 2, float(np.sqrt(np.mean(misses**2)))


def _covariance(first: Vector, second: Vector, length: float, height: float) -> Vector:
    """Matérn 5/2: smooth, yet able to follow the sharp turns of real panels."""
    apart = np.sqrt(5) * np.abs(first[:, None] - second) / length
    return height**2 * (1 + apart + apart**2 / 3) * np.exp(-apart)

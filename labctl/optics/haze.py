"""Light that does not interfere: a share of the camera's picture, blurred.

A haze is an array (blur, 2) of each Gaussian blur's rms width in cells and its share of the light.
"""

from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

Haze = NDArray[np.float32]

# How far a blur reaches round a detector, in its rms widths.
_REACH = 2.5


def no_haze() -> Haze:
    """That of light which all interferes."""
    return np.zeros((0, 2), np.float32)


def blurred(pictures: Tensor, width_px: float) -> Tensor:
    """Intensities (..., y, x) after a Gaussian blur. Like light is taken to lie beyond the edge."""
    down, across = (_blur(count, width_px).to(pictures) for count in pictures.shape[-2:])
    return down @ pictures @ across.T


def hazy(pictures: Tensor, haze: Haze) -> Tensor:
    """What the camera sees of the intensities (..., y, x) that coherent light would give."""
    seen = (1 - float(haze[:, 1].sum())) * pictures
    for width_px, share in haze.tolist():
        seen = seen + share * blurred(pictures, width_px)
    return seen


def cells_that_count(
    shape: tuple[int, int], haze: Haze, samples: int, offset: float
) -> tuple[NDArray[np.int64], NDArray[np.float64]]:
    """The cells (2, cell) whose light reaches a detector, from its corner, and each one's weight.

    The detector's own cells come first. The light round it is summed over so many `samples`, so a
    detector's power stays a sum of squared fields. The `offset`, from 0 to 1, chooses among them.
    """
    own = np.indices(shape).reshape(2, -1)
    if not len(haze):
        return own, np.ones(own.shape[1])
    inside, running, edge = _weights(shape, tuple(map(tuple, haze.tolist())))
    picks = np.searchsorted(running, (np.arange(samples) + offset) / samples * running[-1])
    around = np.array(np.divmod(picks, shape[1] + 2 * edge)) - edge
    return np.hstack([own, around]), np.append(inside, np.full(samples, running[-1] / samples))


@lru_cache(maxsize=8)
def _weights(
    shape: tuple[int, int], haze: tuple[tuple[float, float], ...]
) -> tuple[NDArray[np.float64], NDArray[np.float64], int]:
    """Those of a detector's own cells, the running sum of the others', and how far those reach."""
    edge = int(_REACH * max(width_px for width_px, _ in haze)) + 1
    weights = np.zeros(np.add(shape, 2 * edge))
    for width_px, share in haze:
        bell = np.exp(-0.5 * (np.arange(-edge, edge + 1) / width_px) ** 2)
        weights += share * np.outer(*(np.convolve(np.ones(n), bell / bell.sum()) for n in shape))
    inside = weights[edge:-edge, edge:-edge].ravel() + 1 - sum(share for _, share in haze)
    weights[edge:-edge, edge:-edge] = 0
    return inside, weights.cumsum(), edge


@lru_cache(maxsize=32)
@torch.inference_mode(False)
def _blur(count: int, width_px: float) -> Tensor:
    apart = (torch.arange(count)[:, None] - torch.arange(count)) / width_px
    # Far tails would be denormal numbers, which are slow.
    weights = torch.exp(-0.5 * apart**2) * (apart.abs() < 2 * _REACH)
    return weights / weights.sum(1, keepdim=True)

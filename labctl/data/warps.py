"""Small random changes of an image's place, size and slant, which leave its class as it is."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.data.images import LabelledImages

# At a strength of one, the rms of a turn, of a change of size, of a stretch or slant, and of a
# shift as a share of the side.
_TURN_RAD, _ZOOM, _STRETCH, _SHIFT = math.radians(6), 0.05, 0.04, 0.022


def warped(
    images: LabelledImages, size_px: int, strength: float, rng: np.random.Generator
) -> LabelledImages:
    """They come out at `size_px`, so that each is interpolated only once."""
    warps = random_warps(len(images), images.pixels.shape[1:], size_px, strength, rng)
    pixels = [resampled(*pair, size_px) for pair in zip(images.pixels, warps, strict=True)]
    return replace(images, pixels=np.array(pixels))


def random_warps(
    count: int, shape: Sequence[int], size_px: int, strength: float, rng: np.random.Generator
) -> NDArray[np.float64]:
    """(warp, 2, 3): from (x, y, 1) in a square of `size_px` to (x, y) in an image of `shape`."""
    turn, zoom, stretch, slant = (
        strength * rng.normal(0, rms, count) for rms in (_TURN_RAD, _ZOOM, _STRETCH, _STRETCH)
    )
    changes = np.array([[1 + zoom + stretch, slant + turn], [slant - turn, 1 + zoom - stretch]])
    sides_px = np.array(shape[::-1])
    matrices = changes.transpose(2, 0, 1) * sides_px[:, None] / size_px
    centres_px = (sides_px - 1) / 2 + strength * rng.normal(0, _SHIFT, (count, 2)) * sides_px
    corners_px = centres_px - matrices.sum(-1) * (size_px - 1) / 2
    return np.concatenate([matrices, corners_px[..., None]], axis=-1)


def resampled(image: NDArray[Any], warp: NDArray[np.float64], size_px: int) -> NDArray[Any]:
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(image, warp, (size_px, size_px), None, flags, cv2.BORDER_REPLICATE)

"""Small random changes of an image's place, size and slant, which leave its class as it is."""

import math
from dataclasses import replace

import cv2
import numpy as np

from labctl.data.images import LabelledImages

# At a strength of one, the rms of a turn, of a change of size, of a stretch or slant, and of a
# shift as a share of the side.
_TURN_RAD, _ZOOM, _STRETCH, _SHIFT = math.radians(6), 0.05, 0.04, 0.022


def warped(
    images: LabelledImages, size_px: int, strength: float, rng: np.random.Generator
) -> LabelledImages:
    """They come out at `size_px`, so that each is interpolated only once."""
    turn, zoom, stretch, slant = (
        strength * rng.normal(0, rms, len(images)) for rms in (_TURN_RAD, _ZOOM, _STRETCH, _STRETCH)
    )
    changes = np.array([[1 + zoom + stretch, slant + turn], [slant - turn, 1 + zoom - stretch]])
    # From the result's (x, y) to the source's.
    sides_px = np.array(images.pixels.shape[:0:-1])
    matrices = changes.transpose(2, 0, 1) * sides_px[:, None] / size_px
    centres_px = (sides_px - 1) / 2 + strength * rng.normal(0, _SHIFT, (len(images), 2)) * sides_px
    corners_px = centres_px - matrices.sum(-1) * (size_px - 1) / 2
    maps = np.concatenate([matrices, corners_px[..., None]], axis=-1)
    pixels = np.empty((len(images), size_px, size_px), np.uint8)
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    for result, image, one in zip(pixels, images.pixels, maps, strict=True):
        cv2.warpAffine(image, one, (size_px, size_px), result, flags, cv2.BORDER_REPLICATE)
    return replace(images, pixels=pixels)

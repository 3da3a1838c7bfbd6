"""A drawn symbol, made to look like one of MNIST's."""

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.data.images import LabelledImages

# MNIST fits each digit into 20 of its 28 pixels, and puts its centre of mass in the middle.
_SIDE_PX, _BOX_PX = 112, 80


def drawing_as_image(strokes: NDArray[np.uint8]) -> LabelledImages:
    """Bright strokes on black, of any size, as one image with no label."""
    return LabelledImages(_centred(strokes)[None], np.zeros(1, np.int64), ("",))


def _centred(strokes: NDArray[np.uint8]) -> NDArray[np.uint8]:
    if not strokes.any():
        return np.zeros((_SIDE_PX, _SIDE_PX), np.uint8)
    left, top, width, height = cv2.boundingRect(strokes)
    # A dot is not blown up into a disc.
    scale = _BOX_PX / max(width, height, max(strokes.shape) / 3)
    rows, columns = np.nonzero(strokes)
    shifts = [
        np.clip(_SIDE_PX / 2 - scale * mean, -scale * start, _SIDE_PX - scale * (start + extent))
        for mean, start, extent in ((columns.mean(), left, width), (rows.mean(), top, height))
    ]
    placing = np.array([[scale, 0, shifts[0]], [0, scale, shifts[1]]])
    return cv2.warpAffine(strokes, placing, (_SIDE_PX, _SIDE_PX)).astype(np.uint8)

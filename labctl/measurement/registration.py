"""Telling a picture that has shaken from one that has changed."""

import cv2
import numpy as np
from numpy.typing import NDArray

_Picture = NDArray[np.float32]

_STEPS, _CLOSE_ENOUGH_PX = 6, 0.02
_EDGE = cv2.BORDER_REPLICATE


def shifted(picture: _Picture, by_px: NDArray[np.float64]) -> _Picture:
    """Moved by (y, x). The edge's values follow it in."""
    matrix = np.array([[1, 0, by_px[1]], [0, 1, by_px[0]]], float)
    moved = cv2.warpAffine(picture, matrix, picture.shape[::-1], None, cv2.INTER_CUBIC, _EDGE)
    return np.asarray(moved, np.float32)


def shift_between(old: _Picture, new: _Picture, reach_px: float) -> NDArray[np.float64]:
    """How far (y, x) `new` has moved, at any brightness. It is zero unless within reach."""
    edge = min(int(reach_px / 2) + 1, min(old.shape) // 4)
    inner = (slice(edge, -edge or None),) * 2
    terms = np.array([one[inner].ravel() for one in (*np.gradient(old), old, np.ones_like(old))])
    weigh, shift_px = np.linalg.pinv(terms.T.astype(float)), np.zeros(2)
    if not (np.isfinite(new).all() and new.any()):
        return shift_px
    for _ in range(_STEPS):
        *slopes, gain, _ = weigh @ shifted(new, -shift_px)[inner].ravel()
        if gain <= 0 or np.hypot(*(shift_px := shift_px - np.divide(slopes, gain))) > reach_px:
            return np.zeros(2)
        if np.hypot(*slopes) < _CLOSE_ENOUGH_PX * gain:
            break
    return shift_px


def without_shaking(changes: NDArray[np.floating], of: NDArray[np.floating]) -> NDArray[np.float32]:
    """`changes` (..., y, x) of the picture `of`, less all that small shifts of it explain."""
    slopes = np.array(np.gradient(cv2.GaussianBlur(of, (3, 3), 0))).reshape(2, -1).astype(float)
    flat = changes.reshape(-1, of.size)
    shifts = flat @ slopes.T @ np.linalg.pinv(slopes @ slopes.T)
    return (flat - shifts @ slopes).reshape(changes.shape).astype(np.float32)

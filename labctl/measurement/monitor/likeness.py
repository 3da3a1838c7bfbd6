"""How alike two patterns on the camera are, whatever the laser's power."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.measurement.photometer import Frame
from labctl.measurement.registration import shift_between, shifted
from labctl.optics.alignment import Region


class DetectorArea:
    """The detectors and the space round them. Its methods take patterns of the whole view."""

    def __init__(self, view: Region, detectors: Sequence[Region]) -> None:
        self._detectors = [one.within(view) for one in detectors]
        self.detector_px = max(one.width for one in detectors)
        margin = 2 * self.detector_px
        rows, columns = (
            slice(
                max(min(one[axis].start for one in self._detectors) - margin, 0),
                max(one[axis].stop for one in self._detectors) + margin,
            )
            for axis in (0, 1)
        )
        self._box = rows, columns

    def cut(self, pattern: Frame) -> Frame:
        """The area alone, without the grain that no detector resolves."""
        return self._smoothed(pattern)[self._box]

    def powers(self, pattern: Frame) -> NDArray[np.float64]:
        return np.array([pattern[one].sum(dtype=float) for one in self._detectors])

    def level(self, pattern: Frame) -> float:
        """The mean light in a cell of a detector."""
        return float(np.mean([pattern[one].mean() for one in self._detectors]))

    def change(self, before: Frame, now: Frame) -> float:
        """The relative change of the pattern or of the detectors' powers, whichever is larger."""
        pairs = (self.cut(before), self.cut(now)), (self.powers(before), self.powers(now))
        return max(float(distance(one.ravel(), other.ravel())) for one, other in pairs)

    def beside_shift(self, before: Frame, now: Frame, reach_px: float) -> tuple[float, float]:
        """The change that is left once a shift within reach is undone, and that shift in cells."""
        shift_px = shift_between(self.cut(before), self.cut(now), reach_px)
        return self.change(before, shifted(now, -shift_px)), float(np.hypot(*shift_px))

    def beside_background(self, before: Frame, now: Frame) -> float:
        """The change that is left once a smooth background has been taken from `now`."""
        old, new = self.cut(before), self.cut(now).ravel()
        y, x = np.indices(old.shape).reshape(2, -1) / max(old.shape)
        smooth = np.column_stack([np.ones(len(y)), y, x, y * y, y * x, x * x])
        terms = np.column_stack([smooth, old.ravel() / max(float(np.abs(old).max()), 1e-30)])
        weights = np.linalg.lstsq(terms, new, rcond=None)[0]
        return float(distance(old.ravel(), new - smooth @ weights[:-1]))

    def mismatch(self, expected: Frame, seen: Frame) -> float:
        """One less the correlation. It is of amplitudes, so that faint detail counts too."""
        one, other = (self._amplitude(pattern)[self._box] for pattern in (expected, seen))
        return 1 - float(cv2.matchTemplate(other, one, cv2.TM_CCOEFF_NORMED)[0, 0])

    def best_shift(self, expected: Frame, seen: Frame) -> tuple[tuple[int, int], float]:
        """The shift (y, x), in cells, at which `seen` is most like `expected`, and its mismatch."""
        wanted = self._amplitude(expected)[self._box]
        # On a small sensor, the area fills the view and would have nowhere to go.
        edge = min(wanted.shape) // 2
        padded = np.pad(self._amplitude(seen), edge, mode="edge")
        found = cv2.matchTemplate(padded, wanted, cv2.TM_CCOEFF_NORMED)
        y, x = np.array(np.unravel_index(found.argmax(), found.shape)) - edge
        return (int(y - self._box[0].start), int(x - self._box[1].start)), 1 - float(found.max())

    def _amplitude(self, pattern: Frame) -> Frame:
        smooth = np.maximum(self._smoothed(pattern), 0)
        return np.sqrt(smooth / max(float(smooth.max()), 1e-30)).astype(np.float32)

    def _smoothed(self, pattern: Frame) -> Frame:
        return np.asarray(cv2.GaussianBlur(pattern, (0, 0), self.detector_px / 6), np.float32)


def distance(one: NDArray[np.floating], other: NDArray[np.floating]) -> NDArray[np.float64]:
    """Along the last axis, once both have unit length: 0 if alike, and √2 if nothing is shared."""
    return np.linalg.norm(_unit(one) - _unit(other), axis=-1)


def _unit(values: NDArray[np.floating]) -> NDArray[np.float64]:
    values = values.astype(float)
    return values / np.maximum(np.linalg.norm(values, axis=-1, keepdims=True), 1e-300)

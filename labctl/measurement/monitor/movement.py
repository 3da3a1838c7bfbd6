"""Which part of a bench has moved, and how far: the shift that best explains a pattern."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from labctl.core.errors import BenchFault
from labctl.measurement.monitor.likeness import DetectorArea
from labctl.measurement.photometer import Frame
from labctl.models.input_modes import Inputs
from labctl.models.model import Model
from labctl.models.prediction import Predictor

CAMERA = "The camera"
_Shift = tuple[int, int]
_Mismatches = Callable[[_Shift], float]
_AROUND = [(y, x) for y, x in itertools.product((-1, 0, 1), repeat=2) if y or x]
# A shift explains a mismatch if it leaves less than this share of it, and takes this much away.
_LEFT_SHARE, _LEAST_GAIN = 0.65, 0.03
_CLEAR_SHARE = 0.95
# Up to this share of a mask's width, the beam still passes through the old window.
_SMALL_SHARE = 1 / 16


class BenchMoved(BenchFault):
    """Something has moved. After a `small` movement, the model can be adapted to the bench."""

    def __init__(self, finding: str, small: bool) -> None:
        remedy = (
            "The movement is small: put it back, or adapt the model to it with "
            "`labctl prepare --from MODEL`."
            if small
            else "The movement is large: put it back, or calibrate and train again."
        )
        super().__init__(f"{finding} {remedy}")
        self.small = small


@dataclass(frozen=True)
class PlaneProbe:
    """The pattern of a reference with coarse random blocks on one of its planes."""

    model: Model
    image: Inputs
    pattern: Frame


@dataclass(frozen=True)
class Movement:
    """A shift of one part that would explain a pattern."""

    part: str
    # In the part's neurons or, for the camera, in cells.
    size_px: float
    size_m: float
    small: bool
    mismatch_left: float

    def fault(self, since: str = "") -> BenchMoved:
        size = f"{self.size_m * 1e3:.2g} mm ({self.size_px:.0f} px)"
        return BenchMoved(f"{self.part} has moved by about {size}{since}.", self.small)


class _MovedPlanePredictor(Predictor):
    def moved(self, image: Inputs, plane: int, shift: _Shift) -> Frame:
        """The pattern if that plane had moved."""
        if plane == 0:
            return self.pattern(_shifted(image, shift))
        in_place = self._masks[0]
        self._masks[0] = in_place.clone()
        self._masks[0][plane - 1] = torch.from_numpy(_shifted(in_place[plane - 1].numpy(), shift))
        try:
            return self.pattern(image)
        finally:
            self._masks[0] = in_place


class MovementSearch:
    """Its methods take patterns of that image through that model, and a probe of each plane."""

    def __init__(self, model: Model, image: Inputs, area: DetectorArea) -> None:
        self._image, self._area = image, area
        self._geometry = model.geometry
        self._predictor = _MovedPlanePredictor(model)
        self._predicted = self._predictor.pattern(self._image)

    def mismatch(self, seen: Frame) -> float:
        """With the model's pattern."""
        return self._area.mismatch(self._predicted, seen)

    def since_alignment(self, seen: Frame, probes: list[PlaneProbe]) -> Movement | None:
        """The movement, if there is one, that brings the model into line with the bench."""
        unmoved = self.mismatch(seen)
        if not _explains(0, unmoved):
            return None
        planes = range(len(probes))
        lefts = [
            self._mismatch_by_shift(self._predictor, self._image, plane, seen) for plane in planes
        ]
        found = [self._of_camera(self._predicted, seen)]
        # The usual case costs little: every plane fits clearly best where it is.
        if not all(unmoved < _CLEAR_SHARE * left(step) for left in lefts for step in _AROUND):
            found += [self._of_plane(plane, lefts[plane], probes[plane]) for plane in planes]
        best = min(found, key=lambda one: one.mismatch_left)
        return best if _explains(best.mismatch_left, unmoved) else None

    def between(self, before: Frame, now: Frame, probes: list[PlaneProbe]) -> Movement | None:
        """A camera's movement shows with no model. A panel's needs one that matched `before`."""
        camera = self._of_camera(before, now)
        matched = _explains(self.mismatch(before), self.mismatch(now))
        by_model = self.since_alignment(now, probes) if matched else None
        if by_model is not None and by_model.part != camera.part:
            return by_model
        # Two patterns of one bench match far more closely than a model's does.
        if camera.mismatch_left < self._area.mismatch(before, now) / 4:
            return camera
        return by_model

    def _of_camera(self, expected: Frame, seen: Frame) -> Movement:
        shift, left = self._area.best_shift(expected, seen)
        return self._movement(CAMERA, -1, shift, left)

    def _of_plane(self, index: int, left: _Mismatches, probe: PlaneProbe) -> Movement:
        """A trained mask fits only within a pixel of its place, so the probe leads the way."""
        plane = self._geometry.beam_path[index]
        coarse = self._mismatch_by_shift(
            _MovedPlanePredictor(probe.model), probe.image, index, probe.pattern
        )
        step = max(plane.window_px // 12, 2)
        rough = _descend(coarse, min(_square((0, 0), 3, step), key=coarse))
        best = _descend(left, min([*_square((0, 0), 2), *_square(rough, 2)], key=left))
        return self._movement(plane.name, index, best, left(best))

    def _mismatch_by_shift(
        self, predictor: _MovedPlanePredictor, image: Inputs, plane: int, seen: Frame
    ) -> _Mismatches:
        return cache(lambda shift: self._area.mismatch(predictor.moved(image, plane, shift), seen))

    def _movement(self, part: str, index: int, shift: _Shift, left: float) -> Movement:
        size_px = math.hypot(*shift)
        size_m = math.hypot(*np.multiply(shift, self._geometry.beam_path[index].pitch_m))
        small = size_px <= _SMALL_SHARE * self._geometry.largest_window_px
        return Movement(part, size_px, size_m, small, left)


def _explains(left: float, mismatch: float) -> bool:
    return left < min(_LEFT_SHARE * mismatch, mismatch - _LEAST_GAIN)


def _square(middle: _Shift, steps: int, step: int = 1) -> list[_Shift]:
    along = range(-steps * step, steps * step + 1, step)
    return [(middle[0] + y, middle[1] + x) for y in along for x in along]


def _descend(left: _Mismatches, shift: _Shift) -> _Shift:
    while left(nearer := min(_square(shift, 1), key=left)) < left(shift):
        shift = nearer
    return shift


def _shifted(values: NDArray[Any], shift: _Shift) -> NDArray[Any]:
    """Darkness follows it in."""
    edge, (height, width) = max(map(abs, shift)), values.shape
    top, left = edge - shift[0], edge - shift[1]
    return np.pad(values, edge)[top : top + height, left : left + width]

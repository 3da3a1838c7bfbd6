"""The camera's picture, with the beam ringed and a target on the middle of one part."""

import numpy as np
import pyqtgraph as pg

from calibration.offsets.following import PartSeen
from calibration.offsets.parts import Pair
from gui import theme
from gui.widgets.camera import CameraView
from labctl.devices import CameraSpec

_AROUND = np.linspace(0, 2 * np.pi, 65)
# A box with a cross in it, as (y, x). NaN lifts the pen.
_LIFT = np.nan, np.nan
_BOX = (-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)
_TARGET = np.array([*_BOX, _LIFT, (0, -0.3), (0, 0.3), _LIFT, (-0.3, 0), (0.3, 0)])


class TargetView(CameraView):
    """A part is well enough centred once the beam's dot is inside its box."""

    def __init__(self, hint: str) -> None:
        super().__init__(hint)
        self.ring = pg.PlotCurveItem(pen=pg.mkPen("#ffffff", width=1))
        self.dot = pg.ScatterPlotItem(size=12, pen="k", brush="#ffffff")
        self.box = pg.PlotCurveItem(pen=pg.mkPen(theme.DETECTOR_COLOUR, width=3), connect="finite")
        for item in (self.ring, self.dot, self.box):
            self.plotItem.vb.addItem(item)

    def aim(self, seen: PartSeen | None, camera: CameraSpec, signs: Pair | None = None) -> None:
        """With the part's `signs`, the picture is turned over to lie as the operator sees it."""
        if seen is None or seen.beam_m is None or seen.part.offset_m is None:
            for item in (self.ring, self.dot, self.box):
                item.setData([], [])
            return
        ring_m = seen.beam_diameter_m / 2 * np.array([np.sin(_AROUND), np.cos(_AROUND)]).T
        for item, points_m in (
            (self.ring, ring_m + seen.beam_m),
            (self.dot, np.array([seen.beam_m])),
            (self.box, _TARGET * seen.part.limits.offset_m + seen.middle_m),
        ):
            rows, columns = (points_m / camera.pixel_m + np.divide(camera.shape, 2)).T
            item.setData(columns, rows)
        down, right = (1, 1) if signs is None else np.multiply(signs, seen.signs_on_sensor)
        self.plotItem.vb.invertY(bool(down > 0))
        self.plotItem.vb.invertX(bool(right < 0))

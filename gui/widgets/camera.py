"""The camera's picture, with zoom and the detectors."""

from functools import lru_cache

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF
from PySide6.QtWidgets import QGraphicsRectItem

from gui import theme
from gui.widgets.pictures import colour_table
from gui.widgets.plot import Plot
from labctl.experiments.deployment import Deployed
from labctl.experiments.live import LiveFrame, peak_counts
from labctl.runs.events import FrameGrabbed, RunStarted

COLOUR_MAPS = ("inferno", "viridis", "turbo", "grey")
# Below this, a stretched picture would show only noise.
_LEAST_TOP_COUNTS = 32


class CameraView(Plot):
    """Drag to pan, and turn the wheel to zoom. It does no work while it is out of sight."""

    def __init__(self, hint: str = "The camera's frames appear here.") -> None:
        self.counts: NDArray[np.uint16] | None = None
        super().__init__("Column (px)", "Row (px)", hint)
        self.plotItem.vb.setAspectLocked()
        self.plotItem.vb.invertY()
        self.plotItem.vb.setDefaultPadding(0)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.plotItem.addItem(self.image)
        self.detectors: list[QGraphicsRectItem] = []
        self.top_counts = _LEAST_TOP_COUNTS
        self._colours, self._logarithmic, self._overlay = COLOUR_MAPS[0], False, True

    @property
    def is_empty(self) -> bool:
        return self.counts is None

    def draw(self, update: object) -> None:
        if isinstance(update, FrameGrabbed | LiveFrame):
            self.counts = update.counts
            self._redraw()
        elif isinstance(update, Deployed):
            self.mark(update.detectors_on_sensor.reshape(-1, 4))
        elif isinstance(update, RunStarted):
            self.mark(np.empty((0, 4)))

    def set_look(self, colours: str, logarithmic: bool, overlay: bool) -> None:
        self._colours, self._logarithmic, self._overlay = colours, logarithmic, overlay
        for item in self.detectors:
            item.setVisible(overlay)
        self._redraw()

    def mark(self, boxes_px: NDArray[np.float64]) -> None:
        for item in self.detectors:
            self.plotItem.vb.removeItem(item)
        self.detectors = [QGraphicsRectItem(QRectF(x, y, w, h)) for y, x, h, w in boxes_px]
        for item in self.detectors:
            item.setPen(pg.mkPen(theme.DETECTOR_COLOUR))
            item.setVisible(self._overlay)
            self.plotItem.vb.addItem(item)

    def fit(self) -> None:
        self.plotItem.vb.enableAutoRange()

    def showEvent(self, event: object) -> None:
        super().showEvent(event)
        self._redraw()

    def _redraw(self) -> None:
        if self.counts is None or not self.isVisible():
            return
        # The scale holds still while the peak only flickers.
        peak = max(peak_counts(self.counts), _LEAST_TOP_COUNTS)
        if not 0.85 * self.top_counts <= peak <= 1.05 * self.top_counts:
            self.top_counts = peak
        levels = _scale(self.top_counts, self._logarithmic).take(self.counts, mode="clip")
        self.image.setImage(levels, autoLevels=False, lut=colour_table(self._colours))


@lru_cache(maxsize=8)
def _scale(top_counts: int, logarithmic: bool) -> NDArray[np.uint8]:
    counts = np.arange(top_counts + 1.0)
    values = np.log1p(counts) if logarithmic else counts
    return np.rint(255 * values / values[-1]).astype(np.uint8)

"""The camera's picture, with zoom and the detectors."""

from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, Signal
from PySide6.QtWidgets import QGraphicsRectItem

from gui import theme
from gui.widgets.pictures import colour_table
from gui.widgets.plot import Plot
from labctl.devices import CameraSpec
from labctl.measurement.deployment import Deployed
from labctl.measurement.live import LiveFrame, peak_counts
from labctl.reports.charts import Chart
from labctl.runs.events import FrameGrabbed, RunStarted

COLOUR_MAPS = ("inferno", "viridis", "turbo", "grey")
# Below this, a stretched picture would show only noise.
_LEAST_TOP_COUNTS = 32
_COARSEST_STEP_PX = 4


class CameraView(Plot):
    """Drag to pan, and turn the wheel to zoom. It does no work while it is out of sight."""

    scale_changed = Signal()

    def __init__(self, hint: str = "The camera's frames appear here.") -> None:
        self.counts: NDArray[np.uint16] | None = None
        super().__init__(Chart("Camera frame", "Column (px)", "Row (px)"), hint)
        self.plotItem.vb.setAspectLocked()
        self.plotItem.vb.invertY()
        self.plotItem.vb.setDefaultPadding(0)
        self.image = pg.ImageItem(axisOrder="row-major")
        self.plotItem.addItem(self.image)
        self.setRange(QRectF(0, 0, *reversed(CameraSpec().shape)))
        self.detectors: list[QGraphicsRectItem] = []
        self.top_counts = _LEAST_TOP_COUNTS
        self.colours, self.logarithmic, self._overlay = COLOUR_MAPS[0], False, True
        self._held_counts: int | None = None
        self._scale: object = None
        self._drawn_step_px = 1
        self._shapes: object = None
        self.plotItem.vb.sigRangeChanged.connect(self._follow_zoom)

    @property
    def is_empty(self) -> bool:
        return self.counts is None

    def draw(self, update: object) -> None:
        if isinstance(update, FrameGrabbed | LiveFrame):
            if self.counts is None:
                self.fit()
            self.counts = update.counts
            self._redraw()
        elif isinstance(update, Deployed):
            self.mark(update.detectors_on_sensor.reshape(-1, 4))
        elif isinstance(update, RunStarted):
            self.mark(np.empty((0, 4)))

    def forget(self) -> None:
        """Show the hint again, so that an old frame does not pass for a present one."""
        self.counts, self._shapes = None, None
        self.image.clear()

    def set_look(self, colours: str, logarithmic: bool, overlay: bool) -> None:
        self.colours, self.logarithmic, self._overlay = colours, logarithmic, overlay
        for item in self.detectors:
            item.setVisible(overlay)
        self._redraw()

    def hold_scale(self, top_counts: int | None) -> None:
        """Fix the counts that get the brightest colour. With None, that follows the peak."""
        if top_counts != self._held_counts:
            self._held_counts = top_counts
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

    def _follow_zoom(self) -> None:
        if self._step_px() != self._drawn_step_px:
            self._redraw()

    def _step_px(self) -> int:
        """How many of the camera's pixels fall on one of the screen's, along each axis."""
        box = self.plotItem.vb
        on_screen = max(box.width(), 1) * self.devicePixelRatioF()
        return int(np.clip(box.viewRect().width() / on_screen, 1, _COARSEST_STEP_PX))

    def _redraw(self) -> None:
        if self.counts is None or not self.isVisible():
            return
        step = self._drawn_step_px = self._step_px()
        # Averaged, since picking pixels would lose a focus and beat with the panels' grid.
        counts = cv2.resize(
            self.counts, None, fx=1 / step, fy=1 / step, interpolation=cv2.INTER_AREA
        )
        # The scale holds still while the peak only flickers.
        peak = max(peak_counts(self.counts), _LEAST_TOP_COUNTS)
        if self._held_counts is not None:
            self.top_counts = self._held_counts
        elif not 0.85 * self.top_counts <= peak <= 1.05 * self.top_counts:
            self.top_counts = peak
        if (scale := (self.top_counts, self.colours, self.logarithmic)) != self._scale:
            self._scale = scale
            self.scale_changed.emit()
        if self.logarithmic:
            levels = _log_levels(self.top_counts)[counts.astype(np.uint16, copy=False)]
        else:
            levels = cv2.convertScaleAbs(counts, alpha=255 / self.top_counts)
        shapes = (levels.shape, self.counts.shape)
        self.image.setImage(levels, autoLevels=False, lut=colour_table(self.colours))
        if shapes != self._shapes:
            self._shapes = shapes
            self.image.setRect(0, 0, *reversed(self.counts.shape))


@lru_cache(maxsize=8)
def _log_levels(top_counts: int) -> NDArray[Any]:
    shares = np.log1p(np.arange(2**16)) / np.log1p(top_counts)
    return np.rint(255 * np.minimum(shares, 1)).astype(np.uint8)

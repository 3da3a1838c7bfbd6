"""Views of the light. Each has a `draw` that takes any update and uses what concerns it."""

from collections import defaultdict

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QRectF, Qt
from PySide6.QtWidgets import QGraphicsRectItem

from calibration.amplitude import PowerSample
from calibration.phase import FringeSample
from calibration.sweeps import CurveFound
from labctl.experiments.deployment import Deployed
from labctl.geometry import SLM_COUNT
from labctl.runs.events import FrameGrabbed, RunStarted, SlmShown
from labctl.training import MasksUpdated, TrainingStep

_SLM_COLOURS = ("#e6e6e6", "#56b4e9", "#e69f00", "#2ec99a")
# Of a panel, only the middle is lit.
_SHOWN_PX = 320


def _image_in(box: pg.ViewBox) -> pg.ImageItem:
    box.setAspectLocked()
    box.invertY()
    image = pg.ImageItem(axisOrder="row-major", autoDownsample=True)
    box.addItem(image)
    return image


class SlmStrip(pg.GraphicsLayoutWidget):
    """The middle of each SLM, and the masks as they are trained."""

    def __init__(self) -> None:
        super().__init__()
        self.images = []
        for slm, colour in enumerate(_SLM_COLOURS):
            self.addLabel(f"SLM{slm}", row=0, col=slm, color=colour)
            box = self.addViewBox(row=1, col=slm, enableMenu=False, border="#444")
            self.images.append(_image_in(box))

    def draw(self, update: object) -> None:
        if isinstance(update, SlmShown):
            top, left = (max(size - _SHOWN_PX, 0) // 2 for size in update.levels.shape)
            middle = update.levels[top : top + _SHOWN_PX, left : left + _SHOWN_PX]
            self.images[update.slm].setImage(middle, levels=(0, 255))
        elif isinstance(update, MasksUpdated):
            for image, mask in zip(self.images[1:], update.levels, strict=True):
                image.setImage(mask, levels=(0, 255))


class CameraView(pg.GraphicsLayoutWidget):
    def __init__(self) -> None:
        super().__init__()
        self._title = self.addLabel("Camera: no frame yet", row=0, col=0)
        self._box = self.addViewBox(row=1, col=0, enableMenu=False)
        self.image = _image_in(self._box)
        self.image.setColorMap(pg.colormap.get("inferno"))
        self.detectors: list[QGraphicsRectItem] = []

    def draw(self, update: object) -> None:
        if isinstance(update, FrameGrabbed):
            # A percentile, so that hot pixels do not set the scale.
            top = max(float(np.percentile(update.counts[::4, ::4], 99.95)), 32)
            self.image.setImage(update.counts, levels=(0, top))
            self._title.setText(f"Camera: 0 to {top:.0f} counts")
        elif isinstance(update, Deployed):
            self._mark(update.detectors_on_sensor.reshape(-1, 4))
        elif isinstance(update, RunStarted):
            self._mark(np.empty((0, 4)))

    def _mark(self, boxes_px: np.ndarray) -> None:
        for item in self.detectors:
            self._box.removeItem(item)
        self.detectors = [QGraphicsRectItem(QRectF(x, y, w, h)) for y, x, h, w in boxes_px]
        for item in self.detectors:
            item.setPen(pg.mkPen("c"))
            self._box.addItem(item)


class CurvesView(pg.GraphicsLayoutWidget):
    """Samples appear as they are measured, and the fitted curves replace them."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: dict[tuple[str, int], pg.PlotDataItem] = {}
        self._samples: dict[tuple[str, int], list[tuple[int, float]]] = defaultdict(list)
        self._reference = 0.0
        for row, (quantity, label) in enumerate(
            (("amplitude", "Amplitude"), ("phase_rad", "Phase (rad)"))
        ):
            plot = self._plot(row, label, "Grey level")
            plot.setXRange(0, 255)
            for slm in range(SLM_COUNT):
                self.lines[quantity, slm] = plot.plot(pen=_SLM_COLOURS[slm])
        self.accuracy = self._plot(2, "Accuracy (%)", "Training step").plot(pen="#f0e442")
        self._accuracies: list[float] = []

    def draw(self, update: object) -> None:
        if isinstance(update, PowerSample):
            power_w = max(update.readings_w.mean(), 1e-15)
            if update.reference:
                self._reference = power_w
            else:
                self._add("amplitude", update.slm, update.grey, (power_w / self._reference) ** 0.5)
        elif isinstance(update, FringeSample):
            if update.reference:
                self._reference = update.phase_rad
            else:
                self._add("phase_rad", update.slm, update.grey, update.phase_rad - self._reference)
        elif isinstance(update, CurveFound) and (update.quantity, update.slm) in self.lines:
            self.lines[update.quantity, update.slm].setData(update.values)
        elif isinstance(update, TrainingStep):
            self._accuracies[update.step - 1 :] = [100 * update.accuracy]
            self.accuracy.setData(np.arange(len(self._accuracies)) + 1, self._accuracies)
        elif isinstance(update, RunStarted):
            self._samples.clear()

    def _plot(self, row: int, left: str, bottom: str) -> pg.PlotItem:
        plot = self.addPlot(row=row, col=0, enableMenu=False)
        plot.setLabels(left=left, bottom=bottom)
        plot.getAxis("left").enableAutoSIPrefix(False)
        plot.getAxis("left").setWidth(55)
        plot.setCursor(Qt.CursorShape.CrossCursor)
        return plot

    def _add(self, quantity: str, slm: int, grey: int, value: float) -> None:
        self._samples[quantity, slm].append((grey, value))
        greys, values = np.array(self._samples[quantity, slm]).T
        self.lines[quantity, slm].setData(greys, np.unwrap(values))

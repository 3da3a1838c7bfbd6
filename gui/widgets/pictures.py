"""Small pictures and bars, painted directly: they redraw in a millisecond."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyqtgraph as pg
from numpy.typing import NDArray
from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QSizePolicy, QWidget

from gui import theme
from labctl.models.input_modes import Inputs, brightness
from labctl.reports.charts import BLUE, COLOURS
from labctl.reports.experiment_figures import label_shares, with_flips

CENTRED = int(Qt.AlignmentFlag.AlignCenter) | int(Qt.TextFlag.TextWordWrap)
# Top, left, height and width, in the picture's pixels.
Box = Sequence[float]


@cache
def colour_table(name: str) -> NDArray[np.uint8]:
    if name == "grey":
        return np.repeat(np.arange(256, dtype=np.uint8)[:, None], 3, axis=1)
    return pg.colormap.get(name).getLookupTable(nPts=256, alpha=False)


def as_image(pixels: NDArray[np.uint8]) -> QImage:
    """From grey levels, or from red, green and blue along a last axis."""
    pixels = np.ascontiguousarray(pixels)
    kind = QImage.Format.Format_RGB888 if pixels.ndim == 3 else QImage.Format.Format_Grayscale8
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind).copy()


def tones(light: NDArray[Any]) -> NDArray[np.uint8]:
    """The root, which lets faint light show, scaled to the brightest pixel."""
    root = np.sqrt(np.maximum(np.nan_to_num(light), 0))
    return (root * (255 / max(float(root.max()), 1e-30))).astype(np.uint8)


def glowing(levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return colour_table("inferno")[levels]


def marked(image: Inputs, clean: Inputs | None = None) -> NDArray[np.uint8]:
    """An input. If it is binary, the pixels that differ from `clean` are in colour."""
    before = brightness(clean) if clean is not None and image.dtype == bool else None
    return with_flips(brightness(image), before)


class Card(QWidget):
    """A title over some content or, until there is any, over a hint."""

    def __init__(self, title: str, hint: str) -> None:
        super().__init__()
        self.title, self.hint = title, hint
        # With a colour, the title is a verdict and is bold.
        self.title_colour = ""
        self.setMinimumSize(90, 80)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    @property
    def is_empty(self) -> bool:
        raise NotImplementedError

    def sizeHint(self) -> QSize:
        return QSize(160, 140)

    def content_area(self) -> QRectF:
        return QRectF(self.rect()).adjusted(4, self.fontMetrics().height() + 7, -4, -4)

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        raise NotImplementedError

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            metrics, area = self.fontMetrics(), self.content_area()
            title = metrics.elidedText(self.title, Qt.TextElideMode.ElideRight, self.width() - 6)
            painter.save()
            if self.title_colour:
                font = painter.font()
                font.setBold(True)
                painter.setFont(font)
                painter.setPen(QColor(self.title_colour))
            painter.drawText(QRectF(0, 2, self.width(), metrics.height() + 2), CENTRED, title)
            painter.restore()
            if self.is_empty:
                painter.setPen(self.palette().placeholderText().color())
                painter.drawText(area, CENTRED, self.hint)
            else:
                self.paint_content(painter, area)


class Picture(Card):
    def __init__(self, title: str, hint: str) -> None:
        super().__init__(title, hint)
        self.pixels: NDArray[np.uint8] | None = None
        self.boxes: Sequence[tuple[str, Box]] = ()

    @property
    def is_empty(self) -> bool:
        return self.pixels is None

    def display(
        self, pixels: NDArray[np.uint8] | None, boxes: Sequence[tuple[str, Box]] = ()
    ) -> None:
        self.pixels, self.boxes = pixels, boxes
        self.update()

    def placement(self) -> tuple[QRectF, float]:
        """Where its pixels are drawn, and how large each is."""
        assert self.pixels is not None
        (rows, columns), area = self.pixels.shape[:2], self.content_area()
        scale = min(area.width() / columns, area.height() / rows)
        target = QRectF(0, 0, scale * columns, scale * rows)
        target.moveCenter(area.center())
        return target, scale

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        assert self.pixels is not None
        target, scale = self.placement()
        painter.setRenderHint(QPainter.RenderHint.SmoothPixmapTransform, scale < 1)
        painter.drawImage(target, as_image(self.pixels))
        painter.setPen(
            QPen(QColor(theme.DETECTOR_COLOUR), max(self.fontMetrics().height() // 14, 1))
        )
        for name, (top, left, height, width) in self.boxes:
            box = QRectF(left * scale, top * scale, width * scale, height * scale)
            box.translate(target.topLeft())
            painter.drawRect(box)
            line = self.fontMetrics().height()
            above = QRectF(box.center().x() - box.width(), box.top() - line, 2 * box.width(), line)
            painter.drawText(above, int(Qt.AlignmentFlag.AlignCenter), name)


class Shares(Card):
    """Each detector's share of the light, in the model and on the bench."""

    def __init__(self, title: str, hint: str) -> None:
        super().__init__(title, hint)
        self.bars = label_shares((), {})

    @property
    def is_empty(self) -> bool:
        return not self.bars.values

    def display(
        self,
        labels: Sequence[str],
        powers: Mapping[str, NDArray[Any] | None],
        first_colour: int = BLUE,
    ) -> None:
        """`powers` has a series for each name."""
        self.bars = replace(label_shares(labels, powers), first_colour=first_colour)
        self.update()

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        metrics, ink = self.fontMetrics(), painter.pen()
        labels, values = self.bars.labels, self.bars.values
        line, slot = metrics.height(), area.width() / len(labels)
        floor, tallest = area.bottom() - line, area.height() - 3 * line
        width = 0.8 * slot / len(values)
        for place, (name, shares) in enumerate(values.items()):
            colour = QColor(COLOURS[self.bars.first_colour + place])
            painter.setPen(colour)
            key = area.width() / len(values)
            painter.drawText(
                QRectF(area.left() + place * key, area.top(), key, line), CENTRED, name
            )
            painter.setPen(ink)
            for index, share in enumerate(shares.tolist()):
                left = area.left() + (index + 0.1) * slot + place * width
                height = tallest * share / 100
                bar = QRectF(left, floor - height, width - 1, max(height, 1))
                painter.fillRect(bar, colour)
                if width > metrics.horizontalAdvance("99") or index == shares.argmax():
                    over = QRectF(bar.center().x() - 2 * line, bar.top() - line, 4 * line, line)
                    painter.drawText(over, CENTRED, f"{share:.0f}")
        for index, label in enumerate(labels):
            text = metrics.elidedText(label, Qt.TextElideMode.ElideRight, int(slot))
            painter.drawText(QRectF(area.left() + index * slot, floor, slot, line), CENTRED, text)

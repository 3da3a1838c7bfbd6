"""Pictures on which to paint with the mouse."""

import math

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from gui.widgets.pictures import CENTRED, Picture

_SIDE_PX, _PEN_PX = 224, 19


class PaintablePicture(Picture):
    """It reports each piece of a stroke: its ends as (x, y), and if the button is the left."""

    painted = Signal(object, object, bool)
    stroke_ended = Signal()

    def __init__(self, title: str, hint: str) -> None:
        super().__init__(title, hint)
        self._last: tuple[int, int] | None = None
        self._is_left = True
        # The right button has its own use here.
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.PreventContextMenu)
        self.setCursor(Qt.CursorShape.CrossCursor)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if not self.is_empty:
            self._is_left = event.button() == Qt.MouseButton.LeftButton
            self._last = self._pixel(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._last is not None and not self.is_empty:
            start, self._last = self._last, self._pixel(event.position())
            self.painted.emit(start, self._last, self._is_left)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drew, self._last = self._last is not None, None
        if drew and self.pixels is not None and self.pixels.any():
            self.stroke_ended.emit()

    def _pixel(self, position: QPointF) -> tuple[int, int]:
        target, scale = self.placement()
        inside = (position - target.topLeft()) / scale
        return math.floor(inside.x()), math.floor(inside.y())


class DrawingPad(PaintablePicture):
    """The left button draws, and the right one wipes the pad."""

    def __init__(self) -> None:
        super().__init__("Draw here", "Draw a digit with the mouse.")
        self.strokes = np.zeros((_SIDE_PX, _SIDE_PX), np.uint8)
        self.painted.connect(self._draw)
        self.wipe()

    def wipe(self) -> None:
        self.strokes[:] = 0
        self.display(self.strokes)

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        super().paint_content(painter, area)
        if not self.strokes.any():
            painter.setPen(QColor("#9aa0a8"))
            painter.drawText(self.placement()[0].adjusted(6, 6, -6, -6), CENTRED, self.hint)

    def _draw(self, start: tuple[int, int], end: tuple[int, int], is_left: bool) -> None:
        if is_left:
            cv2.line(self.strokes, start, end, (255,), _PEN_PX)
            self.update()
        else:
            self.wipe()

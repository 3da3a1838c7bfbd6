"""A pad on which to draw a digit with the mouse."""

import cv2
import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QMouseEvent, QPainter

from gui.widgets.pictures import CENTRED, Picture

_SIDE_PX, _PEN_PX = 224, 19


class DrawingPad(Picture):
    """The left button draws, and the right one wipes the pad."""

    stroke_ended = Signal()

    def __init__(self) -> None:
        super().__init__("Draw here", "Draw a digit with the mouse.")
        self.strokes = np.zeros((_SIDE_PX, _SIDE_PX), np.uint8)
        self._last: tuple[int, int] | None = None
        self.setCursor(Qt.CursorShape.CrossCursor)
        self.wipe()

    def wipe(self) -> None:
        self.strokes[:] = 0
        self.display(self.strokes)

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        super().paint_content(painter, area)
        if not self.strokes.any():
            painter.setPen(QColor("#9aa0a8"))
            painter.drawText(self._square().adjusted(6, 6, -6, -6), CENTRED, self.hint)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.RightButton:
            self.wipe()
        elif event.button() == Qt.MouseButton.LeftButton:
            self._last = self._pixel(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._last is not None:
            here = self._pixel(event.position())
            cv2.line(self.strokes, self._last, here, (255,), _PEN_PX)
            self._last = here
            self.update()

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        drew, self._last = self._last is not None, None
        if drew and self.strokes.any():
            self.stroke_ended.emit()

    def _square(self) -> QRectF:
        area = self.content_area()
        side = min(area.width(), area.height())
        return QRectF(area.center().x() - side / 2, area.center().y() - side / 2, side, side)

    def _pixel(self, position: QPointF) -> tuple[int, int]:
        square = self._square()
        inside = (position - square.topLeft()) * (_SIDE_PX / square.width())
        return round(inside.x()), round(inside.y())

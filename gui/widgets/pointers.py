"""Readings that can be read from across the table."""

import math

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPolygonF

from gui import theme
from gui.widgets.meter import power_text
from gui.widgets.pictures import Card

# Pointing to the right, within a circle of radius 1.
_ARROW = ((-0.9, -0.2), (0.2, -0.2), (0.2, -0.55), (1, 0), (0.2, 0.55), (0.2, 0.2), (-0.9, 0.2))
_BAR_DECADES = 4


class Pointer(Card):
    """A large number, under an arrow or a sign, with a smaller line below."""

    def __init__(self, hint: str) -> None:
        super().__init__("", hint)
        self.display("")

    @property
    def is_empty(self) -> bool:
        return not self.number

    def display(
        self,
        number: str,
        below: str = "",
        colour: str = theme.WARNING,
        sign: str = "",
        towards: tuple[float, float] | None = None,
    ) -> None:
        """`towards` is the arrow's way, as (down, right). Without one, the `sign` stands there."""
        self.number, self.below, self.sign, self.towards = number, below, sign, towards
        self._colour = QColor(colour)
        self.update()

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(self._colour)
        _write(painter, _band(area, 0.48, 0.34), self.number)
        _write(painter, _band(area, 0.82, 0.17), self.below)
        top = _band(area, 0, 0.48)
        if self.towards is None:
            _write(painter, top, self.sign)
            return
        radius = min(top.width(), top.height()) / 2
        painter.translate(top.center())
        painter.rotate(math.degrees(math.atan2(*self.towards)))
        painter.setBrush(self._colour)
        painter.drawPolygon(QPolygonF([QPointF(x, y) * radius for x, y in _ARROW]))


class HoldingMeter(Card):
    """The light now, with the most and the least since it was reset. Its bar is logarithmic."""

    def __init__(self, hint: str) -> None:
        super().__init__("", hint)
        self.reset()

    @property
    def is_empty(self) -> bool:
        return self.now is None

    def reset(self) -> None:
        self.now: float | None = None
        self.peak, self.least, self._in_watts = -math.inf, math.inf, False
        self.update()

    def add(self, light: float, in_watts: bool) -> None:
        """Light that is not in watts is shown as a share of its peak. NaN is an overload."""
        self.now, self._in_watts = light, in_watts
        if not math.isnan(light):
            self.peak, self.least = max(self.peak, light), min(self.least, light)
        self.update()

    def paint_content(self, painter: QPainter, area: QRectF) -> None:
        assert self.now is not None
        _write(painter, _band(area, 0, 0.45), self._text(self.now))
        if not self.peak > 0:
            return
        bar = _band(area, 0.5, 0.16).adjusted(12, 0, -12, 0)

        def along(light: float) -> float:
            decades = math.log10(light / self.peak) if light > 0 else -math.inf
            return bar.width() * max(1 + decades / _BAR_DECADES, 0)

        painter.fillRect(bar, self.palette().mid())
        painter.fillRect(bar.adjusted(0, 0, along(self.now) - bar.width(), 0), QColor(theme.BUSY))
        holds = ("Least", self.least, theme.GOOD), ("Peak", self.peak, theme.WARNING)
        for line, (name, light, colour) in enumerate(holds):
            mark = QRectF(bar.left() + along(light) - 3, bar.top() - 8, 6, bar.height() + 16)
            painter.fillRect(mark, QColor(colour))
            painter.setPen(QColor(colour))
            _write(painter, _band(area, 0.71 + 0.14 * line, 0.14), f"{name} {self._text(light)}")

    def _text(self, light: float) -> str:
        if self._in_watts:
            return power_text(light)
        return f"{100 * max(light, 0) / self.peak:.3g} %" if self.peak > 0 else "Dark"


def _band(area: QRectF, top: float, height: float) -> QRectF:
    """Given as shares of the area's height."""
    y, tall = area.top() + top * area.height(), height * area.height()
    return QRectF(area.left(), y, area.width(), tall)


def _write(painter: QPainter, area: QRectF, text: str) -> None:
    """As large as fits."""
    font = painter.font()
    font.setBold(True)
    font.setPixelSize(100)
    painter.setFont(font)
    width = max(painter.fontMetrics().horizontalAdvance(text), 1)
    font.setPixelSize(max(int(min(0.85 * area.height(), 95 * area.width() / width)), 1))
    painter.setFont(font)
    painter.drawText(area, int(Qt.AlignmentFlag.AlignCenter), text)

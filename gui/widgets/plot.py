"""Draws a `Chart` in the window, with pyqtgraph."""

import html
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QEvent, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QBrush, QColor, QPainter, QResizeEvent
from PySide6.QtWidgets import QSizePolicy

from gui.widgets.pictures import CENTRED
from labctl.reports.charts import COLOURS, Chart, Row

_INDENT_PX = 44
# How pyqtgraph draws each of a series' lines and markers, and its sign in the legend.
_LINES = {
    "": (Qt.PenStyle.NoPen, ""),
    "-": (Qt.PenStyle.SolidLine, "━"),
    "--": (Qt.PenStyle.DashLine, "╌"),
    "-.": (Qt.PenStyle.DashDotLine, "╍"),
    ":": (Qt.PenStyle.DotLine, "┈"),
}
_MARKERS = {
    "": (None, ""),
    ".": ("o", "•"),
    "x": ("x", "✕"),
    "o": ("o", "●"),
    "s": ("s", "■"),
    "D": ("d", "◆"),
    "^": ("t1", "▲"),
    "v": ("t", "▼"),
}


class _Look(NamedTuple):
    """That of one of pyqtgraph's items."""

    colour: str
    line: str = ""
    marker: str = ""
    fill: Qt.BrushStyle | None = None


class Plot(pg.PlotWidget):
    """It follows the theme, and says what will appear in it while it is empty."""

    def __init__(self, chart: Chart, hint: str) -> None:
        """It begins empty, with the axes of the `chart`."""
        self._is_built = False
        super().__init__(enableMenu=False)
        self.hint = hint
        self.chart = Chart("", "", "")
        self._items: dict[_Look, list[pg.PlotDataItem]] = {}
        self._ticks: list[tuple[float, str]] = []
        # Each entry's sign, colour and name. They stand above the plot, where they hide nothing.
        self._legend: list[tuple[str, str, str]] = []
        self._make_room()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)
        self.setMinimumSize(140, 100)
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).enableAutoSIPrefix(False)
            self.plotItem.getAxis(side).setStyle(maxTickLevel=1)
        self.display(replace(chart, series=(), bands=()))
        self._is_built = True
        self._follow_theme()

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to show."""
        return not self.chart.series

    def sizeHint(self) -> QSize:
        return QSize(240, 160)

    def display(self, chart: Chart) -> None:
        """Show this in the place of what is there."""
        self._set_axes(chart)
        self.chart = chart
        # Making an item is slow and moving one is quick, so each is used again if it can be.
        spare, self._items = self._items, {}
        for look, x, y in _shapes(chart):
            item = spare[look].pop(0) if spare.get(look) else self.plotItem.plot(**_options(look))
            item.setData(_along(chart, x), np.asarray(y, float))
            self._items.setdefault(look, []).append(item)
        for items in spare.values():
            for item in items:
                self.plotItem.removeItem(item)
        if (legend := list(_legend(chart))) != self._legend:
            self._legend = legend
            self._make_room()
        self.viewport().update()

    def erase(self) -> None:
        """Leave only the axes."""
        self.display(replace(self.chart, series=(), bands=(), x_ticks={}))

    def drawForeground(self, painter: QPainter, rect: QRectF) -> None:
        painter.setFont(self.font())
        for (sign, colour, name), place in zip(self._legend, self._legend_places(), strict=True):
            painter.setPen(QColor(colour))
            painter.drawText(place, sign)
            painter.setPen(self.palette().text().color())
            painter.drawText(place + QPointF(self.fontMetrics().horizontalAdvance(sign), 0), name)
        if self.is_empty:
            painter.setPen(self.palette().placeholderText().color())
            area = self.plotItem.vb.sceneBoundingRect().adjusted(6, 0, -6, 0)
            painter.drawText(area, CENTRED, self.hint)

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        if self._is_built:
            self._make_room()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.Type.PaletteChange and self._is_built:
            self._follow_theme()

    def _follow_theme(self) -> None:
        palette = self.palette()
        self.setBackground(palette.base().color())
        ink = palette.text().color()
        for side in ("left", "bottom"):
            self.plotItem.getAxis(side).setPen(palette.placeholderText().color())
            self.plotItem.getAxis(side).setTextPen(ink)

    def _set_axes(self, chart: Chart) -> None:
        """Only what differs from the last chart, since each change lays the plot out again."""
        if (chart.x_label, chart.y_label) != (self.chart.x_label, self.chart.y_label):
            # pyqtgraph reads a label as HTML.
            bottom, left = html.escape(chart.x_label), html.escape(chart.y_label)
            self.plotItem.setLabels(bottom=bottom, left=left)
        if chart.y_range and chart.y_range != self.chart.y_range:
            self.setYRange(*chart.y_range)
        ticks = [(float(_along(chart, x)), text) for x, text in chart.drawn_ticks().items()]
        if ticks != self._ticks:
            self._ticks = ticks
            self.plotItem.getAxis("bottom").setTicks([ticks] if ticks else None)

    def _legend_places(self) -> Iterator[QPointF]:
        metrics = self.fontMetrics()
        left, baseline = _INDENT_PX, metrics.height()
        for sign, _, name in self._legend:
            width = metrics.horizontalAdvance(f"{sign}{name}   ")
            if left > _INDENT_PX and left + width > self.width():
                left, baseline = _INDENT_PX, baseline + metrics.height()
            yield QPointF(left, baseline)
            left += width

    def _make_room(self) -> None:
        top = max((place.y() for place in self._legend_places()), default=0)
        self.plotItem.layout.setContentsMargins(2, top + 8, 10, 2)


class EventPlot(Plot):
    """Draws a job's events as they come, with the function that draws them in its report."""

    def __init__(self, describe: Callable[..., Chart], hint: str, *kinds: type) -> None:
        """`describe` takes the rows of each of the `kinds` of event."""
        self._describe = describe
        self._rows: dict[type, list[Row]] = {kind: [] for kind in kinds}
        super().__init__(describe(*self._rows.values()), hint)

    def draw(self, update: object) -> None:
        """Add an event, if it is of one of its kinds."""
        if type(update) in self._rows:
            self._rows[type(update)].append(vars(update))
            self.display(self._describe(*self._rows.values()))

    def erase(self) -> None:
        """Forget the events so far."""
        self._rows = {kind: [] for kind in self._rows}
        super().erase()


def _shapes(chart: Chart) -> Iterator[tuple[_Look, Any, Any]]:
    """The look and the points of every line, set of error bars and filled outline."""

    def outline(x: Any, low: Any, high: Any) -> tuple[Any, Any]:
        return np.r_[x, np.flip(x)], np.r_[low, np.flip(high)]

    for band in chart.bands:
        look = _Look(COLOURS[band.colour], fill=Qt.BrushStyle.BDiagPattern)
        yield look, *outline(band.x, band.low, band.high)
    for one, colour in chart.drawn_series():
        if one.interval is not None and one.error_bars:
            # A gap after each bar lets one line draw them all.
            bars = np.column_stack([*one.interval, np.full_like(one.x, np.nan)])
            if np.isfinite(bars).any():
                yield _Look(colour, "-"), one.x.repeat(3), bars.ravel()
        elif one.interval is not None:
            yield _Look(colour, fill=Qt.BrushStyle.SolidPattern), *outline(one.x, *one.interval)
        yield _Look(colour, one.line, one.marker), one.x, one.y


def _options(look: _Look) -> dict[str, Any]:
    colour = QColor(look.colour)
    if look.fill is not None:
        colour.setAlpha(50 if look.fill == Qt.BrushStyle.SolidPattern else 200)
        return {"pen": None, "fillLevel": "enclosed", "fillBrush": QBrush(colour, look.fill)}
    return {
        "connect": "finite",
        "pen": pg.mkPen(colour, style=_LINES[look.line][0]),
        "symbol": _MARKERS[look.marker][0],
        "symbolSize": 4 if look.marker == "." else 7,
        "symbolBrush": colour,
        "symbolPen": None,
    }


def _legend(chart: Chart) -> Iterator[tuple[str, str, str]]:
    for one, colour in chart.drawn_series():
        if one.name and one.in_legend:
            yield f"{_LINES[one.line][1]}{_MARKERS[one.marker][1]} ", colour, one.name
    for band in chart.bands:
        yield "▨ ", COLOURS[band.colour], band.name


def _along(chart: Chart, x: Any) -> Any:
    """Where these values lie along the bottom axis."""
    x = np.asarray(x, float)
    return np.log10(np.where(x > 0, x, np.nan)) if chart.log_x else x

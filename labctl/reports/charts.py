"""Figures as plain values, from which the window, a report and a saved file are all drawn.

Nothing here needs Matplotlib, Qt or PyTorch. `labctl.reports.canvas` draws these values with
Matplotlib, and `gui.widgets.plot` draws charts with pyqtgraph.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from labctl.core import files
from labctl.core.intervals import wilson

Row = dict[str, Any]
# A table of a record, or the fields of the events that have come so far.
Rows = Sequence[Mapping[str, Any]]
# The lower and the upper ends of 95 % intervals.
Interval = tuple[Any, Any]
# The colours of a figure's text and of its background.
Inks = tuple[str, str]

# Okabe and Ito's colours, which stay distinct with colour blindness. Their yellow is lost on
# paper, and their black in a dark window.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#999999")
BLUE, ORANGE, GREEN, RED, PURPLE, SKY, GREY = range(len(COLOURS))
MARKERS = "osD^v"
_LINES = ("-", "--", "-.", ":")
_INTERVAL_HEADINGS = ("95 % interval from", "95 % interval to")


@dataclass(frozen=True, eq=False)
class Drawing(ABC):
    """Any figure. Its `title` names its file or, among `Panels`, stands above it."""

    title: str
    _: KW_ONLY
    caption: str = ""

    @abstractmethod
    def rows(self) -> list[Row]:
        """The numbers that it shows, as a table."""

    @property
    def notes(self) -> str:
        """The caption, and any letters that this computer cannot draw."""
        caption = self.caption or f"{self.title}."
        if missing := _canvas().letters_without_a_font(repr(self)):
            caption += (
                f" No font on this computer has {missing}, so only an SVG file shows that text."
            )
        return caption

    def png(
        self, dpi: float = 110, most_width_px: float = math.inf, inks: Inks | None = None
    ) -> bytes:
        """A picture for a screen. It is black on white, unless other `inks` are given."""
        return bytes(_canvas().render(self, "png", dpi, most_width_px=most_width_px, inks=inks))

    def _repr_png_(self) -> bytes:
        return self.png()

    def save(self, path: Path | str, sources: str = "") -> Path:
        """Write a PNG, PDF or SVG file, by the suffix, and return where it is.

        Its properties hold the caption, and the `sources` of its data.
        """
        path = Path(path)
        return files.write_export(path, _canvas().render(self, path.suffix, 300, sources))


@dataclass(frozen=True, eq=False)
class Series:
    """The points of one line, or one set of markers, in a chart."""

    name: str
    x: Any
    y: Any
    _: KW_ONLY
    # ".", "x", one of `MARKERS` or, for a line alone, "".
    marker: str = ""
    # "-", "--", "-.", ":" or, for markers alone, "".
    line: str = "-"
    # An index into `COLOURS`. By default it is the series' place in its chart.
    colour: int | None = None
    # It is drawn as a band, or with `error_bars` as a bar through each point.
    interval: Interval | None = None
    error_bars: bool = False
    in_legend: bool = True
    # How far to the right it is drawn, so that its bars hide no others. On a logarithmic axis
    # this is in decades.
    nudge: float = 0


@dataclass(frozen=True, eq=False)
class Band:
    """A hatched region of a chart, between `low` and `high` at each `x`."""

    name: str
    x: Any
    low: Any
    high: Any
    colour: int


@dataclass(frozen=True, eq=False)
class Chart(Drawing):
    """Series and bands on a pair of axes. Each axis's label gives its unit."""

    x_label: str
    y_label: str
    series: Sequence[Series] = ()
    bands: Sequence[Band] = ()
    y_range: tuple[float, float] | None = None
    log_x: bool = False
    # The text at each of some values of x, in the place of numbers.
    x_ticks: Mapping[float, str] = field(default_factory=dict)

    def drawn_series(self) -> Iterator[tuple[Series, str]]:
        """Each as it is drawn, with its colour. Once the colours run out, the style changes."""
        for place, one in enumerate(self.series):
            turn, colour = divmod(place if one.colour is None else one.colour, len(COLOURS))
            x = np.asarray(one.x, float)
            x = x * 10**one.nudge if self.log_x else x + one.nudge
            line = _LINES[turn % len(_LINES)] if one.line == "-" else one.line
            marker = MARKERS[turn % len(MARKERS)] if one.marker == "o" else one.marker
            y = np.asarray(one.y, float)
            yield replace(one, x=x, y=y, line=line, marker=marker), COLOURS[colour]

    def drawn_ticks(self) -> Mapping[float, str]:
        """The `x_ticks` or, on a logarithmic axis, round numbers. Other axes find their own."""
        values = [x for one in self.series for x in one.x if x > 0] if self.log_x else []
        if self.x_ticks or not values:
            return self.x_ticks
        low, high = min(values), max(values)
        decades = range(math.floor(math.log10(low)), math.floor(math.log10(high)) + 1)
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 8 * low else range(1, 10)
        ticks = [x for power in decades for step in steps if low <= (x := step * 10**power) <= high]
        return {x: f"{x:.4g}" for x in (ticks if len(ticks) > 1 else (low, high))}

    def rows(self) -> list[Row]:
        """A row for each point. A band gives two series, which are its edges."""
        edges = [
            Series(f"{band.name}, {side}", band.x, y)
            for band in self.bands
            for side, y in (("from", band.low), ("to", band.high))
        ]
        return [
            {
                "Series": one.name,
                self.x_label: self.x_ticks.get(x, x),
                **dict(zip((self.y_label, *_INTERVAL_HEADINGS), numbers, strict=False)),
            }
            for one in (*self.series, *edges)
            for x, *numbers in np.column_stack([one.x, one.y, *(one.interval or ())]).tolist()
        ]


@dataclass(frozen=True, eq=False)
class Bars(Drawing):
    """A bar for each label in each series. They lie flat, with their values, unless `upright`."""

    labels: Sequence[str]
    value_label: str
    # A value for each label, by the name of the series.
    values: Mapping[str, Any]
    intervals: Mapping[str, Interval] = field(default_factory=dict)
    upright: bool = False
    # The end of the axis. By default it follows the values.
    most: float | None = None
    # The first series' index into `COLOURS`.
    first_colour: int = BLUE

    def rows(self) -> list[Row]:
        """A row for each bar."""
        headings = (self.value_label, *_INTERVAL_HEADINGS)
        return [
            {"Series": name, "Label": label, **dict(zip(headings, numbers, strict=False))}
            for name, values in self.values.items()
            for label, numbers in zip(
                self.labels,
                np.column_stack([values, *self.intervals.get(name, ())]).tolist(),
                strict=True,
            )
        ]


@dataclass(frozen=True, eq=False)
class Picture(Drawing):
    """Pixels. It has a colour bar if it has a `value_label`, and axes if it has `axis_labels`."""

    # (row, column), or (row, column, colour) as it is shown.
    values: NDArray[Any]
    value_label: str = ""
    # One of Matplotlib's colour maps, and the values at its ends.
    colours: str = "inferno"
    limits: tuple[float, float] | None = None
    axis_labels: tuple[str, str] | None = None
    # The x of its left and right edges and the y of its bottom and top, if they are not in
    # pixels. The picture is then stretched to fill its place.
    extent: tuple[float, float, float, float] | None = None
    # Outlines, each with its least y, its least x, its height and its width.
    boxes: Any = ()
    # What stands above each of them.
    box_names: Sequence[str] = ()

    def rows(self) -> list[Row]:
        """A row for each row of pixels, and for each of its colours."""
        corner = f"{self.value_label or 'Level as shown'}: rows down, columns across"
        layers = {"": self.values}
        if self.values.ndim == 3:
            layers = dict(
                zip((" red", " green", " blue"), np.moveaxis(self.values, 2, 0), strict=True)
            )
        headings = list(map(str, range(self.values.shape[1])))
        return [
            {corner: f"{y}{colour}", **dict(zip(headings, line.tolist(), strict=True))}
            for colour, layer in layers.items()
            for y, line in enumerate(layer)
        ]


@dataclass(frozen=True, eq=False)
class Cells(Drawing):
    """A table whose cells are coloured by their `values`. Without `texts` it has a colour bar."""

    values: NDArray[Any]
    row_names: Sequence[str]
    column_names: Sequence[str]
    texts: Sequence[Sequence[Any]] | None = None
    value_label: str = ""
    x_label: str = ""
    y_label: str = ""
    colours: str = "Blues"
    limits: tuple[float, float | None] = (0, None)

    def rows(self) -> list[Row]:
        """A row for each cell."""
        headings = (self.y_label or "Row", self.x_label or "Column", self.value_label or "Value")
        return [
            dict(zip(headings, (self.row_names[y], self.column_names[x], value), strict=True))
            for (y, x), value in np.ndenumerate(self.values)
        ]


@dataclass(frozen=True, eq=False)
class Panels(Drawing):
    """Rows of drawings as one figure, with one legend. None leaves a gap."""

    grid: Sequence[Sequence[Drawing | None]]
    # The width of each picture or, if it is less than usual, of each chart.
    width_in: float = 3.4

    def rows(self) -> list[Row]:
        """The rows of each panel in turn."""
        panels = (one for line in self.grid for one in line if one)
        return [{"Panel": one.title, **row} for one in panels for row in one.rows()]


def column(rows: Rows, name: str) -> NDArray[Any]:
    """One field of all the rows."""
    return np.array([row[name] for row in rows])


def percent_interval(shares: ArrayLike, images: ArrayLike) -> Interval:
    """The 95 % intervals, in per cent, of accuracies on so many images."""
    low, high = wilson(shares, images)
    return 100 * low, 100 * high


def accuracies(name: str, x: Any, shares: ArrayLike, images: Any, **look: Any) -> Series:
    """A series in per cent, with its intervals unless the number of `images` is None."""
    interval = None if images is None else percent_interval(shares, images)
    return Series(name, x, 100 * np.asarray(shares), interval=interval, **look)


def light_picture(title: str, light: NDArray[Any], boxes: Any = ()) -> Picture:
    """The root of a pattern, which lets its faint light show."""
    return Picture(title, np.sqrt(np.maximum(light, 0)), boxes=boxes)


def grey_picture(title: str, levels: NDArray[Any]) -> Picture:
    """Levels from 0 in black to 255 in white."""
    return Picture(title, levels, colours="gray", limits=(0, 255))


def _canvas() -> ModuleType:
    from labctl.reports import canvas  # Matplotlib takes a second to load.

    return canvas

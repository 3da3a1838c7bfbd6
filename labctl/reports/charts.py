"""Plots as plain values, each of which gives a figure and the same numbers as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.reports.canvas import (
    COLOURS,
    CaptionedFigure,
    cells,
    fitted,
    grid,
    name_ticks,
    room_in,
    styled,
)

Row = dict[str, Any]
_DASHES = ("-", "--", "-.")


@dataclass(frozen=True)
class Series:
    name: str
    x: Any
    y: Any
    # Matplotlib's, such as "-", "--" or "o".
    style: str = "-"
    # The ends of each point's 95 % interval.
    interval: tuple[Any, Any] | None = None
    # Series with the same group share a colour. By default each is its own group.
    group: str = ""


@dataclass(frozen=True)
class Chart:
    name: str
    x_label: str
    y_label: str
    series: Sequence[Series]

    def plate(self) -> CaptionedFigure:
        groups = list(dict.fromkeys(one.group or one.name for one in self.series))
        names = [one.name for one in self.series if one.name]
        with styled():
            height_in = max(3, 0.17 * sum(fitted(name).count("\n") + 1.3 for name in names))
            figure, axes = grid(1, 1, (5.2 + room_in(names), height_in))
            axis = axes[0, 0]
            named: list[Any] = []
            for one in self.series:
                turn, colour = divmod(groups.index(one.group or one.name), len(COLOURS))
                style = _DASHES[turn % len(_DASHES)] if one.style == "-" else one.style
                lines = axis.plot(one.x, one.y, style, color=COLOURS[colour], markersize=3)
                named += lines if one.name else []
                if one.interval is not None:
                    look = {"color": COLOURS[colour], "alpha": 0.15, "linewidth": 0}
                    axis.fill_between(one.x, *one.interval, **look)
            axis.set(xlabel=self.x_label, ylabel=self.y_label)
            if names:
                beside: Any = "outside right upper"  # Matplotlib's types lack this place.
                figure.legend(named, list(map(fitted, names)), loc=beside)
        bands = any(one.interval is not None for one in self.series)
        return CaptionedFigure(
            figure, self.name + (", with 95 % intervals." if bands else "."), self.name
        )

    def rows(self) -> list[Row]:
        headings = (self.x_label, self.y_label, "95 % interval from", "95 % interval to")
        return [
            {"Series": one.name or one.group, **dict(zip(headings, point, strict=False))}
            for one in self.series
            for point in np.column_stack([one.x, one.y, *(one.interval or ())]).tolist()
        ]


@dataclass(frozen=True)
class Bars:
    name: str
    labels: Sequence[str]
    value_label: str
    # A value for each label, by the name of the series.
    values: Mapping[str, Any]
    intervals: Mapping[str, tuple[Any, Any]] = field(default_factory=dict)

    def plate(self) -> CaptionedFigure:
        count, places = len(self.values), np.arange(len(self.labels))
        lines = max(count, *(fitted(label).count("\n") + 1 for label in self.labels))
        with styled():
            size_in = (4.8 + room_in(self.labels), 0.9 + (0.1 + 0.16 * lines) * len(places))
            figure, axes = grid(1, 1, size_in)
            axis = axes[0, 0]
            for slot, (name, values) in enumerate(self.values.items()):
                ends = self.intervals.get(name)
                errors = None if ends is None else np.abs(np.array(ends) - values)
                middles = places - 0.4 + 0.8 * (slot + 0.5) / count
                bars = axis.barh(middles, values, 0.8 / count, xerr=errors, capsize=2, label=name)
                axis.bar_label(bars, fmt="%.3g", padding=3)
            name_ticks(axis, "y", self.labels)
            axis.invert_yaxis()
            axis.margins(x=0.12)
            axis.set_xlabel(self.value_label)
            if count > 1:
                figure.legend(loc="outside right upper")
        ending = ", with 95 % intervals." if self.intervals else "."
        return CaptionedFigure(figure, self.name + ending, self.name)

    def rows(self) -> list[Row]:
        headings = (self.value_label, "95 % interval from", "95 % interval to")
        return [
            {"Series": name, "Label": label, **dict(zip(headings, numbers, strict=False))}
            for name, values in self.values.items()
            for label, numbers in zip(
                self.labels,
                np.column_stack([values, *self.intervals.get(name, ())]).tolist(),
                strict=True,
            )
        ]


@dataclass(frozen=True)
class Matrix:
    """A picture's pixels or, with `labels` for its rows and columns, a table of counts."""

    name: str
    # (row, column), or (row, column, colour) as it is shown.
    values: NDArray[Any]
    value_label: str
    x_label: str = "Column (px)"
    y_label: str = "Row (px)"
    labels: Sequence[str] = ()

    def plate(self) -> CaptionedFigure:
        with styled():
            side_in = 3.4 + 0.2 * len(self.labels) + room_in(self.labels)
            figure, axes = grid(1, 1, (side_in + 1, side_in))
            axis = axes[0, 0]
            if self.labels:
                shown: Any = cells(axis, self.values, self.values)
                for side in "xy":
                    name_ticks(axis, side, self.labels)
            else:
                shown = axis.imshow(self.values, cmap="inferno")
            if self.values.ndim == 2:
                figure.colorbar(shown, label=self.value_label).solids.set_rasterized(False)  # type: ignore[union-attr]
            axis.set(xlabel=self.x_label, ylabel=self.y_label)
        return CaptionedFigure(figure, f"{self.name}.", self.name)

    def rows(self) -> list[Row]:
        if self.labels:
            return [
                {
                    self.y_label: self.labels[y],
                    self.x_label: self.labels[x],
                    self.value_label: value,
                }
                for (y, x), value in np.ndenumerate(self.values)
            ]
        corner = f"{self.value_label}: {self.y_label} down, {self.x_label} across"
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


Drawing = Chart | Bars | Matrix

"""A sweep's figure: one result against the first varied setting, with its intervals."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from typing import Any

import numpy as np

from labctl.reports.charts import MARKERS, Chart, Rows, Series, column

_UNITS = {"m": "m", "px": "px", "rad": "rad", "s": "s", "deg": "°"}
# Values that span this factor, such as 2, 4, 16 and 256, are spaced by their logarithms.
_WIDE_SPAN = 20
# Neighbouring lines stand this share of the axis apart, so that their bars hide nothing.
_NUDGE = 0.012


def sweep_figure(means: Rows, rows: Rows, is_share: bool) -> Chart:
    """The first setting runs along the axis, and each combination of the others is a line.

    `means` have the settings, then `figure`, `mean`, `low` and `high`. `rows` are the single runs
    behind them. A share becomes per cent.
    """
    along, *others = takewhile("figure".__ne__, means[0])
    figure = means[0]["figure"]
    scale, unit = (100, " (%)") if is_share else (1, "")
    values = list(dict.fromkeys(mean[along] for mean in means))
    is_numeric = all(type(value) in (int, float) for value in values)
    values = sorted(values) if is_numeric else values
    place = {value: value if is_numeric else index for index, value in enumerate(values)}
    log_x = is_numeric and values[0] > 0 and values[-1] >= _WIDE_SPAN * values[0]
    span = np.ptp(np.log10(values) if log_x else list(place.values())) or 1

    groups, series = list(dict.fromkeys(tuple(one[name] for name in others) for one in means)), []
    for index, group in enumerate(groups):
        own, runs = (
            [row for row in table if tuple(row[name] for name in others) == group]
            for table in (means, [row for row in rows if row.get(figure) is not None])
        )
        own.sort(key=lambda mean: place[mean[along]])
        mean, low, high = (
            scale * column(own, key).astype(float) for key in ("mean", "low", "high")
        )
        settings = zip(others, group, zip(*groups, strict=True), strict=True)
        name = ", ".join(f"{_title(key)} {_text(value, among)}" for key, value, among in settings)
        line = Series(
            name or "Mean",
            [place[row[along]] for row in own],
            mean,
            marker=MARKERS[index % len(MARKERS)],
            line="-" if is_numeric else "",
            colour=index,
            interval=(low, high),
            error_bars=True,
            in_legend=len(groups) > 1,
            nudge=(index - (len(groups) - 1) / 2) * _NUDGE * span,
        )
        x, y = [place[row[along]] for row in runs], scale * column(runs, figure)
        dots = replace(line, x=x, y=y, marker=".", line="", interval=None, in_legend=False)
        series += [line, replace(dots, name=f"{line.name}, single runs")]

    x_label, y_label = _title(along), _title(figure) + unit
    title = f"{_title(figure)} against {x_label.lower()}"
    caption = f"{y_label} against {x_label.lower()}."
    if methods := dict.fromkeys(one["interval"] for one in means if one["low"] is not None):
        caption += f" Bars are 95 % intervals ({' or '.join(methods)}), and dots are single runs."
    if places := sorted({row["measured_in"] for row in rows if row.get("measured_in")}):
        caption += f" Measured in the {' and the '.join(places)}."
    ticks = {place[value]: _text(value, values) for value in values}
    return Chart(title, x_label, y_label, series, log_x=log_x, x_ticks=ticks, caption=caption)


def _title(name: str) -> str:
    words, _, last = name.rpartition("_")
    text = f"{words} ({_UNITS[last]})" if words and last in _UNITS else name
    return text[0].upper() + text[1:].replace("_", " ").replace(".", " ")


def _text(value: Any, among: Sequence[Any]) -> str:
    """A path is shown by its name, if that tells it from the others."""
    if not isinstance(value, str):
        return "default" if value is None else f"{value:g}" if type(value) is float else str(value)
    names = {PurePath(str(one)).name for one in among}
    return PurePath(value).name if len(names) == len(set(among)) else value

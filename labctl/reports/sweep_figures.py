"""A sweep's figure: one result against the first varied setting, with its intervals."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from labctl.reports.canvas import CaptionedFigure, fitted, grid, name_ticks, room_in, styled
from labctl.runs.sweep_lines import SweepLines

_MARKERS = "osD^vP<X"
_MOST_TICKS = 12


def sweep_figure(
    means: Sequence[Mapping[str, Any]], rows: Sequence[Mapping[str, Any]]
) -> CaptionedFigure:
    """`means` are the summary's rows for one figure. `rows` are the single runs behind them."""
    drawn = SweepLines(means, rows)
    with styled():
        more_in = 0 if drawn.is_numeric else room_in(drawn.tick_texts)
        figure, ((axes,),) = grid(1, 1, (4 + 1.4 * (len(drawn.lines) > 1), 3 + more_in))
        for line, marker in zip(drawn.lines, cycle(_MARKERS), strict=False):
            bars = np.abs(np.array([line.low, line.high]) - line.mean)
            style = marker + "-" * drawn.is_numeric
            look = {"capsize": 2, "markersize": 4, "linewidth": 1, "label": fitted(line.name)}
            colour = axes.errorbar(line.x, line.mean, bars, fmt=style, **look)[0].get_color()
            axes.plot(line.runs_x, line.runs, ".", color=colour, alpha=0.35, markersize=3)
        if not drawn.is_numeric:
            name_ticks(axes, "x", drawn.tick_texts)
        elif len(drawn.ticks) <= _MOST_TICKS:
            axes.set_xticks(drawn.ticks, drawn.tick_texts)
        else:
            every = -(-len(drawn.ticks) // _MOST_TICKS)
            axes.set_xticks(drawn.ticks[::every], drawn.tick_texts[::every])
        axes.set(xlabel=drawn.x_title, ylabel=drawn.y_title)
        if len(drawn.lines) > 1:
            figure.legend(loc="outside right upper", title=fitted(drawn.line_title))
    methods = " or ".join(dict.fromkeys(m["interval"] for m in means if m["low"] is not None))
    bars_are = f" Bars are 95 % intervals ({methods}), and dots are single runs." * bool(methods)
    places = sorted({row["measured_in"] for row in rows if row.get("measured_in")})
    where = f" Measured in the {' and the '.join(places)}." * bool(places)
    caption = f"{drawn.y_title} against {drawn.x_title.lower()}.{bars_are}{where}"
    return CaptionedFigure(figure, caption, name="sweep")

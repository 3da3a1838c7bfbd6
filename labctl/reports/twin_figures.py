"""Figures of what the twin has learned."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from labctl.reports.canvas import CaptionedFigure, cells, grid, picture
from labctl.runs import Record

# Each map's title, and its value where there is nothing to correct.
_MAPS = {
    "amplitude": ("amplitude", 1.0),
    "phase_rad": ("phase (rad)", 0.0),
    "depth": ("phase depth", 1.0),
    "gain": ("gain", 1.0),
}


def passes(record: Record) -> Iterator[CaptionedFigure]:
    for row in record.rows("TwinExample"):
        figure, axes = grid(1, 3, (3.2, 2.5))
        titles = {"measured": "Camera", "before": "Model before", "after": "Model with the twin"}
        for axis, (name, title) in zip(axes[0], titles.items(), strict=True):
            picture(axis, np.sqrt(np.maximum(row[name], 0)), title, cmap="inferno")
        yield CaptionedFigure(figure, "A frame that the twin did not learn from.", "frame and twin")
    if rows := record.rows("TwinJudged"):
        figure, axes = grid(1, 1, (6.5, 0.8 + 0.25 * len(rows)))
        axis, places = axes[0, 0], range(len(rows))
        colours = ["C0" if row["kept"] else "0.75" for row in rows]
        bars = axis.barh(places, [row["mismatch"] for row in rows], color=colours)
        axis.bar_label(bars, fmt=" %.3f")
        axis.set_yticks(places, [row["freedom"].capitalize() for row in rows])
        axis.invert_yaxis()
        axis.margins(x=0.12)
        axis.set_xlabel("Mismatch on held-out frames")
        yield CaptionedFigure(
            figure,
            "Each bar is one pass over the frames. A grey one gained too little, and was undone.",
            "mismatch as the twin learns",
        )


def maps(record: Record) -> Iterator[CaptionedFigure]:
    found = {(row["part"], row["quantity"]): row["values"] for row in record.rows("TwinMap")}
    if not found:
        return
    planes = list(dict.fromkeys(part for part, quantity in found if quantity == "amplitude"))
    figure, axes = grid(len(planes), 4, (2.5, 2.0))
    for line, plane in zip(axes, planes, strict=True):
        for axis, quantity in zip(line, ("amplitude", "phase_rad", "depth"), strict=False):
            # The input has no phase depth, which leaves room for the camera.
            key = (plane, quantity) if (plane, quantity) in found else ("Camera", "gain")
            _map(figure, axis, found[key], *key)
        shares = 100 * found[plane, "crosstalk"]
        texts = [[f"{share:z.0f}" for share in row] for row in shares]
        texts[1][1] = ""
        cells(line[3], shares, texts, cmap="Blues", vmin=0, vmax=max(shares.max(), 1))
        line[3].set_title(f"{plane}: crosstalk (%)")
        line[3].set_axis_off()
    yield CaptionedFigure(
        figure,
        "What the twin has learned, as the light meets it. Dust and dead pixels are blue spots in "
        "a plane's amplitude. Only the lit part of a plane can be learned, and a smooth pattern "
        "may belong to a neighbouring plane. Crosstalk is the share that a neuron takes from each "
        "of its neighbours.",
        "maps of the twin",
    )


def _map(figure: Figure, axis: Axes, values: Any, part: str, quantity: str) -> None:
    title, neutral = _MAPS[quantity]
    reach = max(float(np.percentile(np.abs(values - neutral), 99.9)), 0.02)
    limits = {"vmin": neutral - reach, "vmax": neutral + reach}
    picture(axis, values, f"{part}: {title}", cmap="RdBu_r", **limits)
    figure.colorbar(axis.images[0], shrink=0.8)

"""Figures of the calibration steps."""

from collections.abc import Iterator

import numpy as np

from labctl.reports.canvas import Plate, grid, picture
from labctl.runs import Record


def curves(record: Record) -> Iterator[Plate]:
    found = record.rows("CurveFound")
    for quantity in dict.fromkeys(row["quantity"] for row in found):
        rows = [row for row in found if row["quantity"] == quantity]
        figure, axes = grid(1, len(rows), (2.6, 2.3))
        for axis, row in zip(axes[0], rows, strict=True):
            values, errors = row["values"], row["errors"]
            axis.fill_between(np.arange(256), values - errors, values + errors, alpha=0.3)
            axis.plot(values, linewidth=1)
            axis.plot(row["sampled_greys"], row["samples"], "k.", markersize=3)
            axis.set(title=f"SLM{row['slm']}", xlabel="Grey level")
        name = quantity.replace("phase_rad", "phase (rad)").capitalize()
        axes[0, 0].set_ylabel(name)
        yield Plate(figure, f"{name}: the samples, the curve and its 95 % band.")


def fringes(record: Record) -> Iterator[Plate]:
    swept = [row for row in record.rows("FringeSample") if not row["reference"]]
    if not swept:
        return
    slms = sorted({row["slm"] for row in swept})
    figure, axes = grid(1, len(slms), (3.2, 1.9))
    for axis, slm in zip(axes[0], slms, strict=True):
        lines = np.array([r["band"][len(r["band"]) // 2] for r in swept if r["slm"] == slm])
        middle = slice(3 * lines.shape[1] // 8, 5 * lines.shape[1] // 8)
        picture(axis, lines[:, middle], f"SLM{slm}", aspect="auto", cmap="inferno")
    yield Plate(figure, "One line of the fringes at each grey level, from 0 at the top to 255.")

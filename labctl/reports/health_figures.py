"""The bench's health over a run, as the watchdog found it."""

from collections.abc import Iterator

import numpy as np

from labctl.reports.canvas import COLOURS, CaptionedFigure, grid
from labctl.runs import Record

_GOOD, _BAD = COLOURS[2], COLOURS[3]


def health(record: Record) -> Iterator[CaptionedFigure]:
    if not (checks := record.rows("HealthChecked")):
        return
    readings, good, change, tolerance, light = (
        np.array([row[key] for row in checks])
        for key in ("readings", "good", "change", "tolerance", "light_share")
    )
    # The count starts again from zero where a run was resumed.
    readings = np.diff(readings, prepend=0).clip(min=0).cumsum()
    figure, axes = grid(1, 2, (4, 2.4))
    pattern, laser = axes[0]
    pattern.plot(readings, tolerance, "k--", linewidth=0.8, label="Tolerance")
    for axis, values in ((pattern, change), (laser, 100 * light)):
        axis.plot(readings[good], values[good], "o", color=_GOOD, markersize=4, label="Good check")
        for end in np.flatnonzero(~good):
            start = readings[:end][good[:end]].max(initial=0)
            axis.axvspan(start, readings[end], color=_BAD, alpha=0.15, linewidth=0)
            axis.axvline(readings[end], color=_BAD, linewidth=0.8)
        if not good.all():
            axis.plot(readings[~good], values[~good], "x", color=_BAD, label="Failed check")
        axis.set(xlabel="Readings taken", ylim=(0, 1.15 * axis.get_ylim()[1]))
    pattern.set(ylabel="Change in the reference")
    laser.set(ylabel="Its power (%)")
    figure.legend(*pattern.get_legend_handles_labels(), loc="outside upper center", ncols=3)

    suspects, failed = record.row_counts.get("SuspectReading", 0), np.count_nonzero(~good)
    caption = f"The bench's health: {len(checks) - failed} of {len(checks)} checks were good."
    if suspects:
        caption += f" Suspect readings, {suspects} in all, are in no figure."
    yield CaptionedFigure(figure, caption, "bench-health")

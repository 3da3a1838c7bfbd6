"""The bench's health over a run."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.reports.charts import BLUE, GREY, RED, Band, Chart, Panels, Series, column
from labctl.runs import Record


def health(record: Record) -> Iterator[Panels]:
    """What each check of the reference found."""
    if not (checks := record.rows("HealthChecked")):
        return
    good = column(checks, "good")
    # The count starts again from zero where a run was resumed.
    readings = np.diff(column(checks, "readings"), prepend=0).clip(min=0).cumsum()

    def chart(label: str, values: Any, *more: Series) -> Chart:
        top = 1.15 * np.nanmax([1e-9, *values, *(y for one in more for y in one.y)])
        marks = (("Good check", good, "o", BLUE), ("Failed check", ~good, "x", RED))
        series = [
            Series(name, readings[which], values[which], marker=marker, line="", colour=colour)
            for name, which, marker, colour in marks
            if which.any()
        ]
        bands = []
        for end in np.flatnonzero(~good):
            span = (readings[:end][good[:end]].max(initial=0), readings[end])
            bands.append(Band("Since the last good check", span, (0, 0), (top, top), RED))
        return Chart("", "Readings taken", label, [*more, *series], bands, (0, top))

    tolerance = Series("Tolerance", readings, column(checks, "tolerance"), line="--", colour=GREY)
    charts = [
        chart("Change in the reference", column(checks, "change"), tolerance),
        chart("Its power (%)", 100 * column(checks, "light_share")),
    ]
    caption = f"The bench's health: {good.sum()} of {len(checks)} checks were good."
    if suspects := record.row_counts.get("SuspectReading"):
        caption += f" Suspect readings, {suspects} in all, are in no figure."
    yield Panels("Bench health", [charts], caption=caption)

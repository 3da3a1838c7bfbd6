"""A sweep's results: the tidy table, and the means over seeds."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import stdtrit

from labctl.core.errors import InputError
from labctl.core.intervals import wilson
from labctl.runs.csv_export import write_table
from labctl.workflows.result import Result
from labctl.workflows.series.axes import Axis
from labctl.workflows.series.points import Point

# A point's settings and its result, or a mean of several, by their names.
Row = dict[str, Any]
_COUNTS = ("images", "validation_images", "left_out_images", "seconds")


def row_of(point: Point, figures: Row, error: str = "") -> Row:
    """The point's varied settings, its result, and its error if it failed."""
    # The model that `defend` writes is not the one that it was given.
    own = {
        key if point.values.get(key, one) == one else f"new_{key}": one
        for key, one in figures.items()
    }
    return point.values | own | {"error": error or None}


def aligned(rows: Sequence[Row]) -> list[Row]:
    """With the same keys in each row, and the error last."""
    keys = sorted(dict.fromkeys(key for row in rows for key in row), key="error".__eq__)
    return [{key: row.get(key) for key in keys} for row in rows]


def write_rows(path: Path, rows: Sequence[Row]) -> Path:
    """As CSV, with JSON in the cell of a list or a mapping."""

    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    return write_table(path, [{key: cell(one) for key, one in row.items()} for row in rows])


def figure_names(rows: Sequence[Row], axes: Sequence[Axis], kind: type[Result]) -> list[str]:
    """The figures that are numbers: the job's headline, then the shares, then the rest."""
    varied = {axis.name for axis in axes}
    numbers = [key for row in rows for key, value in row.items() if _is_number(value)]
    names = [name for name in dict.fromkeys(numbers) if name not in varied]
    return sorted(names, key=lambda n: (n != kind.headline, not kind.is_share(n), n in _COUNTS))


def chosen_figure(names: Sequence[str], wanted: str | None) -> str | None:
    """The one to plot: the one that is `wanted`, or else the first."""
    if wanted is not None and names and wanted not in names:
        raise InputError(
            f"The job gives no figure '{wanted}' to plot. Choose one of {', '.join(names)}. "
            "The finished points are kept."
        )
    return next((name for name in names if wanted in (None, name)), None)


def summarise(
    rows: Sequence[Row], axes: Sequence[Axis], figure: str, kind: type[Result]
) -> list[Row]:
    """For each combination of the other settings: the mean over seeds, and its 95 % interval."""
    return _means(rows, [axis.name for axis in axes if not axis.repeats], figure, kind)


def plotted(
    rows: Sequence[Row], axes: Sequence[Axis], figure: str, kind: type[Result]
) -> list[Row]:
    """As `summarise`, but if only seeds are varied, the first of them runs along the axis."""
    names = [axis.name for axis in axes if not axis.repeats] or [axes[0].name]
    return _means(rows, names, figure, kind)


def _means(rows: Sequence[Row], names: Sequence[str], figure: str, kind: type[Result]) -> list[Row]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        if _is_number(row.get(figure)):
            groups.setdefault(tuple(row[name] for name in names), []).append(row)
    return [
        dict(zip(names, values, strict=True)) | {"figure": figure} | _mean(group, figure, kind)
        for values, group in groups.items()
    ]


def _mean(rows: list[Row], figure: str, kind: type[Result]) -> Row:
    """The seeds' scatter and the sampling of images are independent, so they add in quadrature.

    All seeds are tested on the same images, so more seeds do not shrink the second.
    """
    values, is_share = np.array([row[figure] for row in rows], float), kind.is_share(figure)
    mean, count = values.mean(), len(values)
    # How far each cause of doubt reaches below the mean and above it.
    reaches = {}
    if np.ptp(values):  # Otherwise the seed made no difference, which proves no certainty.
        half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5
        reaches["Student's t over seeds"] = np.array([half, half])
    if is_share and (images := min(row.get(kind.count_field(figure)) or 0 for row in rows)):
        reaches["Wilson's over images"] = np.abs(np.array(wilson(mean, images)) - mean)
    low = high = None
    if reaches:
        ends = mean + np.linalg.norm(list(reaches.values()), axis=0) * [-1, 1]
        low, high = (ends.clip(0, 1) if is_share else ends).tolist()
    method = " with ".join(reaches) or "none"
    return {"mean": float(mean), "low": low, "high": high, "runs": count, "interval": method}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)

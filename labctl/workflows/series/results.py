"""A sweep's results: each point's own file, the tidy table, and the means over seeds."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_core import to_jsonable_python
from scipy.special import stdtrit

from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.intervals import wilson
from labctl.runs.csv_export import write_table
from labctl.workflows.lab import Figures
from labctl.workflows.series.axes import Axis
from labctl.workflows.series.points import Point

_RESULT = "result.json"
_COUNTS = ("images", "seconds")


def plain(figures: Figures) -> Figures:
    """As the job's command prints them with --json."""
    return to_jsonable_python(figures, fallback=str, inf_nan_mode="null")


def keep_result(point: Point, figures: Figures) -> None:
    assert point.folder is not None and point.spec is not None
    stored = {"format_version": 1, "spec": point.spec.to_dict(), "figures": plain(figures)}
    with files.replacing(point.folder / _RESULT) as scratch:
        scratch.write_text(json.dumps(stored, indent=1), encoding="utf-8")


def kept_result(point: Point) -> Figures | None:
    """None if the point has not finished, or if its result is damaged."""
    if point.folder is not None:
        with suppress(OSError, ValueError, KeyError, TypeError):
            return dict(json.loads((point.folder / _RESULT).read_bytes())["figures"])
    return None


def row_of(point: Point, figures: Figures, error: str = "") -> Figures:
    # The model that `defend` writes is not the one that it was given.
    own = {
        key if point.values.get(key, one) == one else f"new_{key}": one
        for key, one in figures.items()
    }
    return point.values | own | {"error": error or None}


def aligned(rows: Sequence[Figures]) -> list[Figures]:
    """With the same keys in each row, and the error last."""
    keys = sorted(dict.fromkeys(key for row in rows for key in row), key="error".__eq__)
    return [{key: row.get(key) for key in keys} for row in rows]


def write_rows(path: Path, rows: Sequence[Figures]) -> Path:
    def cell(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    return write_table(path, [{key: cell(one) for key, one in row.items()} for row in rows])


def figure_names(rows: Sequence[Figures], axes: Sequence[Axis]) -> list[str]:
    """The figures that are numbers, with the accuracies first."""
    varied = {axis.name for axis in axes}
    numbers = [key for row in rows for key, value in row.items() if _is_number(value)]
    names = [name for name in dict.fromkeys(numbers) if name not in varied]
    usual = ("attacked_accuracy", "certified_accuracy", "bench_accuracy")
    return sorted(names, key=lambda n: (n not in usual, not n.endswith("accuracy"), n in _COUNTS))


def chosen_figure(rows: Sequence[Figures], axes: Sequence[Axis], wanted: str | None) -> str | None:
    names = figure_names(rows, axes)
    if wanted is not None and names and wanted not in names:
        raise InputError(
            f"The job gives no figure '{wanted}' to plot. Choose one of {', '.join(names)}. "
            "The finished points are kept."
        )
    return next((name for name in names if wanted in (None, name)), None)


def summarise(rows: Sequence[Figures], axes: Sequence[Axis], figure: str) -> list[Figures]:
    """For each combination of the other settings: the mean over seeds, and its 95 % interval."""
    return _means(rows, [axis.name for axis in axes if not axis.repeats], figure)


def plotted(rows: Sequence[Figures], axes: Sequence[Axis], figure: str) -> list[Figures]:
    """As `summarise`, but if only seeds are varied, the first of them runs along the axis."""
    return _means(rows, [axis.name for axis in axes if not axis.repeats] or [axes[0].name], figure)


def _means(rows: Sequence[Figures], names: Sequence[str], figure: str) -> list[Figures]:
    groups: dict[tuple[Any, ...], list[Figures]] = {}
    for row in rows:
        if _is_number(row.get(figure)):
            groups.setdefault(tuple(row[name] for name in names), []).append(row)
    return [
        dict(zip(names, values, strict=True)) | {"figure": figure} | _mean(group, figure)
        for values, group in groups.items()
    ]


def _mean(rows: list[Figures], figure: str) -> Figures:
    values, is_share = np.array([row[figure] for row in rows], float), figure.endswith("accuracy")
    mean, count, images = values.mean(), len(values), rows[0].get("images")
    ends, method = None, "none"
    if count > 1:
        half = stdtrit(count - 1, 0.975) * values.std(ddof=1) / count**0.5
        ends, method = np.array([mean - half, mean + half]), "Student's t over seeds"
        ends = ends.clip(0, 1) if is_share else ends
    elif is_share and images and not figure.startswith("validation"):
        ends, method = np.array(wilson(mean, images)), "Wilson's over images"
    low, high = (None, None) if ends is None else ends.tolist()
    return {"mean": float(mean), "low": low, "high": high, "runs": count, "interval": method}


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)

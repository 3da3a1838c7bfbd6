"""Several runs side by side: one table, the settings that differ, and their curves overlaid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labctl.core.intervals import wilson
from labctl.reports.charts import Bars, Chart, Row, Series
from labctl.reports.contrast import Contrast, differing_settings
from labctl.runs import Record
from labctl.runs.contents import plane_names
from labctl.runs.notes import read_note
from labctl.workflows.records.headlines import SHARE, Headline
from labctl.workflows.records.summaries import RunSummary, sources_of, title_of

# More would make a figure unreadable. The table has them all.
MOST_DRAWN = 24
_STEP, _ACCURACY = "Step", "Accuracy (%)"
# The table and field behind each curve against the step, with its title and its axis.
_STEP_CURVES = (
    ("TrainingStep", "loss", "Training loss", "Loss"),
    ("FineTuningStep", "bench_loss", "Fine-tuning loss on the bench", "Loss"),
    ("DefenceStep", "loss", "Adversarial training loss", "Loss"),
    ("EnsembleStep", "loss", "Ensemble loss", "Loss"),
    ("FitStep", "mismatch", "Mismatch during the fit", "Mismatch (0 to 1)"),
)
_QUANTITIES = {"amplitude": ("Amplitude", "relative"), "phase_rad": ("Phase", "rad")}


def compare_runs(records: Sequence[Record]) -> Contrast:
    rows, names, headlines, settings = [], [], [], {}
    for number, record in enumerate(records, start=1):
        run = RunSummary.of(record)
        name = " ".join(read_note(record.path, "name").split()) or run.name
        rows.append({"run": number, "name": name, **_row(record, run)})
        names.append(f"{number}: {name or run.model or title_of(run.routine)}")
        headlines.append(run.headline)
        settings[f"run_{number}"] = _settings(record)
    found = Contrast({"runs": rows, "run_settings": differing_settings(settings)})
    found.sources = [f"Run {name}: {one.path}" for name, one in zip(names, records, strict=True)]
    if len(records) > MOST_DRAWN:
        found.remarks.append(f"The figures show only the first {MOST_DRAWN} runs.")

    charts: dict[tuple[str, str, str], list[Series]] = {}
    for name, record in zip(names, records[:MOST_DRAWN], strict=False):
        for axes, series in _curves(record):
            named = replace(series, name=f"{name} {series.name}".strip(), group=name)
            charts.setdefault(axes, []).append(named)
    found.drawings += _headlines(dict(zip(names, headlines[:MOST_DRAWN], strict=False)))
    found.drawings += [Chart(*axes, series) for axes, series in charts.items()]
    return found


def _row(record: Record, run: RunSummary) -> Row:
    figure = run.headline
    ends = _interval(figure) if figure else None
    row = {"job": title_of(run.routine), "started": run.started, "status": run.status}
    row |= {"model": run.model, "labels": run.labels}
    sources = sources_of(record)
    return row | {
        "seed": run.seed,
        "bench": run.nature,
        "figure": figure and figure.name,
        "value": figure and figure.value,
        "unit": figure and figure.unit,
        "images": figure and figure.images,
        "interval_from": ends and ends[0],
        "interval_to": ends and ends[1],
        "note": read_note(record.path),
        "record": str(record.path),
        **{
            f"{kind}_file": sources[kind].path if kind in sources else None
            for kind in ("model", "calibration", "bench")
        },
    }


def _interval(figure: Headline) -> tuple[float, float] | None:
    if figure.unit != SHARE or not figure.images:
        return None
    low, high = wilson(figure.value, figure.images)
    return float(low), float(high)


def _settings(record: Record) -> dict[str, Any]:
    given = record.header["parameters"]
    own = given if isinstance(given, dict) else {"parameters": given}
    return {"routine": record.routine, **own, "bench": record.header.get("bench")}


def _headlines(figures: dict[str, Headline | None]) -> Iterator[Bars]:
    """Only figures of one kind share a plot."""
    known = {name: one for name, one in figures.items() if one is not None}
    for kind in dict.fromkeys((one.name, one.unit) for one in known.values()):
        alike = {name: one for name, one in known.items() if (one.name, one.unit) == kind}
        title, unit = kind[0].rstrip(","), "%" if kind[1] == SHARE else kind[1]
        scale, ends = 100 if unit == "%" else 1, [_interval(one) for one in alike.values()]
        values = {"": [scale * one.value for one in alike.values()]}
        intervals = {"": tuple(scale * np.array(ends).T)} if all(ends) else {}
        label = f"{title} ({unit})" if unit else title
        yield Bars(f"{title} of each run", list(alike), label, values, intervals)


def _curves(record: Record) -> Iterator[tuple[tuple[str, str, str], Series]]:
    for table, field, title, label in _STEP_CURVES:
        if values := [row[field] for row in record.rows(table, [field])]:
            yield (title, _STEP, label), Series("", range(1, len(values) + 1), values)

    points = [row for row in record.rows("CurvePoint") if row["condition"] == "attacked"]
    for place, style in (("model", ".-"), ("bench", "o--")):
        fields = ("budget", "accuracy", "low", "high")
        if chosen := [[row[key] for key in fields] for row in points if row["place"] == place]:
            budgets, middle, *ends = np.array(chosen).T * [[1], [100], [100], [100]]
            axes = ("Accuracy against budget", "Budget (pixels flipped)", _ACCURACY)
            yield axes, Series(f"({place})", budgets, middle, style, tuple(ends))

    if rounds := record.rows("PruningRound", ["size", "test_accuracy"]):
        sizes, shares = np.array([list(row.values()) for row in rounds]).T
        given = record.header["parameters"]
        band = 100 * np.array(wilson(shares, (given.get("data") or given["scores"])["test"]))
        axes = ("Test accuracy against members", "Members", _ACCURACY)
        yield axes, Series("", sizes, 100 * shares, ".-", tuple(band))

    planes = plane_names(record)
    for row in record.rows("CurveFound", ["slm", "quantity", "values"]):
        title, unit = _QUANTITIES[row["quantity"]]
        axes = (f"{title} of {planes[row['slm']]}", "Grey level", f"{title} ({unit})")
        yield axes, Series("", range(len(row["values"])), row["values"])

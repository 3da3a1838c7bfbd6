"""Several runs side by side: one table, the settings that differ, and their curves overlaid."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labctl.core.intervals import wilson
from labctl.reports.attack_figures import robustness
from labctl.reports.calibration_figures import curve, curve_chart
from labctl.reports.charts import Bars, Chart, Row, Series
from labctl.reports.contrast import Contrast, differing_settings
from labctl.reports.ensemble_figures import images_in, pruning_accuracies
from labctl.runs import Record
from labctl.runs.contents import plane_names
from labctl.runs.notes import read_note
from labctl.workflows.records.headlines import SHARE, Headline
from labctl.workflows.records.summaries import RunSummary, sources_of, title_of

# More would make a figure unreadable. The table has them all.
MOST_DRAWN = 24
# The table and field behind each curve against the step, with its title and its axis.
_STEP_CURVES = (
    ("TrainingStep", "loss", "Training loss", "Loss"),
    ("FineTuningStep", "bench_loss", "Fine-tuning loss on the bench", "Loss"),
    ("DefenceStep", "loss", "Adversarial training loss", "Loss"),
    ("EnsembleStep", "loss", "Ensemble loss", "Loss"),
    ("FitStep", "mismatch", "Mismatch during the fit", "Mismatch (0 to 1)"),
)


def compare_runs(records: Sequence[Record]) -> Contrast:
    """The runs are numbered from 1, in the order in which they are given."""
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

    charts: dict[str, Chart] = {}
    for colour, (name, record) in enumerate(zip(names, records[:MOST_DRAWN], strict=False)):
        for chart in _charts(record):
            before = charts[chart.title].series if chart.title in charts else ()
            own = (replace(x, name=f"{name} {x.name}".strip(), colour=colour) for x in chart.series)
            charts[chart.title] = replace(chart, series=[*before, *own])
    found.drawings += _headlines(dict(zip(names, headlines[:MOST_DRAWN], strict=False)))
    found.drawings += charts.values()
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
        title = f"{title} of each run"
        caption = f"{title}, with 95 % intervals." if intervals else ""
        yield Bars(title, list(alike), label, values, intervals, caption=caption)


def _charts(record: Record) -> Iterator[Chart]:
    """Each has only the series that are worth laying over those of other runs."""
    for table, field, title, label in _STEP_CURVES:
        if values := [row[field] for row in record.rows(table, [field])]:
            yield Chart(title, "Step", label, [Series("", range(1, len(values) + 1), values)])
    if points := [row for row in record.rows("CurvePoint") if row["condition"] == "attacked"]:
        yield robustness(points)
    if rounds := record.rows("PruningRound"):
        chart = pruning_accuracies(rounds, test_images=images_in(record, "test"))
        title = "Test accuracy against members"
        caption = f"{title}, with 95 % intervals."
        yield replace(chart, title=title, series=chart.series[1:], caption=caption)
    for row in record.rows("CurveFound", ["slm", "quantity", "values"]):
        chart = curve_chart(row["quantity"], [curve("", row["values"])])
        plane = plane_names(record)[row["slm"]]
        yield replace(chart, title=chart.title.replace("curves", f"of {plane}"))

"""Figures of attacks, of certificates and of the defence."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from labctl.core.options.fields import MOVE_UNITS
from labctl.reports.charts import BLUE, GREEN, RED, Band, Chart, Rows, Series, accuracies, column
from labctl.reports.experiment_figures import batch_of
from labctl.runs import Record

_BUDGET, _ACCURACY, _PER_CENT = "Budget (pixels flipped)", "Accuracy (%)", (0, 105)


def budget_unit(input_mode: str, by_moves: bool) -> str:
    """What the budgets of a curve count."""
    if input_mode == "binary":
        return "flips"
    return MOVE_UNITS[input_mode] if by_moves else "pixels"


def budget_unit_in(record: Record) -> str:
    """What the budgets of a recorded curve count."""
    given = record.header["parameters"]
    return budget_unit(given["model"]["input_mode"], bool(given.get("moves")))


def robustness(
    points: Rows, certified: Rows = (), bench: str = "bench", unit: str = "flips"
) -> Chart:
    """Accuracy against the budget, from rows of `CurvePoint` and of `CertifiedPoint`."""
    series, bands = [], []
    for condition, place in dict.fromkeys((row["condition"], row["place"]) for row in points):
        rows = [row for row in points if (row["condition"], row["place"]) == (condition, place)]
        in_model = Series(
            f"{condition.capitalize()}, {bench if place == 'bench' else place}",
            column(rows, "budget"),
            100 * column(rows, "accuracy"),
            marker=".",
            colour=RED if condition == "attacked" else BLUE,
            interval=(100 * column(rows, "low"), 100 * column(rows, "high")),
        )
        on_bench = replace(in_model, marker="o", line="--", error_bars=True)
        series.append(on_bench if place == "bench" else in_model)
    caption = "Accuracy under attack, with 95 % intervals."
    if certified:
        budgets = column(certified, "budget")
        low, high = (100 * column(certified, f"{x}_accuracy") for x in ("certified", "attacked"))
        series.append(Series("Certified, model", budgets, low, marker="s", colour=GREEN))
        bands.append(Band("Undecided", budgets, low, high, GREEN))
        caption += (
            " On these images, the model's accuracy under the worst possible attack lies in the "
            "hatched band, between what is certified and what the best attack leaves."
        )
    title = "Accuracy against budget"
    counts = {"flips": _BUDGET, "pixels": "Budget (pixels changed)"}
    x_label = counts.get(unit, f"Largest move of a pixel ({unit})")
    return Chart(title, x_label, _ACCURACY, series, bands, _PER_CENT, caption=caption)


def defence(record: Record) -> Iterator[Chart]:
    """The progress of adversarial training."""
    if steps := record.rows("DefenceStep"):
        x, batch = column(steps, "step"), batch_of(record)
        series = [
            accuracies(name.capitalize(), x, column(steps, f"{name}_accuracy"), batch, colour=hue)
            for name, hue in (("clean", BLUE), ("attacked", RED))
        ]
        caption = "Each step's own training images, before that step, with 95 % intervals."
        title = "Adversarial training"
        yield Chart(title, "Step", _ACCURACY, series, y_range=_PER_CENT, caption=caption)


def accuracy_curve(record: Record) -> Iterator[Chart]:
    """The robustness curve, with the attack that it is for."""
    if points := record.rows("CurvePoint"):
        given, bench = record.header["parameters"], f"{record.header.get('nature')} bench"
        chart = robustness(points, record.rows("CertifiedPoint"), bench, budget_unit_in(record))
        subject = f"The {given['method']} attack on {given['images']['images']} test images."
        yield replace(chart, caption=f"{subject} {chart.caption}")


def certified_flips(record: Record) -> Iterator[Chart]:
    """The share of the images that is certified at each budget."""
    rows, points = record.rows("Certificate"), record.rows("CertifiedPoint")
    if not rows or not points:
        return
    flips, budget = column(rows, "certified_flips"), points[0]["budget"]
    budgets = np.arange(max(flips.max(), budget) + 2)
    shares, left = (flips >= budgets[:, None]).mean(1), 100 * points[0]["attacked_accuracy"]
    series = [
        accuracies("Certified", budgets, shares, len(rows), colour=GREEN),
        Series("Left by the best attack", [budget], [left], marker="v", line="", colour=RED),
    ]
    caption = (
        f"The share of {len(rows)} test images that no attack of so many flips can fool in the "
        f"model, with its 95 % interval. The tight bound was used only at {budget} flips."
    )
    for one in record.rows("BenchEstimate"):
        name = f"Estimate for the {record.header['nature']} bench"
        estimate = 100 * one["estimated_accuracy"]
        series.append(Series(name, [budget], [estimate], marker="o", line="", colour=BLUE))
        caption += (
            " The bench's figure is an estimate, and not a proof. Attacked with light, "
            f"{one['fooled_images']} of its {one['tested_images']} images were fooled."
        )
    title = "Certified accuracy"
    yield Chart(title, _BUDGET, _ACCURACY, series, y_range=_PER_CENT, caption=caption)


def flips(record: Record) -> Iterator[Chart]:
    """A histogram of the pixels that an attack changed."""
    sets = [r for r in record.rows("Shown", ["condition", "flips"]) if r["condition"] == "attacked"]
    if len(sets) != 1 or not np.ptp(counts := sets[0]["flips"]):
        return
    images, edges = np.histogram(counts, bins=30)
    outline = Series("", edges.repeat(2), np.pad(images.repeat(2), 1), colour=RED)
    caption = f"The pixels changed in each image. The median is {np.median(counts):.0f}."
    yield Chart("Pixels changed", "Pixels changed", "Images", [outline], caption=caption)

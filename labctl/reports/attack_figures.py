"""Figures of attacks and of the defence."""

from collections.abc import Iterator

import numpy as np

from labctl.reports.canvas import CaptionedFigure, accuracy_line, grid
from labctl.reports.certificate_figures import bracket
from labctl.reports.experiment_figures import batch_of
from labctl.runs import Record


def accuracy_curve(record: Record) -> Iterator[CaptionedFigure]:
    if not (points := record.rows("CurvePoint")):
        return
    figure, axes = grid(1, 1, (6, 3.2))
    for condition, place in dict.fromkeys((row["condition"], row["place"]) for row in points):
        rows = [row for row in points if (row["condition"], row["place"]) == (condition, place)]
        where = f"{record.header['nature']} bench" if place == "bench" else place
        budgets, colour = [row["budget"] for row in rows], "C3" if condition == "attacked" else "C0"
        low, middle, high = 100 * np.array([[r["low"], r["accuracy"], r["high"]] for r in rows]).T
        look = {"color": colour, "label": f"{condition.capitalize()}, {where}"}
        if place == "bench":
            axes[0, 0].errorbar(budgets, middle, (middle - low, high - middle), fmt="o", **look)
        else:
            axes[0, 0].plot(budgets, middle, ".-", **look)
            axes[0, 0].fill_between(budgets, low, high, color=colour, alpha=0.15, linewidth=0)
    axes[0, 0].set(xlabel="Budget (pixels flipped)", ylabel="Accuracy (%)", ylim=(0, 105))
    band = bracket(axes[0, 0], record)
    axes[0, 0].legend()
    given = record.header["parameters"]
    yield CaptionedFigure(
        figure,
        f"Accuracy on {given['images']['images']} test images under the {given['method']} attack, "
        f"with 95 % intervals.{band}",
        "accuracy against budget",
    )


def flips(record: Record) -> Iterator[CaptionedFigure]:
    sets = [r for r in record.rows("Shown", ["condition", "flips"]) if r["condition"] == "attacked"]
    if len(sets) != 1 or not np.ptp(counts := sets[0]["flips"]):
        return
    figure, axes = grid(1, 1, (5, 2.4))
    axes[0, 0].hist(counts, bins=30, color="C3")
    axes[0, 0].set(xlabel="Pixels changed", ylabel="Images")
    caption = f"The pixels changed in each image. The median is {np.median(counts):.0f}."
    yield CaptionedFigure(figure, caption, "pixels changed")


def defence(record: Record) -> Iterator[CaptionedFigure]:
    if not (steps := record.rows("DefenceStep")):
        return
    figure, axes = grid(1, 1, (5, 2.6))
    for name, colour in (("clean", "C0"), ("attacked", "C3")):
        x, shares = np.transpose([(row["step"], row[f"{name}_accuracy"]) for row in steps])
        accuracy_line(
            axes[0, 0], x, shares, batch_of(record), color=colour, label=name.capitalize()
        )
    axes[0, 0].set(xlabel="Step", ylabel="Accuracy (%)", ylim=(0, 105))
    axes[0, 0].legend()
    caption = "Each step's own training images, before that step, with 95 % intervals."
    yield CaptionedFigure(figure, caption, "adversarial training")

"""Figures of certificates."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from labctl.reports.canvas import CaptionedFigure, accuracy_line, grid
from labctl.runs import Record

_COLOUR = "C2"


def bracket(axes: Axes, record: Record) -> str:
    """Draw the band in which the model's true accuracy lies, and give words for the caption."""
    if not (rows := record.rows("CertifiedPoint")):
        return ""
    keys = ("budget", "certified_accuracy", "attacked_accuracy")
    budgets, low, high = np.array([[row[key] for key in keys] for row in rows]).T
    accuracy_line(axes, budgets, low, None, "s-", color=_COLOUR, ms=3, label="Certified, model")
    look: dict[str, Any] = {
        "facecolor": "none",
        "edgecolor": _COLOUR,
        "hatch": "|||",
        "linewidth": 0,
    }
    axes.fill_between(budgets, 100 * low, 100 * high, label="Undecided", **look)
    return (
        " On these images, the model's accuracy under the worst possible attack lies in the "
        "hatched band, between what is certified and what the best attack leaves."
    )


def certified_flips(record: Record) -> Iterator[CaptionedFigure]:
    rows, points = record.rows("Certificate"), record.rows("CertifiedPoint")
    if not rows or not points:
        return
    flips, point = np.array([row["certified_flips"] for row in rows]), points[0]
    budget, budgets = point["budget"], np.arange(max(flips.max(), point["budget"]) + 2)
    figure, axes = grid(1, 1, (5.5, 3))
    plot, shares = axes[0, 0], (flips >= budgets[:, None]).mean(1)
    accuracy_line(plot, budgets, shares, len(rows), color=_COLOUR, label="Certified")
    plot.plot(budget, 100 * point["attacked_accuracy"], "vC3", label="Left by the best attack")
    caption = (
        f"The share of {len(rows)} test images that no attack of so many flips can fool in the "
        f"model, with its 95 % interval. The tight bound was used only at {budget} flips."
    )
    for one in record.rows("BenchEstimate"):
        label = f"Estimate for the {record.header['nature']} bench"
        plot.plot(budget, 100 * one["estimated_accuracy"], "oC0", label=label)
        caption += (
            " The bench's figure is an estimate, and not a proof. Attacked with light, "
            f"{one['fooled_images']} of its {one['tested_images']} images were fooled."
        )
    plot.set(xlabel="Budget (pixels flipped)", ylabel="Accuracy (%)", ylim=(0, 105))
    plot.legend()
    yield CaptionedFigure(figure, caption, "certified accuracy")

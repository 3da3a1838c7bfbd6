"""The figure of an attack's accuracy curve."""

from collections.abc import Iterator

from labctl.reports.canvas import Plate, grid
from labctl.runs import Record


def accuracy_curve(record: Record) -> Iterator[Plate]:
    if not (points := record.rows("CurvePoint")):
        return
    figure, axes = grid(1, 1, (6, 3.2))
    for condition, place in dict.fromkeys((row["condition"], row["place"]) for row in points):
        rows = [row for row in points if (row["condition"], row["place"]) == (condition, place)]
        where = f"{record.header['nature']} bench" if place == "bench" else place
        axes[0, 0].plot(
            [row["budget"] for row in rows],
            [100 * row["accuracy"] for row in rows],
            "o-" if place == "bench" else ".--",
            color="C3" if condition == "attacked" else "C0",
            label=f"{condition.capitalize()}, {where}",
        )
    axes[0, 0].set(xlabel="Budget (pixels flipped)", ylabel="Accuracy (%)", ylim=(0, 105))
    axes[0, 0].legend(frameon=False)
    count = record.header["parameters"]["images"]["images"]
    yield Plate(figure, f"Accuracy on {count} test images against the budget of flips.")

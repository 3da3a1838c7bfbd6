"""Figures of a pool, its pruning, and an ensemble."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from labctl.reports.charts import (
    BLUE,
    GREY,
    ORANGE,
    RED,
    Bars,
    Cells,
    Chart,
    Drawing,
    Panels,
    Picture,
    Rows,
    Series,
    accuracies,
    column,
    percent_interval,
)
from labctl.reports.experiment_figures import batch_of, descent_accuracy, descent_loss
from labctl.runs import Record
from labctl.runs.contents import labels_of

_MOST_FILTERS, _COLUMNS = 42, 7
_PAPERS_POOL = 1252
_LIGHT = "Light on the detectors (%)"
_VALIDATION, _TEST = "Validation accuracy (%)", "Test accuracy (%)"
_POINTS: dict[str, Any] = {"marker": "o", "line": "", "error_bars": True}


def pool_accuracies(members: Rows, images: int | None = None) -> Chart:
    """Each member's accuracy on so many `images`, from rows of `MemberTrained`."""
    series = _by_filter(members, np.arange(len(members)), images)
    return Chart("Accuracy of each member", "Member", _VALIDATION, series)


def pool_light(members: Rows, images: int | None = None) -> Chart:
    """The same accuracies against each member's light."""
    series = _by_filter(members, 100 * column(members, "efficiency"), images)
    return Chart("Accuracy against light", _LIGHT, _VALIDATION, series, log_x=True)


def pruning_accuracies(
    rounds: Rows, validation_images: int | None = None, test_images: int | None = None
) -> Chart:
    """Accuracy against the ensemble's size, from rows of `PruningRound`."""
    sizes = column(rounds, "size")
    series = [
        accuracies(name, sizes, column(rounds, f"{name.lower()}_accuracy"), images, marker=".")
        for name, images in (("Validation", validation_images), ("Test", test_images))
    ]
    return Chart("Accuracy against members", "Members", "Accuracy (%)", series, log_x=True)


def pool_sizes(tried: Rows, images: int | None = None) -> Chart:
    """The pruned ensemble's accuracy against the pool's size, from rows of `PoolSizeTried`."""
    sizes, shares = column(tried, "pool_size"), column(tried, "test_accuracy")
    each = np.unique(sizes)
    means = np.array([shares[sizes == size].mean() for size in each])
    series = [
        accuracies("Each pool", sizes, shares, None, marker=".", line="", colour=GREY),
        accuracies("Mean", each, means, images, marker="o", colour=BLUE),
    ]
    caption = "The pruned ensemble, for pools drawn at random from this one"
    caption += ", with 95 % intervals." if images else "."
    if len(each) > 1 and each[-1] < _PAPERS_POOL:
        slope = np.polyfit(np.log(each[-2:]), means[-2:], 1)[0]
        ends = np.array([each[-1], _PAPERS_POOL])
        onwards = np.minimum(means[-1] + slope * np.log(ends / each[-1]), 1)
        series.append(accuracies("Extrapolated", ends, onwards, None, line=":", colour=BLUE))
        caption += (
            f" The dotted line goes on to the paper's {_PAPERS_POOL:,} members at the gain of "
            "the last doubling. Gains usually shrink, so it is an optimistic guess."
        )
    title = "Accuracy against pool size"
    return Chart(title, "Members in the pool", _TEST, series, log_x=True, caption=caption)


def class_accuracies(
    chosen: Rows, stages: Rows, labels: Sequence[str], images: Any = None
) -> Chart:
    """From rows of `MemberChosen` and `EnsembleJudged`, with the `images` of each label."""
    places = np.arange(len(labels))
    shares = [share for row in chosen for share in row["accuracy_per_class"]]
    x = np.resize(places, len(shares))
    series = [accuracies("Alone", x, shares, None, marker=".", line="", colour=BLUE)]
    if stages and len(together := stages[-1]["accuracy_per_class"]):
        series.append(accuracies("Together", places, together, images, colour=RED, **_POINTS))
    return Chart("Accuracy by label", "Label", _TEST, series, x_ticks=dict(enumerate(labels)))


def filter_picture(index: int, member: Mapping[str, Any]) -> Picture:
    """The filter in a row of `MemberChosen`."""
    title = f"{index}: {member['design']}".replace(", ", "\n")
    colours = "cividis" if member["fourier"] else "grey"
    return Picture(title, member["filter"], colours=colours, limits=(0, 1))


def filters(chosen: Rows) -> Panels:
    """The first members' filters, from rows of `MemberChosen`."""
    pictures = [filter_picture(index, row) for index, row in enumerate(chosen[:_MOST_FILTERS])]
    grid = [pictures[start : start + _COLUMNS] for start in range(0, len(pictures), _COLUMNS)]
    caption = "Filters: grey on the object, and in colour in the Fourier plane."
    return Panels("Filters", grid, 1.5, caption=caption)


def images_in(record: Record, split: str) -> int:
    """How many validation or test images an ensemble's routine had."""
    given = record.header["parameters"]
    return int(next(given[key] for key in ("splits", "data", "scores") if key in given)[split])


def pool(record: Record) -> Iterator[Panels]:
    """A pool's members."""
    if members := record.rows("MemberTrained"):
        images = images_in(record, "validation")
        charts = [pool_accuracies(members, images), pool_light(members, images)]
        caption = f"Each of the pool's {len(members)} members alone, by its filter"
        yield Panels("Pool accuracies", [charts], 4, caption=f"{caption}, with 95 % intervals.")


def pruning(record: Record) -> Iterator[Drawing]:
    """The rounds of pruning, and what smaller pools would have given."""
    if rounds := record.rows("PruningRound"):
        chart = pruning_accuracies(rounds, *(images_in(record, x) for x in ("validation", "test")))
        limit = record.header["parameters"]["settings"]["max_size"]
        ends = np.array([one.interval for one in chart.series])
        mark = Series(
            "Largest allowed", [limit] * 2, [ends.min(), ends.max()], line=":", colour=GREY
        )
        charts = [replace(chart, series=[*chart.series, mark])]
        if not math.isnan(rounds[0]["efficiency"]):
            light = 100 * column(rounds, "efficiency")
            test = replace(
                chart.series[1], x=light, colour=ORANGE, error_bars=True, in_legend=False
            )
            charts.append(Chart("Accuracy against light, round by round", _LIGHT, _TEST, [test]))
        caption = (
            "Each round of pruning, with 95 % intervals. The weights are fitted on validation."
        )
        yield Panels(chart.title, [charts], 4, caption=caption)
    if tried := record.rows("PoolSizeTried"):
        yield pool_sizes(tried, images_in(record, "test"))


def tuning(record: Record) -> Iterator[Panels]:
    """The progress of training an ensemble as a whole."""
    if steps := record.rows("EnsembleStep"):
        charts = [descent_loss(steps), descent_accuracy(steps, batch_of(record))]
        caption = "The whole ensemble, on each step's own training images, with 95 % intervals."
        yield Panels("Ensemble training", [charts], caption=caption)


def members(record: Record) -> Iterator[Panels]:
    """An ensemble's filters, and what its members achieve alone and together."""
    if not (chosen := record.rows("MemberChosen")):
        return
    yield filters(chosen)
    if not (stages := record.rows("EnsembleJudged")):
        return
    labels, images, places = labels_of(record), images_in(record, "test"), np.arange(len(chosen))
    across, together = (-0.5, len(chosen) - 0.5), [stages[-1]["accuracy"]] * 2
    series = [
        accuracies("Alone", places, column(chosen, "accuracy"), images, colour=BLUE, **_POINTS),
        accuracies("Together", across, together, images, colour=RED),
    ]
    numbers: dict[float, str] = {place: str(place) for place in range(len(chosen))}
    alone = Chart("Accuracy by member", "Member", _TEST, series, x_ticks=numbers)
    table = column(chosen, "weights").T
    most = np.abs(table).max()
    weights = Cells(
        "Weights",
        table,
        labels,
        list(numbers.values()),
        value_label="Weight",
        x_label="Member",
        y_label="Label",
        colours="RdBu_r",
        limits=(-most, most),
    )
    tested = [row for row in record.rows("Answered") if row["split"] == "test"]
    of_each = np.bincount(tested[-1]["classes"].astype(int)) if tested else None
    bars = {f"{row['stage']} ({row['size']})": row["accuracy"] for row in stages}
    if record.status == "completed":
        bars = record.detail["history"]["stages"][0]["baselines"] | bars
    shares = np.array(list(bars.values()))
    intervals = {"": percent_interval(shares, images)}
    history = Bars("Accuracy by stage", list(bars), _TEST, {"": 100 * shares}, intervals)
    caption = (
        "The members and their sum, with 95 % intervals. Stages after “pruned” are not the paper's."
    )
    classes = class_accuracies(chosen, stages, labels, of_each)
    yield Panels("Members", [[alone, weights], [classes, history]], 4, caption=caption)


def _by_filter(members: Rows, x: Any, images: int | None) -> list[Series]:
    kinds = np.array([row["design"].partition(",")[0] for row in members])
    shares = column(members, "validation_accuracy")
    return [
        accuracies(kind, x[kinds == kind], shares[kinds == kind], images, **_POINTS)
        for kind in dict.fromkeys(kinds.tolist())
    ]

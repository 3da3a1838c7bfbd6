"""Figures of a pool, its pruning, and an ensemble."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from labctl.reports.canvas import (
    CaptionedFigure,
    accuracy_line,
    cells,
    grid,
    name_ticks,
    picture,
    room_in,
    whiskers,
)
from labctl.reports.experiment_figures import batch_of
from labctl.runs import Record
from labctl.runs.contents import labels_of

_MOST_FILTERS, _COLUMNS = 42, 7
_PAPERS_POOL = 1252
_LIGHT = "Light on the detectors (%)"


def pool(record: Record) -> Iterator[CaptionedFigure]:
    if not (members := record.rows("MemberTrained")):
        return
    figure, axes = grid(1, 2, (4.4, 3))
    families = [row["design"].partition(",")[0] for row in members]
    names = list(dict.fromkeys(families))
    accuracies = [100 * row["validation_accuracy"] for row in members]
    places = [names.index(family) for family in families]
    look = {"c": [f"C{place}" for place in places], "s": 14}
    errors = whiskers(np.divide(accuracies, 100), _images(record, "validation"))
    bars = {"fmt": "none", "color": "grey", "linewidth": 0.5, "zorder": 0}
    light = [100 * row["efficiency"] for row in members]
    axes[0, 0].errorbar(accuracies, places, xerr=errors, **bars)
    axes[0, 1].errorbar(light, accuracies, errors, **bars)
    axes[0, 0].scatter(accuracies, places, **look)
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].set(xlabel="Validation accuracy (%)", ylim=(len(names) - 0.5, -0.5))
    axes[0, 1].scatter(light, accuracies, **look)
    axes[0, 1].set(xscale="log", xlabel=_LIGHT, ylabel="Validation accuracy (%)")
    _plain_logarithms(axes[0, 1])
    caption = f"Each of the pool's {len(members)} members alone, by its filter"
    yield CaptionedFigure(figure, f"{caption}, with 95 % intervals.", "pool accuracies")


def pruning(record: Record) -> Iterator[CaptionedFigure]:
    if not (rounds := record.rows("PruningRound")):
        return
    lit = not math.isnan(rounds[0]["efficiency"])
    figure, axes = grid(1, 1 + lit, (4.4, 3))
    sizes = [row["size"] for row in rounds]
    for split in ("validation", "test"):
        shares, images = np.array([r[f"{split}_accuracy"] for r in rounds]), _images(record, split)
        accuracy_line(axes[0, 0], sizes, shares, images, ".-", label=split.capitalize())
    limit = record.header["parameters"]["settings"]["max_size"]
    axes[0, 0].axvline(limit, color="grey", linestyle=":", label="Largest allowed")
    axes[0, 0].set(xscale="log", xlabel="Members", ylabel="Accuracy (%)")
    axes[0, 0].legend()
    _plain_logarithms(axes[0, 0])
    if lit:
        light = [100 * row["efficiency"] for row in rounds]
        look = {"fmt": "none", "color": "grey", "linewidth": 0.5, "zorder": 0}
        axes[0, 1].errorbar(light, 100 * shares, whiskers(shares, images), **look)
        dots = axes[0, 1].scatter(light, 100 * shares, c=sizes, s=14)
        axes[0, 1].set(xlabel=_LIGHT, ylabel="Test accuracy (%)")
        figure.colorbar(dots, label="Members")
    caption = "Each round of pruning, with 95 % intervals. The weights are fitted on validation."
    yield CaptionedFigure(figure, caption, "accuracy against members")


def pool_sizes(record: Record) -> Iterator[CaptionedFigure]:
    if not (tried := record.rows("PoolSizeTried")):
        return
    figure, axes = grid(1, 1, (4.4, 3))
    sizes, shares = (
        np.array([row[key] for row in tried]) for key in ("pool_size", "test_accuracy")
    )
    each = np.unique(sizes)
    means = np.array([shares[sizes == size].mean() for size in each])
    axes[0, 0].plot(sizes, 100 * shares, ".", color="grey", label="Each pool")
    accuracy_line(axes[0, 0], each, means, _images(record, "test"), "o-", label="Mean")
    caption = "The pruned ensemble, for pools drawn at random from this one, with 95 % intervals."
    if each[-1] < _PAPERS_POOL:
        slope = np.polyfit(np.log(each[-2:]), means[-2:], 1)[0]
        ends = np.array([each[-1], _PAPERS_POOL])
        onwards = np.minimum(means[-1] + slope * np.log(ends / each[-1]), 1)
        axes[0, 0].plot(ends, 100 * onwards, ":", color="C0", label="Extrapolated")
        caption += (
            f" The dotted line goes on to the paper's {_PAPERS_POOL:,} members at the gain of "
            "the last doubling. Gains usually shrink, so it is an optimistic guess."
        )
    axes[0, 0].set(xscale="log", xlabel="Members in the pool", ylabel="Test accuracy (%)")
    axes[0, 0].legend()
    _plain_logarithms(axes[0, 0])
    yield CaptionedFigure(figure, caption, "accuracy against pool size")


def descent(record: Record) -> Iterator[CaptionedFigure]:
    if steps := record.rows("EnsembleStep"):
        figure, axes = grid(1, 2, (4, 2.4))
        x, losses, shares = ([row[key] for row in steps] for key in ("step", "loss", "accuracy"))
        axes[0, 0].plot(x, losses, linewidth=0.8)
        accuracy_line(axes[0, 1], x, shares, batch_of(record), linewidth=0.8)
        axes[0, 0].set(xlabel="Step", ylabel="Loss")
        axes[0, 1].set(xlabel="Step", ylabel="Accuracy (%)")
        caption = "The whole ensemble, on each step's own training images, with 95 % intervals."
        yield CaptionedFigure(figure, caption, "ensemble training")


def filters(record: Record) -> Iterator[CaptionedFigure]:
    if not (members := record.rows("MemberChosen")[:_MOST_FILTERS]):
        return
    columns = min(len(members), _COLUMNS)
    figure, axes = grid(math.ceil(len(members) / columns), columns, (1.4, 1.7))
    for axis in axes.flat:
        axis.set_axis_off()
    for index, (axis, row) in enumerate(zip(axes.flat, members, strict=False)):
        title = f"{index}: {row['design']}".replace(", ", "\n")
        cmap = "cividis" if row["fourier"] else "gray"
        picture(axis, row["filter"], title, cmap=cmap, vmin=0, vmax=1)
    yield CaptionedFigure(
        figure, "Filters: grey on the object, and in colour in the Fourier plane.", "filters"
    )


def members(record: Record) -> Iterator[CaptionedFigure]:
    if not (chosen := record.rows("MemberChosen")) or not (stages := record.rows("EnsembleJudged")):
        return
    labels, images = labels_of(record), _images(record, "test")
    figure, axes = grid(2, 2, (4.6 + room_in(labels) / 2, 3 + room_in(labels) / 2))
    alone, weights, classes, history = axes.flat
    shares = np.array([row["accuracy"] for row in chosen])
    alone.bar(range(len(chosen)), 100 * shares, yerr=whiskers(shares, images), label="Alone")
    together = [stages[-1]["accuracy"]] * 2
    accuracy_line(alone, (-0.5, len(chosen) - 0.5), together, images, color="C3", label="Together")
    alone.set(xlabel="Member", ylabel="Test accuracy (%)")
    table = np.array([row["weights"] for row in chosen]).T
    most = np.abs(table).max()
    colours = cells(weights, table, cmap="RdBu_r", vmin=-most, vmax=most)
    figure.colorbar(colours, label="Weight")
    name_ticks(weights, "y", labels)
    weights.set(xlabel="Member", ylabel="Label")
    for axis in (alone, weights):
        axis.locator_params("x", integer=True)
    for row in chosen:
        classes.plot(100 * row["accuracy_per_class"], ".", color="C0", alpha=0.5)
    each, errors = stages[-1]["accuracy_per_class"], None
    if tested := [row for row in record.rows("Answered") if row["split"] == "test"]:
        errors = whiskers(each, np.bincount(tested[-1]["classes"].astype(int)))
    classes.errorbar(range(len(each)), 100 * each, errors, fmt="D", color="C3")
    name_ticks(classes, "x", labels)
    classes.set(xlabel="Label", ylabel="Test accuracy (%)")
    figure.legend(*alone.get_legend_handles_labels(), loc="outside upper left", ncols=2)
    bars = {f"{row['stage']} ({row['size']})": row["accuracy"] for row in stages}
    if record.status == "completed":
        bars = record.detail["history"]["stages"][0]["baselines"] | bars
    shares = np.array(list(bars.values()))
    drawn = history.barh(list(bars), 100 * shares, xerr=whiskers(shares, images))
    history.bar_label(drawn, fmt=" %.1f")
    history.set(xlabel="Test accuracy (%)")
    history.invert_yaxis()
    caption = "The members and their sum, with 95 % intervals."
    yield CaptionedFigure(
        figure, f"{caption} Stages after “pruned” are not the paper's.", "members"
    )


def _images(record: Record, split: str) -> int:
    """How many validation or test images an ensemble's routine had."""
    given = record.header["parameters"]
    return int(next(given[key] for key in ("splits", "data", "scores") if key in given)[split])


def _plain_logarithms(axis: Axes) -> None:
    """The usual ticks are mathematics, which these figures do not parse."""
    axis.xaxis.set_major_formatter("{x:g}")
    axis.xaxis.set_minor_formatter(NullFormatter())

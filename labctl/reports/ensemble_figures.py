"""Figures of a pool, its pruning, and an ensemble."""

import math
from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import NullFormatter

from labctl.reports.canvas import Plate, grid, picture
from labctl.runs import Record

_MOST_FILTERS, _COLUMNS = 42, 7
_LIGHT = "Light on the detectors (%)"


def pool(record: Record) -> Iterator[Plate]:
    if not (members := record.rows("MemberTrained")):
        return
    figure, axes = grid(1, 2, (4.4, 3))
    families = [row["design"].partition(",")[0] for row in members]
    names = list(dict.fromkeys(families))
    accuracies = [100 * row["validation_accuracy"] for row in members]
    places = [names.index(family) for family in families]
    look = {"c": places, "cmap": "tab20", "s": 14}
    axes[0, 0].scatter(accuracies, places, **look)
    axes[0, 0].set_yticks(range(len(names)), names)
    axes[0, 0].set(xlabel="Validation accuracy (%)", ylim=(len(names) - 0.5, -0.5))
    axes[0, 1].scatter([100 * row["efficiency"] for row in members], accuracies, **look)
    axes[0, 1].set(xscale="log", xlabel=_LIGHT, ylabel="Validation accuracy (%)")
    _plain_logarithms(axes[0, 1])
    yield Plate(figure, f"Each of the pool's {len(members)} members alone, by its filter.")


def pruning(record: Record) -> Iterator[Plate]:
    if not (rounds := record.rows("PruningRound")):
        return
    lit = not math.isnan(rounds[0]["efficiency"])
    figure, axes = grid(1, 1 + lit, (4.4, 3))
    sizes = [row["size"] for row in rounds]
    for split in ("validation", "test"):
        accuracies = [100 * row[f"{split}_accuracy"] for row in rounds]
        axes[0, 0].plot(sizes, accuracies, ".-", label=split.capitalize())
    limit = record.header["parameters"]["settings"]["max_size"]
    axes[0, 0].axvline(limit, color="grey", linestyle=":", label="Largest allowed")
    axes[0, 0].set(xscale="log", xlabel="Members", ylabel="Accuracy (%)")
    axes[0, 0].legend(frameon=False)
    _plain_logarithms(axes[0, 0])
    if lit:
        light = [100 * row["efficiency"] for row in rounds]
        dots = axes[0, 1].scatter(light, accuracies, c=sizes, s=14)
        axes[0, 1].set(xlabel=_LIGHT, ylabel="Test accuracy (%)")
        figure.colorbar(dots, label="Members")
    yield Plate(figure, "Each round of pruning. The weights are fitted on the validation images.")


def descent(record: Record) -> Iterator[Plate]:
    if steps := record.rows("EnsembleStep"):
        figure, axes = grid(1, 2, (4, 2.4))
        for axis, key in zip(axes[0], ("loss", "accuracy"), strict=True):
            axis.plot([row["step"] for row in steps], [row[key] for row in steps], linewidth=0.8)
            axis.set(xlabel="Step", ylabel=key.capitalize())
        yield Plate(figure, "The whole ensemble, on each step's own training images.")


def filters(record: Record) -> Iterator[Plate]:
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
    yield Plate(figure, "Filters: grey on the object, and in colour in the Fourier plane.")


def members(record: Record) -> Iterator[Plate]:
    if not (chosen := record.rows("MemberChosen")) or not (stages := record.rows("EnsembleJudged")):
        return
    given = record.header["parameters"]
    labels = (given.get("data") or given["ensemble"])["labels"]
    figure, axes = grid(2, 2, (4.6, 3))
    alone, weights, classes, history = axes.flat
    alone.bar(range(len(chosen)), [100 * row["accuracy"] for row in chosen], label="Alone")
    alone.axhline(100 * stages[-1]["accuracy"], color="C3", label="Together")
    alone.set(xlabel="Member", ylabel="Test accuracy (%)")
    table = np.array([row["weights"] for row in chosen]).T
    most = np.abs(table).max()
    colours = weights.imshow(table, cmap="RdBu_r", vmin=-most, vmax=most, aspect="auto")
    figure.colorbar(colours, label="Weight")
    weights.set_yticks(range(len(labels)), labels)
    weights.set(xlabel="Member", ylabel="Label")
    for axis in (alone, weights):
        axis.locator_params("x", integer=True)
    for row in chosen:
        classes.plot(100 * row["accuracy_per_class"], ".", color="C0", alpha=0.5)
    classes.plot(100 * stages[-1]["accuracy_per_class"], "D", color="C3")
    classes.set_xticks(range(len(labels)), labels)
    classes.set(xlabel="Label", ylabel="Test accuracy (%)")
    figure.legend(*alone.get_legend_handles_labels(), loc="outside upper left", ncols=2)
    bars = {f"{row['stage']} ({row['size']})": row["accuracy"] for row in stages}
    if record.status == "completed":
        bars = record.detail["history"]["stages"][0]["baselines"] | bars
    history.bar_label(history.barh(list(bars), [100 * v for v in bars.values()]), fmt=" %.1f")
    history.set(xlabel="Test accuracy (%)")
    history.invert_yaxis()
    yield Plate(figure, "The members and their sum. Stages after “pruned” are not the paper's.")


def _plain_logarithms(axis: Axes) -> None:
    """The usual ticks are mathematics, which these figures do not parse."""
    axis.xaxis.set_major_formatter("{x:g}")
    axis.xaxis.set_minor_formatter(NullFormatter())

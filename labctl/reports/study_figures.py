"""Figures of the optical network beside an MLP and a CNN."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.reports.canvas import Plate, grid, picture
from labctl.runs import Record

_NETWORKS = {"optical": "Optical", "MLP": "MLP", "CNN": "CNN"}
_SOURCES = {"clean": "No attack", **_NETWORKS, "random": "Random"}


def label_distributions(record: Record) -> Iterator[Plate]:
    if not (found := _finished(record)):
        return
    labels, most = record.header["parameters"]["model"]["labels"], max(key[1] for key in found)
    figure, axes = grid(1, 3, (2.9, 2.5))
    places = np.arange(len(labels))
    for axis, (network, title) in zip(axes[0], _NETWORKS.items(), strict=True):
        cases = {"Clean": ("clean", 0, network), "Attacked": (network, most, network)}
        for offset, colour, (name, key) in zip(
            (-0.2, 0.2), ("C0", "C3"), cases.items(), strict=True
        ):
            counts = np.bincount(found[key]["answers"].astype(int), minlength=len(labels))
            axis.bar(places + offset, 100 * counts / counts.sum(), 0.4, color=colour, label=name)
        axis.set_xticks(places, labels)
        axis.set(title=title, xlabel="Answer", ylabel="Share of the images (%)", ylim=(0, 100))
    axes[0, 0].legend(frameon=False)
    yield Plate(figure, "Each network's answers, before and after its own attack without a budget.")


def transfer(record: Record) -> Iterator[Plate]:
    if not (found := _finished(record)):
        return
    budgets = sorted({key[1] for key in found} - {0})
    figure, axes = grid(1, len(budgets), (3.8, 2.9))
    for axis, budget in zip(axes[0], budgets, strict=True):
        keys = [(source, 0 if source == "clean" else budget) for source in _SOURCES]
        table = np.array([[100 * found[*key, v]["accuracy"] for v in _NETWORKS] for key in keys])
        axis.imshow(table, cmap="Blues", vmin=0, vmax=100, aspect="auto")
        for (row, column), value in np.ndenumerate(table):
            colour = "white" if value > 55 else "black"
            axis.text(column, row, f"{value:.1f}", ha="center", va="center", color=colour)
        axis.set_xticks(range(len(_NETWORKS)), _NETWORKS.values())
        axis.set_yticks(range(len(_SOURCES)), _SOURCES.values())
        title = "No budget" if budget == budgets[-1] else f"{budget} flips"
        axis.set(title=title, xlabel="Classified by", ylabel="Attack made on")
    yield Plate(figure, "How the attacks transfer: accuracy in per cent.")


def examples(record: Record) -> Iterator[Plate]:
    if not _finished(record):
        return
    sets = record.rows("Crafted")
    chosen = [sets[0], *(r for r in sets[-len(_SOURCES) + 1 :] if r["source"] in _NETWORKS)]
    firsts = np.unique(sets[0]["classes"], return_index=True)[1]
    figure, axes = grid(len(firsts), len(chosen), (1.6, 1.7))
    for line, index in zip(axes, firsts, strict=True):
        for axis, row in zip(line, chosen, strict=True):
            picture(axis, row["images"][index], _SOURCES[row["source"]])
    yield Plate(figure, "The first image of each class, under each attack without a budget.")


def _finished(record: Record) -> dict[tuple[str, int, str], dict[str, Any]]:
    rows = record.rows("Transferred") if record.status == "completed" else []
    return {(row["source"], row["budget"], row["victim"]): row for row in rows}

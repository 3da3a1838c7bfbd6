"""Figures of the optical network beside an MLP and a CNN."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.core.intervals import accuracy_text
from labctl.reports.canvas import CaptionedFigure, cells, grid, name_ticks, picture, room_in
from labctl.runs import Record

_NETWORKS = {"optical": "Optical", "MLP": "MLP", "CNN": "CNN"}
_SOURCES = {"clean": "No attack", **_NETWORKS, "random": "Random"}


def label_distributions(record: Record) -> Iterator[CaptionedFigure]:
    if not (found := _finished(record)):
        return
    labels, most = record.header["parameters"]["model"]["labels"], max(key[1] for key in found)
    figure, axes = grid(1, 3, (2.9, 2.5 + room_in(labels)))
    places = np.arange(len(labels))
    for axis, (network, title) in zip(axes[0], _NETWORKS.items(), strict=True):
        cases = {"Clean": ("clean", 0, network), "Attacked": (network, most, network)}
        for offset, colour, (name, key) in zip(
            (-0.2, 0.2), ("C0", "C3"), cases.items(), strict=True
        ):
            counts = np.bincount(found[key]["answers"].astype(int), minlength=len(labels))
            axis.bar(places + offset, 100 * counts / counts.sum(), 0.4, color=colour, label=name)
        name_ticks(axis, "x", labels)
        axis.set(title=title, xlabel="Answer", ylabel="Share of the images (%)", ylim=(0, 100))
    axes[0, 0].legend()
    yield CaptionedFigure(
        figure,
        "Each network's answers, before and after its own attack without a budget.",
        "answers by network",
    )


def transfer(record: Record) -> Iterator[CaptionedFigure]:
    if not (found := _finished(record)):
        return
    budgets = sorted({key[1] for key in found} - {0})
    figure, axes = grid(1, len(budgets), (4.2, 3.2))
    for axis, budget in zip(axes[0], budgets, strict=True):
        keys = [(source, 0 if source == "clean" else budget) for source in _SOURCES]
        table = np.array([[found[*key, v]["accuracy"] for v in _NETWORKS] for key in keys])
        images = len(found["clean", 0, "optical"]["answers"])
        texts = [[accuracy_text(one, images).replace(" ", "\n") for one in row] for row in table]
        cells(axis, table, texts, vmax=1)
        axis.set_xticks(range(len(_NETWORKS)), _NETWORKS.values())
        axis.set_yticks(range(len(_SOURCES)), _SOURCES.values())
        title = "No budget" if budget == budgets[-1] else f"{budget} flips"
        axis.set(title=title, xlabel="Classified by", ylabel="Attack made on")
    yield CaptionedFigure(
        figure, "How the attacks transfer: accuracy and its 95 % interval.", "attack transfer"
    )


def examples(record: Record) -> Iterator[CaptionedFigure]:
    if not _finished(record):
        return
    sets = record.rows("Crafted")
    chosen = [sets[0], *(r for r in sets[-len(_SOURCES) + 1 :] if r["source"] in _NETWORKS)]
    firsts = np.unique(sets[0]["classes"], return_index=True)[1]
    figure, axes = grid(len(firsts), len(chosen), (1.6, 1.7))
    for line, index in zip(axes, firsts, strict=True):
        for axis, row in zip(line, chosen, strict=True):
            picture(axis, row["images"][index], _SOURCES[row["source"]])
    yield CaptionedFigure(
        figure,
        "The first image of each class, under each attack without a budget.",
        "attacked examples",
    )


def _finished(record: Record) -> dict[tuple[str, int, str], dict[str, Any]]:
    rows = record.rows("Transferred") if record.status == "completed" else []
    return {(row["source"], row["budget"], row["victim"]): row for row in rows}

"""Figures of the optical network beside an MLP and a CNN."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.core.intervals import accuracy_text
from labctl.reports.charts import Bars, Cells, Panels, Picture, Rows
from labctl.runs import Record

_NETWORKS = {"optical": "Optical", "MLP": "MLP", "CNN": "CNN"}
_SOURCES = {"clean": "No attack", **_NETWORKS, "random": "Random"}
# Rows of `Transferred`, by the attack's source, its budget and its victim.
_Found = dict[tuple[str, int, str], dict[str, Any]]


def study(record: Record) -> Iterator[Panels]:
    """The networks' answers, the transfer of the attacks, and examples of them."""
    if record.status == "completed" and (rows := record.rows("Transferred")):
        found = {(row["source"], row["budget"], row["victim"]): row for row in rows}
        yield _answers(found, record.header["parameters"]["model"]["labels"])
        yield _transfer(found)
        yield _examples(record.rows("Crafted"))


def _answers(found: _Found, labels: list[str]) -> Panels:
    most, charts = max(key[1] for key in found), []
    for network, title in _NETWORKS.items():
        cases, shares = {"Clean": ("clean", 0, network), "Attacked": (network, most, network)}, {}
        for name, key in cases.items():
            counts = np.bincount(found[key]["answers"].astype(int), minlength=len(labels))
            shares[name] = 100 * counts / counts.sum()
        charts.append(
            Bars(title, labels, "Share of the answers (%)", shares, upright=True, most=100)
        )
    caption = "Each network's answers, before and after its own attack without a budget."
    return Panels("Answers by network", [charts], 2.8, caption=caption)


def _transfer(found: _Found) -> Panels:
    budgets, tables = sorted({key[1] for key in found} - {0}), []
    images = len(found["clean", 0, "optical"]["answers"])
    for budget in budgets:
        keys = [(source, 0 if source == "clean" else budget) for source in _SOURCES]
        shares = np.array([[found[*key, v]["accuracy"] for v in _NETWORKS] for key in keys])
        tables.append(
            Cells(
                "No budget" if budget == budgets[-1] else f"{budget} flips",
                shares,
                list(_SOURCES.values()),
                list(_NETWORKS.values()),
                [[accuracy_text(one, images).replace(" ", "\n") for one in row] for row in shares],
                x_label="Classified by",
                y_label="Attack made on",
                limits=(0, 1),
            )
        )
    caption = "How the attacks transfer: accuracy and its 95 % interval."
    return Panels("Attack transfer", [tables], caption=caption)


def _examples(sets: Rows) -> Panels:
    chosen = [sets[0], *(r for r in sets[-len(_SOURCES) + 1 :] if r["source"] in _NETWORKS)]
    grid = [
        [Picture(_SOURCES[row["source"]], row["images"][index], colours="gray") for row in chosen]
        for index in np.unique(sets[0]["classes"], return_index=True)[1]
    ]
    caption = "The first image of each class, under each attack without a budget."
    return Panels("Attacked examples", grid, 1.5, caption=caption)

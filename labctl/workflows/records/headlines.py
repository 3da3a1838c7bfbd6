"""The one number by which a run is judged, and the ways of reading it that runs share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from labctl.core.intervals import accuracy_text
from labctl.runs import Record
from labctl.workflows.result import heading_of

SHARE = "share"


@dataclass(frozen=True)
class Headline:
    """A number with its name and its unit."""

    name: str
    value: float
    # `SHARE` for a fraction from 0 to 1.
    unit: str = SHARE
    # The number of images behind an accuracy, if it is known.
    images: int | None = None

    def __str__(self) -> str:
        if self.unit != SHARE:
            return f"{self.name} {self.value:.3g} {self.unit}".rstrip()
        figure = accuracy_text(self.value, self.images) if self.images else f"{self.value:.1%}"
        return f"{self.name} {figure}"


def compared(name: str, comparison: Mapping[str, Any]) -> Headline:
    """The accuracy in a stored `Comparison`: the bench's, if there was one."""
    scores = comparison["bench"] or comparison["model"]
    return Headline(name, scores["accuracy"], images=scores["images"])


def validation_accuracy(record: Record) -> Headline:
    """Of the model that the run made."""
    return _of_split(record, "validation", record.detail["history"]["validation_accuracy"])


def last_stage_accuracy(record: Record) -> Headline:
    """Of the ensemble that the run made."""
    return _of_split(record, "test", record.detail["history"]["stages"][-1]["test_accuracy"])


def last_value(table: str, field: str, name: str, unit: str = "") -> Callable[[Record], Headline]:
    """Reads a field of a table's last row, or the largest element if that is a vector."""

    def read(record: Record) -> Headline:
        return Headline(name, float(np.max(record.rows(table, [field])[-1][field])), unit)

    return read


def first_accuracy(record: Record) -> Headline:
    """For a user's routine: the first accuracy in a result that is a mapping or a dataclass."""
    key = [key for key in record.detail if key.endswith("accuracy")][0]  # noqa: RUF015
    return of_field(record, key, is_share=0 <= float(record.detail[key]) <= 1)


def of_field(record: Record, key: str, is_share: bool) -> Headline:
    """One field of the run's result."""
    name, value = heading_of(key), float(record.detail[key])
    if not is_share:
        return Headline(name, value, "")
    images = record.detail.get("images")
    return Headline(name, value, images=images if isinstance(images, int) else None)


def _of_split(record: Record, split: str, accuracy: float) -> Headline:
    rows = [row for row in record.rows("Answered", ["split", "classes"]) if row["split"] == split]
    images = len(rows[-1]["classes"]) if rows else None
    return Headline(f"{split.capitalize()} accuracy", accuracy, images=images)

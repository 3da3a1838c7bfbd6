"""What the makers of tidy tables share. Such a table has one row for each observation."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

Row = dict[str, Any]
# Rows by the name of their table.
Tables = Mapping[str, Iterable[Row]]


def scalars(rows: list[Row]) -> list[Row]:
    """The rows without their arrays."""
    return [{k: v for k, v in row.items() if not isinstance(v, np.ndarray)} for row in rows]


def unrolled(rows: list[Row], count: str = "", **vectors: str) -> Iterator[Row]:
    """A row for each element of the `vectors`, under their new headings, numbered as `count`."""
    for row, shared in zip(rows, scalars(rows), strict=True):
        columns = zip(*(row[name].tolist() for name in vectors.values()), strict=True)
        for number, values in enumerate(columns):
            yield (
                shared
                | ({count: number} if count else {})
                | dict(zip(vectors, values, strict=True))
            )

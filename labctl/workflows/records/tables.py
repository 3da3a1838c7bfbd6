"""A record as tidy tables: one row for each observation, with labels and units."""

from collections.abc import Iterable

import numpy as np

from labctl.reports.table_rows import Row
from labctl.runs import Record
from labctl.runs.contents import labels_of, plane_names
from labctl.runs.opening import reading
from labctl.runs.tables import field_names
from labctl.workflows.records.declared import run_kind_of

# Fields whose names lack their unit.
_HEADINGS = {"mean_rate": "mean_rate_counts_per_s", "detector_powers": "counts_per_s_on_detector"}
_PER_LABEL = {"accuracy_per_class": "accuracy", "weights": "weight"}
# In a tidied table, these arrays are numbers for each image, and not pictures.
_NOT_PICTURES = ("powers", "scores", "merit")


def tables_of(record: Record) -> dict[str, list[Row]]:
    """By name, which is that of the record's own table unless that gives several."""
    tidy, stored = _tidied(record), _fields(record, pictures=False)
    found = {name: record.rows(name, fields) for name, fields in stored.items() if name not in tidy}
    planes, labels = plane_names(record), labels_of(record)
    tables = {
        name: [_plain(row, planes, labels) for row in rows] for name, rows in (found | tidy).items()
    }
    return {name: rows for name, rows in tables.items() if rows}


def pictures_in(record: Record) -> dict[str, list[str]]:
    """The fields that no table can hold, by their kind of event."""
    tidy = _tidied(record)
    found = {
        name: [one for one in fields if name not in tidy or one not in _NOT_PICTURES]
        for name, fields in _fields(record, pictures=True).items()
    }
    return {name: fields for name, fields in found.items() if fields}


def _tidied(record: Record) -> dict[str, Iterable[Row]]:
    tidiers = run_kind_of(record.routine).tables
    return {name: rows for tidy in tidiers for name, rows in tidy(record).items()}


def _fields(record: Record, pictures: bool) -> dict[str, list[str]]:
    """Naming the fields spares us from reading gigabytes of frames."""
    with reading(record.path) as file:
        tables = {name: file["events"][name] for name, count in record.row_counts.items() if count}
        return {
            name: [field for field in field_names(table) if (table[field].ndim > 2) == pictures]
            for name, table in tables.items()
        }


def _plain(row: Row, planes: list[str], labels: list[str]) -> Row:
    """With a name beside each index, and a column for each element of a vector."""
    cells: Row = {}
    for name, value in row.items():
        if not isinstance(value, np.ndarray):
            cells[_HEADINGS.get(name, name)] = value
        elif name in _PER_LABEL and len(value) == len(labels):
            pairs = zip(labels, value.tolist(), strict=True)
            cells |= {f"{_PER_LABEL[name]}_{label}": item for label, item in pairs}
        else:
            heading = _HEADINGS.get(name, name)
            ends = ("y", "x") if name == "axis_px" else range(len(value))
            cells |= {
                f"{heading}_{end}": item for end, item in zip(ends, value.tolist(), strict=False)
            }
        for index_name, heading, names in (
            ("slm", "plane", planes),
            ("true_class", "label", labels),
        ):
            if name == index_name and isinstance(value, int) and 0 <= value < len(names):
                cells.setdefault(heading, names[value])
    return cells

"""A record as tidy tables: one row for each observation, with labels and units."""

import json
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from labctl.reports import predictions
from labctl.reports.predictions import Row
from labctl.runs import Record
from labctl.runs.contents import flattened, labels_of, plane_names
from labctl.runs.opening import reading
from labctl.runs.tables import field_names

Tables = dict[str, Iterable[Row]]
# Fields whose names lack their unit.
_HEADINGS = {"mean_rate": "mean_rate_counts_per_s", "detector_powers": "counts_per_s_on_detector"}
_PER_LABEL = {"accuracy_per_class": "accuracy", "weights": "weight"}
_ERRORS = {"amplitude": "amplitude_error", "phase_rad": "phase_error_rad"}
# These tables' arrays are numbers for each image, and not pictures.
_NOT_PICTURES = ("powers", "scores", "merit")


def tables_of(record: Record) -> dict[str, list[Row]]:
    """By name, which is that of the record's own table unless that gives several."""
    found: Tables = {}
    for name, fields in _fields(record, pictures=False).items():
        rows = record.rows(name, fields)
        # A user's own event may have the name of one of ours.
        ours = name in _TIDY and _TIDY[name][0] in fields
        found |= _TIDY[name][1](record, rows) if ours else {name: rows}
    planes, labels = plane_names(record), labels_of(record)
    tables = {name: [_plain(row, planes, labels) for row in rows] for name, rows in found.items()}
    return {name: rows for name, rows in tables.items() if rows}


def pictures_in(record: Record) -> dict[str, list[str]]:
    """The fields that no table can hold, by their kind of event."""
    found = {
        name: [one for one in fields if name not in _TIDY or one not in _NOT_PICTURES]
        for name, fields in _fields(record, pictures=True).items()
    }
    return {name: fields for name, fields in found.items() if fields}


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


def _scalars(rows: list[Row]) -> list[Row]:
    return [{k: v for k, v in row.items() if not isinstance(v, np.ndarray)} for row in rows]


def _unrolled(rows: list[Row], count: str = "", **vectors: str) -> Iterator[Row]:
    """A row for each element of the `vectors`, under their new headings, numbered as `count`."""
    for row, shared in zip(rows, _scalars(rows), strict=True):
        columns = zip(*(row[name].tolist() for name in vectors.values()), strict=True)
        for number, values in enumerate(columns):
            yield (
                shared
                | ({count: number} if count else {})
                | dict(zip(vectors, values, strict=True))
            )


def _curves(record: Record, rows: list[Row]) -> Tables:
    curves: dict[tuple[int, int], Row] = {}
    samples = []
    for row in rows:
        slm, quantity = row["slm"], row["quantity"]
        for grey, pair in enumerate(
            zip(row["values"].tolist(), row["errors"].tolist(), strict=True)
        ):
            level = curves.setdefault((slm, grey), {"slm": slm, "grey": grey})
            level |= zip((quantity, _ERRORS.get(quantity, "error")), pair, strict=True)
        sampled = zip(row["sampled_greys"].tolist(), row["samples"].tolist(), strict=True)
        samples += [{"slm": slm, "grey": round(grey), quantity: value} for grey, value in sampled]
    return {"CurveFound": curves.values(), "CurveSamples": samples}


def _alignment(record: Record, rows: list[Row]) -> Tables:
    found = json.loads(rows[-1]["alignment"])
    planes = zip(found.pop("panels"), found.pop("gaps_m"), strict=True)

    def cells(values: Row) -> Iterator[tuple[str, Any]]:
        for name, value in flattened(values):
            if not isinstance(value, list):
                yield name, value
                continue
            ends = ("y", "x") if len(value) == 2 else range(len(value))
            yield from ((f"{name}.{end}", item) for end, item in zip(ends, value, strict=True))

    each = [
        {"slm": slm, "gap_behind_m": gap_m, **dict(cells(pose))}
        for slm, (pose, gap_m) in enumerate(planes)
    ]
    return {"AlignmentFound": [rows[-1] | dict(cells(found))], "AlignedPlanes": each}


def _angles(record: Record, rows: list[Row]) -> Tables:
    merits = []
    for row in record.rows("AnglesChosen"):
        period_deg, heading = (90, "phase_range_rad") if row["slm"] else (180, "contrast_score")
        step_deg = np.divide((period_deg, 180), row["merit"].shape)
        for place, merit in np.ndenumerate(row["merit"]):
            angles = zip(("before_deg", "analyser_deg"), (step_deg * place).tolist(), strict=True)
            merits.append({"slm": row["slm"], **dict(angles), heading: float(merit)})
    return {"AnglesChosen": rows, "AngleMerits": merits}


def _detectors(record: Record, rows: list[Row]) -> Tables:
    labels, sides = labels_of(record), ("top", "left", "height", "width")
    found = []
    for row in rows:
        boxes = row["detectors_on_sensor"].reshape(-1, 4).tolist()
        for index, box in enumerate(boxes):
            named = {"label": labels[index]} if len(boxes) == len(labels) else {}
            place = {f"{side}_camera_px": px for side, px in zip(sides, box, strict=True)}
            found.append({"time_s": row["time_s"], "detector": index, **named, **place})
    return {"Deployed": found}


def _rounds(record: Record, rows: list[Row]) -> Tables:
    chosen = record.row_counts.get("MemberChosen")
    if record.routine == "prune" and record.status == "completed":
        chosen = len(record.detail["members"])
    return {"PruningRound": [row | {"chosen": row["size"] == chosen} for row in rows]}


def _ensemble_readings(record: Record, rows: list[Row]) -> Tables:
    members = record.header["parameters"]["ensemble"]["members"]
    found = _scalars(rows)
    for cells, row in zip(found, rows, strict=True):
        for (member, detector), power in np.ndenumerate(row["powers"].reshape(members, -1)):
            cells[f"member_{member}_detector_{detector}_counts_per_s"] = float(power)
    return {"EnsembleRead": found}


# For each table that is not tidy as it is stored: a field that it has, and its tidy tables.
_TIDY: dict[str, tuple[str, Callable[[Record, list[Row]], Tables]]] = {
    "Predicted": ("classes", lambda record, _: {}),
    "Crafted": ("classes", lambda record, _: {}),
    "Answered": ("answers", lambda record, _: {"Answered": predictions.answered(record)}),
    "Shown": ("flips", lambda record, _: {"Shown": predictions.shown(record)}),
    "Queried": ("first_frame", lambda record, _: {"Queried": predictions.queried(record)}),
    "CurvePowers": ("place", lambda record, _: {"CurvePowers": predictions.curve_answers(record)}),
    "Transferred": (
        "victim",
        lambda record, rows: {
            "Transferred": _scalars(rows),
            "TransferredAnswers": predictions.transferred(record),
        },
    ),
    "EnsembleRead": ("true_class", _ensemble_readings),
    "PruningRound": ("size", _rounds),
    "Deployed": ("detectors_on_sensor", _detectors),
    "CurveFound": ("sampled_greys", _curves),
    "AlignmentFound": ("alignment", _alignment),
    "AnglesChosen": ("analyser_deg", _angles),
    "PowerSample": (
        "readings_w",
        lambda _, rows: {"PowerSample": _unrolled(rows, "reading", power_w="readings_w")},
    ),
    "StripeSweep": (
        "contrasts",
        lambda _, rows: {
            "StripeSweep": _unrolled(rows, grey="greys", contrast_counts_per_s="contrasts")
        },
    ),
    "InputPhaseFound": (
        "tried_rad",
        lambda _, rows: {
            "InputPhaseFound": _scalars(rows),
            "InputPhaseTried": _unrolled(
                [{key: row[key] for key in ("tried_rad", "errors")} for row in rows],
                phase_rad="tried_rad",
                rms_error_share="errors",
            ),
        },
    ),
    "DriftChecked": (
        "moved_px",
        lambda _, rows: {"DriftChecked": _unrolled(rows, "slm", moved_px="moved_px")},
    ),
}

"""Tables with a row for each image that was classified."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from labctl.reports.table_rows import Row, Tables, scalars
from labctl.runs import Record
from labctl.runs.contents import labels_of, model_in

_UNITS = {"model": "share_of_laser", "bench": "counts_per_s"}


def predictions(record: Record) -> list[Row]:
    """`image`, `label`, `model_answer` and any `bench_answer`, and then the powers.

    An image that the bench did not read, or read while it was suspect, has no bench's answer.
    """
    if not record.row_counts.get("Predicted"):
        return [row for row in _answers(record) if row.pop("split") == "test"]
    labels, rows = labels_of(record), []
    sets, fields = (
        record.rows("Predicted"),
        ("condition", "index", "powers", "time_s", "exposure_s"),
    )
    measured = {(row["condition"], row["index"]): row for row in record.rows("Measured", fields)}
    suspect = {(row["task"], row["index"]) for row in record.rows("SuspectReading")}
    on_bench = "nature" in record.header
    headings = {place: _power_headings(record, place, f"{place}_") for place in _UNITS}
    for predicted in sets:
        condition = predicted["condition"]
        for index, powers in enumerate(predicted["powers"]):
            row: Row = {"image": index, "label": labels[int(predicted["classes"][index])]}
            row["model_answer"], read = labels[powers.argmax()], measured.get((condition, index))
            if on_bench:
                row["bench_answer"] = read and labels[read["powers"].argmax()]
            if len(sets) > 1 or condition != "clean":
                row["condition"] = condition
            row |= zip(headings["model"], powers.tolist(), strict=True)
            if read:
                row |= zip(headings["bench"], read["powers"].tolist(), strict=True)
                row |= {key: read[key] for key in ("exposure_s", "time_s")}
            if on_bench:
                doubted = (f"Classifying {condition} images", index) in suspect
                row["bench_reading"] = "good" if read else "suspect" if doubted else "not taken"
            rows.append(row)
    return rows


def answered(record: Record) -> Tables:
    """The answers of a model that the run made."""
    return {"Answered": _answers(record)}


def classified(record: Record) -> Tables:
    """The model's answers are in `predictions`, beside the bench's."""
    return {"Predicted": []}


def attacked(record: Record) -> Tables:
    """What the attack changed and asked for each image, and the answers at each budget."""
    return {
        "Shown": _shown(record),
        "Queried": _queried(record),
        "CurvePowers": _curve_answers(record),
        "CurvePoint": (row | _budget(row) for row in record.rows("CurvePoint")),
    }


def transferred(record: Record) -> Tables:
    """Each network's answers to the attacks on each."""
    return {
        "Crafted": [],
        "Transferred": scalars(record.rows("Transferred")),
        "TransferredAnswers": _transferred(record),
    }


def detectors(record: Record) -> Tables:
    """Where the detectors lay on the camera."""
    labels, sides = labels_of(record), ("top", "left", "height", "width")
    found = []
    for row in record.rows("Deployed", ("time_s", "detectors_on_sensor")):
        boxes = row["detectors_on_sensor"].reshape(-1, 4).tolist()
        for index, box in enumerate(boxes):
            named = {"label": labels[index]} if len(boxes) == len(labels) else {}
            place = {f"{side}_camera_px": px for side, px in zip(sides, box, strict=True)}
            found.append({"time_s": row["time_s"], "detector": index, **named, **place})
    return {"Deployed": found}


def ensemble_readings(record: Record) -> Tables:
    """Every member's detectors, for each image."""
    members, rows = model_in(record)["members"], record.rows("EnsembleRead")
    found = scalars(rows)
    for cells, row in zip(found, rows, strict=True):
        for (member, detector), power in np.ndenumerate(row["powers"].reshape(members, -1)):
            cells[f"member_{member}_detector_{detector}_counts_per_s"] = float(power)
    return {"EnsembleRead": found}


OF_A_CLASSIFICATION = (classified, detectors)
OF_AN_ATTACK = (*OF_A_CLASSIFICATION, attacked)


def _answers(record: Record) -> list[Row]:
    labels, sets = labels_of(record), record.rows("Answered")
    rows: dict[tuple[str, int], Row] = {}
    for found in sets:
        pairs = zip(found["classes"].astype(int), found["answers"].astype(int), strict=True)
        for index, (true, answer) in enumerate(pairs):
            start = {"split": found["split"], "image": index, "label": labels[true]}
            row = rows.setdefault((found["split"], index), start)
            row[f"{found['by']}_answer"] = labels[answer]
    for found in sets:
        headings = [f"{found['by']}_score_{label}" for label in labels]
        for index, scores in enumerate(found["scores"].tolist()):
            rows[found["split"], index] |= zip(headings, scores, strict=True)
    return list(rows.values())


def _budget(row: Row) -> dict[str, float]:
    """A record keeps it as a real number, for radians' sake. A count is written as a whole one."""
    return {"budget": int(row["budget"]) if row["budget"] % 1 == 0 else row["budget"]}


def _curve_answers(record: Record) -> Iterator[Row]:
    labels = labels_of(record)
    for point in record.rows("CurvePowers"):
        shared = _budget(point) | {key: point[key] for key in ("condition", "place")}
        headings = _power_headings(record, point["place"])
        for index, powers in enumerate(point["powers"]):
            row = _image(labels, point["classes"], index) | {"answer": labels[powers.argmax()]}
            yield shared | row | dict(zip(headings, powers.tolist(), strict=True))


def _shown(record: Record) -> Iterator[Row]:
    labels = labels_of(record)
    for found in record.rows("Shown", ("condition", "budget", "classes", "flips", "frames")):
        shared = {"condition": found["condition"]} | _budget(found)
        for index in range(len(found["classes"])):
            costs = {key: int(found[key][index]) for key in ("flips", "frames")}
            yield shared | _image(labels, found["classes"], index) | costs


def _queried(record: Record) -> Iterator[Row]:
    headings = _power_headings(record, "bench" if "nature" in record.header else "model")
    for found in record.rows("Queried", ("time_s", "budget", "index", "first_frame", "powers")):
        shared = {"time_s": found["time_s"], **_budget(found), "image": found["index"]}
        for frame, powers in enumerate(found["powers"].tolist(), found["first_frame"]):
            yield shared | {"frame": frame} | dict(zip(headings, powers, strict=True))


def _transferred(record: Record) -> Iterator[Row]:
    labels, sets = labels_of(record), record.rows("Crafted", ["classes"])
    for found in record.rows("Transferred"):
        shared = {key: found[key] for key in ("source", "budget", "victim")}
        for index, answer in enumerate(found["answers"].astype(int)):
            yield shared | _image(labels, sets[0]["classes"], index) | {"answer": labels[answer]}


def _power_headings(record: Record, place: str, prefix: str = "") -> list[str]:
    """One for each label. Only a plain model's figures are powers, and have a unit."""
    model = model_in(record)
    plain = len(model["detectors"]) == len(model["labels"])
    if not plain or model.get("members") or model.get("readout"):
        return [f"{prefix}score_{label}" for label in model["labels"]]
    return [f"{prefix}power_{label}_{_UNITS[place]}" for label in model["labels"]]


def _image(labels: Sequence[str], classes: Any, index: int) -> Row:
    return {"image": index, "label": labels[int(classes[index])]}

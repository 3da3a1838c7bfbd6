"""Tables with a row for each image that was classified."""

from collections.abc import Iterator, Sequence
from typing import Any

from labctl.runs import Record
from labctl.runs.contents import labels_of, model_in

Row = dict[str, Any]
_UNITS = {"model": "share_of_laser", "bench": "counts_per_s"}


def predictions(record: Record) -> list[Row]:
    """`image`, `label`, `model_answer` and any `bench_answer`, and then the powers.

    An image that the bench did not read, or read while it was suspect, has no bench's answer.
    """
    if not record.row_counts.get("Predicted"):
        return [row for row in answered(record) if row.pop("split") == "test"]
    labels, rows = labels_of(record), []
    sets, fields = (
        record.rows("Predicted"),
        ("condition", "index", "powers", "time_s", "exposure_s"),
    )
    measured = {(row["condition"], row["index"]): row for row in record.rows("Measured", fields)}
    suspect = {(row["task"], row["index"]) for row in record.rows("SuspectReading")}
    on_bench = "nature" in record.header
    headings = {place: power_headings(record, place, f"{place}_") for place in _UNITS}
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


def answered(record: Record) -> list[Row]:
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


def curve_answers(record: Record) -> Iterator[Row]:
    labels = labels_of(record)
    for point in record.rows("CurvePowers"):
        shared = {key: point[key] for key in ("budget", "condition", "place")}
        headings = power_headings(record, point["place"])
        for index, powers in enumerate(point["powers"]):
            row = _image(labels, point["classes"], index) | {"answer": labels[powers.argmax()]}
            yield shared | row | dict(zip(headings, powers.tolist(), strict=True))


def shown(record: Record) -> Iterator[Row]:
    labels = labels_of(record)
    for found in record.rows("Shown", ("condition", "budget", "classes", "flips", "frames")):
        shared = {key: found[key] for key in ("condition", "budget")}
        for index in range(len(found["classes"])):
            costs = {key: int(found[key][index]) for key in ("flips", "frames")}
            yield shared | _image(labels, found["classes"], index) | costs


def queried(record: Record) -> Iterator[Row]:
    headings = power_headings(record, "bench" if "nature" in record.header else "model")
    for found in record.rows("Queried", ("time_s", "budget", "index", "first_frame", "powers")):
        shared = {"time_s": found["time_s"], "budget": found["budget"], "image": found["index"]}
        for frame, powers in enumerate(found["powers"].tolist(), found["first_frame"]):
            yield shared | {"frame": frame} | dict(zip(headings, powers, strict=True))


def transferred(record: Record) -> Iterator[Row]:
    labels, sets = labels_of(record), record.rows("Crafted", ["classes"])
    for found in record.rows("Transferred"):
        shared = {key: found[key] for key in ("source", "budget", "victim")}
        for index, answer in enumerate(found["answers"].astype(int)):
            yield shared | _image(labels, sets[0]["classes"], index) | {"answer": labels[answer]}


def power_headings(record: Record, place: str, prefix: str = "") -> list[str]:
    """One for each label. Only a plain model's figures are powers, and have a unit."""
    model = model_in(record)
    plain = len(model["detectors"]) == len(model["labels"])
    if not plain or model.get("members") or model.get("readout"):
        return [f"{prefix}score_{label}" for label in model["labels"]]
    return [f"{prefix}power_{label}_{_UNITS[place]}" for label in model["labels"]]


def _image(labels: Sequence[str], classes: Any, index: int) -> Row:
    return {"image": index, "label": labels[int(classes[index])]}

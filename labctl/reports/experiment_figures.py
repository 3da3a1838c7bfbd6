"""Figures of training and of classification."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core.intervals import accuracy_text
from labctl.models.scores import Comparison, Scores
from labctl.reports.charts import (
    BLUE,
    ORANGE,
    Bars,
    Cells,
    Chart,
    Drawing,
    Panels,
    Picture,
    Rows,
    Series,
    accuracies,
    column,
    grey_picture,
    light_picture,
    percent_interval,
)
from labctl.runs import Record
from labctl.runs.contents import labels_of, model_in

_MOST_EXAMPLES = 4
_FLIPPED = (255, 140, 26)


def descent_loss(steps: Rows) -> Chart:
    """The loss of each step, from rows of `TrainingStep` or `EnsembleStep`."""
    series = [
        Series(name, column(rows, "step"), column(rows, "loss"), **look)
        for name, rows, look in _stages(steps)
    ]
    return Chart("Loss against step", "Step", "Loss", series)


def descent_accuracy(steps: Rows, batch: int | None = None) -> Chart:
    """The accuracy on each step's `batch` of images. Steps on the basis have no interval."""
    series = []
    for name, rows, look in _stages(steps):
        images = batch if rows[0].get("exact", True) else None
        series.append(
            accuracies(name, column(rows, "step"), column(rows, "accuracy"), images, **look)
        )
    return Chart("Accuracy against step", "Step", "Accuracy (%)", series)


def confusion(title: str, counts: NDArray[Any], labels: Sequence[str]) -> Cells:
    """The `counts` (true label, answer), under a title that gains their accuracy."""
    title = f"{title}\n{accuracy_text(counts.trace() / counts.sum(), counts.sum())}"
    return Cells(title, counts, labels, labels, counts.tolist(), "Images", "Answer", "True label")


def label_shares(labels: Sequence[str], powers: Mapping[str, NDArray[Any] | None]) -> Bars:
    """Each label's share of the light, in each place that has `powers`."""
    lit = {place: np.maximum(one, 0) for place, one in powers.items() if one is not None}
    shares = {place: 100 * one / max(one.sum(), 1e-30) for place, one in lit.items()}
    return Bars("Share of each label", labels, "Share (%)", shares, upright=True, most=100)


def with_flips(levels: NDArray[np.uint8], clean: NDArray[np.uint8] | None) -> NDArray[np.uint8]:
    """An input in red, green and blue, with the pixels that differ from `clean` in orange."""
    colours = np.repeat(levels[..., None], 3, axis=-1)
    if clean is not None:
        colours[levels != clean] = _FLIPPED
    return colours


def corrections(stages: Mapping[str, Comparison]) -> Bars:
    """Accuracy on the same images after each stage."""
    count = len(next(iter(stages.values())).model.classes)
    shares = {
        "Model": np.array([stage.model.accuracy for stage in stages.values()]),
        "Bench": np.array([stage.accuracy for stage in stages.values()]),
    }
    caption = f"Accuracy after each correction, on the first {count} test images"
    return Bars(
        "Accuracy after each correction",
        list(stages),
        "Accuracy (%)",
        {place: 100 * one for place, one in shares.items()},
        {place: percent_interval(one, count) for place, one in shares.items()},
        caption=f"{caption}, with 95 % intervals.",
    )


def batch_of(record: Record) -> int | None:
    """The number of images in each step of a descent."""
    given = record.header["parameters"]
    batch = (given.get("settings") or given.get("schedule") or {}).get("batch")
    return min(batch, given.get("images", {}).get("images", batch)) if batch else None


def scores_in(record: Record) -> dict[tuple[str, str], Scores]:
    """By condition and place, which is "model" or the bench's nature."""
    measured, found = record.rows("Measured", ("condition", "true_class", "powers")), {}
    for row in record.rows("Predicted"):
        condition = row["condition"]
        found[condition, "model"] = Scores(row["classes"].astype(int), row["powers"])
        if mine := [r for r in measured if r["condition"] == condition]:
            scores = Scores(column(mine, "true_class"), column(mine, "powers"))
            found[condition, f"{record.header['nature']} bench"] = scores
    for row in record.rows("Answered") if not found else ():
        if row["by"] in ("model", "bench"):
            place = "model" if row["by"] == "model" else f"{record.header['nature']} bench"
            found[row["split"], place] = Scores(row["classes"].astype(int), row["scores"])
    return found


def training(record: Record) -> Iterator[Drawing]:
    """The progress of a descent, and the masks that it ended with."""
    # Only the records of earlier releases have these steps.
    if steps := record.rows("FineTuningStep"):
        series = [
            Series(place.capitalize(), column(steps, "step"), column(steps, f"{place}_loss"))
            for place in ("model", "bench")
        ]
        caption = "The loss of each step's own few images, predicted and measured."
        yield Chart("Fine-tuning loss", "Step", "Loss", series, caption=caption)
    if steps := record.rows("TrainingStep"):
        charts = [descent_loss(steps), descent_accuracy(steps, batch_of(record))]
        caption = "Progress on each step's own training images."
        yield Panels("Training progress", [charts], caption=caption)
    if masks := record.rows("MasksUpdated"):
        layers = [grey_picture(f"Layer {n}", mask) for n, mask in enumerate(masks[-1]["levels"], 1)]
        caption = "The masks, from grey 0 in black to 255 in white."
        yield Panels("Masks", [layers], 3, caption=caption)


def readout(record: Record) -> Iterator[Bars]:
    """How much of a model's work its read-out does."""
    if "readout" not in (model := model_in(record)):
        return
    shares = {
        "Blank masks": model["history"].get("untrained_optics_validation_accuracy"),
        "Trained masks": model["history"].get("validation_accuracy"),
    }
    names = [f"{name} (not known)" if share is None else name for name, share in shares.items()]
    values = {"": 100 * np.array(list(shares.values()), float)}
    caption = (
        f"This model is not all optical. The computer does {model['readout']['multiply_adds']:,} "
        f"multiply-adds for each image, on the light of {len(model['detectors'])} detectors. The "
        "same read-out behind blank masks shows what it can do without trained optics."
    )
    label = "Validation accuracy in the model (%)"
    yield Bars("Read-out", names, label, values, most=112, caption=caption)


def confusions(record: Record) -> Iterator[Panels]:
    """A confusion matrix for each condition, in the model and on the bench."""
    tables = {
        key: confusion(", ".join(key).capitalize(), scores.confusion, labels_of(record))
        for key, scores in scores_in(record).items()
    }
    conditions, places = (list(dict.fromkeys(key[i] for key in tables)) for i in (0, 1))
    grid = [[tables.get((condition, place)) for condition in conditions] for place in places]
    caption = "Confusion matrices, in numbers of images, and accuracies with 95 % intervals."
    if tables:
        # Model and bench stand side by side, unless there are several conditions to go across.
        grid = grid if len(conditions) > 1 else [list(tables.values())]
        yield Panels("Confusion matrices", grid, caption=caption)


def patterns(record: Record) -> Iterator[Panels]:
    """Some inputs of each condition, with the light that they gave."""
    if not (examples := record.rows("Example")):
        return
    model, scores = record.header["parameters"]["model"], scores_in(record)
    boxes = np.array(model["detectors"]) - (*model["view"][:2], 0, 0)
    measured = {(row["condition"], row["index"]): row for row in record.rows("Measured")}
    clean = {row["index"]: row["shown"] for row in examples if row["condition"] == "clean"}
    if model["input_mode"] != "binary":  # Nearly every pixel changes a little.
        clean = {}
    for condition in dict.fromkeys(row["condition"] for row in examples):
        predicted, grid = scores[condition, "model"], []
        for row in [row for row in examples if row["condition"] == condition][:_MOST_EXAMPLES]:
            index, shown = row["index"], row["shown"]
            title = f"Input: {model['labels'][predicted.classes[index]]}"
            if flips := np.count_nonzero(shown != clean.get(index, shown)):
                title += f", {flips} flips"
            line: list[Drawing] = [Picture(title, with_flips(shown, clean.get(index)))]
            line.append(light_picture("Model", row["pattern"], boxes))
            powers = {"Model": predicted.powers[index]}
            if seen := measured.get((condition, index)):
                line.append(light_picture("Bench", seen["pattern"], boxes))
                powers["Bench"] = seen["powers"]
            grid.append([*line, replace(label_shares(model["labels"], powers), title="")])
        flipped = " Flipped pixels are orange." if clean and condition != "clean" else ""
        caption = f"{condition.capitalize()}: the first image of each class.{flipped}"
        yield Panels(f"Examples {condition}", grid, 2, caption=caption)


def raw_frames(record: Record) -> Iterator[Panels]:
    """What the camera itself saw."""
    pictures = [
        Picture(
            row["condition"].capitalize(),
            row["counts"],
            limits=(row["counts"].min(), np.percentile(row["counts"], 99.95)),
            boxes=record.rows("Deployed")[-1]["detectors_on_sensor"].reshape(-1, 4),
        )
        for row in record.rows("RawFrame")
    ]
    if pictures:
        caption = "The camera's own frame for the first image, with the detectors."
        yield Panels("Camera frames", [pictures], caption=caption)


def _stages(steps: Rows) -> Iterator[tuple[str, Rows, dict[str, Any]]]:
    """The name, the steps and the look of each stage. An ensemble's descent has only one."""
    stages = {None: ("", BLUE, ""), False: ("On the basis", BLUE, ""), True: ("Exact", ORANGE, ".")}
    for exact, (name, colour, marker) in stages.items():
        if rows := [row for row in steps if row.get("exact") == exact]:
            yield name, rows, {"colour": colour, "marker": marker}

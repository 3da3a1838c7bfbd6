"""Figures of training, classification and attacks."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from labctl.core.intervals import accuracy_text
from labctl.models.scores import Comparison, Scores
from labctl.reports.canvas import (
    CaptionedFigure,
    accuracy_line,
    cells,
    fitted,
    grid,
    name_ticks,
    picture,
    room_in,
    styled,
    whiskers,
)
from labctl.runs import Record
from labctl.runs.contents import labels_of

Row = dict[str, Any]
_MOST_EXAMPLES = 4


def training(record: Record) -> Iterator[CaptionedFigure]:
    if steps := record.rows("TrainingStep"):
        figure, axes = grid(1, 2, (4, 2.4))
        for exact, label in ((False, "On the basis"), (True, "Exact")):
            if rows := [row for row in steps if row["exact"] == exact]:
                x, losses, shares = ([r[key] for r in rows] for key in ("step", "loss", "accuracy"))
                look: Row = {"markersize": 3, "label": label, "color": f"C{exact:d}"}
                axes[0, 0].plot(x, losses, ".-", **look)
                accuracy_line(
                    axes[0, 1], x, shares, batch_of(record) if exact else None, ".-", **look
                )
        axes[0, 0].set(xlabel="Step", ylabel="Loss")
        axes[0, 1].set(xlabel="Step", ylabel="Accuracy (%)")
        axes[0, 0].legend()
        yield CaptionedFigure(
            figure, "Progress on each step's own training images.", "training progress"
        )
    if masks := record.rows("MasksUpdated"):
        figure, axes = grid(1, len(masks[-1]["levels"]), (3, 3.1))
        for layer, (axis, mask) in enumerate(zip(axes[0], masks[-1]["levels"], strict=True), 1):
            picture(axis, mask, f"Layer {layer}", vmin=0, vmax=255)
        yield CaptionedFigure(figure, "The masks, from grey 0 in black to 255 in white.", "masks")


def fine_tuning(record: Record) -> Iterator[CaptionedFigure]:
    if steps := record.rows("FineTuningStep"):
        figure, axes = grid(1, 1, (4.5, 2.4))
        for place in ("model", "bench"):
            losses = [row[f"{place}_loss"] for row in steps]
            axes[0, 0].plot([row["step"] for row in steps], losses, ".-", label=place.capitalize())
        axes[0, 0].set(xlabel="Step", ylabel="Loss")
        axes[0, 0].legend()
        yield CaptionedFigure(
            figure,
            "The loss of each step's own few images, predicted and measured.",
            "fine-tuning loss",
        )


def batch_of(record: Record) -> int | None:
    """The number of images in each step of a descent."""
    given = record.header["parameters"]
    batch = (given.get("settings") or given.get("schedule") or {}).get("batch")
    return batch and min(batch, given.get("images", {}).get("images", batch))


@styled()
def corrections(stages: Mapping[str, Comparison]) -> CaptionedFigure:
    """Accuracy on the same images after each stage."""
    figure, axes = grid(1, 1, (7.5, 2.8))
    axis, places = axes[0, 0], np.arange(len(stages))
    count = len(next(iter(stages.values())).model.classes)
    in_model = np.array([stage.model.accuracy for stage in stages.values()])
    on_bench = np.array([stage.accuracy for stage in stages.values()])
    for offset, name, shares in ((-0.2, "Model", in_model), (0.2, "Bench", on_bench)):
        errors = whiskers(shares, count)
        bars = axis.bar(places + offset, 100 * shares, 0.4, yerr=errors, capsize=2, label=name)
        axis.bar_label(bars, fmt="%.0f")
    axis.set_xticks(places, list(stages))
    axis.set(ylabel="Accuracy (%)", ylim=(0, 110))
    figure.legend(loc="outside right upper")
    caption = f"Accuracy after each correction, on the first {count} test images"
    return CaptionedFigure(
        figure, f"{caption}, with 95 % intervals.", "accuracy after each correction"
    )


def scores_in(record: Record) -> dict[tuple[str, str], Scores]:
    """By condition and place, which is "model" or the bench's nature."""
    measured, found = record.rows("Measured", ("condition", "true_class", "powers")), {}
    for row in record.rows("Predicted"):
        condition = row["condition"]
        found[condition, "model"] = Scores(row["classes"].astype(int), row["powers"])
        if mine := [r for r in measured if r["condition"] == condition]:
            columns = (np.array([r[key] for r in mine]) for key in ("true_class", "powers"))
            found[condition, f"{record.header['nature']} bench"] = Scores(*columns)
    for row in record.rows("Answered") if not found else ():
        if row["by"] in ("model", "bench"):
            place = "model" if row["by"] == "model" else f"{record.header['nature']} bench"
            found[row["split"], place] = Scores(row["classes"].astype(int), row["scores"])
    return found


def confusions(record: Record) -> Iterator[CaptionedFigure]:
    if not (scores := scores_in(record)):
        return
    labels = labels_of(record)
    side_in = 2.6 + 0.25 * max(len(labels) - 3, 0) + room_in(labels)
    conditions, places = (list(dict.fromkeys(key[i] for key in scores)) for i in (0, 1))
    # Model and bench stand side by side, unless there are several conditions to go across.
    across = len(conditions) > 1
    shape = (len(places), len(conditions)) if across else (1, len(places))
    figure, axes = grid(*shape, (side_in + 0.4, side_in))
    axes = axes.T if across else axes
    for (condition, place), score in scores.items():
        axis, counts = axes[conditions.index(condition), places.index(place)], score.confusion
        cells(axis, counts, counts)
        axis.set_aspect("equal")
        for side in "xy":
            name_ticks(axis, side, labels)
        accuracy = accuracy_text(score.accuracy, len(score.classes))
        title = f"{condition.capitalize()}, {place}\n{accuracy}"
        axis.set(title=title, xlabel="Answer", ylabel="True label")
    for axis in axes.flat:
        axis.set_visible(axis.has_data())
    caption = "Confusion matrices, in numbers of images, and accuracies with 95 % intervals."
    yield CaptionedFigure(figure, caption, "confusion matrices")


def patterns(record: Record) -> Iterator[CaptionedFigure]:
    examples, scores = record.rows("Example"), scores_in(record)
    if not examples:
        return
    model = _model(record)
    measured = {(row["condition"], row["index"]): row for row in record.rows("Measured")}
    clean = {row["index"]: row["shown"] for row in examples if row["condition"] == "clean"}
    if model["input_mode"] != "binary":  # Nearly every pixel changes a little.
        clean = {}
    for condition in dict.fromkeys(row["condition"] for row in examples):
        rows = [row for row in examples if row["condition"] == condition][:_MOST_EXAMPLES]
        predicted = scores[condition, "model"]
        figure, axes = grid(
            len(rows), 4 if measured else 3, (2.3, 1.9 + room_in(model["labels"]) / len(rows))
        )
        for line, row in zip(axes, rows, strict=True):
            index = row["index"]
            _input(
                line[0], row["shown"], clean.get(index), model["labels"][predicted.classes[index]]
            )
            _pattern(line[1], row["pattern"], model, "Model")
            bars = {"Model": predicted.powers[index]}
            if seen := measured.get((condition, index)):
                _pattern(line[2], seen["pattern"], model, "Bench")
                bars["Bench"] = seen["powers"]
            _shares(line[-1], bars, model["labels"])
        for line in axes[:-1]:
            line[-1].tick_params(labelbottom=not room_in(model["labels"]))
        figure.legend(*axes[0, -1].get_legend_handles_labels(), loc="outside lower right", ncols=2)
        flipped = " Flipped pixels are orange." if clean and condition != "clean" else ""
        caption = f"{condition.capitalize()}: the first image of each class.{flipped}"
        yield CaptionedFigure(figure, caption, f"examples {condition}")


def raw_frames(record: Record) -> Iterator[CaptionedFigure]:
    frames, deployed = record.rows("RawFrame"), record.rows("Deployed")
    if not frames:
        return
    figure, axes = grid(1, len(frames), (3.4, 2.8))
    for axis, row in zip(axes[0], frames, strict=True):
        title = row["condition"].capitalize()
        picture(
            axis, row["counts"], title, cmap="inferno", vmax=np.percentile(row["counts"], 99.95)
        )
        _boxes(axis, deployed[-1]["detectors_on_sensor"].reshape(-1, 4))
    yield CaptionedFigure(
        figure, "The camera's own frame for the first image, with the detectors.", "camera frames"
    )


def _model(record: Record) -> Row:
    return record.header["parameters"]["model"]


def _input(axis: Axes, shown: np.ndarray, clean: np.ndarray | None, label: str) -> None:
    colours = np.repeat(shown[..., None], 3, axis=-1)
    title = f"Input: {fitted(label)}"
    if clean is not None and (flips := np.count_nonzero(shown != clean)):
        colours[shown != clean] = (200, 100, 20)
        title += f", {flips} flips"
    picture(axis, colours, title)


def _pattern(axis: Axes, pattern: np.ndarray, model: Row, title: str) -> None:
    top, left, height, width = model["view"]
    extent = (left - 0.5, left + width - 0.5, top + height - 0.5, top - 0.5)
    # The root lets the faint light between the detectors show.
    picture(axis, np.sqrt(np.maximum(pattern, 0)), title, cmap="inferno", extent=extent)
    _boxes(axis, model["detectors"])


def _boxes(axis: Axes, boxes: Any) -> None:
    for top, left, height, width in boxes:
        corner = (left - 0.5, top - 0.5)
        axis.add_patch(Rectangle(corner, width, height, fill=False, color="cyan", linewidth=0.7))


def _shares(axis: Axes, bars: dict[str, np.ndarray], labels: list[str]) -> None:
    width, places = 0.8 / len(bars), np.arange(len(labels))
    for slot, (name, powers) in enumerate(bars.items()):
        axis.bar(places - 0.4 + (slot + 0.5) * width, powers / powers.sum(), width, label=name)
    name_ticks(axis, "x", labels)
    axis.set(ylim=(0, 1), ylabel="Share")

"""Classifying images in the model and, if there is a bench, with light."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.data import LabelledImages
from labctl.measurement.deployment import Reading
from labctl.measurement.monitor.reader import CheckedReader
from labctl.models.classifier import Classifier
from labctl.models.feasibility import overlapping_detectors
from labctl.models.input_modes import Inputs
from labctl.models.prediction import Predictor
from labctl.models.scores import Comparison, Scores
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Counts, Image, Levels, Vector


@dataclass(frozen=True)
class Predicted(Event):
    """The model's answer to a whole set of images."""

    key = ("condition",)
    condition: str
    classes: Vector
    powers: Image


@dataclass(frozen=True)
class Measured(Event):
    """The bench's answer to one image."""

    key = ("condition", "index")
    condition: str
    index: int
    true_class: int
    shown: Levels
    powers: Vector
    # Empty in the record of an attack that was not asked to keep its patterns.
    pattern: Image
    exposure_s: float


@dataclass(frozen=True)
class Example(Event):
    """The first image of a class, with the pattern that the model predicts."""

    key = ("condition", "index")
    condition: str
    index: int
    shown: Levels
    pattern: Image


@dataclass(frozen=True)
class RawFrame(Event):
    """The camera's own frame for the first image of a set."""

    key = ("condition",)
    condition: str
    counts: Counts


@dataclass(frozen=True)
class Evaluation:
    """A classifier and the images for `evaluate`. Raises InputError if their labels differ.

    Test images that it was trained with are left out, and `images.left_out` counts them.
    """

    model: Classifier
    images: LabelledImages

    def __post_init__(self) -> None:
        if self.images.labels != self.model.labels:
            raise InputError(
                f"The model's labels are {', '.join(self.model.labels)}, "
                f"but the images' are {', '.join(self.images.labels)}."
            )
        if not len(self.images):
            raise InputError("There are no images to classify.")
        object.__setattr__(self, "images", self.model.fair_test(self.images))


@emits(Predicted, Measured, Example, RawFrame, CheckedReader)
class Evaluator:
    def __init__(
        self, bench: Bench | None, model: Classifier, run: RunContext, keep_patterns: bool = True
    ) -> None:
        """Without `keep_patterns`, only the first image of each class has its pattern recorded."""
        self.predictor, self._run, self._keep_patterns = Predictor(model), run, keep_patterns
        self.reader = None if bench is None else CheckedReader(bench, model, run)

    def compare(self, images: Inputs, classes: NDArray[np.int64], condition: str) -> Comparison:
        """`condition` names the set in the record, such as "clean" or "attacked"."""
        emit, levels = self._run.emit, self.predictor.model.input_levels
        predicted = Scores(classes, self.predictor.powers(images))
        emit(Predicted(condition, classes.astype(float), predicted.powers.astype(np.float32)))
        examples = np.unique(classes, return_index=True)[1].tolist()
        for index in examples:
            image = images[index]
            emit(Example(condition, index, levels(image), self.predictor.pattern(image)))
        if self.reader is None:
            return Comparison(predicted, None, self.predictor.model.labels)

        powers = {}
        for (its_set, index), row in self._run.earlier(Measured).items():
            if its_set == condition:
                powers[index] = row["powers"]
                self._run.display(Measured(**{k: v for k, v in row.items() if k != "time_s"}))

        def keep(index: int, reading: Reading) -> tuple[Measured, Counts | None]:
            shown, true_class = levels(images[index]), int(classes[index])
            measured = (reading.powers, reading.pattern, reading.shot.exposure_s)
            # A display follows at once, but the record waits for the bench's next check.
            self._run.display(row := Measured(condition, index, true_class, shown, *measured))
            return row, reading.shot.counts if index == 0 else None

        def accept(kept: tuple[Measured, Counts | None]) -> None:
            row, counts = kept
            if counts is not None:
                emit(RawFrame(condition, counts))
            whole = self._keep_patterns or row.index in examples
            self._run.record(row if whole else replace(row, pattern=row.pattern[:0, :0]))
            powers[row.index] = row.powers

        task = f"Classifying {condition} images"
        self.reader.read_each(images, task, keep, accept, done=powers)
        in_order = np.array([powers[index] for index in range(len(images))])
        return Comparison(predicted, Scores(classes, in_order), self.predictor.model.labels)


@emits(Evaluator)
def evaluate(bench: Bench | None, params: Evaluation, run: RunContext) -> Comparison:
    """Classify the images in the model, and also with light if there is a bench."""
    images = params.model.inputs(params.images)
    if overlap := overlapping_detectors(params.model):
        run.warn(overlap)
    found = Evaluator(bench, params.model, run).compare(images, params.images.classes, "clean")
    for warning in found.chance_warnings():
        run.warn(warning)
    return found

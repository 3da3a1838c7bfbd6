"""Classifying images in the model and, if there is a bench, with light."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.data import LabelledImages
from labctl.measurement.deployment import Reading
from labctl.measurement.monitor.reader import CheckedReader
from labctl.models.classifier import Classifier
from labctl.models.feasibility import overlapping_detectors
from labctl.models.input_modes import Inputs
from labctl.models.light_cost import LightCost, light_cost
from labctl.models.prediction import Predictor
from labctl.models.scores import Comparison, Scores
from labctl.models.shot_noise import check_in_the_model, counted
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


@dataclass(frozen=True)
class CostedEvaluation(Evaluation):
    """It has `evaluate` return a `CostedComparison`.

    With `photons`, the model's detectors have the shot noise of so many photons for each image
    and member, drawn from `noise_seed`.
    """

    photons: float | None = None
    noise_seed: int = 0


@dataclass(frozen=True, kw_only=True, repr=False)
class CostedComparison(Comparison):
    """With what the answers cost in light, and in time if a bench has read several images."""

    cost: LightCost
    images_per_s: float | None
    noiseless_accuracy: float


@emits(Predicted, Measured, Example, RawFrame, CheckedReader)
class Evaluator:
    def __init__(
        self, bench: Bench | None, model: Classifier, run: RunContext, keep_patterns: bool = True
    ) -> None:
        """Without `keep_patterns`, only the first image of each class has its pattern recorded."""
        self.predictor, self._run, self._keep_patterns = Predictor(model), run, keep_patterns
        self.reader = None if bench is None else CheckedReader(bench, model, run)
        self._clock = None if bench is None else bench.camera.clock
        # Each reading of the last set: its image's index, and its time on the bench's clock.
        self._readings: list[tuple[int, float]] = []

    @property
    def images_per_s(self) -> float | None:
        """From the last set's first reading to its last. An image that is repeated counts once."""
        further = len({index for index, _ in self._readings}) - 1
        if further < 1 or (taken_s := self._readings[-1][1] - self._readings[0][1]) <= 0:
            return None
        return further / taken_s

    def compare(
        self,
        images: Inputs,
        classes: NDArray[np.int64],
        condition: str,
        predicted: Scores | None = None,
    ) -> Comparison:
        """`condition` names the set in the record, such as "clean" or "attacked".

        `predicted` is the model's answer, if that is known already.
        """
        emit, levels = self._run.emit, self.predictor.model.input_levels
        predicted = predicted or Scores(classes, self.predictor.powers(images))
        emit(Predicted(condition, classes.astype(float), predicted.powers.astype(np.float32)))
        examples = np.unique(classes, return_index=True)[1].tolist()
        for index in examples:
            image = images[index]
            emit(Example(condition, index, levels(image), self.predictor.pattern(image)))
        if self.reader is None:
            return Comparison(predicted, None, self.predictor.model.labels)

        powers, self._readings = {}, []
        for (its_set, index), row in self._run.earlier(Measured).items():
            if its_set == condition:
                powers[index] = row["powers"]
                self._run.display(Measured(**{k: v for k, v in row.items() if k != "time_s"}))

        def keep(index: int, reading: Reading) -> tuple[Measured, Counts | None]:
            assert self._clock is not None
            self._readings.append((index, self._clock.now_s()))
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
    if isinstance(params, CostedEvaluation):
        return _costed(bench, params, images, run)
    found = Evaluator(bench, params.model, run).compare(images, params.images.classes, "clean")
    for warning in found.chance_warnings():
        run.warn(warning)
    return found


def _costed(
    bench: Bench | None, params: CostedEvaluation, images: Inputs, run: RunContext
) -> CostedComparison:
    model, classes, photons = params.model, params.images.classes, params.photons
    check_in_the_model(photons, bench)
    if photons is not None:
        each = "image" if len(model.members) == 1 else "image and member"
        run.say(f"The detectors have the shot noise of {photons:.3g} photons for each {each}.")
    evaluator = Evaluator(bench, model, run)
    exact = evaluator.predictor.detector_powers(images)
    noisy = counted(torch.from_numpy(exact), photons, np.random.default_rng(params.noise_seed))
    predicted, noiseless = (Scores(classes, model.per_label(one)) for one in (noisy.numpy(), exact))
    found = evaluator.compare(images, classes, "clean", predicted)
    # Too few photons are no fault of the images.
    for warning in replace(found, model=noiseless).chance_warnings():
        run.warn(warning)
    return CostedComparison(
        found.model,
        found.bench,
        found.labels,
        cost=light_cost(model, exact),
        images_per_s=evaluator.images_per_s,
        noiseless_accuracy=noiseless.accuracy,
    )

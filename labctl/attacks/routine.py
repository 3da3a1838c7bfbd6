"""An attack on a set of images, beside the clean images and a random control."""

from dataclasses import dataclass

import numpy as np

from labctl.attacks.cfgsm import cfgsm
from labctl.attacks.control import flip_at_random
from labctl.bench import Bench
from labctl.errors import InputError
from labctl.experiments.classification import Classifier, Evaluation
from labctl.experiments.scores import Comparison
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

METHODS = {"cfgsm": cfgsm}
_BATCH = 128


@dataclass(frozen=True)
class Attack(Evaluation):
    method: str = "cfgsm"
    # The most pixels to flip in one image; None for no limit.
    budget: int | None = None
    # Seeds the random control.
    seed: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.method not in METHODS:
            raise InputError(f"There is no attack '{self.method}'. Choose {' or '.join(METHODS)}.")
        if self.budget is not None and self.budget < 0:
            raise InputError(f"A budget of flips cannot be negative, as {self.budget} is.")


@dataclass(frozen=True)
class Flipped(Event):
    counts: Vector


@dataclass(frozen=True)
class AttackResult:
    clean: Comparison
    attacked: Comparison
    random_control: Comparison
    mean_flips: float


@emits(Flipped, Classifier)
def attack(bench: Bench | None, params: Attack, run: RunContext) -> AttackResult:
    classifier, method = Classifier(bench, params.model, run), METHODS[params.method]
    clean, classes = params.images.binary(params.model.geometry.input_px), params.images.classes
    attacked = np.empty_like(clean)
    for start in run.steps(range(0, len(clean), _BATCH), "Attacking the model"):
        part = slice(start, start + _BATCH)
        attacked[part] = method(classifier.predictor, clean[part], classes[part], params.budget)
    counts = (attacked != clean).sum(axis=(1, 2))
    run.emit(Flipped(counts.astype(float)))
    control = flip_at_random(clean, counts, np.random.default_rng(params.seed))
    return AttackResult(
        classifier.compare(clean, classes, "clean"),
        classifier.compare(attacked, classes, "attacked"),
        classifier.compare(control, classes, "random control"),
        float(counts.mean()),
    )

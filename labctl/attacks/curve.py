"""Accuracy against the budget of flips, beside the random control."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.control import flip_at_random
from labctl.attacks.routine import METHODS, Attack
from labctl.bench import Bench
from labctl.errors import InputError
from labctl.experiments.deployment import Deployment
from labctl.experiments.scores import Scores
from labctl.prediction import Predictor
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Vector

_BATCH = 32


@dataclass(frozen=True)
class AttackCurve(Attack):
    """The budgets rise evenly from none to `budget`, or to every pixel if that is None."""

    points: int = 5

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.points < 2:
            raise InputError(f"A curve needs at least 2 points, not {self.points}.")

    @property
    def budgets(self) -> list[int]:
        most = self.model.geometry.input_px**2 if self.budget is None else self.budget
        return np.unique(np.rint(np.linspace(0, most, self.points))).astype(int).tolist()


@dataclass(frozen=True)
class CurvePoint(Event):
    budget: int
    # "attacked" or "random control".
    condition: str
    # "model" or "bench".
    place: str
    mean_flips: float
    accuracy: float


@dataclass(frozen=True)
class CurvePowers(Event):
    """The detectors' powers from which the `CurvePoint` of the same row was counted."""

    classes: Vector
    powers: Image


@emits(CurvePoint, CurvePowers, Deployment)
def attack_curve(bench: Bench | None, params: AttackCurve, run: RunContext) -> list[CurvePoint]:
    predictor, method = Predictor(params.model), METHODS[params.method]
    deployment = None if bench is None else Deployment(bench, params.model, run)
    clean, classes = params.images.binary(params.model.geometry.input_px), params.images.classes
    rng, points = np.random.default_rng(params.seed), []

    def judged(images: NDArray[np.bool_], task: str) -> Iterator[tuple[str, Scores]]:
        yield "model", Scores(classes, predictor.powers(images))
        if deployment is not None:
            readings = [deployment.read(image).powers for image in run.steps(images, task)]
            yield "bench", Scores(classes, np.array(readings))

    for number, budget in enumerate(params.budgets, start=1):
        stage, attacked = f"Point {number} of {len(params.budgets)}", clean.copy()
        for start in run.steps(range(0, len(clean), _BATCH), f"{stage}: attacking the model"):
            part = slice(start, start + _BATCH)
            attacked[part] = method(predictor, clean[part], classes[part], budget)
        counts = (attacked != clean).sum(axis=(1, 2))
        sets = {"attacked": attacked, "random control": flip_at_random(clean, counts, rng)}
        found: list[tuple[str, Scores]] = []
        for condition, images in sets.items():
            # With nothing flipped the two sets are one, and are measured once.
            if counts.any() or not found:
                found = list(judged(images, f"{stage}: {condition} images"))
            for place, scores in found:
                point = CurvePoint(budget, condition, place, float(counts.mean()), scores.accuracy)
                points.append(point)
                run.emit(point)
                run.emit(CurvePowers(classes.astype(float), scores.powers.astype(np.float32)))
    return points

"""Accuracy against the attack's budget, beside the random control."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from labctl.attacks.attacker import Attacker
from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.certificates.prover import Prover
from labctl.attacks.certificates.routine import CertifiedPoint, point_of, warn_if_out_of_time
from labctl.attacks.job import Attack, check_not_negative
from labctl.attacks.reach import check_move
from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.measurement.classification import Evaluator
from labctl.models.input_modes import Inputs
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Vector


@dataclass(frozen=True, kw_only=True)
class AttackCurve(Attack):
    """An `Attack` for `attack_curve`, with several `budgets` or several `moves`."""

    # The most pixels that may change in an image. These take the place of `budget`.
    budgets: tuple[int, ...] = ()
    # How far every pixel may move. These take the place of `grey_move` or `phase_rad`.
    moves: tuple[float, ...] = ()
    # The time limit of `certify` at each budget, or None for a curve without certificates.
    certify_s: float | None = None

    def _check_budget(self) -> None:
        if bool(self.budgets) == bool(self.moves) or self.budget is not None:
            raise InputError("A curve needs `budgets` or else `moves`, and no single `budget`.")
        if self.moves and self.model.input_mode == "binary":
            raise InputError("A binary pixel can only flip, so give budgets, and not moves.")
        check_not_negative(min(self.budgets, default=0))
        for move in self.moves:
            check_move(move, self.model.input_mode)


@dataclass(frozen=True)
class CurvePoint(Event):
    key = ("budget", "condition", "place")
    # One of the curve's `budgets` or `moves`.
    budget: float
    # "attacked" or "random control".
    condition: str
    # "model" or "bench".
    place: str
    mean_flips: float
    accuracy: float
    # The ends of its 95 % interval.
    low: float
    high: float


@dataclass(frozen=True)
class CurvePowers(Event):
    """The detectors' powers from which the `CurvePoint` of the same key was counted."""

    key = CurvePoint.key
    budget: float
    condition: str
    place: str
    classes: Vector
    powers: Image


@emits(CurvePoint, CurvePowers, CertifiedPoint, Attacker, Evaluator)
def attack_curve(bench: Bench | None, params: AttackCurve, run: RunContext) -> list[CurvePoint]:
    """Attack at each budget, and give the accuracies in the model and on any bench."""
    evaluator = Evaluator(bench, params.model, run)
    attacker = Attacker(params, evaluator.predictor, run, evaluator.reader)
    classes, budgets, points = attacker.classes, sorted({*params.budgets, *params.moves}), []

    earlier = run.earlier(CurvePowers)
    certify = _certifier(params, evaluator.predictor, attacker.clean, run)

    def judged(images: Inputs, task: str, key: tuple[float, str]) -> Iterator[tuple[str, Scores]]:
        yield "model", Scores(classes, evaluator.predictor.powers(images))
        if row := earlier.get((*key, "bench")):
            yield "bench", Scores(classes, row["powers"])
        elif evaluator.reader is not None:
            powers = evaluator.reader.detector_powers(images, task)
            yield "bench", Scores(classes, params.model.per_label(powers))

    for number, budget in enumerate(budgets, start=1):
        stage = f"Point {number} of {len(budgets)}"
        pixels, move = (None, budget) if params.moves else (int(budget), None)
        made = attacker.attack(pixels, f"{stage}: attacking", move)
        found: list[tuple[str, Scores]] = []
        for condition, images in (("attacked", made.images), ("random control", made.control)):
            # With nothing flipped the two sets are one, and are measured once.
            if made.flips.any() or not found:
                found = list(judged(images, f"{stage}: {condition} images", (budget, condition)))
            for place, scores in found:
                figures = (float(made.flips.mean()), scores.accuracy, *scores.interval)
                points.append(CurvePoint(budget, condition, place, *figures))
                counted = (classes.astype(float), scores.powers.astype(np.float32))
                run.emit(CurvePowers(budget, condition, place, *counted))
                run.emit(points[-1])
        if pixels is not None:
            certify(pixels, made.images)
    return points


def _certifier(
    params: AttackCurve, predictor: Predictor, clean: Inputs, run: RunContext
) -> Callable[[int, Inputs], None]:
    """What records the bracket at a budget, given the attacked images, if there can be one."""
    if (limit_s := params.certify_s) is None or params.target is not None:
        return lambda *_: None
    if reason := why_not_covered(params.model):
        run.say(f"This curve has no certificates. {reason}")
        return lambda *_: None
    prover, earlier = Prover(predictor, params.erase, run), run.earlier(CertifiedPoint)
    cases = prover.cases(clean, params.images.classes, params.allowed_in(clean))

    def certify(budget: int, attacked: Inputs) -> None:
        if (budget,) not in earlier:
            found = prover.bracket(cases, budget, [attacked], limit_s, params.seed)
            warn_if_out_of_time(found, budget, run)
            run.emit(point_of(budget, found))

    return certify

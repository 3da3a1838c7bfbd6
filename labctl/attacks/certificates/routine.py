"""Certifying test images: a proof from below and attacks from above, then an estimate for light."""

from dataclasses import dataclass, fields, replace

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.attacker import Attacker
from labctl.attacks.certificates.claims import leads, require_covered
from labctl.attacks.certificates.prover import Bracket, Prover, require_unfooled
from labctl.attacks.job import Attack
from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.core.intervals import wilson
from labctl.measurement.classification import Evaluator
from labctl.models.input_modes import Inputs
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.runs import Event, RunContext, emits
from labctl.training.routine import held_back_from


@dataclass(frozen=True, kw_only=True)
class Certification(Attack):
    """An `Attack` for `certify`, whose `method` is the one that tests the certificates.

    Raises InputError if the model is of a kind that no certificate covers.
    """

    method: str = "greedy"
    # For the images that neither the quick bound nor the first attack decides.
    time_limit_s: float = 300.0
    # On a bench: how many held-back `training` images measure its difference from the model.
    margin_images: int = 100

    def __post_init__(self) -> None:
        require_covered(self.model)
        if self.budget is None or self.target is not None:
            raise InputError("A certificate needs a budget of flips, and covers every target.")
        super().__post_init__()


@dataclass(frozen=True)
class Certificate(Event):
    """What is known of one test image."""

    key = ("index",)
    index: int
    label: str
    # At the budget: "certified", "fooled", "undecided" or, without any attack, "wrong".
    verdict: str
    # No attack of this many flips or fewer exists. It is −1 if the clean answer is not certain.
    certified_flips: int
    # The flips of an attack that fools it, or −1 if none was found.
    fooled_by_flips: int


@dataclass(frozen=True)
class CertifiedPoint(Event):
    """At one budget, the model's true accuracy under attack lies between these two."""

    key = ("budget",)
    budget: int
    images: int
    certified_accuracy: float
    attacked_accuracy: float

    @property
    def certified_interval(self) -> tuple[float, float]:
        """The 95 % interval of `certified_accuracy`."""
        return wilson(self.certified_accuracy, self.images)


@dataclass(frozen=True)
class BenchEstimate(Event):
    """Certificates with a margin for the bench, and their test with light. It is no proof."""

    key = ("budget",)
    budget: int
    # The most that the bench took from a lead in the model, as the logarithm of a ratio.
    margin: float
    # The share of all images that is certified with that margin; and those as a count.
    estimated_accuracy: float
    tested_images: int
    fooled_images: int


@dataclass(frozen=True)
class CertificationResult:
    """What `certify` found: the shares at the budget, and each image's certificate."""

    point: CertifiedPoint
    certificates: tuple[Certificate, ...]
    # None without a bench.
    estimate: BenchEstimate | None


@emits(Certificate, CertifiedPoint, BenchEstimate, Attacker, Evaluator)
def certify(bench: Bench | None, params: Certification, run: RunContext) -> CertificationResult:
    """Prove for each image that no attack within the budget fools the model, or find one."""
    if bench is not None and params.training is None:
        raise InputError("The margin for a bench is measured on training images. Give some.")
    evaluator = Evaluator(bench, params.model, run, params.keep_patterns)
    budget, predictor = params.budget or 0, evaluator.predictor
    attacker = Attacker(params, predictor, run, evaluator.reader)
    made, clean = attacker.attack(budget), attacker.clean
    attacks = [made.images, made.control, _attacked(params, "cfgsm", predictor)]
    prover = Prover(predictor, params.erase, run)
    cases = prover.cases(clean, attacker.classes, params.allowed_in(clean))
    found = prover.bracket(cases, budget, attacks, params.time_limit_s, params.seed)
    warn_if_out_of_time(found, budget, run)

    proved = np.maximum(prover.certified_flips(cases), np.where(found.certified, budget, -1))
    flips = np.where(found.fooled, (found.attacked != clean).sum(axis=(1, 2)), -1)
    require_unfooled(found.fooled & (flips <= proved))
    found = replace(found, certified=proved >= budget)
    kinds = [flips == 0, found.fooled, found.certified]
    verdicts = np.select(kinds, ["wrong", "fooled", "certified"], "undecided").tolist()
    labels = [params.model.labels[one] for one in attacker.classes]
    columns = zip(labels, verdicts, proved.tolist(), flips.tolist(), strict=True)
    certificates = tuple(Certificate(index, *row) for index, row in enumerate(columns))
    point, estimate = point_of(budget, found), None
    for event in (*certificates, point):
        run.emit(event)
    if bench is not None:
        margin = _margin_for_the_bench(params, evaluator)
        # Only certified images can be certified with a margin, so the others get no more time.
        rows = np.flatnonzero(found.certified)
        limits = (params.time_limit_s, params.seed, margin)
        if len(rows):
            rows = rows[prover.bracket(cases[rows], budget, [made.images[rows]], *limits).certified]
        fooled = _fooled_by_light(evaluator, made.images[rows], attacker.classes[rows])
        estimate = BenchEstimate(budget, margin, len(rows) / len(clean), len(rows), fooled)
        run.emit(estimate)
        run.say("The figures for the bench are an estimate, and not a proof.")
    return CertificationResult(point, certificates, estimate)


def point_of(budget: int, found: Bracket) -> CertifiedPoint:
    certified, standing = float(found.certified.mean()), float((~found.fooled).mean())
    return CertifiedPoint(budget, len(found.fooled), certified, standing)


def warn_if_out_of_time(found: Bracket, budget: int, run: RunContext) -> None:
    if found.out_of_time:
        count = np.count_nonzero(~found.certified & ~found.fooled)
        run.warn(
            f"At {budget} flips, the time limit passed with {count} images undecided. The figures "
            "hold, but more time may bring them closer together."
        )


def _attacked(job: Attack, method: str, predictor: Predictor) -> Inputs:
    """Another attack on the job's images, in the model and off the record."""
    choices = {one.name: getattr(job, one.name) for one in fields(Attack)}
    choices["method"] = method
    return Attacker(Attack(**choices), predictor, RunContext()).attack(job.budget).images


def _margin_for_the_bench(params: Certification, evaluator: Evaluator) -> float:
    """The worst of n, which one more attacked image exceeds with a chance of 1 in n + 1."""
    assert params.training is not None and isinstance(params.model, Model)
    images = held_back_from(params.model, params.training)[0][: params.margin_images]
    attacked = _attacked(replace(params, images=images), "greedy", evaluator.predictor)
    found = evaluator.compare(attacked, images.classes, "attacked validation")
    lost = leads(params.model, found.model) - leads(params.model, found.measured)
    return max(float(lost.max()), 0.0)


def _fooled_by_light(evaluator: Evaluator, images: Inputs, classes: NDArray[np.int64]) -> int:
    if not len(images):
        return 0
    found = evaluator.compare(images, classes, "attacked certified")
    return int(np.count_nonzero(~found.measured.right))

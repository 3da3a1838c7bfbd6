"""An attack on a set of images, beside the clean images and a random control."""

from dataclasses import dataclass

import numpy as np

from labctl.attacks.attacker import Attacker
from labctl.attacks.job import Attack
from labctl.bench import Bench
from labctl.core.notebooks import DrawsItself
from labctl.measurement.classification import Evaluator
from labctl.models.scores import Comparison
from labctl.runs import RunContext, emits


@dataclass(frozen=True)
class AttackResult(DrawsItself):
    """The scores of the clean, attacked and randomly changed images. Rates run from 0 to 1."""

    clean: Comparison
    attacked: Comparison
    random_control: Comparison
    mean_flips: float
    # The readings that the attack itself took for an image.
    mean_frames: float
    # Among the images whose answer the attack spoilt; None if there are none.
    median_flips_to_fool: float | None
    # The share of the other images that were taken for the target, if there is one.
    target_rate: float | None
    # Of the images that fool the model, the share that fool the bench too.
    carry_over_rate: float | None

    def __repr__(self) -> str:
        place = "in the model" if self.clean.bench is None else "on the bench"
        return (
            f"<AttackResult of {len(self.clean.model.classes)} images {place}: "
            f"{self.clean.accuracy:.1%} right when clean, {self.attacked.accuracy:.1%} when "
            f"attacked, and {self.random_control.accuracy:.1%} in the random control>"
        )


@emits(Attacker, Evaluator)
def attack(bench: Bench | None, params: Attack, run: RunContext) -> AttackResult:
    """Attack the images, then classify them beside the clean ones and a random control."""
    evaluator = Evaluator(bench, params.model, run, params.keep_patterns)
    attacker = Attacker(params, evaluator.predictor, run, evaluator.reader)
    made, classes = attacker.attack(params.budget), attacker.classes
    clean = evaluator.compare(attacker.clean, classes, "clean")
    attacked = evaluator.compare(made.images, classes, "attacked")
    control = evaluator.compare(made.control, classes, "random control")

    spoilt, target = clean.measured.right & ~attacked.measured.right, params.target_class
    on_target = (attacked.measured.answers == target)[classes != target]
    carried = ~attacked.measured.right[~attacked.model.right]
    return AttackResult(
        clean,
        attacked,
        control,
        mean_flips=float(made.flips.mean()),
        mean_frames=float(made.frames.mean()),
        median_flips_to_fool=float(np.median(made.flips[spoilt])) if spoilt.any() else None,
        target_rate=float(on_target.mean()) if target is not None and len(on_target) else None,
        carry_over_rate=float(carried.mean()) if bench is not None and len(carried) else None,
    )

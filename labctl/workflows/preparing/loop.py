"""Closing the loop: train in the twin, refit the twin on the trained masks, and ask the bench."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special

from calibration import CalibrationInputs
from calibration.twin import TwinInputs, learn_twin
from calibration.twin.following import refit
from labctl.bench import Bench
from labctl.core.options.training import TrainingSettings
from labctl.data import LabelledImages
from labctl.data.sampling import fair_choice
from labctl.measurement.classification import Evaluation, Evaluator, evaluate
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.models.scores import Comparison, Scores
from labctl.runs import RunContext, emits
from labctl.training import Training
from labctl.training.routine import held_back_from
from labctl.workflows.lab import Lab
from labctl.workflows.recipes import train_and_keep_defence

# A round's frames: of random masks, which keep the twin general, and of the trained ones.
ROUND_FRAMES = 48, 96
# Masks are retouched with this share of a whole training's steps, and of its learning rate.
_RETOUCH_SHARE, _LEAST_STEPS = 0.25, 10
# An answer counts as half wrong at a tie, and as nearly right at this share of the usual margin.
_SOFTNESS = 0.2


@dataclass(frozen=True)
class Validated:
    """A model, and one split's images in the model and on the bench. Displays get each one."""

    model: Model
    found: Comparison
    split: str = "validation"


@emits(Evaluator)
def validate(bench: Bench, params: Evaluation, run: RunContext) -> Comparison:
    """Classify validation images in the model and with light."""
    model, images = params.model, params.images
    evaluator = Evaluator(bench, model, run, keep_patterns=False)
    found = evaluator.compare(model.inputs(images), images.classes, "validation")
    run.say(
        f"Of {len(images)} validation images, the model gets {found.model.accuracy:.1%} right and "
        f"the bench {found.accuracy:.1%}."
    )
    for warning in found.chance_warnings():
        run.warn(warning)
    return found


@dataclass(frozen=True)
class Loop:
    """`images` are training images. Those that a model's training held back judge it."""

    lab: Lab
    bench: Bench
    images: LabelledImages
    # Those of the whole training, of which a retouch takes a share.
    settings: TrainingSettings
    validation_images: int

    def close(
        self,
        model: Model,
        rounds: range,
        keep: Callable[[Model, int], None] = lambda *_: None,
        frames: tuple[int, int] = ROUND_FRAMES,
    ) -> Validated:
        """The best model. `keep` is given it after each round, with the number of the next."""
        best, say = self.validated(model), self.lab.display.say
        for number in rounds:
            known = CalibrationInputs(best.model.calibration, seed=self.settings.seed + 1 + number)
            refitted = self.lab.runner.run(refit, self.bench, known)
            model = self.retouched(best.model, refitted, frames, number)
            new = self.validated(model)
            gains = _gains(best.found.measured, new.found.measured)
            doubt = gains.std() / len(gains) ** 0.5
            # In a tie the new model wins, since its twin has seen masks like its own.
            if gains.mean() >= -doubt:
                best = new
            if gains.mean() <= 2 * doubt:
                say(f"Round {number + 1} gained no more than chance would, so it is the last.")
                keep(best.model, rounds.stop)
                break
            keep(best.model, number + 1)
        return best

    def retouched(
        self,
        model: Model,
        calibration: Calibration,
        frames: tuple[int, int],
        number: int,
        share: float = _RETOUCH_SHARE,
    ) -> Model:
        """Refit `calibration`'s twin on so many random and trained frames, and train on in it."""
        runner, (_, training) = self.lab.runner, held_back_from(model, self.images)
        seed = self.settings.seed + 1 + number
        chosen = training[np.random.default_rng(seed).choice(len(training), frames[1])]
        shown = TwinInputs(
            calibration, seed=seed, random_frames=frames[0], model=model, images=chosen
        )
        calibration = runner.run(learn_twin, self.bench, shown)
        plan = self.settings.plan(len(model.labels))
        basis_steps, exact_steps = (
            steps and max(round(share * steps), _LEAST_STEPS)
            for steps in (plan.basis_steps, plan.exact_steps)
        )
        settings = self.settings.replace(
            basis_steps=basis_steps,
            exact_steps=exact_steps,
            learning_rate=share * plan.learning_rate,
        )
        return train_and_keep_defence(
            runner, Training(self.images, calibration, settings, start=model)
        )

    def validated(self, model: Model) -> Validated:
        """Classify the images that its training held back, in the model and on the bench."""
        validation, _ = held_back_from(model, self.images)
        chosen = np.flatnonzero(fair_choice(validation.classes, self.validation_images))
        found = self.lab.runner.run(validate, self.bench, Evaluation(model, validation[chosen]))
        self.lab.display.display(result := Validated(replace(model, path=None), found))
        return result

    def tested(self, model: Model, test: LabelledImages) -> Validated:
        """Classify test images, which have chosen nothing, in the model and on the bench."""
        params = Evaluation(model, test.first(self.validation_images))
        found = self.lab.runner.run(evaluate, self.bench, params)
        self.lab.display.display(result := Validated(replace(model, path=None), found, "test"))
        return result


def _gains(old: Scores, new: Scores) -> NDArray[np.float64]:
    """How much less wrong each image has become.

    A few hundred images hold only a few mistakes, so near misses count for a part of one.
    """
    before, after = _margins(old), _margins(new)
    scale = max(_SOFTNESS * float(np.median(np.abs(before))), 1e-9)
    return special.expit(after / scale) - special.expit(before / scale)


def _margins(scores: Scores) -> NDArray[np.float64]:
    powers = scores.powers.clip(min=0)
    is_true = np.arange(powers.shape[1]) == scores.classes[:, None]
    true, rival = powers[is_true], np.where(is_true, 0, powers).max(axis=1)
    return (true - rival) / np.maximum(true + rival, 1e-30)

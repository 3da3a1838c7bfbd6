"""Mending a model after its bench has drifted."""

import numpy as np

from calibration import CalibrationInputs
from calibration.twin import TwinInputs, follow_drift, learn_twin
from labctl.bench import Bench
from labctl.core.options.training import TrainingSettings
from labctl.data import LabelledImages
from labctl.models.model import Model
from labctl.runs import Runner
from labctl.training import Training
from labctl.training.routine import held_back_from
from labctl.workflows.recipes import train_and_keep_defence

# Through the trained masks, where the twin has to be most right.
TWIN_FRAMES = 24
# Masks are retouched with this share of a whole training's steps, and of its learning rate.
_RETOUCH_SHARE, _LEAST_STEPS = 0.5, 10


def mended(
    model: Model, images: LabelledImages, settings: TrainingSettings, bench: Bench, runner: Runner
) -> Model:
    """Find what has moved, bring the twin up to date, and train on in it.

    `images` and `settings` are those of the whole training.
    """
    seed, (_, training) = settings.seed + 1, held_back_from(model, images)
    moved = runner.run(follow_drift, bench, CalibrationInputs(model.calibration, seed=seed))
    chosen = training[np.random.default_rng(seed).choice(len(training), TWIN_FRAMES)]
    shown = TwinInputs(moved, seed=seed, random_frames=0, model=model, images=chosen)
    calibration = runner.run(learn_twin, bench, shown)
    plan = settings.plan(len(model.labels))
    basis_steps, exact_steps = (
        steps and max(round(_RETOUCH_SHARE * steps), _LEAST_STEPS)
        for steps in (plan.basis_steps, plan.exact_steps)
    )
    settings = settings.replace(
        basis_steps=basis_steps,
        exact_steps=exact_steps,
        learning_rate=_RETOUCH_SHARE * plan.learning_rate,
    )
    return train_and_keep_defence(runner, Training(images, calibration, settings, start=model))

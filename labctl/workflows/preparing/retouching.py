"""Retouching trained masks in a twin that has seen their light, also after a drift."""

import numpy as np

from calibration import CalibrationInputs
from calibration.twin import TwinInputs, follow_drift, learn_twin
from labctl.bench import Bench
from labctl.core.options.training import TrainingSettings
from labctl.data import LabelledImages
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.runs import Runner
from labctl.training import Training
from labctl.training.routine import held_back_from
from labctl.workflows.recipes import train_and_keep_defence

# The shares of a whole training's steps, and the most of its learning rate.
_MENDING_SHARE, _RETOUCH_SHARE, _MOST_RATE_SHARE = 0.5, 0.2, 0.5
_LEAST_STEPS = 10
_BINARY_FRAMES, _SHADED_FRAMES = 24, 96
# A twin is most right for the masks that it has seen, so a retouch keeps near them: its steps
# times its peak rate come to no more than this.
_TRAVEL_RAD = 5.0


def has_shades(input_mode: str) -> bool:
    """Such inputs need a retouch, because a twin's random inputs are all binary."""
    return input_mode != "binary"


def twin_frames(input_mode: str) -> int:
    """How many training images are shown through the trained masks."""
    return _SHADED_FRAMES if has_shades(input_mode) else _BINARY_FRAMES


def retouched(
    model: Model, images: LabelledImages, settings: TrainingSettings, bench: Bench, runner: Runner
) -> Model:
    """Show the model's own light to the twin, and train on gently in it.

    `images` and `settings` are those of the whole training.
    """
    calibration = _having_seen(model, model.calibration, images, settings.seed + 1, bench, runner)
    settings = _shortened(settings, len(model.labels), _RETOUCH_SHARE, _TRAVEL_RAD)
    return train_and_keep_defence(runner, Training(images, calibration, settings, start=model))


def mended(
    model: Model, images: LabelledImages, settings: TrainingSettings, bench: Bench, runner: Runner
) -> Model:
    """As `retouched`, but it first finds what has moved, and the masks may go further."""
    seed = settings.seed + 1
    moved = runner.run(follow_drift, bench, CalibrationInputs(model.calibration, seed=seed))
    calibration = _having_seen(model, moved, images, seed, bench, runner)
    settings = _shortened(settings, len(model.labels), _MENDING_SHARE)
    return train_and_keep_defence(runner, Training(images, calibration, settings, start=model))


def _having_seen(
    model: Model,
    calibration: Calibration,
    images: LabelledImages,
    seed: int,
    bench: Bench,
    runner: Runner,
) -> Calibration:
    _, training = held_back_from(model, images)
    chosen = np.random.default_rng(seed).choice(len(training), twin_frames(model.input_mode))
    shown = TwinInputs(
        calibration, seed=seed, random_frames=0, model=model, images=training[chosen]
    )
    return runner.run(learn_twin, bench, shown)


def _shortened(
    settings: TrainingSettings, labels: int, share: float, travel_rad: float = np.inf
) -> TrainingSettings:
    plan = settings.plan(labels)
    basis_steps, exact_steps = (
        steps and max(round(share * steps), _LEAST_STEPS)
        for steps in (plan.basis_steps, plan.exact_steps)
    )
    rate = min(_MOST_RATE_SHARE * plan.learning_rate, travel_rad / max(basis_steps, exact_steps))
    return settings.replace(basis_steps=basis_steps, exact_steps=exact_steps, learning_rate=rate)

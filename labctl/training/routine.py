"""The training routine: descend, and let the validation images choose among the results."""

from dataclasses import replace

import numpy as np
import torch

from labctl.core.text import now_text
from labctl.data import LabelledImages
from labctl.data.input_checks import looks_of
from labctl.data.splits import held_back
from labctl.measurement.answers import Answered
from labctl.models.feasibility import phase_range_warnings
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.runs import RunContext, emits
from labctl.training.feasibility import rate_warnings
from labctl.training.job import Training
from labctl.training.losses import loss_for
from labctl.training.readout_fitting import fit_behind_blank_masks
from labctl.training.trainer import MasksUpdated, Trainer, TrainingStep


@emits(TrainingStep, MasksUpdated, Answered)
def train(bench: None, params: Training, run: RunContext) -> Model:
    """Train the layers' grey levels, and any read-out. It needs no bench, so pass None."""
    settings = params.settings
    for warning in phase_range_warnings(params.calibration) + rate_warnings(settings, params.plan):
        run.warn(warning)
    validation, images = split_for_validation(params.images, settings.seed)
    trainer = Trainer(params, images, run)
    candidates = trainer.descend()

    inputs, classes = params.untrained.inputs(validation), torch.from_numpy(validation.classes)
    powers = [Predictor(one).detector_powers(inputs) for one in run.steps(candidates, "Validating")]
    model, best_powers = min(
        zip(candidates, powers, strict=True),
        key=lambda pair: loss_for(pair[0], settings.method)(
            torch.from_numpy(pair[1]), classes
        ).item(),
    )
    scores = Scores(validation.classes, model.per_label(best_powers))
    run.emit(Answered.of("validation", scores))
    for warning in scores.chance_warnings("In validation"):
        run.warn(f"{warning} Check the images and their labels, the curves and the learning rate.")
    history = {
        "trained": now_text(),
        "data": params.images.summary() | {"looks": looks_of(params.images)},
        "settings": settings.model_dump() | params.plan._asdict(),
        "validation_accuracy": scores.accuracy,
    }
    if params.calibration.path is not None:
        history["calibration_file"] = str(params.calibration.path)
    if params.start is not None:
        history["started_from"] = params.start.history.get("trained")
    if model.readout is not None:
        weights, accuracy = fit_behind_blank_masks(model, images, validation, run)
        model = replace(model, readout=replace(model.readout, untrained_weights=weights))
        history["untrained_optics_validation_accuracy"] = accuracy
    run.emit(MasksUpdated(trainer.descent.steps_done, model.levels))
    return replace(model, history=history)


def held_back_from(model: Model, images: LabelledImages) -> tuple[LabelledImages, LabelledImages]:
    """The split of the model's own training, so that validation images are still unseen."""
    return split_for_validation(images, model.history.get("settings", {}).get("seed", 0))


def split_for_validation(
    images: LabelledImages, seed: int
) -> tuple[LabelledImages, LabelledImages]:
    """Those kept back, and those to train on, both shuffled."""
    order = np.random.default_rng([seed, 1]).permutation(len(images))
    held = held_back(images.classes[order])
    return images[order[held]], images[order[~held]]

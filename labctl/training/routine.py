"""The training routine: descend, and let the validation images choose among the results."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from labctl.core.text import now_text
from labctl.data import LabelledImages
from labctl.data.input_checks import looks_of
from labctl.data.seen import Seen
from labctl.data.splits import split_for_validation
from labctl.measurement.answers import Answered
from labctl.models.feasibility import input_warnings, phase_range_warnings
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
    curves = phase_range_warnings(params.calibration) + input_warnings(params.untrained)
    for warning in curves + rate_warnings(settings, params.plan):
        run.warn(warning)
    if params.start is not None and "defended" in params.start.history:
        run.say("These steps wear the model's defence away, so `defend` must follow them.")
    seen = Seen() if params.start is None else params.start.seen_with(params.images)
    validation, images = split_for_validation(params.images, settings.seed, seen)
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
    figures = validation_figures(scores, validation, seen, run)
    for warning in scores.chance_warnings("In validation"):
        run.warn(f"{warning} Check the images and their labels, the curves and the learning rate.")
    history = {
        "trained": now_text(),
        "data": params.images.summary() | {"looks": looks_of(params.images)},
        "settings": settings.model_dump() | params.plan._asdict(),
        **figures,
    }
    if params.calibration.path is not None:
        history["calibration_file"] = str(params.calibration.path)
    if params.start is not None:
        history["started_from"] = params.start.history.get("trained")
    if model.readout is not None:
        weights, accuracy = fit_behind_blank_masks(model, images, validation, run)
        model = replace(model, readout=replace(model.readout, untrained_weights=weights))
        if figures:
            history["untrained_optics_validation_accuracy"] = accuracy
    run.emit(MasksUpdated(trainer.descent.steps_done, model.levels))
    return replace(model, history=history, seen=seen.adding(images.hashes, validation.hashes))


def validation_figures(
    scores: Scores, validation: LabelledImages, seen: Seen, run: RunContext
) -> dict[str, Any]:
    """For a model's history. There are none if it had learned those images before."""
    if np.isin(validation.hashes, seen.learned).any():
        run.warn("The model has learned from all these images, so it gets no validation accuracy.")
        return {}
    run.emit(Answered.of("validation", scores))
    return {"validation_accuracy": scores.accuracy, "validation_images": len(validation)}


def held_back_from(model: Model, images: LabelledImages) -> tuple[LabelledImages, LabelledImages]:
    """The validation images of the model's own training, and the others."""
    seed = model.history.get("settings", {}).get("seed", 0)
    return split_for_validation(images, seed, model.seen_with(images))

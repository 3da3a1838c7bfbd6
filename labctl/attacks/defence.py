"""Adversarial training. Each step attacks its images through that step's own transfer matrix."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.certificates.loss import as_a_proof_sees
from labctl.attacks.effects import DetectorEffects, fields_of
from labctl.attacks.greedy import contests_in
from labctl.attacks.moves import MoveSearch
from labctl.attacks.reach import ends_within, move_in_words
from labctl.attacks.search import Search, contests_for_target
from labctl.core.errors import InputError
from labctl.core.options.defence import DefenceSettings
from labctl.core.text import now_text
from labctl.data import LabelledImages
from labctl.measurement.answers import Answered
from labctl.measurement.classification import Evaluation
from labctl.models.input_modes import Inputs
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.optics.bench_optics import power
from labctl.runs import Event, RunContext, emits
from labctl.training.descent import Descent
from labctl.training.losses import loss_for
from labctl.training.routine import held_back_from, validation_figures
from labctl.training.stepper import Stepper
from labctl.training.trainer import MasksUpdated

# A brief search finds nearly all that a long one does.
_ROUNDS, _MOVE_ROUNDS = 4, 2
_SEARCH_BATCH = 192


@dataclass(frozen=True)
class Defence(Evaluation):
    """The model that `defend` starts from, its training images, and the settings.

    Raises InputError if the settings ask for a certificate, and the inputs are not binary.
    """

    model: Model
    settings: DefenceSettings = DefenceSettings()  # noqa: RUF009 - it is frozen

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.settings.certified and self.model.input_mode != "binary":
            raise InputError(why_not_covered(self.model))
        if len(self.images) < 4:
            raise InputError(f"The defence needs at least 4 images, not {len(self.images)}.")


@dataclass(frozen=True)
class DefenceStep(Event):
    """One finished step of the defence, counted from 1."""

    step: int
    loss: float
    # On the step's own images: a guide, not a result.
    clean_accuracy: float
    attacked_accuracy: float


@emits(DefenceStep, MasksUpdated, Answered)
def defend(bench: None, params: Defence, run: RunContext) -> Model:
    """A copy of the model, trained further on attacked images. It needs no bench, so pass None."""
    model, settings = params.model, params.settings
    validation, images = held_back_from(model, params.images)
    if (mode := model.input_mode) != "binary":
        run.say(f"Each pixel may move by {move_in_words(settings.move_for(mode), mode)}.")
    defender = _Defender(model, settings, run)
    descent = Descent(run, {"masks": defender.masks.state})
    descent.stage(
        "Defending", settings.steps, settings.learning_rate, partial(defender.step, images)
    )
    defended = replace(model, levels=defender.masks.levels(), path=None)
    run.emit(MasksUpdated(settings.steps, defended.levels))
    scores = Scores(validation.classes, Predictor(defended).powers(model.inputs(validation)))
    seen = model.seen_with(params.images)
    history = {key: one for key, one in model.history.items() if not key.startswith("validation")}
    history["defended"] = {"at": now_text(), **settings.model_dump()}
    history |= validation_figures(scores, validation, seen, run)
    return replace(defended, history=history, seen=seen.adding(images.hashes, validation.hashes))


class _Defender:
    def __init__(self, model: Model, settings: DefenceSettings, run: RunContext) -> None:
        self._model, self._settings, self._run = model, settings, run
        rng = self._rng = np.random.default_rng(settings.seed)
        self._stepper = Stepper.from_model(model, rng)
        self.masks = self._stepper.masks
        self._loss = loss_for(model)

    def step(self, images: LabelledImages, step: int, rate: float) -> float:
        model, settings, count = self._model, self._settings, len(images)
        batch = images[self._rng.choice(count, min(settings.batch, count), replace=False)]
        inputs, classes = model.inputs(batch), torch.from_numpy(batch.classes)
        powers_of = self._under_flips if model.input_mode == "binary" else self._under_moves

        def loss_of(transfer: Tensor) -> Tensor:
            plain, attacked = both = powers_of(transfer, inputs, classes)
            share = settings.attacked_share
            if settings.certified:
                # Proofs are harder to win than attacks, so the clean images get half their weight.
                share = (1 + share) / 2
                detectors = DetectorEffects.each_of(transfer, model.calibration.encoding)
                attacked = as_a_proof_sees(model, detectors, attacked, classes, settings.budget)
            # The loss rewards light, so it gets the powers in their own units.
            unit = transfer.detach().abs().max() ** 2
            losses = [self._loss(p * unit, classes) for p in (plain, attacked)]
            loss = losses[0].lerp(losses[1], share)
            right = ((model.per_label(p).argmax(1) == classes).float().mean().item() for p in both)
            self._run.emit(DefenceStep(step + 1, loss.item(), *right))
            return loss

        return self._stepper.step_on_transfer(loss_of, rate)

    def _under_flips(self, transfer: Tensor, inputs: Inputs, classes: Tensor) -> tuple[Tensor, ...]:
        """The clean and the attacked images' powers, if the largest of `transfer` were 1."""
        clean, encoding = torch.from_numpy(inputs).flatten(1), self._model.calibration.encoding
        flips = self._flips(DetectorEffects.each_of(transfer.detach(), encoding), clean, classes)
        detectors = DetectorEffects.each_of(transfer, encoding)
        return fields_of(detectors, torch.cat([clean, clean ^ flips])).square().sum(-1).chunk(2)

    def _under_moves(self, transfer: Tensor, inputs: Inputs, classes: Tensor) -> tuple[Tensor, ...]:
        """As `_under_flips`, for grey and phase inputs."""
        model, settings = self._model, self._settings
        transfer = transfer / transfer.detach().abs().max()
        move = settings.move_for(model.input_mode)

        def fields_through(transfer: Tensor, transmissions: Tensor) -> Tensor:
            return (transmissions.flatten(1) @ transfer.flatten(1)).unflatten(1, transfer.shape[1:])

        fixed = partial(fields_through, transfer.detach())
        search = MoveSearch(model, fixed, self._run.check_cancelled, _MOVE_ROUNDS, rivals=1)
        attacked = search(inputs, classes.numpy(), ends_within(model, inputs, move))
        both = [model.input_transmissions(images) for images in (inputs, attacked)]
        shown = torch.from_numpy(np.concatenate(both))
        return power(fields_through(transfer, shown)).sum(-1).chunk(2)

    def _flips(self, detectors: list[DetectorEffects], images: Tensor, classes: Tensor) -> Tensor:
        settings, labels = self._settings, len(self._model.labels)
        contests_of = contests_for_target(contests_in(self._model, detectors), labels, None)
        search = Search(contests_of, self._rng, _ROUNDS, 0, self._run.check_cancelled)
        budgets = torch.full((len(images),), min(settings.budget, images.shape[1]))
        given = (images, classes, ~images | settings.erase, budgets)
        parts = zip(*(one.split(_SEARCH_BATCH) for one in given), strict=True)
        return torch.cat([search(*part)[0] for part in parts])

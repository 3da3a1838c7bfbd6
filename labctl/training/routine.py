"""The training routine: steps on a basis, an exact finish, and the better of the two."""

import math
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import torch
from torch import Tensor

from labctl import files
from labctl.calibrations import Calibration
from labctl.data import LabelledImages
from labctl.errors import InputError
from labctl.model import Model, lay_out_detectors
from labctl.optics.network import power
from labctl.prediction import Predictor, input_transmissions
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Masks as MaskLevels
from labctl.training import losses
from labctl.training.basis import Basis
from labctl.training.masks import GumbelLogits, Masks, SnappedPhases
from labctl.training.settings import TrainingSettings
from labctl.training.stepper import Stepper

_VALIDATION_SHARE = 0.1
_MASKS_EVERY = 10
# The exact finish takes small batches, so it has to tread lightly.
_FINISH_RATE = 0.03


@dataclass(frozen=True)
class Training:
    # Training images only; a tenth of them is kept back for validation.
    images: LabelledImages
    calibration: Calibration
    settings: TrainingSettings = field(default_factory=TrainingSettings)
    # Setting it, from any thread, ends the descent early and keeps the best masks so far.
    enough: threading.Event = field(default_factory=threading.Event)

    def __post_init__(self) -> None:
        if len(self.images) < 4:
            raise InputError(f"Training needs at least 4 images, not {len(self.images)}.")
        if not any(self.settings.resolved()[:2]):
            raise InputError("Training needs at least one step.")
        if self.calibration.provenance.bench and "phase" not in self.calibration.provenance.steps:
            raise InputError("This calibration has no phase curves. Run `labctl calibrate phase`.")
        lay_out_detectors(len(self.images.labels), self.calibration)

    def summary(self) -> dict[str, object]:
        return {"images": self.images, "calibration": self.calibration, "settings": self.settings}


@dataclass(frozen=True)
class TrainingStep(Event):
    step: int
    exact: bool
    loss: float
    # On the step's own images and, unless `exact`, through the basis: a guide, not a result.
    accuracy: float


@dataclass(frozen=True)
class MasksUpdated(Event):
    step: int
    levels: MaskLevels


@emits(TrainingStep, MasksUpdated)
def train(bench: None, params: Training, run: RunContext) -> Model:
    settings = params.settings
    rng = np.random.default_rng(settings.seed)
    validation, images = split_for_validation(params.images, settings.seed)
    trainer = _Trainer(params, rng, run)
    basis_steps, exact_steps, rate = settings.resolved()
    candidates = []
    if basis_steps:
        candidates.append(trainer.descend_on_basis(images, basis_steps, rate))
        rate *= _FINISH_RATE
    if exact_steps and not (candidates and params.enough.is_set()):
        candidates.append(trainer.descend_exactly(images, exact_steps, rate))

    inputs = validation.binary(params.calibration.geometry.input_px)
    powers = [Predictor(model).powers(inputs) for model in run.steps(candidates, "Validating")]
    classes = torch.from_numpy(validation.classes)
    best = int(np.argmin([trainer.loss(torch.from_numpy(p), classes).item() for p in powers]))
    history = {
        "trained": files.now_text(),
        "data": params.images.summary(),
        "settings": settings.model_dump(),
        "validation_accuracy": float(np.mean(powers[best].argmax(1) == validation.classes)),
    }
    run.emit(MasksUpdated(trainer.steps_done, candidates[best].levels))
    return replace(candidates[best], history=history)


def split_for_validation(
    images: LabelledImages, seed: int
) -> tuple[LabelledImages, LabelledImages]:
    """Those kept back, and those to train on, both shuffled."""
    order = np.random.default_rng([seed, 1]).permutation(len(images))
    held = math.ceil(_VALIDATION_SHARE * len(order))
    return images[order[:held]], images[order[held:]]


class _Trainer:
    def __init__(self, params: Training, rng: np.random.Generator, run: RunContext) -> None:
        self._settings, self._rng, self._run = params.settings, rng, run
        self._enough = params.enough
        calibration, labels = params.calibration, params.images.labels
        responses, size = calibration.responses[1:], calibration.geometry.window_px
        self._masks: Masks
        if self._settings.method == "gumbel":
            self._masks, self.loss = GumbelLogits(responses, size, rng), losses.squared_error
        else:
            # Start nearly flat and bright, so that light reaches the camera from the first step.
            flat_rad = np.array([r.phase_rad[r.brightest] for r in responses])[:, None, None]
            start_rad = torch.from_numpy(rng.normal(flat_rad, 0.1, (len(responses), size, size)))
            self._masks = SnappedPhases(responses, start_rad.float())
            self.loss = losses.margin_and_light
        detectors = lay_out_detectors(len(labels), calibration)
        self._model = Model(
            self._masks.levels(), labels, detectors, calibration, self._settings.propagator
        )
        jitter_px = self._settings.jitter_px
        if jitter_px is None:
            jitter_px = calibration.alignment.uncertainty_px
        self._stepper = Stepper(self._model, self._masks, jitter_px, rng)
        self.steps_done = 0

    def descend_on_basis(self, images: LabelledImages, steps: int, peak_rate: float) -> Model:
        lighting = self._stepper.network.illumination.abs()
        basis = Basis(images, self._settings.components, lighting, self._model.calibration.encoding)
        # Every step sees the same images, so their losses can be compared.
        best_loss, best_levels = math.inf, self._masks.levels()
        for rate in self._rates(steps, peak_rate, "Training on the basis"):
            levels = self._masks.levels()
            loss = self._step(basis.transmissions, basis.powers, images, rate, exact=False)
            if loss < best_loss:
                best_loss, best_levels = loss, levels
        stopped = self._enough.is_set()
        return replace(self._model, levels=best_levels if stopped else self._masks.levels())

    def descend_exactly(self, images: LabelledImages, steps: int, peak_rate: float) -> Model:
        count, size = min(self._settings.batch, len(images)), self._model.geometry.input_px
        for rate in self._rates(steps, peak_rate, "Training exactly"):
            batch = images[self._rng.choice(len(images), count, replace=False)]
            inputs = input_transmissions(batch.binary(size), self._model.calibration.encoding)
            self._step(inputs, lambda fields: power(fields).sum(-1), batch, rate, exact=True)
        return replace(self._model, levels=self._masks.levels())

    def _rates(self, steps: int, peak_rate: float, task: str) -> Iterator[float]:
        for rate in self._run.steps(rate_schedule(steps, peak_rate), task):
            yield rate
            if self._enough.is_set():
                return

    def _step(
        self,
        inputs: Tensor,
        powers_of: Callable[[Tensor], Tensor],
        images: LabelledImages,
        rate: float,
        exact: bool,
    ) -> float:
        classes, right = torch.from_numpy(images.classes), []

        def loss_of(fields: Tensor) -> Tensor:
            powers = powers_of(fields)
            right.append((powers.argmax(1) == classes).float().mean().item())
            return self.loss(powers, classes)

        loss = self._stepper.step(inputs, loss_of, rate)
        self.steps_done += 1
        self._run.emit(TrainingStep(self.steps_done, exact, loss, right[0]))
        if self.steps_done % _MASKS_EVERY == 0:
            self._run.emit(MasksUpdated(self.steps_done, self._masks.levels()))
        return loss


def rate_schedule(steps: int, peak_rate: float) -> list[float]:
    """A short warm-up, then half a cosine."""
    done = (np.arange(steps) + 0.5) / steps
    return (peak_rate * np.minimum(done / 0.05, 1) * np.cos(np.pi / 2 * done) ** 2).tolist()

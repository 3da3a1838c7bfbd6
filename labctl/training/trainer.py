"""The two stages of training: steps on a basis, then exact steps."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import starmap, zip_longest

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.data import LabelledImages
from labctl.data.warps import warped
from labctl.models.linear_readout import LinearReadout
from labctl.models.model import Model
from labctl.models.prediction import optics_of
from labctl.optics.bench_optics import power
from labctl.runs import Event, RunContext
from labctl.runs.events import Masks as MaskLevels
from labctl.training.checkpoint import State
from labctl.training.descent import Descent, has_risen
from labctl.training.feasibility import choose_device
from labctl.training.input_basis import InputBasis, mixed_powers
from labctl.training.job import Training
from labctl.training.losses import loss_for
from labctl.training.masks import GumbelLogits
from labctl.training.network import network_with
from labctl.training.readout_fitting import ReadoutLearner
from labctl.training.start import first_phases
from labctl.training.stepper import Stepper

_MASKS_EVERY = 5
# Early steps only rough the masks out, so they make do with this share of the components.
_FIRST_COMPONENTS = 0.35
# The exact finish starts from trained masks, so it treads lightly.
_FINISH_RATE = 0.05


@dataclass(frozen=True)
class TrainingStep(Event):
    """One finished step, counted from 1. It is `exact` unless it went through the basis."""

    step: int
    exact: bool
    loss: float
    # On the step's own images and, unless `exact`, through the basis: a guide, not a result.
    accuracy: float


@dataclass(frozen=True)
class MasksUpdated(Event):
    """The grey levels (layer, y, x) after a step."""

    step: int
    levels: MaskLevels


class Trainer:
    def __init__(self, job: Training, images: LabelledImages, run: RunContext) -> None:
        self._job, self._images, self._run = job, images, run
        self._model, settings = job.untrained, job.settings
        self._loss = loss_for(self._model, settings.method)
        rng = self._rng = np.random.default_rng(settings.seed)
        phases_rad = first_phases(self._model, job.start, rng)
        network = network_with(
            self._model, phases_rad, rng, settings.jitter_px, settings.grey_levels
        ).to(choose_device(settings.device))
        if settings.method == "gumbel":
            self._stepper = Stepper(network, GumbelLogits(network.layers, rng))
        else:
            self._stepper = Stepper(network)
        self._basis_step = settings.basis_step(len(self._model.labels))
        masks = self._masks = self._stepper.masks
        self._readout: ReadoutLearner | None = None
        # The grey levels, and any read-out's weights, at the end of each finished stage.
        self._finished: list[NDArray[np.uint8]] = []
        self._finished_weights: list[NDArray[np.float32]] = []
        state: State = {
            "state": masks.state,
            "steps": masks.steps,
            "finished": self._finished,
            "random_state": rng,
        }
        if self._model.readout is not None:
            self._readout = ReadoutLearner(self._model.readout)
            state = dict(state) | {
                "readout_state": self._readout.state,
                "readout_steps": self._readout.steps,
                "finished_weights": self._finished_weights,
            }
        self._least_loss, self._best = math.inf, self._as_it_stands()
        # The loss of each step in the stage in hand.
        self._losses: list[float] = []
        self.descent = Descent(run, state, job.checkpoint_file, job.stop_early)

    def descend(self) -> list[Model]:
        """The models to choose from."""
        plan, descent = self._job.plan, self.descent
        steps = plan.basis_steps + plan.exact_steps
        for last_step, stage in ((plan.basis_steps, self._on_the_basis), (steps, self._exactly)):
            if descent.continues_to(last_step):
                self._losses.clear()
                stage()
                if has_risen(self._losses):
                    self._run.warn(
                        f"The descent diverged: its loss was {min(self._losses):.3g}, and ended "
                        f"at {self._losses[-1]:.3g}. Try a lower learning rate."
                    )
        finished = list(starmap(self._with, zip_longest(self._finished, self._finished_weights)))
        return finished + ([] if descent.steps_done == steps else [self._best])

    def _as_it_stands(self) -> Model:
        return self._with(self._masks.levels(), self._readout.weights() if self._readout else None)

    def _with(self, levels: NDArray[np.uint8], weights: NDArray[np.float32] | None) -> Model:
        readout = None if weights is None else LinearReadout(weights)
        return replace(self._model, levels=levels, readout=readout)

    def _on_the_basis(self) -> None:
        plan, settings = self._job.plan, self._job.settings
        lighting = optics_of(self._model).illumination.abs()
        basis = InputBasis(self._images, plan.components, lighting, self._model, settings.warping)
        whitening = settings.whitening(len(self._model.labels))
        first = 1.0 if self._job.start else _FIRST_COMPONENTS
        counts = np.linspace(first, 1, plan.basis_steps + 1)[1:] * plan.components

        def powers_of(fields: Tensor) -> tuple[Tensor, NDArray[np.int64]]:
            chosen = self._some(self._basis_step.images, len(self._images))
            batch = basis.batch(torch.from_numpy(chosen), self._rng)
            powers = mixed_powers(basis.whitened(fields, whitening), batch)
            return powers, self._images.classes[chosen]

        def take_step(step: int, rate: float) -> float:
            inputs = basis.transmissions[: max(round(counts[step]), 2)]
            return self._step(inputs, powers_of, step, rate)

        self.descent.stage("Training on the basis", plan.basis_steps, plan.learning_rate, take_step)

    def _exactly(self) -> None:
        plan, settings, model = self._job.plan, self._job.settings, self._model
        self._stepper.network.paths.rough = False
        peak_rate = plan.learning_rate * (_FINISH_RATE if plan.basis_steps else 1)

        def take_step(step: int, rate: float) -> float:
            batch = self._images[self._some(settings.batch, len(self._images))]
            if settings.warping:
                batch = warped(batch, model.geometry.input_px, settings.warping, self._rng)
            shown = model.inputs(batch)
            is_binary = model.input_mode == "binary"
            inputs = torch.from_numpy(shown if is_binary else model.input_transmissions(shown))
            return self._step(
                inputs, lambda fields: (power(fields).sum(-1), batch.classes), step, rate
            )

        task = "Training exactly"
        self.descent.stage(task, plan.exact_steps, peak_rate, take_step, after=plan.basis_steps)

    def _step(
        self,
        inputs: Tensor,
        powers_of: Callable[[Tensor], tuple[Tensor, NDArray[np.int64]]],
        step: int,
        rate: float,
    ) -> float:
        plan, done, right = self._job.plan, step + 1, []
        exact = done > plan.basis_steps

        def loss_of(fields: Tensor) -> Tensor:
            powers, classes = powers_of(fields)
            judge = LinearReadout(self._readout.weights()) if self._readout else self._model
            right.append(np.mean(judge.per_label(powers.detach()).numpy().argmax(1) == classes))
            if self._readout is None:
                return self._loss(powers, torch.from_numpy(classes))
            return self._readout.loss(powers, torch.from_numpy(classes), rate / plan.learning_rate)

        # Several steps on one small batch would only learn that batch.
        refinements = 0 if exact else self._basis_step.refinements
        loss = self._stepper.step(inputs, loss_of, rate, refinements)
        self._losses.append(loss)
        if loss < self._least_loss:
            self._least_loss, self._best = loss, self._as_it_stands()
        if done in (plan.basis_steps, plan.basis_steps + plan.exact_steps):
            self._finished.append(self._masks.levels())
            if self._readout is not None:
                self._finished_weights.append(self._readout.weights())
        self._run.emit(TrainingStep(done, exact, loss, float(right[-1])))
        if done % _MASKS_EVERY == 0:
            self._run.emit(MasksUpdated(done, self._masks.levels()))
        return loss

    def _some(self, count: int, among: int) -> NDArray[np.int64]:
        return self._rng.choice(among, min(count, among), replace=False)

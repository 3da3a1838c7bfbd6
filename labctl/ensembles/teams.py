"""Members that descend together on the loss of their weighted sum."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.options.ensembles import Schedule
from labctl.data.splits import Splits
from labctl.ensembles.learning import Batches, Learner, step_together
from labctl.ensembles.pool_context import judged, judged_for_the_bench
from labctl.models.bench_ensemble import member_scores
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers, PassiveNetwork
from labctl.models.model import WindowedModel
from labctl.models.prediction import Predictor, optics_of
from labctl.models.shot_noise import shaken
from labctl.optics.passive.layout import Layout
from labctl.runs import RunContext
from labctl.training.checkpoint import State
from labctl.training.input_basis import InputBasis
from labctl.training.losses import light_reward
from labctl.training.stepper import Stepper

# A member's weight for each label.
Weights = NDArray[np.float32]


class PassiveTeam:
    """Of the paper's networks."""

    def __init__(
        self, layout: Layout, splits: Splits, schedule: Schedule, seed: int, device: torch.device
    ) -> None:
        self._splits, self._device, images = splits, device, splits.training
        self._batches = Batches(images.grey(layout.image_px), images.classes, schedule, seed)
        self._learners: list[Learner] = []
        self._weights: list[Tensor] = []

    def join(self, member: Member, weights: Weights) -> None:
        assert isinstance(member.optics, PassiveLayers)
        network = PassiveNetwork(member.design, member.optics, len(weights), self._device)
        self._learners.append(Learner(network, self._batches))
        self._weights.append(torch.tensor(weights))

    @property
    def state(self) -> State:
        """All that the steps change."""
        return {str(number): one.state for number, one in enumerate(self._learners)}

    def step(self, step: int, rate: float) -> tuple[float, float]:
        """Take one step, and give the batch's loss and accuracy."""
        return step_together(self._learners, self._batches, step, rate, torch.stack(self._weights))

    def members(self, run: RunContext) -> list[Member]:
        """As they are now, with their exact scores."""
        learners = run.steps(self._learners, "Propagating exactly")
        return [judged(learner.network, self._splits) for learner in learners]


class BenchTeam:
    """Of models for the bench. They step in turn, each against the others' latest light."""

    def __init__(self, splits: Splits, schedule: Schedule, seed: int, device: torch.device) -> None:
        self._splits, self._schedule, self._device = splits, schedule, device
        self._rng = np.random.default_rng([seed, 3])
        self._learners: list[_OnTheBench] = []

    def join(self, member: Member, weights: Weights) -> None:
        optics = member.optics
        assert isinstance(optics, WindowedModel)
        model = optics.model
        stepper = Stepper.from_model(model, self._rng, self._device)
        images = replace(self._splits.training, window=optics.window)
        lighting = optics_of(model).illumination.abs()
        basis = InputBasis(images, self._schedule.components, lighting, model)
        self._learners.append(
            _OnTheBench(member.design, optics, stepper, basis, torch.tensor(weights))
        )

    @property
    def state(self) -> State:
        each = [(one.masks.state, one.masks.steps, one.fields) for one in self._learners]
        state: dict[str, Any] = {"random_state": self._rng}
        for number, values in enumerate(each):
            for name, value in zip(("state", "steps", "fields"), values, strict=True):
                state[f"{name}_{number}"] = value
        return state

    def step(self, step: int, rate: float) -> tuple[float, float]:
        images, photons = self._splits.training, self._schedule.photons
        chosen = self._rng.choice(len(images), min(self._schedule.batch, len(images)), False)
        rows, classes = torch.from_numpy(chosen), torch.from_numpy(images.classes[chosen])
        scores = {one: one.scores(one.powers(rows)) for one in self._learners}

        def loss_of(fields: Tensor) -> Tensor:
            one.fields.copy_(torch.view_as_real(fields.detach()))
            powers = one.basis.powers(one.basis.whitened(fields, self._schedule.whitening), rows)
            own = one.scores(shaken(powers, photons, self._rng))
            scores[one] = one.scores(powers.detach())
            return functional.cross_entropy(others + own, classes) - light_reward(powers.sum(-1))

        for one in self._learners:
            others = torch.stack(list(scores.values())).sum(0) - scores[one]
            one.stepper.step(one.basis.transmissions, loss_of, rate)
        total = torch.stack(list(scores.values())).sum(0)
        right = total.argmax(1) == classes
        return functional.cross_entropy(total, classes).item(), right.float().mean().item()

    def members(self, run: RunContext) -> list[Member]:
        """As they are now, with their exact scores."""
        found = []
        for one in run.steps(self._learners, "Propagating exactly"):
            model = replace(one.optics.model, levels=one.masks.levels())
            optics = WindowedModel(model, one.optics.window)
            found.append(judged_for_the_bench(one.design, optics, self._splits))
        return found


class _OnTheBench:
    def __init__(
        self,
        design: Design,
        optics: WindowedModel,
        stepper: Stepper,
        basis: InputBasis,
        weights: Tensor,
    ) -> None:
        self.design, self.optics, self.masks = design, optics, stepper.masks
        self.stepper, self.basis, self._weights = stepper, basis, weights
        # The basis's fields on the detectors, as they were last seen.
        self.fields = torch.view_as_real(Predictor(optics.model).fields_of(basis.transmissions))

    def powers(self, rows: Tensor) -> Tensor:
        return self.basis.powers(torch.view_as_complex(self.fields), rows)

    def scores(self, powers: Tensor) -> Tensor:
        return member_scores(self.optics.model, powers) * self._weights

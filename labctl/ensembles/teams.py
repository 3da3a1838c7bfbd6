"""Members that descend together on the loss of their weighted sum, while others stay fixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.options.ensembles import Schedule
from labctl.data.splits import Splits
from labctl.ensembles.learning import Batches, Learner, step_together
from labctl.ensembles.pool_context import judged, judged_for_the_bench, window_for
from labctl.models.bench_ensemble import member_scores
from labctl.models.classifier import WindowedModel
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers, PassiveNetwork
from labctl.models.prediction import Predictor
from labctl.models.shot_noise import shaken
from labctl.runs import RunContext
from labctl.training.checkpoint import State
from labctl.training.grey_levels import usable_responses
from labctl.training.input_basis import InputBasis
from labctl.training.losses import light_reward
from labctl.training.masks import SnappedPhases
from labctl.training.start import first_phases
from labctl.training.stepper import Stepper

Weights = NDArray[np.float32]


class Team(Protocol):
    """Weights are one for each label."""

    def join(self, member: Member, weights: Weights, learns: bool) -> None:
        """Add a trained member."""

    def recruit(self, like: Member, design: Design, weights: Weights) -> None:
        """Add an untrained member of the same kind, which learns."""

    @property
    def state(self) -> State:
        """All that the steps change."""

    def step(self, step: int, rate: float) -> tuple[float, float]:
        """Take one step, and give the batch's loss and accuracy."""

    def settle(self, run: RunContext) -> list[Member]:
        """Those who were learning, with their exact scores. From now on they are fixed."""


class PassiveTeam:
    """Of the paper's networks."""

    def __init__(
        self, splits: Splits, batches: Batches, network: Callable[[Member], PassiveNetwork]
    ) -> None:
        self._splits, self._batches, self._network = splits, batches, network
        self._learning: list[tuple[Learner, Tensor]] = []
        self._fixed: list[tuple[Callable[[Tensor], Tensor], Tensor]] = []

    def join(self, member: Member, weights: Weights, learns: bool) -> None:
        learner = Learner(self._network(member), self._batches)
        if learns:
            self._learning.append((learner, torch.tensor(weights)))
        else:
            self._fixed.append((learner.fixed(), torch.tensor(weights)))

    def recruit(self, like: Member, design: Design, weights: Weights) -> None:
        assert isinstance(like.optics, PassiveLayers)
        layers = PassiveLayers.untrained(like.optics.layout, design)
        network = self._network(replace(like, design=design, optics=layers))
        self._batches = replace(self._batches, seed=design.seed)
        learner = Learner(network, self._batches, design.filter == "trainable")
        self._learning.append((learner, torch.tensor(weights)))

    @property
    def state(self) -> State:
        return {str(number): one.state for number, (one, _) in enumerate(self._learning)}

    def step(self, step: int, rate: float) -> tuple[float, float]:
        def others(images: Tensor) -> Tensor:
            each = [score(images) * weights.to(images.device) for score, weights in self._fixed]
            return torch.stack(each).sum(0)

        learners, weights = zip(*self._learning, strict=True)
        fixed = others if self._fixed else None
        return step_together(learners, self._batches, step, rate, torch.stack(weights), fixed)

    def settle(self, run: RunContext) -> list[Member]:
        learning, self._learning = self._learning, []
        self._fixed += [(learner.fixed(), weights) for learner, weights in learning]
        exactly = run.steps(learning, "Propagating exactly")
        return [judged(learner.network, self._splits) for learner, _ in exactly]


class BenchTeam:
    """Of models for the bench. They step in turn, each against the others' latest light."""

    def __init__(self, splits: Splits, schedule: Schedule, seed: int, device: torch.device) -> None:
        self._splits, self._schedule, self._device = splits, schedule, device
        self._rng = np.random.default_rng([seed, 3])
        self._learning: list[_OnTheBench] = []
        self._fixed: list[_OnTheBench] = []

    def join(self, member: Member, weights: Weights, learns: bool) -> None:
        assert isinstance(member.optics, WindowedModel)
        model = member.optics.model
        masks = SnappedPhases.showing(usable_responses(model), model.levels, self._rng)
        one = self._made(member.design, member.optics, masks, weights)
        (self._learning if learns else self._fixed).append(one)

    def recruit(self, like: Member, design: Design, weights: Weights) -> None:
        assert isinstance(like.optics, WindowedModel)
        model = like.optics.model
        masks = SnappedPhases(usable_responses(model), first_phases(model, None, self._rng))
        window = window_for(design, model.geometry.input_px)
        blank = WindowedModel(replace(model, levels=masks.levels()), window)
        self._learning.append(self._made(design, blank, masks, weights))

    @property
    def state(self) -> State:
        each = [(one.masks.state, one.masks.steps, one.fields) for one in self._learning]
        state: dict[str, Any] = {"random_state": self._rng}
        for number, values in enumerate(each):
            for name, value in zip(("state", "steps", "fields"), values, strict=True):
                state[f"{name}_{number}"] = value
        return state

    def step(self, step: int, rate: float) -> tuple[float, float]:
        images, photons = self._splits.training, self._schedule.photons
        chosen = self._rng.choice(len(images), min(self._schedule.batch, len(images)), False)
        rows, classes = torch.from_numpy(chosen), torch.from_numpy(images.classes[chosen])
        scores = {one: one.scores(one.powers(rows)) for one in self._learning + self._fixed}

        def loss_of(fields: Tensor) -> Tensor:
            one.fields.copy_(torch.view_as_real(fields.detach()))
            powers = one.basis.powers(one.basis.whitened(fields, self._schedule.whitening), rows)
            own = one.scores(shaken(powers, photons, self._rng))
            scores[one] = one.scores(powers.detach())
            return functional.cross_entropy(others + own, classes) - light_reward(powers.sum(-1))

        for one in self._learning:
            others = torch.stack(list(scores.values())).sum(0) - scores[one]
            one.stepper.step(one.basis.transmissions, loss_of, rate)
        total = torch.stack(list(scores.values())).sum(0)
        right = total.argmax(1) == classes
        return functional.cross_entropy(total, classes).item(), right.float().mean().item()

    def settle(self, run: RunContext) -> list[Member]:
        learning, self._learning, found = self._learning, [], []
        self._fixed += learning
        for one in run.steps(learning, "Propagating exactly"):
            model = replace(one.optics.model, levels=one.masks.levels())
            optics = WindowedModel(model, one.optics.window)
            found.append(judged_for_the_bench(one.design, optics, self._splits))
        return found

    def _made(
        self, design: Design, optics: WindowedModel, masks: SnappedPhases, weights: Weights
    ) -> "_OnTheBench":
        stepper = Stepper.for_training(optics.model, masks, self._rng, True, device=self._device)
        images = replace(self._splits.training, window=optics.window)
        lighting = stepper.network.illumination.abs()
        basis = InputBasis(images, self._schedule.components, lighting, optics.model)
        return _OnTheBench(design, optics, masks, stepper, basis, torch.tensor(weights))


class _OnTheBench:
    def __init__(
        self,
        design: Design,
        optics: WindowedModel,
        masks: SnappedPhases,
        stepper: Stepper,
        basis: InputBasis,
        weights: Tensor,
    ) -> None:
        self.design, self.optics, self.masks = design, optics, masks
        self.stepper, self.basis, self._weights = stepper, basis, weights
        # The basis's fields on the detectors, as they were last seen.
        self.fields = torch.view_as_real(Predictor(optics.model).fields_of(basis.transmissions))

    def powers(self, rows: Tensor) -> Tensor:
        return self.basis.powers(torch.view_as_complex(self.fields), rows)

    def scores(self, powers: Tensor) -> Tensor:
        return member_scores(self.optics.model, powers) * self._weights

"""Adam on the paper's loss, for one network or for several whose scores are added."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.options.ensembles import Schedule
from labctl.models.ensembles.passive import PassiveNetwork, scores_of
from labctl.models.shot_noise import shaken
from labctl.optics.bench_optics import power
from labctl.optics.threads import in_shares
from labctl.training.adam import adam_step
from labctl.training.basis import SAMPLE_IMAGES, Basis, detector_powers, quadratic_forms, whitened

_BETAS = (0.9, 0.99)
# Alone, a network's loss changes as quickly as its masks do, so short memories take it further.
BETAS_ALONE = (0.8, 0.9)
# A filter's own steps cost four more hops, so it learns in this first share of them only.
_FILTER_SHARE = 0.2
_FILTER_RATE = 0.2


@dataclass(frozen=True, eq=False)
class Batches:
    """Training images (image, y, x), drawn and augmented as the schedule says."""

    images: NDArray[np.uint8]
    classes: NDArray[np.int64]
    schedule: Schedule
    seed: int

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        """Each step has a seed of its own, so a resumed descent sees the same images."""
        return self.some(self.schedule.batch, np.random.default_rng([self.seed, 2, step]))

    def some(self, count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        schedule = self.schedule
        chosen = rng.choice(len(self.images), min(count, len(self.images)), replace=False)
        images, reach = self.images[chosen], schedule.shift_px
        if schedule.mirror:
            images[::2] = images[::2, :, ::-1]
        if reach:
            padded = np.pad(images, ((0, 0), (reach, reach), (reach, reach)), "reflect")
            views = np.lib.stride_tricks.sliding_window_view(padded, images.shape[1:], (1, 2))
            images = views[
                np.arange(len(images)), *rng.integers(0, 2 * reach + 1, (2, len(images)))
            ]
        return torch.from_numpy(images), torch.from_numpy(self.classes[chosen])


class Learner:
    """One network in a descent."""

    def __init__(
        self,
        network: PassiveNetwork,
        batches: Batches,
        learns_filter: bool = False,
        betas: tuple[float, float] = _BETAS,
    ) -> None:
        self.network, schedule, device = network, batches.schedule, network.passed.device
        self._basis, self._schedule, self._betas = None, schedule, betas
        if schedule.components:
            sample = batches.some(SAMPLE_IMAGES, np.random.default_rng(0))[0].to(device)
            # The basis lies on the object, so that it can pass a filter that is still learning.
            front = network.passed.flatten()
            if network.design.fourier:
                front = network.filtered(network.single_pixels()).flatten(1)
            fields = network.encoded(sample).flatten(1)
            self._basis = Basis(fields, front, schedule.components, rounds=2)
            self._objects = self._basis.images.unflatten(1, sample.shape[1:])
        self._filtered: Tensor | None = None
        self._filter_steps = round(_FILTER_SHARE * schedule.steps) if learns_filter else 0
        # Each is a parameter with its two moments. The filter's is a logarithm, so that what it
        # stops at the start, and the basis therefore lacks, stays stopped.
        self.state = _with_moments(network.phases_rad)
        self._filter = _with_moments(network.passed.log())
        network.phases_rad = self.state[0].detach().requires_grad_()

    def scores(self, fields: Tensor, step: int) -> Tensor:
        """(image, label), for encoded images, with the schedule's shot noise."""
        self.network.passed.requires_grad_(step < self._filter_steps)
        rng = np.random.default_rng([self.network.design.seed, 3, step])
        return scores_of(shaken(self._powers(fields), self._schedule.photons, rng))

    def _powers(self, fields: Tensor) -> Tensor:
        network, basis = self.network, self._basis
        if basis is None:
            return power(network.cells(network.filtered(fields))).sum(-1)
        filtered = network.filtered(self._objects) if self._filtered is None else self._filtered
        self._filtered = None if filtered.requires_grad else filtered
        cells = whitened(network.cells(filtered), basis.light, self._schedule.whitening)
        return detector_powers(quadratic_forms(cells), fields.flatten(1) @ basis.projection)

    def descend(self, step: int, rate: float) -> None:
        network = self.network
        assert network.phases_rad.grad is not None
        adam_step(self.state, network.phases_rad.grad, rate, step + 1, self._betas)
        network.phases_rad.grad = None
        if network.passed.grad is not None:
            slopes = network.passed.grad * network.passed.detach()
            adam_step(self._filter, slopes, _FILTER_RATE * rate, step + 1, self._betas)
            network.passed = self._filter[0].clamp_(max=0).exp()


def step_together(
    learners: Sequence[Learner],
    batches: Batches,
    step: int,
    rate: float,
    weights: Tensor | None = None,
) -> tuple[float, float]:
    """Take a step on the sum of the learners' scores, and return the batch's loss and accuracy.

    `weights` are (learner, label).
    """
    images, classes = (one.to(learners[0].state.device) for one in batches[step])
    encoders = {one.network.design.encoding: one.network for one in learners}
    fields = {encoding: one.encoded(images) for encoding, one in encoders.items()}

    def forward(some: Sequence[Learner]) -> list[Tensor]:
        return [one.scores(fields[one.network.design.encoding], step) for one in some]

    def backward(numbers: Sequence[int]) -> None:
        for number in numbers:
            own[number].backward(slopes[number])
            learners[number].descend(step, rate)

    own = [one for share in in_shares(forward, learners) for one in share]
    each = torch.stack(own).detach().requires_grad_()
    scores = (each if weights is None else each * weights[:, None].to(each.device)).sum(0)
    loss = functional.cross_entropy(scores, classes)
    (slopes,) = torch.autograd.grad(loss, each)
    in_shares(backward, range(len(learners)))
    return loss.item(), (scores.argmax(1) == classes).float().mean().item()


def _with_moments(values: Tensor) -> Tensor:
    return torch.stack([values.detach(), torch.zeros_like(values), torch.zeros_like(values)])

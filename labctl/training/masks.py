"""Two ways to make grey levels trainable. Going forward, both use real levels only."""

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.optics.response import Response
from labctl.training.adam import adam_step
from labctl.training.grey_levels import LimitedResponse

_PHASE_BETAS = (0.55, 0.8)
_LOGIT_BETAS = (0.8, 0.95)
# How strongly the first logits favour the levels that are in phase with the start.
_LOGIT_START = 3.0
_NOISE_POOL = 2**20


class Masks(Protocol):
    # All that changes in training: (layer, ...) parameters and moments, and each layer's steps.
    state: Tensor
    steps: NDArray[np.int64]

    def levels(self) -> NDArray[np.uint8]:
        """(layer, y, x): the grey levels to deploy if training stopped now."""

    def draw(self, layer: int) -> NDArray[np.uint8]:
        """One layer's grey levels for one step."""

    def descend(self, layer: int, gradient: Tensor, rate: float) -> None:
        """Take a step, given the gradient of the layer's transmissions as last drawn."""


class SnappedPhases:
    """One phase per pixel, snapped to a grey level, with a straight-through gradient."""

    def __init__(self, responses: Sequence[Response], phases_rad: Tensor) -> None:
        self._responses = responses
        self.state = torch.stack([phases_rad, *[torch.zeros_like(phases_rad)] * 2], dim=1)
        self.steps = np.zeros(len(responses), np.int64)

    @classmethod
    def showing(
        cls, responses: Sequence[Response], levels: NDArray[np.uint8], rng: np.random.Generator
    ) -> Self:
        return cls(responses, phases_showing(responses, levels, rng))

    def levels(self) -> NDArray[np.uint8]:
        return np.array([self.draw(layer) for layer in range(len(self.state))])

    def draw(self, layer: int) -> NDArray[np.uint8]:
        return self._responses[layer].levels_for(self.state[layer, 0].numpy())

    def descend(self, layer: int, gradient: Tensor, rate: float) -> None:
        phases_rad = self.state[layer, 0]
        slope = gradient.imag * phases_rad.cos() - gradient.real * phases_rad.sin()
        self.steps[layer] += 1
        adam_step(self.state[layer], slope, rate, int(self.steps[layer]), _PHASE_BETAS)


class GumbelLogits:
    """The paper's method: 256 logits per pixel, a hard sample forward and a soft one back.

    A tensor of logits takes 200 MB, so all is done a row of pixels at a time, inside the cache.
    Each row's noise is a random stretch of one long pool, which spares two logarithms a logit.
    """

    def __init__(
        self, responses: Sequence[Response], phases_rad: Tensor, rng: np.random.Generator
    ) -> None:
        self._tables = torch.from_numpy(np.array([r.transmission for r in responses], np.complex64))
        self._rng = rng
        layers, height, width = phases_rad.shape
        self.state = torch.zeros(layers, height, 3, width, 256)
        self.steps = np.zeros(layers, np.int64)
        for rows, phases, table in zip(self.state, phases_rad, self._tables, strict=True):
            wanted = torch.stack([phases.cos(), phases.sin()], dim=-1)
            rows[:, 0] = _LOGIT_START * wanted @ torch.view_as_real(table).T
        for rows, response in zip(self.state, responses, strict=True):
            if isinstance(response, LimitedResponse):
                # Such a logit is never drawn, and gets no gradient.
                rows[:, 0, :, np.setdiff1d(np.arange(256), response.usable)] = -1e4
        self._pool = torch.from_numpy(rng.gumbel(size=_NOISE_POOL + width * 256)).float()
        self._starts = np.zeros((layers, height), np.int64)

    def levels(self) -> NDArray[np.uint8]:
        layers = self.state[:, :, 0].numpy()
        return np.array([[row.argmax(-1) for row in rows] for rows in layers], np.uint8)

    def draw(self, layer: int) -> NDArray[np.uint8]:
        self._starts[layer] = self._rng.integers(_NOISE_POOL, size=self._starts.shape[1])
        rows = range(self._starts.shape[1])
        return np.array([self.noisy(layer, row).numpy().argmax(-1) for row in rows], np.uint8)

    def descend(self, layer: int, gradient: Tensor, rate: float) -> None:
        self.steps[layer] += 1
        for row, state in enumerate(self.state[layer]):
            slope = self.slope(layer, row, gradient[row])
            adam_step(state, slope, rate, int(self.steps[layer]), _LOGIT_BETAS)

    def noisy(self, layer: int, row: int) -> Tensor:
        """A row's logits with the noise of the last draw."""
        logits, start = self.state[layer, row, 0], self._starts[layer, row]
        return logits + self._pool[start : start + logits.numel()].view(logits.shape)

    def slope(self, layer: int, row: int, gradient: Tensor) -> Tensor:
        """From the gradient of a row's transmissions to that of its logits."""
        soft = self.noisy(layer, row).softmax(-1)
        by_level = torch.view_as_real(gradient) @ torch.view_as_real(self._tables[layer]).T
        by_level.mul_(soft)
        return by_level.addcmul_(soft, by_level.sum(-1, keepdim=True), value=-1)


def phases_showing(
    responses: Sequence[Response], levels: NDArray[np.uint8], rng: np.random.Generator
) -> Tensor:
    """For each pixel, a random one of the phases that snap to its level, or to one nearest it."""
    tried_rad = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    phases_rad = np.empty(levels.shape, np.float32)
    for phases, response, mask in zip(phases_rad, responses, levels, strict=True):
        snapped = response.levels_for(tried_rad)
        for level in np.unique(mask):
            own = tried_rad[snapped == level] if level in snapped else response.phase_rad[[level]]
            phases[mask == level] = rng.choice(own, np.count_nonzero(mask == level))
    return torch.from_numpy(phases_rad)

"""Two ways to make grey levels trainable. Going forward, both use real levels only."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.training.adam import adam_step
from labctl.training.grey_levels import LimitedResponse
from labctl.training.layers import PhaseLayer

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

    def draw(self, layer: int) -> Tensor:
        """One layer's transmissions for one step, with a gradient."""

    def descend(self, layer: int, rate: float) -> None:
        """Take a step, once the gradient has come back through the layer's last draw."""


class SnappedPhases:
    """The layers' own phases, with Adam's moments. The phases come to live in `state`."""

    def __init__(self, layers: Sequence[PhaseLayer]) -> None:
        self._layers = layers
        phases_rad = torch.stack([layer.phase_rad.detach() for layer in layers])
        self.state = torch.stack([phases_rad, *[torch.zeros_like(phases_rad)] * 2], dim=1)
        self.steps = np.zeros(len(layers), np.int64)
        for layer, state in zip(layers, self.state, strict=True):
            layer.phase_rad.data = state[0]

    def levels(self) -> NDArray[np.uint8]:
        return np.array([layer.levels().cpu().numpy() for layer in self._layers])

    def draw(self, layer: int) -> Tensor:
        return self._layers[layer]()

    def descend(self, layer: int, rate: float) -> None:
        phase_rad = self._layers[layer].phase_rad
        slope, phase_rad.grad = phase_rad.grad, None
        assert slope is not None
        self.steps[layer] += 1
        adam_step(self.state[layer], slope, rate, int(self.steps[layer]), _PHASE_BETAS)


class GumbelLogits:
    """The paper's method: 256 logits per pixel, a hard sample forward and a soft one back.

    A tensor of logits takes 200 MB, so all is done a row of pixels at a time, inside the cache.
    Each row's noise is a random stretch of one long pool, which spares two logarithms a logit.
    """

    def __init__(self, layers: Sequence[PhaseLayer], rng: np.random.Generator) -> None:
        """The logits start from the layers' phases, and then take their place."""
        self._layers, responses = layers, [layer.response for layer in layers]
        # For each layer: its transmissions as last drawn, and how a twin turns them.
        self._drawn: dict[int, tuple[Tensor, Tensor | None]] = {}
        phases_rad = torch.stack([layer.phase_rad.detach().cpu() for layer in layers])
        self._tables = torch.from_numpy(np.array([r.transmission for r in responses], np.complex64))
        self._rng = rng
        count, height, width = phases_rad.shape
        self.state = torch.zeros(count, height, 3, width, 256)
        self.steps = np.zeros(count, np.int64)
        for rows, phases, table in zip(self.state, phases_rad, self._tables, strict=True):
            wanted = torch.stack([phases.cos(), phases.sin()], dim=-1)
            rows[:, 0] = _LOGIT_START * wanted @ torch.view_as_real(table).T
        for rows, response in zip(self.state, responses, strict=True):
            if isinstance(response, LimitedResponse):
                # Such a logit is never drawn, and gets no gradient.
                rows[:, 0, :, np.setdiff1d(np.arange(256), response.usable)] = -1e4
        self._pool = torch.from_numpy(rng.gumbel(size=_NOISE_POOL + width * 256)).float()
        self._starts = np.zeros((count, height), np.int64)

    def levels(self) -> NDArray[np.uint8]:
        layers = self.state[:, :, 0].numpy()
        return np.array([[row.argmax(-1) for row in rows] for rows in layers], np.uint8)

    def draw(self, layer: int) -> Tensor:
        panel = self._layers[layer]
        levels = torch.from_numpy(self.sample(layer)).to(panel.phase_rad.device)
        self._drawn[layer] = panel.showing(levels)
        return self._drawn[layer][0].requires_grad_()

    def sample(self, layer: int) -> NDArray[np.uint8]:
        """One layer's grey levels, with new noise."""
        self._starts[layer] = self._rng.integers(_NOISE_POOL, size=self._starts.shape[1])
        rows = range(self._starts.shape[1])
        return np.array([self.noisy(layer, row).numpy().argmax(-1) for row in rows], np.uint8)

    def descend(self, layer: int, rate: float) -> None:
        drawn, turns = self._drawn.pop(layer)
        assert drawn.grad is not None
        gradient = (drawn.grad if turns is None else drawn.grad * turns.conj()).cpu()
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

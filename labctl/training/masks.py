"""Two ways to make grey levels trainable. Going forward, both use real levels only."""

from collections.abc import Sequence
from typing import Protocol, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.optics.response import Response


class Masks(Protocol):
    parameter: Tensor

    def levels(self) -> NDArray[np.uint8]:
        """(3, y, x): the grey levels to deploy if training stopped now."""

    def draw(self) -> Tensor:
        """The transmissions for one step."""

    def pull_back(self, gradient: Tensor) -> None:
        """Set the parameter's gradient from that of the transmissions last drawn."""


class SnappedPhases:
    """One phase per pixel, snapped to a grey level, with a straight-through gradient."""

    def __init__(self, responses: Sequence[Response], phases_rad: Tensor) -> None:
        self._responses = responses
        self._tables = _tables(responses)
        self.parameter = phases_rad

    @classmethod
    def showing(
        cls, responses: Sequence[Response], levels: NDArray[np.uint8], rng: np.random.Generator
    ) -> Self:
        """Each pixel at a random one of the phases that snap to its level, or to one nearest it."""
        tried_rad = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
        phases_rad = np.empty(levels.shape, np.float32)
        for phases, response, mask in zip(phases_rad, responses, levels, strict=True):
            snapped = response.levels_for(tried_rad)
            for level in np.unique(mask):
                own = (
                    tried_rad[snapped == level] if level in snapped else response.phase_rad[[level]]
                )
                phases[mask == level] = rng.choice(own, np.count_nonzero(mask == level))
        return cls(responses, torch.from_numpy(phases_rad))

    def levels(self) -> NDArray[np.uint8]:
        pairs = zip(self._responses, self.parameter.numpy(), strict=True)
        return np.array([response.levels_for(phase_rad) for response, phase_rad in pairs])

    def draw(self) -> Tensor:
        return _look_up(self._tables, torch.from_numpy(self.levels()).long())

    def pull_back(self, gradient: Tensor) -> None:
        self.parameter.grad = (gradient * torch.exp(-1j * self.parameter)).imag.contiguous()


class GumbelLogits:
    """The paper's method: 256 logits per pixel, a hard sample forward and a soft one back.

    Each tensor of logits takes 200 MB, so the softmax's gradient is worked out in place.
    """

    def __init__(self, responses: Sequence[Response], size: int, rng: np.random.Generator) -> None:
        self._tables, self._rng = _tables(responses), rng
        self.parameter = torch.zeros(len(responses), size, size, 256)
        self._soft = torch.empty_like(self.parameter)

    def levels(self) -> NDArray[np.uint8]:
        return self.parameter.argmax(-1).to(torch.uint8).numpy()

    def draw(self) -> Tensor:
        chosen = torch.empty(self.parameter.shape[:-1], dtype=torch.long)
        rows = (part.flatten(0, 1) for part in (self.parameter, self._soft, chosen))
        for logits, soft, hard in zip(*rows, strict=True):
            uniform = torch.from_numpy(self._rng.random(logits.shape, np.float32))
            noisy = logits - uniform.clamp_(min=1e-20).log_().neg_().log_()
            hard.copy_(noisy.argmax(-1))
            soft.copy_(noisy.softmax(-1))
        return _look_up(self._tables, chosen)

    def pull_back(self, gradient: Tensor) -> None:
        for soft, layer, table in zip(self._soft, gradient, self._tables, strict=True):
            for soft_row, row in zip(soft, layer, strict=True):
                by_level = torch.view_as_real(row) @ torch.view_as_real(table).T
                soft_row.mul_(by_level - (soft_row * by_level).sum(-1, keepdim=True))
        self.parameter.grad = self._soft


def _tables(responses: Sequence[Response]) -> Tensor:
    return torch.from_numpy(np.array([r.transmission for r in responses], np.complex64))


def _look_up(tables: Tensor, levels: Tensor) -> Tensor:
    return tables.gather(1, levels.flatten(1)).view(levels.shape)

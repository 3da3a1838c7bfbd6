"""One step of labctl's own descent through an `OpticalNetwork`."""

from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
import torch
from torch import Tensor

from labctl.models.model import Model
from labctl.optics.bench_optics import CPU
from labctl.training.masks import Masks, SnappedPhases
from labctl.training.network import OpticalNetwork
from labctl.training.optical_path import OpticalPath

LossOf = Callable[[Tensor], Tensor]


class Stepper:
    """By default it steps the network's own phases. Move the network to its device first."""

    def __init__(self, network: OpticalNetwork, masks: Masks | None = None) -> None:
        self.network, self.masks = network, masks or SnappedPhases(network.layers)
        self._layers = range(len(network.layers))

    @classmethod
    def from_model(cls, model: Model, rng: np.random.Generator, device: torch.device = CPU) -> Self:
        """For training a model further."""
        return cls(OpticalNetwork.from_model(model, seed=rng).to(device))

    def step(self, inputs: Tensor, loss_of: LossOf, rate: float, refinements: int = 0) -> float:
        """`loss_of` takes the fields (input, detector, cell) of SLM0's transmissions `inputs`.

        Binary images can stand for their transmissions, which makes a large batch quicker.
        The last layer first takes `refinements` steps of its own. With few inputs they cost
        little, since the light that reaches it stays the same.
        """
        path = self._next_path()
        fields_of, drawn = path.sending(inputs), [self.masks.draw(one) for one in self._layers]
        for _ in range(0 if path.is_by_cells(inputs) else refinements):
            fields = fields_of([*(mask.detach() for mask in drawn[:-1]), drawn[-1]])
            self._descend(loss_of(fields.cpu()), self._layers[-1:], rate)
            drawn[-1] = self.masks.draw(self._layers[-1])
        return self._descend(loss_of(fields_of(drawn).cpu()), self._layers, rate)

    def step_on_transfer(self, loss_of: LossOf, rate: float) -> float:
        """`loss_of` takes the transfer matrix (input pixel, detector, cell) itself."""
        transfer = self._next_path().transfer([self.masks.draw(one) for one in self._layers])
        return self._descend(loss_of(transfer.cpu()), self._layers, rate)

    def _next_path(self) -> OpticalPath:
        return self.network.paths.next(self.network.layers[0].phase_rad, training=True)

    def _descend(self, loss: Tensor, layers: Iterable[int], rate: float) -> float:
        loss.backward()
        for layer in layers:
            self.masks.descend(layer, rate)
        return loss.item()

"""One step of gradient descent through the network."""

import dataclasses
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from labctl.model import Model
from labctl.optics.network import Detectors, Network, Placement
from labctl.training.masks import Masks

# Fields propagated together. A few stay in the processor's cache; many do not.
_GROUP = 4
# A field's graph takes up to 10 MB, so beyond this many it is rebuilt instead of kept.
_KEPT_FIELDS = 64


class Stepper:
    def __init__(
        self, model: Model, masks: Masks, jitter_px: float, rng: np.random.Generator
    ) -> None:
        self._model, self._masks, self._jitter_px, self._rng = model, masks, jitter_px, rng
        self._placement = Placement.of(model.calibration.alignment)
        self.network = Network(model.geometry, self._placement, model.propagator)
        self._detectors = Detectors(self.network, model.detectors)
        # The gradients' scale follows the light, so Adam's usual floor would swamp them.
        self._optimiser = torch.optim.Adam(
            [masks.parameter], betas=(0.8, 0.95), eps=1e-12, fused=True
        )

    def step(self, inputs: Tensor, loss_of: Callable[[Tensor], Tensor], rate: float) -> float:
        """`loss_of` takes the fields (input, detector, cell) of SLM0's transmissions `inputs`."""
        network, detectors = self._shaken()
        transmissions = self._masks.draw().requires_grad_()

        def propagate(group: Tensor) -> Tensor:
            return detectors(network.through(network.enter(group), transmissions))

        groups, keep = inputs.split(_GROUP), len(inputs) <= _KEPT_FIELDS
        with torch.set_grad_enabled(keep):
            parts = [propagate(group) for group in groups]
        fields = torch.cat(parts).detach().requires_grad_()
        loss = loss_of(fields)
        (gradient,) = torch.autograd.grad(loss, fields)
        for group, part, share in zip(groups, parts, gradient.split(_GROUP), strict=True):
            (part if keep else propagate(group)).backward(share)

        assert transmissions.grad is not None
        self._masks.pull_back(transmissions.grad)
        self._optimiser.param_groups[0]["lr"] = rate
        self._optimiser.step()
        return loss.item()

    def _shaken(self) -> tuple[Network, Detectors]:
        if not self._jitter_px:
            return self.network, self._detectors
        centres_px = self._placement.centres_px
        shifts_px = torch.from_numpy(self._rng.normal(0, self._jitter_px, centres_px.shape))
        placement = dataclasses.replace(self._placement, centres_px=centres_px + shifts_px)
        network = Network(self._model.geometry, placement, self._model.propagator)
        return network, Detectors(network, self._model.detectors)

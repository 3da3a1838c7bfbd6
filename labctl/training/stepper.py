"""One step of gradient descent through the network.

A mask's gradient is a sum of products: a field that arrives at it, times a weight that comes back
to it. With few inputs, each input makes one such pair. With more inputs than the detectors have
cells, each cell does, and the inputs meet only the transfer matrix. Both ways are exact.
"""

import dataclasses
from collections.abc import Callable, Sequence
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from labctl.models.model import Model
from labctl.models.prediction import optics_of
from labctl.optics.bench_optics import CPU, Detectors, Placement
from labctl.optics.cascade import Cascade, Pairs
from labctl.training.masks import Masks

# Fields beyond this much are propagated a second time instead of kept.
KEPT_BYTES = 500e6

LossOf = Callable[[Tensor], Tensor]
# From the transfer matrix (input pixel, cell) to the loss, and to the loss's weights on it.
_JudgeTransfer = Callable[[Tensor], tuple[float, Tensor]]


class Stepper:
    def __init__(
        self,
        model: Model,
        masks: Masks,
        jitter_px: float,
        rng: np.random.Generator,
        device: torch.device = CPU,
        rough: bool = False,
        random_cell_points: bool = False,
    ) -> None:
        """`rough` is `BenchOptics.fast`'s. With `random_cell_points`, a cell is sampled at a new
        point each time, since the camera sums all of it and speckle is finer than a cell."""
        self._model, self._masks, self._jitter_px, self._rng = model, masks, jitter_px, rng
        self._device, self._rough, self._random_cell_points = device, rough, random_cell_points
        self._placement = Placement.of(model.calibration.alignment)
        self._twin = model.calibration.twin
        # For each layer as last drawn, how the twin turns each neuron's phase from its curve's.
        self._turns: dict[int, Tensor] = {}
        self._build(self._placement)
        field_bytes = 8 * self._cascade.optics.aberrations.numel()
        self._kept_groups = int(KEPT_BYTES / (field_bytes * self._cascade.optics.group))

    @classmethod
    def for_training(
        cls,
        model: Model,
        masks: Masks,
        rng: np.random.Generator,
        rough: bool,
        jitter_px: float | None = None,
        device: torch.device = CPU,
    ) -> Self:
        """For training in the model. By default the panels shake by the alignment's uncertainty."""
        if jitter_px is None:
            jitter_px = model.calibration.alignment.uncertainty_px
        # The paper's models are defined at the cells' centres.
        random_cell_points = model.propagator == "aperture"
        return cls(model, masks, jitter_px, rng, device, rough, random_cell_points)

    def step(self, inputs: Tensor, loss_of: LossOf, rate: float, refinements: int = 0) -> float:
        """`loss_of` takes the fields (input, detector, cell) of SLM0's transmissions `inputs`.

        Binary images can stand for their transmissions, which makes a large batch quicker.
        The last layer first takes `refinements` steps of its own. They cost little, since the light
        that reaches it stays the same.
        """
        inputs, shape = inputs.to(self._device), self._cascade.detectors.shape
        encoding, is_binary = self._model.calibration.encoding, inputs.dtype == torch.bool
        if len(inputs) <= shape.numel():
            if is_binary:
                inputs = torch.where(inputs, complex(encoding.bright), complex(encoding.dark))
            return self._step(partial(self._by_inputs, inputs, loss_of, [rate] * refinements), rate)

        pixels = inputs.flatten(1).float() if is_binary else inputs.flatten(1)

        def summed(rows: Tensor, columns: Tensor) -> Tensor:
            """The transmissions for `rows`, times complex `columns`."""
            if not is_binary:
                return rows @ columns
            # A real product, at half the cost of a complex one.
            lit = rows @ torch.view_as_real(columns.contiguous()).flatten(1)
            lit = torch.view_as_complex(lit.unflatten(1, (-1, 2)))
            return lit.mul_(encoding.bright - encoding.dark).add_(encoding.dark * columns.sum(0))

        def judge(transfer: Tensor) -> tuple[float, Tensor]:
            loss, weights = _loss_and_weights(loss_of, summed(pixels, transfer).unflatten(1, shape))
            # For each cell, the inputs mixed in proportion to what its field does to the loss.
            return loss, summed(pixels.T, weights.flatten(1))

        return self._step(partial(self._by_cells, judge), rate)

    def step_on_transfer(self, loss_of: LossOf, rate: float) -> float:
        """`loss_of` takes the transfer matrix (input pixel, detector, cell) itself."""

        def judge(transfer: Tensor) -> tuple[float, Tensor]:
            whole = transfer.unflatten(1, self._cascade.detectors.shape).contiguous()
            loss, weights = _loss_and_weights(loss_of, whole)
            return loss, weights.flatten(1)

        return self._step(partial(self._by_cells, judge), rate)

    def _step(self, loss_and_sums: Callable[[Tensor], tuple[float, Tensor]], rate: float) -> float:
        if self._jitter_px:
            centres_px = self._placement.centres_px
            shifts_px = torch.from_numpy(self._rng.normal(0, self._jitter_px, centres_px.shape))
            self._build(dataclasses.replace(self._placement, centres_px=centres_px + shifts_px))
        layers = torch.stack([self._draw(layer) for layer in range(len(self._model.levels))])
        loss, sums = loss_and_sums(layers)
        for layer, total in enumerate(sums):
            self._descend(layer, total, rate)
        return loss

    def _by_inputs(
        self, inputs: Tensor, loss_of: LossOf, rates: list[float], layers: Tensor
    ) -> tuple[float, Tensor]:
        cascade, last = self._cascade, len(layers) - 1
        groups = inputs.split(cascade.optics.group)
        kept: list[list[Tensor]] = [[] for _ in groups]

        def cells_of(index: int) -> Tensor:
            arriving = kept[index] or cascade.optics.arriving(groups[index], layers)
            if index < self._kept_groups:
                kept[index] = arriving
            elif rates:
                kept[index] = arriving[-1:]
            return cascade.detectors(arriving[-1] * layers[-1])

        def judge() -> tuple[float, Sequence[Tensor]]:
            self._draw_cell_points()
            fields = torch.cat(cascade.each(cells_of, range(len(groups))))
            loss, weights = _loss_and_weights(loss_of, fields)
            return loss, weights.split(cascade.optics.group)

        def at_the_last(index: int) -> Pairs:
            return kept[index][-1:], [cascade.detectors.back(shares[index])]

        def at_every_layer(index: int) -> Pairs:
            is_whole = len(kept[index]) == len(layers)
            arriving = kept[index] if is_whole else cascade.optics.arriving(groups[index], layers)
            return arriving, cascade.leaving(shares[index], layers)

        for rate in rates:
            _, shares = judge()
            self._descend(last, cascade.products(at_the_last, len(kept))[0], rate)
            layers[last] = self._draw(last)

        loss, shares = judge()
        return loss, cascade.products(at_every_layer, len(kept))

    def _by_cells(self, judge: _JudgeTransfer, layers: Tensor) -> tuple[float, Tensor]:
        self._draw_cell_points()
        cascade, cells = self._cascade, self._cascade.single_cells()

        def go_back(index: int) -> tuple[Tensor, list[Tensor] | None]:
            leaving = cascade.leaving(cells[index], layers)
            rows = cascade.input_weights(leaving, layers).flatten(1)
            return rows, leaving if index < self._kept_groups else None

        rows, kept = zip(*cascade.each(go_back, range(len(cells))), strict=True)
        loss, weights = judge(torch.cat(rows).T)
        mixtures = weights.T.unflatten(1, self.network.illumination.shape).contiguous()
        groups = mixtures.split(cascade.optics.group)

        def pairs(index: int) -> Pairs:
            leaving = kept[index] or cascade.leaving(cells[index], layers)
            return cascade.optics.arriving(groups[index], layers), leaving

        return loss, cascade.products(pairs, len(cells))

    def _build(self, placement: Placement) -> None:
        self.network = optics_of(self._model, placement)
        detectors = Detectors(self.network, self._model.detectors)
        self._cascade = Cascade(self.network, detectors, self._device, self._rough)

    def _draw_cell_points(self) -> None:
        if self._random_cell_points:
            detectors = Detectors(self.network, self._model.detectors, self._rng.random(2).tolist())
            self._cascade.detectors = detectors.to(self._device)

    def _draw(self, layer: int) -> Tensor:
        levels, response = self._masks.draw(layer), self._model.calibration.responses[1 + layer]
        if self._twin is None:
            drawn = torch.from_numpy(response.transmission.astype(np.complex64)[levels])
        else:
            drawn = torch.from_numpy(self._twin.transmissions(layer, levels, response))
            by_curve = np.exp(-1j * response.phase_rad).astype(np.complex64)[levels]
            self._turns[layer] = drawn.sgn() * torch.from_numpy(by_curve)
        return drawn.to(self._device) * self._cascade.optics.aberrations[layer]

    def _descend(self, layer: int, total: Tensor, rate: float) -> None:
        weights = (total * self._cascade.optics.aberrations[layer]).cpu()
        # Crosstalk is a small part of a neuron's own effect, so the gradient only follows its turn.
        if layer in self._turns:
            weights = weights * self._turns[layer]
        self._masks.descend(layer, weights.conj_physical(), rate)


def _loss_and_weights(loss_of: LossOf, fields: Tensor) -> tuple[float, Tensor]:
    """Weights are the conjugate of PyTorch's gradient, so that they go back by plain transposes."""
    judged = fields.cpu().detach().requires_grad_()
    loss = loss_of(judged)
    (gradient,) = torch.autograd.grad(loss, judged)
    return loss.item(), gradient.conj_physical().to(fields.device)

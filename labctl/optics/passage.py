"""The two ways from the input to the detectors, as functions that autograd can go back through.

A mask's gradient is a sum of products: a field that arrives at it, times a weight that comes back
to it. With few inputs, each input makes one such pair, and that is a `Passage`. With more inputs
than the detectors have cells, each cell does, and the inputs meet only the transfer matrix. Both
ways are exact. Weights are the conjugate of PyTorch's gradient, so they go back by transposes.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from labctl.optics.cascade import Cascade, Pairs

# Fields beyond this much are propagated a second time instead of kept.
KEPT_BYTES = 500e6


class Passage:
    """One batch of the input's transmissions (input, y, x), sent forwards through the layers.

    It may be called again with another last layer. That costs little, since the light that reaches
    the last layer stays the same.
    """

    def __init__(self, inputs: Tensor) -> None:
        self._inputs = inputs
        # By group: the fields that arrive at every layer, or at the last alone.
        self.kept: dict[int, list[Tensor]] = {}

    def __call__(self, cascade: Cascade, layers: Sequence[Tensor]) -> Tensor:
        """The fields (input, detector, cell). `layers` are the masks times their aberrations."""
        return _ByInputs.apply(self, cascade, self._inputs, *layers)


def transfer_through(cascade: Cascade, layers: Sequence[Tensor]) -> Tensor:
    """(input pixel, detector, cell), by sending each of the detectors' cells backwards."""
    return _ByCells.apply(cascade, *layers)


class _ByInputs(torch.autograd.Function):
    @staticmethod
    # The hops keep buffers, which inference mode would make useless to a later training.
    @torch.inference_mode(False)
    def forward(
        ctx: Any, passage: Passage, cascade: Cascade, inputs: Tensor, *given: Tensor
    ) -> Tensor:
        ctx.save_for_backward(inputs, *given)
        ctx.passage, ctx.cascade = passage, cascade
        groups, layers = inputs.detach().split(cascade.optics.group), _detached(given)
        kept, wanted = passage.kept, ctx.needs_input_grad[3:]

        def cells_of(index: int) -> Tensor:
            arriving = kept.get(index) or cascade.optics.arriving(groups[index], layers)
            if any(wanted) and index < _kept_groups(cascade):
                kept[index] = arriving
            elif _is_last_alone(ctx):
                kept[index] = arriving[-1:]
            return cascade.detectors(arriving[-1] * layers[-1])

        return torch.cat(cascade.each(cells_of, range(len(groups))))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, *given), cascade, kept = ctx.saved_tensors, ctx.cascade, ctx.passage.kept
        groups, layers = inputs.detach().split(cascade.optics.group), _detached(given)
        weights = gradients[0].detach().conj_physical().split(cascade.optics.group)
        on_inputs: dict[int, Tensor] = {}

        def at_the_last(index: int) -> Pairs:
            arriving = kept.get(index) or cascade.optics.arriving(groups[index], layers)
            return arriving[-1:], [cascade.detectors.back(weights[index])]

        def going_back(index: int) -> list[Tensor]:
            leaving = cascade.leaving(weights[index], layers)
            if ctx.needs_input_grad[2]:
                on_inputs[index] = cascade.input_weights(leaving, layers)
            return leaving

        def at_every_layer(index: int) -> Pairs:
            # They are let go now, because a user's loss keeps its graph until the next step.
            if len(arriving := kept.pop(index, [])) < len(layers):
                arriving = cascade.optics.arriving(groups[index], layers)
            return arriving, going_back(index)

        sums: list[Tensor | None] = [None] * len(layers)
        if _is_last_alone(ctx):
            sums[-1] = cascade.products(at_the_last, len(groups))[0].conj_physical()
        elif any(ctx.needs_input_grad[3:]):
            sums[:] = cascade.products(at_every_layer, len(groups)).conj_physical()
        else:
            cascade.each(lambda index: len(going_back(index)), range(len(groups)))
        in_order = [on_inputs[index] for index in sorted(on_inputs)]
        return None, None, torch.cat(in_order).conj_physical() if in_order else None, *sums


class _ByCells(torch.autograd.Function):
    @staticmethod
    @torch.inference_mode(False)
    def forward(ctx: Any, cascade: Cascade, *given: Tensor) -> Tensor:
        ctx.save_for_backward(*given)
        ctx.cascade, ctx.kept = cascade, {}
        cells, layers = cascade.single_cells(), _detached(given)
        kept_groups = _kept_groups(cascade) if any(ctx.needs_input_grad) else 0

        def row_of(index: int) -> Tensor:
            leaving = cascade.leaving(cells[index], layers)
            if index < kept_groups:
                ctx.kept[index] = leaving
            return cascade.input_weights(leaving, layers).flatten(1)

        rows = torch.cat(cascade.each(row_of, range(len(cells))))
        return rows.T.contiguous().unflatten(1, cascade.detectors.shape)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        cascade, layers = ctx.cascade, _detached(ctx.saved_tensors)
        # For each cell, the inputs mixed in proportion to what its field does to the loss.
        mixtures = gradients[0].detach().flatten(1).T.contiguous().conj_physical()
        mixtures = mixtures.unflatten(1, cascade.optics.illumination.shape)
        groups, cells = mixtures.split(cascade.optics.group), cascade.single_cells()

        def pairs(index: int) -> Pairs:
            leaving = ctx.kept.pop(index, None) or cascade.leaving(cells[index], layers)
            return cascade.optics.arriving(groups[index], layers), leaving

        return None, *cascade.products(pairs, len(cells)).conj_physical()


def _detached(layers: Sequence[Tensor]) -> list[Tensor]:
    """The threads that share the work would otherwise each record a graph."""
    return [layer.detach() for layer in layers]


def _is_last_alone(ctx: Any) -> bool:
    *others, last = ctx.needs_input_grad
    return last and not any(others)


def _kept_groups(cascade: Cascade) -> int:
    aberrations = cascade.optics.aberrations
    return int(KEPT_BYTES / (aberrations.nbytes * cascade.optics.group))

"""The network without autograd: fields go forward, weights go back, and their products are the
masks' gradient. It is the fast twin of `BenchOptics`, against which it is tested."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import torch
from torch import Tensor

from labctl.optics.bench_optics import BenchOptics, Detectors
from labctl.optics.threads import in_shares
from labctl.optics.twin import mixed

CPU = torch.device("cpu")

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# For each layer, a group's fields that arrive at it, and the weights that come back to it.
Pairs = tuple[Sequence[Tensor], Sequence[Tensor]]


class Cascade:
    def __init__(
        self,
        network: BenchOptics,
        detectors: Detectors,
        device: torch.device = CPU,
        rough: bool = False,
    ) -> None:
        """`rough` hops are quicker. They err only in steep light, by under 1 % of the power."""
        self._hops = network.fast_hops(device, rough)
        self._illumination = network.illumination.to(device)
        crosstalk = network.input_crosstalk
        self._crosstalk = None if crosstalk is None else crosstalk.to(device)
        self.aberrations = network.aberrations.to(device)
        self.detectors = detectors.to(device)
        # Fields that travel together. One stays in a processor's cache; a GPU wants many.
        cached = max(1, 2**16 // network.geometry.largest_window_px**2)
        self._is_on_cpu = device == CPU
        self.group = cached if device == CPU else 32

    def arriving(self, inputs: Tensor, layers: Tensor) -> list[Tensor]:
        """The fields that reach each layer. `layers` are the masks times `aberrations`."""
        if self._crosstalk is not None:
            inputs = mixed(inputs, self._crosstalk)
        fields = [self._hops[0](inputs * self._illumination).contiguous()]
        for hop, layer in zip(self._hops[1:], layers, strict=False):
            fields.append(hop(fields[-1] * layer).contiguous())
        return fields

    def leaving(self, cell_weights: Tensor, layers: Tensor) -> list[Tensor]:
        """From weights (..., detector, cell) to weights on the fields that leave each layer."""
        weights = [self.detectors.back(cell_weights.to(layers))]
        for index in reversed(range(1, len(layers))):
            weights.insert(0, self._hops[index].back(weights[0] * layers[index]))
        return weights

    def cells(self, arriving: list[Tensor], layers: Tensor) -> Tensor:
        """(..., detector, cell)"""
        return self.detectors(arriving[-1] * layers[-1])

    def input_weights(self, leaving: list[Tensor], layers: Tensor) -> Tensor:
        """(..., input, input)"""
        weights = self._hops[0].back(leaving[0] * layers[0]) * self._illumination
        return weights if self._crosstalk is None else mixed(weights, self._crosstalk.flip(0, 1))

    def single_cells(self) -> Sequence[Tensor]:
        """Groups of cell weights that pick out each cell in turn."""
        picks = torch.eye(self.detectors.shape.numel(), dtype=torch.bool).split(self.group)
        return [some.view(-1, *self.detectors.shape) for some in picks]

    def each(self, work: Callable[[_Item], _Result], groups: Sequence[_Item]) -> list[_Result]:
        """`work` on every group, with the processor's cores taking a share each."""
        shares = self._in_shares(lambda some: [work(one) for one in some], groups)
        return [result for share in shares for result in share]

    def products(self, pairs_of: Callable[[int], Pairs], groups: int) -> Tensor:
        """(layer, y, x): the products of the pairs of so many groups, summed over their fields."""

        def summed(indices: Sequence[int]) -> Tensor:
            sums: list[Tensor] = []
            for index in indices:
                arriving, leaving = pairs_of(index)
                sums = sums or [fields.new_zeros(fields.shape[1:]) for fields in arriving]
                for total, fields, weights in zip(sums, arriving, leaving, strict=True):
                    if len(fields) == 1:
                        total.addcmul_(fields[0], weights[0])
                    else:
                        total += (fields * weights).sum(0)
            return torch.stack(sums)

        return torch.stack(self._in_shares(summed, range(groups))).sum(0)

    def _in_shares(
        self, work: Callable[[Sequence[_Item]], _Result], groups: Sequence[_Item]
    ) -> list[_Result]:
        return in_shares(work, groups) if self._is_on_cpu else [work(groups)]

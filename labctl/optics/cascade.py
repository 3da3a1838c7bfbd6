"""The way back through `BenchOptics`, written by hand, since autograd takes far more memory.

Fields go forward, weights go back, and their products are the masks' gradient.
"""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import TypeVar

import torch
from torch import Tensor

from labctl.optics.bench_optics import CPU, BenchOptics, Detectors
from labctl.optics.threads import in_shares
from labctl.optics.twin import mixed

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
# For each layer, a group's fields that arrive at it, and the weights that come back to it.
Pairs = tuple[Sequence[Tensor], Sequence[Tensor]]


class Cascade:
    def __init__(
        self,
        optics: BenchOptics,
        detectors: Detectors,
        device: torch.device = CPU,
        rough: bool = False,
    ) -> None:
        """`device` and `rough` are as for `BenchOptics.fast`."""
        self.optics, self.detectors = optics.fast(device, rough), detectors.to(device)
        self._is_on_cpu = device == CPU

    def leaving(self, cell_weights: Tensor, layers: Sequence[Tensor]) -> list[Tensor]:
        """From weights (..., detector, cell) to weights on the fields that leave each layer."""
        weights = [self.detectors.back(cell_weights.to(layers[0]))]
        for index in reversed(range(1, len(layers))):
            weights.insert(0, self.optics.hops[index].back(weights[0] * layers[index]))
        return weights

    def input_weights(self, leaving: list[Tensor], layers: Sequence[Tensor]) -> Tensor:
        """(..., input, input): the weights on the input's transmissions."""
        weights = self.optics.hops[0].back(leaving[0] * layers[0]) * self.optics.illumination
        crosstalk = self.optics.input_crosstalk
        return weights if crosstalk is None else mixed(weights, crosstalk.flip(0, 1))

    def single_cells(self) -> Sequence[Tensor]:
        """Groups of cell weights that pick out each cell in turn."""
        picks = torch.eye(self.detectors.shape.numel(), dtype=torch.bool).split(self.optics.group)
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

        return reduce(Tensor.add_, self._in_shares(summed, range(groups)))

    def _in_shares(
        self, work: Callable[[Sequence[_Item]], _Result], groups: Sequence[_Item]
    ) -> list[_Result]:
        return in_shares(work, groups) if self._is_on_cpu else [work(groups)]

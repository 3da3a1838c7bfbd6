"""One member: an encoding, a filter, the layers, and a pair of detectors for each label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.models.ensembles.design import Design, field_table
from labctl.models.ensembles.filters import draw_filter
from labctl.optics.bench_optics import power
from labctl.optics.passive.four_f import FourF, plane_px
from labctl.optics.passive.layout import PIXEL_NEURONS, Layout
from labctl.optics.passive.stack import DiffractiveStack

# The paper's K.
_TEMPERATURE = 0.1
_BATCH = 1024


@dataclass(frozen=True, eq=False)
class PassiveLayers:
    """The optics of one of the paper's networks: its phases (layer, y, x) and its filter.

    `passed` (y, x) is the filter's amplitude, from 0 to 1, across the object or the Fourier plane.
    """

    layout: Layout
    phases_rad: NDArray[np.float32]
    passed: NDArray[np.float32]

    @classmethod
    def untrained(cls, layout: Layout, design: Design) -> Self:
        """Nearly flat phases and the design's filter, both drawn from its seed."""
        shape = (layout.layers, layout.neurons, layout.neurons)
        phases_rad = np.random.default_rng([design.seed, 1]).normal(0, 0.1, shape)
        side = plane_px(layout) if design.fourier else layout.image_px
        passed = draw_filter(design.filter, side, design.seed)
        return cls(layout, phases_rad.astype(np.float32), passed)


class PassiveNetwork:
    """Images are (image, y, x) of uint8, at the layout's size."""

    def __init__(
        self, design: Design, layers: PassiveLayers, labels: int, device: torch.device
    ) -> None:
        self._layout, self._labels = layers.layout, labels
        input_px = round(self._layout.image_px * (design.aperture if design.fourier else 1))
        self.design, self._stack = design, DiffractiveStack(self._layout, labels, input_px, device)
        self._four_f = FourF(self._layout, input_px, device) if design.fourier else None
        self._table = torch.from_numpy(field_table(design.encoding)).to(device)
        self.phases_rad = torch.tensor(layers.phases_rad, device=device)
        self.passed = torch.tensor(layers.passed, device=device)

    def layers(self) -> PassiveLayers:
        arrays = (one.detach().cpu().numpy().copy() for one in (self.phases_rad, self.passed))
        return PassiveLayers(self._layout, *arrays)

    def encoded(self, images: Tensor) -> Tensor:
        return self._table.index_select(0, images.flatten().int()).view(images.shape)

    def single_pixels(self) -> Tensor:
        side = self._layout.image_px
        return torch.eye(side**2).to(self._table).view(-1, side, side)

    def filtered(self, fields: Tensor) -> Tensor:
        return self._four_f(fields, self.passed) if self._four_f else fields * self.passed

    def cells(self, filtered: Tensor) -> Tensor:
        """(input, detector, cell). Powers are shares of the light that falls on the object."""
        cells = self._stack(filtered, self.phases_rad) / (self._layout.image_px * PIXEL_NEURONS)
        return cells.unflatten(1, (2 * self._labels, -1))

    def judge(self, *sets: NDArray[np.uint8]) -> list[tuple[NDArray[np.float32], float]]:
        """Each set's scores, and the mean share of the light that reaches the detectors."""
        return [(scores_of(one).numpy(), one.sum(1).mean().item()) for one in self.powers(*sets)]

    @torch.no_grad()
    def powers(self, *sets: NDArray[np.uint8]) -> list[Tensor]:
        """Each set's powers (image, detector).

        All after the encoding is linear, so each pixel is propagated once. That is exact.
        """
        pixels = self.single_pixels().split(_BATCH // 4)
        transfer = torch.cat([self.cells(self.filtered(some)) for some in pixels])
        return [self._powers(images, transfer) for images in sets]

    def _powers(self, images: NDArray[np.uint8], transfer: Tensor) -> Tensor:
        batches = torch.from_numpy(images).split(_BATCH)
        fields = (self.encoded(batch.to(transfer.device)).flatten(1) for batch in batches)
        return torch.cat([power(torch.tensordot(one, transfer, 1)).sum(-1) for one in fields]).cpu()


def scores_of(powers: Tensor) -> Tensor:
    """(image, label). The paper's Eq. 1 over K, with the sum of the pair as its denominator."""
    positive, negative = powers.chunk(2, dim=-1)
    return (positive - negative) / (positive + negative + 1e-20) / _TEMPERATURE

"""A network's panels, as differentiable functions: from phases or brightness to transmissions."""

import math
from typing import Any

import numpy as np
import scipy
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.autograd.function import once_differentiable
from torch.nn import functional

from labctl.models.model import Model
from labctl.optics.hops import phasor
from labctl.optics.response import PHASE_BINS, Response
from labctl.optics.twin import curves_of, shown

# Neighbouring brightnesses often share a grey level, so a slope is averaged over about this many.
_SLOPE_WIDTH = 4


class PhaseLayer(nn.Module):
    """One mask. Its parameter `phase_rad` (y, x) is snapped to grey levels that the panel can show.

    Calling it gives the mask's complex transmissions. Their gradient goes straight through the
    snapping, as if each neuron had just the phase that it was asked for.
    """

    start_levels: Tensor
    start_snapped: Tensor

    def __init__(self, model: Model, index: int, response: Response, phase_rad: Tensor) -> None:
        super().__init__()
        self._index, self.response, self._twin = index, response, model.calibration.twin
        self._margin_px = (len(phase_rad) - model.geometry.layers[index].window_px) // 2
        self._best_levels = response.levels_for(np.arange(PHASE_BINS) * (2 * np.pi / PHASE_BINS))
        self._table = response.transmission
        self.phase_rad = nn.Parameter(phase_rad.clone())
        # An imported mask may hold levels that no phase snaps to. A neuron shows its start level
        # for as long as its phase snaps as it did then.
        for name in ("start_levels", "start_snapped"):
            self.register_buffer(name, torch.zeros(phase_rad.shape, dtype=torch.uint8))

    def start_from(self, levels: NDArray[np.uint8]) -> None:
        """Show exactly these grey levels, until the phases move."""
        self.start_levels.copy_(torch.from_numpy(levels.copy()))
        self.start_snapped.copy_(self._snapped(self.phase_rad))

    def levels(self, added_rad: Tensor | None = None) -> Tensor:
        """The grey levels (y, x) or, with phases (image, y, x) added, (image, y, x)."""
        snapped = self._snapped(self._phase_with(added_rad))
        levels = torch.where(snapped == self.start_snapped, self.start_levels, snapped)
        if edge := self._margin_px:
            return functional.pad(levels[..., edge:-edge, edge:-edge], [edge] * 4)
        return levels

    def forward(self, added_rad: Tensor | None = None) -> Tensor:
        """The transmissions of `levels`."""
        transmissions, turns = self.showing(self.levels(added_rad))
        return _StraightThrough.apply(self._phase_with(added_rad), transmissions, turns)

    def showing(self, levels: Tensor) -> tuple[Tensor, Tensor | None]:
        """The transmissions of any grey levels, and how a twin turns each from its curve's phase.

        Crosstalk is a small part of a neuron's own effect, so a gradient only follows that turn.
        """
        device, dtype = self.phase_rad.device, self.phase_rad.dtype.to_complex()
        if (twin := self._twin) is None:
            table = torch.from_numpy(self._table).to(device, dtype)
            return _looked_up(table, levels.int()), None
        masks = levels.float().view(-1, *levels.shape[-2:])
        curves = curves_of([self.response]).to(device)
        crosstalk, depths = (
            torch.from_numpy(part).to(device)
            for part in (twin.crosstalk[:, [self._index]], twin.depths[[self._index]])
        )
        found = shown(masks, curves.expand(-1, len(masks), -1), crosstalk, depths)
        found = found.view(levels.shape).to(dtype)
        return found, found.sgn() * phasor(-curves[1, 0]).take(levels.long())

    def _phase_with(self, added_rad: Tensor | None) -> Tensor:
        return self.phase_rad if added_rad is None else self.phase_rad + added_rad

    def _snapped(self, phase_rad: Tensor) -> Tensor:
        bins = (phase_rad.detach() * (PHASE_BINS / (2 * math.pi))).round_().int()
        best = torch.from_numpy(self._best_levels).to(bins.device)
        return _looked_up(best, bins.bitwise_and_(PHASE_BINS - 1))


def _looked_up(table: Tensor, indices: Tensor) -> Tensor:
    return table.index_select(0, indices.flatten()).view(indices.shape)


class _StraightThrough(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, phase_rad: Tensor, transmissions: Tensor, turns: Tensor | None) -> Tensor:
        ctx.save_for_backward(phase_rad, turns)
        return transmissions.view_as(transmissions)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None]:
        phase_rad, turns = ctx.saved_tensors
        gradient = gradients[0] if turns is None else gradients[0] * turns.conj()
        return gradient.imag * phase_rad.cos() - gradient.real * phase_rad.sin(), None, None


def through_table(brightness: Tensor, table: NDArray[np.complex64]) -> Tensor:
    """The input's transmissions for brightnesses from 0 to 1, on a smooth curve through `table`."""
    values = table.astype(complex)
    slopes = scipy.ndimage.gaussian_filter1d(np.gradient(values), _SLOPE_WIDTH, mode="nearest")
    rise, first, second = np.diff(values), slopes[:-1], slopes[1:]
    # Hermite's cubic for each interval, from the highest power down.
    cubics = np.array(
        [first + second - 2 * rise, 3 * rise - 2 * first - second, first, values[:-1]]
    )
    coefficients = torch.from_numpy(cubics).to(brightness.device, brightness.dtype.to_complex())
    return _PiecewisePolynomial.apply(brightness * len(rise), coefficients)


class _PiecewisePolynomial(torch.autograd.Function):
    """Autograd would keep several complex copies of a whole batch."""

    @staticmethod
    def forward(ctx: Any, places: Tensor, coefficients: Tensor) -> Tensor:
        ctx.save_for_backward(places, coefficients)
        return _evaluated(places, coefficients)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        places, coefficients = ctx.saved_tensors
        powers = torch.arange(len(coefficients) - 1, 0, -1, device=places.device)
        slopes = _evaluated(places, coefficients[:-1] * powers[:, None])
        return (gradients[0] * slopes.conj()).real, None


def _evaluated(places: Tensor, coefficients: Tensor) -> Tensor:
    pieces = places.long().clamp_(0, coefficients.shape[1] - 1)
    within, total = places - pieces, coefficients[0].take(pieces)
    for row in coefficients[1:]:
        torch.view_as_real(total).mul_(within[..., None])
        total += row.take(pieces)
    return total

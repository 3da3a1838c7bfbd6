"""The whole bench as a differentiable model: beam, planes, and the camera's plane."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.optics import kernels
from labctl.optics.alignment import Alignment, Region
from labctl.optics.hops import Grid, Hop, RolledHop, RolledMatrixHop, SeparableHop
from labctl.optics.kernels import Opening, Propagator
from labctl.optics.twin import Twin, mixed

# A roll that moves the window's edge by less than this is not worth a slower hop.
_NEGLIGIBLE_PX = 0.05
WAVEFRONT_ORDER = 6
_CENTRE = (0.5, 0.5)


@dataclass(frozen=True)
class Placement:
    """An alignment as tensors, any of which may be fitted."""

    # (plane, 2): each window's centre from the axis, in its own neurons.
    centres_px: Tensor
    rolls_rad: Tensor
    gaps_m: Tensor
    beam_diameter_m: Tensor
    beam_offset_m: Tensor
    beam_curvature_per_m: Tensor
    # (plane, mode)
    wavefronts_rad: Tensor

    @classmethod
    def of(cls, alignment: Alignment) -> Self:
        wavefronts = np.zeros((len(alignment.panels), len(wavefront_orders())))
        for row, panel in zip(wavefronts, alignment.panels, strict=True):
            row[: len(panel.wavefront_rad)] = panel.wavefront_rad
        values = (
            [panel.remainder_px for panel in alignment.panels],
            [panel.roll_rad for panel in alignment.panels],
            alignment.gaps_m,
            alignment.beam.diameter_m,
            alignment.beam.offset_m,
            alignment.beam.curvature_per_m,
            wavefronts,
        )
        return cls(*(torch.from_numpy(np.array(value, np.float64)) for value in values))


class BenchOptics:
    """Squared fields are shares of the laser's power per neuron.

    Every layer's field has the size of the largest window. `aberrations` (layer, y, x) is zero
    outside a smaller one, so no light passes there. A `twin` adds its screens, and its crosstalk
    on the input.
    """

    def __init__(
        self,
        geometry: Geometry,
        placement: Placement,
        propagator: Propagator = "aperture",
        dtype: torch.dtype = torch.complex64,
        twin: Twin | None = None,
    ) -> None:
        check_propagator(geometry, propagator)
        self.geometry, self._propagator, self._dtype = geometry, propagator, dtype
        self._zones_m2 = placement.gaps_m * geometry.wavelength_m
        planes = geometry.beam_path
        sizes = (geometry.input_px, *[geometry.largest_window_px] * len(geometry.layers))
        self._grids = [
            Grid(size, centre, roll, one.pitch_m, Opening(one.fill_factor**0.5, one.neuron_px))
            for size, centre, roll, one in zip(
                sizes, placement.centres_px, placement.rolls_rad, planes, strict=True
            )
        ]
        self._hops = [self._hop(index) for index in range(len(geometry.layers))]

        screens, spans = [], wavefront_spans_px(geometry)
        for weights, span, size in zip(placement.wavefronts_rad, spans, sizes, strict=True):
            modes = wavefront_modes(span).to(dtype.to_real())
            error_rad = torch.tensordot(weights.to(modes.dtype), modes, dims=1)
            screen = torch.complex(error_rad.cos(), error_rad.sin())
            # A negative margin crops.
            screens.append(functional.pad(screen, [(size - span) // 2] * 4))
        self.illumination = self._beam(placement).to(dtype) * screens[0]
        self.aberrations = torch.stack(screens[1:])
        self.twin = twin
        self.input_crosstalk: Tensor | None = None
        if twin is not None:
            self.illumination = self.illumination * _exp(twin.beam)
            self.aberrations = self.aberrations * _exp(twin.screens)
            if twin.input_crosstalk.any():
                self.input_crosstalk = torch.from_numpy(twin.input_crosstalk).to(dtype)

    def enter(self, inputs: Tensor) -> Tensor:
        """From the input's transmissions (..., input, input) to the fields at the first layer."""
        if self.input_crosstalk is not None:
            inputs = mixed(inputs, self.input_crosstalk)
        return self._hops[0](inputs * self.illumination)

    def through(self, fields: Tensor, masks: Tensor) -> Tensor:
        """From the fields at the first layer to those behind the last. `masks` is (layer, ...)."""
        layers = [mask * error for mask, error in zip(masks, self.aberrations, strict=True)]
        for hop, layer in zip(self._hops[1:], layers, strict=False):
            fields = hop(fields * layer)
        return fields * layers[-1]

    def fast_hops(self, device: torch.device, rough: bool) -> list[Hop]:
        """The hops to each layer in their fastest forms, through which no gradient passes."""
        hops: list[Hop] = []
        for index, hop in enumerate(self._hops):
            source, target = self._grids[index : index + 2]
            # The paper's Eq. 9 halves the end pixels, so it is no pure convolution.
            shifts_alike = self._propagator == "aperture" and source.pitch_m == target.pitch_m
            if isinstance(hop, RolledHop):
                hops.append(hop.as_convolution(device, rough))
            elif isinstance(hop, SeparableHop) and shifts_alike:
                spread = float(self._zones_m2[index]) / min(source.pitch_m) ** 2
                hops.append(hop.as_convolution(device, spread if rough else math.inf))
            else:
                hops.append(hop.to(device))
        return hops

    def to_camera(
        self, rows_px: Sequence[int], columns_px: Sequence[int], within: Sequence[float] = _CENTRE
    ) -> SeparableHop:
        """To a point `within` each of the cells whose top and left edges are given."""
        last = len(self._grids) - 1
        along_y, along_x = (
            self._kernel(last, axis, torch.tensor(edges), within[axis], kernels.POINT)
            for axis, edges in enumerate((rows_px, columns_px))
        )
        return SeparableHop(along_y, along_x)

    def to_region(self, region: Region) -> SeparableHop:
        top, left, height, width = region
        return self.to_camera(range(top, top + height), range(left, left + width))

    def _hop(self, index: int) -> RolledHop | RolledMatrixHop | SeparableHop:
        source, target = self._grids[index : index + 2]
        zone_m2, roll_rad = self._zones_m2[index], target.roll_rad - source.roll_rad
        turned = roll_rad.requires_grad or abs(roll_rad) * target.size / 2 > _NEGLIGIBLE_PX
        rolled = bool(turned) and self._propagator == "aperture"
        if rolled and source.is_like(target):
            return RolledHop(source, target, zone_m2, self._dtype)
        along_y, along_x = (
            self._kernel(
                index,
                axis,
                torch.arange(target.size),
                target.first_px[axis],
                target.opening,
                scale=target.pitch_m[axis] / source.pitch_m[axis],
            )
            for axis in (0, 1)
        )
        level = SeparableHop(along_y, along_x)
        return RolledMatrixHop.of(level, source, target, zone_m2) if rolled else level

    def _kernel(
        self,
        index: int,
        axis: int,
        targets: Tensor,
        first_px: Tensor | float,
        opening: Opening,
        scale: float = 1.0,
    ) -> Tensor:
        """From plane `index` to `targets`, whose number 0 lies `first_px` of them from the axis."""
        source = self._grids[index]
        sources, offset = source.size, scale * first_px - source.first_px[axis]
        spread = self._zones_m2[index] / source.pitch_m[axis] ** 2
        if self._propagator == "aperture":
            kernel = kernels.aperture_kernel(
                sources, targets, offset, spread, source.opening, opening, scale
            )
        elif self._propagator == "convolutional":
            kernel = kernels.convolutional_kernel(sources, targets, float(offset), float(spread))
        else:
            period = self.geometry.largest_window_px
            kernel = kernels.spectral_kernel(sources, targets, offset, spread, period)
        return kernel.to(self._dtype)

    def _beam(self, placement: Placement) -> Tensor:
        grid, waist_m = self._grids[0], placement.beam_diameter_m / 2
        y_m, x_m = (grid.axis_m(axis) - placement.beam_offset_m[axis] for axis in (0, 1))
        chirp = 1j * math.pi * placement.beam_curvature_per_m / self.geometry.wavelength_m
        peak = math.sqrt(2 / math.pi * math.prod(grid.pitch_m)) / waist_m
        return peak * torch.exp((y_m[:, None] ** 2 + x_m**2) * (chirp - waist_m**-2))


def _exp(screen: NDArray[np.complex64]) -> Tensor:
    """Three times as fast as a complex exponential."""
    parts = torch.from_numpy(screen)
    size, phase_rad = parts.real.contiguous().exp(), parts.imag.contiguous()
    return torch.complex(size * phase_rad.cos(), size * phase_rad.sin())


def check_propagator(geometry: Geometry, propagator: Propagator) -> None:
    """The paper's two models put every plane on one grid."""
    pitches = {plane.pitch_m for plane in geometry.beam_path}
    windows = {plane.window_px for plane in geometry.layers}
    one_grid = len(pitches) == len(windows) == 1 and geometry.input_px <= min(windows)
    if propagator != "aperture" and not one_grid:
        raise InputError(
            f"The {propagator} propagator needs neurons of one size on every plane, and one window "
            "that holds the input. Use the aperture propagator for this bench."
        )


class Detectors:
    """The fields at the detectors' cells, with only the rows and columns that they need."""

    def __init__(
        self, network: BenchOptics, regions: Sequence[Region], within: Sequence[float] = _CENTRE
    ) -> None:
        cells = np.array([np.mgrid[t : t + h, x : x + w].reshape(2, -1) for t, x, h, w in regions])
        rows_px, rows = np.unique(cells[:, 0], return_inverse=True)
        columns_px, columns = np.unique(cells[:, 1], return_inverse=True)
        self._hop = network.to_camera(rows_px.tolist(), columns_px.tolist(), within)
        self._grid = len(rows_px), len(columns_px)
        self._places = torch.from_numpy(np.ravel_multi_index((rows, columns), self._grid))
        # (detector, cell)
        self.shape = self._places.shape
        twin = network.twin
        self._gains = twin.amplitude_gains(cells[:, 0], cells[:, 1]) if twin else torch.ones(())

    def __call__(self, leaving: Tensor) -> Tensor:
        """(..., detector, cell)"""
        return self._hop(leaving).flatten(-2)[..., self._places] * self._gains

    def back(self, weights: Tensor) -> Tensor:
        """The transpose: from weights on the cells to weights on the last layer's field."""
        grid = weights.new_zeros(*weights.shape[:-2], math.prod(self._grid))
        grid.index_add_(-1, self._places.flatten(), (weights * self._gains).flatten(-2))
        return self._hop.back(grid.unflatten(-1, self._grid))

    def to(self, device: torch.device) -> Self:
        moved = copy.copy(self)
        moved._hop, moved._places = self._hop.to(device), self._places.to(device)
        moved._gains = self._gains.to(device)
        return moved


def power(fields: Tensor) -> Tensor:
    """|field|², with a gradient that is finite at zero."""
    return fields.real.square() + fields.imag.square()


def wavefront_orders() -> list[tuple[int, int]]:
    """The degree in y and in x of each mode, lowest first. Piston is left out."""
    totals = range(1, WAVEFRONT_ORDER + 1)
    return [(in_y, total - in_y) for total in totals for in_y in range(total + 1)]


def wavefront_spans_px(geometry: Geometry) -> list[int]:
    """For each plane, the side of the square of neurons across which its modes are defined."""
    windows = [plane.window_px for plane in geometry.layers]
    return [max(geometry.input_px, windows[0]), *windows]


@cache
def wavefront_modes(window_px: int) -> Tensor:
    """Products of Legendre polynomials across the window, each with an rms of one."""
    across = (2 * np.arange(window_px) + 1) / window_px - 1
    polynomials = np.polynomial.legendre.legvander(across, WAVEFRONT_ORDER).T
    polynomials *= np.sqrt(2 * np.arange(WAVEFRONT_ORDER + 1) + 1)[:, None]
    modes = [np.outer(polynomials[in_y], polynomials[in_x]) for in_y, in_x in wavefront_orders()]
    return torch.tensor(np.array(modes), dtype=torch.float32)

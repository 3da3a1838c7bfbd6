"""The one forward model of the bench, which is differentiable.

`BenchOptics` carries the light from the input through the layers. `CameraStage` carries it on to
the camera's cells, and `Detectors` picks some of those.
"""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.optics import kernels
from labctl.optics.alignment import Alignment, Region
from labctl.optics.haze import cells_that_count, hazy, no_haze
from labctl.optics.hops import FastHop, Grid, Hop, RolledHop, RolledMatrixHop, SeparableHop
from labctl.optics.kernels import Opening, Propagator
from labctl.optics.twin import Twin, mixed, transmission_of
from labctl.optics.wavefronts import MODES, wavefront_screens

CPU = torch.device("cpu")
# A roll that moves the window's edge by less than this is not worth a slower hop.
_NEGLIGIBLE_PX = 0.05
_CENTRE = (0.5, 0.5)
# The cells round a detector that stand for its haze. Training draws new ones each time.
HAZE_SAMPLES, _FEWEST_HAZE_SAMPLES = 48, 8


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
        """The same alignment, as tensors."""
        wavefronts = np.zeros((len(alignment.panels), len(MODES)))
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

    `illumination` (y, x) is the field behind an input that passes everything. `aberrations`
    (layer, y, x) is what each layer does beside its mask. It has the size of the largest window,
    and is zero outside a smaller one. A `twin` adds its screens to both, its crosstalk to the
    input, and its gains and haze to the camera.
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
        self.hops: list[Hop] = [self._hop(index) for index in range(len(geometry.layers))]
        # How many fields travel together. A few stay in a processor's cache.
        self.group = max(1, 2**16 // geometry.largest_window_px**2)

        weights_rad = placement.wavefronts_rad.to(dtype.to_real())
        on_input, self.aberrations = wavefront_screens(geometry, weights_rad)
        self.illumination = self._beam(placement).to(dtype) * on_input
        self.twin, self.haze = twin, no_haze() if twin is None else twin.haze
        self.input_crosstalk: Tensor | None = None
        if twin is not None:
            self.illumination = self.illumination * transmission_of(torch.from_numpy(twin.beam))
            self.aberrations = self.aberrations * transmission_of(torch.from_numpy(twin.screens))
            if twin.input_crosstalk.any():
                self.input_crosstalk = torch.from_numpy(twin.input_crosstalk).to(dtype)

    def behind_input(self, inputs: Tensor) -> Tensor:
        """The field that leaves the input, for its transmissions (..., input, input)."""
        if self.input_crosstalk is not None:
            inputs = mixed(inputs, self.input_crosstalk)
        return inputs * self.illumination

    def arriving(self, inputs: Tensor, layers: Tensor | Sequence[Tensor]) -> list[Tensor]:
        """The field that reaches each layer. `layers` are the masks times `aberrations`."""
        fields = [self.hops[0](self.behind_input(inputs))]
        for hop, layer in zip(self.hops[1:], layers, strict=False):
            fields.append(hop(fields[-1] * layer))
        return fields

    def behind_layers(self, inputs: Tensor, masks: Tensor) -> Tensor:
        """The field that leaves the last layer, for the masks' transmissions (layer, y, x)."""
        layers = masks * self.aberrations
        return self.arriving(inputs, layers)[-1] * layers[-1]

    def with_screens(self, on_input: Tensor, on_layers: Tensor) -> Self:
        """A copy whose light also passes these transmissions. It shares the hops."""
        other = copy.copy(self)
        other.illumination = self.illumination * on_input
        other.aberrations = self.aberrations * on_layers
        return other

    def fast(self, device: torch.device = CPU, rough: bool = False) -> Self:
        """A copy with the fastest hops, whose gradient reaches all but the placement.

        `rough` hops are quicker still. They err only in steep light, by under 1 % of the power.
        """
        other = copy.copy(self)
        if device != CPU:
            other.group = 32  # A GPU wants many fields at once.
        other.hops = [
            FastHop(self._fast_hop(index, device, rough), other.group)
            for index in range(len(self.hops))
        ]
        other.illumination = self.illumination.to(device)
        other.aberrations = self.aberrations.to(device)
        if self.input_crosstalk is not None:
            other.input_crosstalk = self.input_crosstalk.to(device)
        return other

    def kernel_to_camera(self, axis: int, edges_px: Sequence[int], within: float) -> Tensor:
        """Along one axis, from the last layer to a point `within` the cells with these edges."""
        last = len(self._grids) - 1
        return self._kernel(last, axis, torch.tensor(edges_px), within, kernels.POINT)

    def _fast_hop(self, index: int, device: torch.device, rough: bool) -> Hop:
        hop, (source, target) = self.hops[index], self._grids[index : index + 2]
        # The paper's Eq. 9 halves the end pixels, so it is no pure convolution.
        shifts_alike = self._propagator == "aperture" and source.pitch_m == target.pitch_m
        if isinstance(hop, RolledHop):
            return hop.as_convolution(device, rough)
        if isinstance(hop, SeparableHop) and shifts_alike:
            spread = float(self._zones_m2[index]) / min(source.pitch_m) ** 2
            return hop.as_convolution(device, spread if rough else math.inf)
        assert isinstance(hop, SeparableHop | RolledMatrixHop), "These optics are already fast."
        return hop.to(device)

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


class CameraStage:
    """From the field behind the last layer to a grid of the camera's cells, with their gains.

    The cells have the given top and left edges. Each is cut into `samples` parts each way, and
    each part is sampled at the point (y, x) `within` it.
    """

    def __init__(
        self,
        optics: BenchOptics,
        rows_px: Sequence[int],
        columns_px: Sequence[int],
        within: Sequence[float] = _CENTRE,
        samples: int = 1,
    ) -> None:
        def kernel(axis: int, edges_px: Sequence[int]) -> Tensor:
            points = ((part + within[axis]) / samples for part in range(samples))
            return torch.cat([optics.kernel_to_camera(axis, edges_px, point) for point in points])

        self._hop, self._samples = SeparableHop(kernel(0, rows_px), kernel(1, columns_px)), samples
        self._gains, self._haze = torch.ones(()), optics.haze
        if optics.twin is not None:
            rows, columns = np.tile(rows_px, samples), np.tile(columns_px, samples)
            self._gains = optics.twin.amplitude_gains(rows[:, None], columns)

    @classmethod
    def over(cls, optics: BenchOptics, region: Region, samples: int = 1) -> Self:
        """For all the cells of a region."""
        top, left, height, width = region
        return cls(optics, range(top, top + height), range(left, left + width), samples=samples)

    def fields(self, leaving: Tensor) -> Tensor:
        """(..., sample and row, sample and column)"""
        return self._hop(leaving) * self._gains

    def picture(self, leaving: Tensor) -> Tensor:
        """(..., row, column): the share of the laser's power that each cell records."""
        points = power(self.fields(leaving))
        by_sample = points.unflatten(-1, (self._samples, -1)).unflatten(-3, (self._samples, -1))
        return hazy(by_sample.mean((-4, -2)), self._haze)

    def back(self, weights: Tensor) -> Tensor:
        """The transpose of `fields`."""
        return self._hop.back(weights * self._gains)

    def to(self, device: torch.device) -> Self:
        """A copy on that device."""
        moved = copy.copy(self)
        moved._hop, moved._gains = self._hop.to(device), self._gains.to(device)
        return moved


class Detectors:
    """The fields at the detectors' cells, from only the rows and columns that they need.

    In a haze, some cells round a detector count for it too. If they are `drawn` anew for each
    use, by a random point `within` the cells, then fewer do.
    """

    def __init__(
        self,
        optics: BenchOptics,
        regions: Sequence[Region],
        within: Sequence[float] = _CENTRE,
        drawn: bool = False,
    ) -> None:
        shape = regions[0].height, regions[0].width
        samples = max(math.prod(shape) // 4, _FEWEST_HAZE_SAMPLES) if drawn else HAZE_SAMPLES
        offsets, weights = cells_that_count(shape, optics.haze, samples, within[0] % 1)
        cells = np.array([region[:2] for region in regions])[..., None] + offsets
        self._roots = torch.from_numpy(np.sqrt(weights, dtype=np.float32))
        rows_px, rows = np.unique(cells[:, 0], return_inverse=True)
        columns_px, columns = np.unique(cells[:, 1], return_inverse=True)
        self._camera = CameraStage(optics, rows_px.tolist(), columns_px.tolist(), within)
        self._grid = len(rows_px), len(columns_px)
        self._places = torch.from_numpy(np.ravel_multi_index((rows, columns), self._grid))
        # (detector, cell)
        self.shape = self._places.shape

    def __call__(self, leaving: Tensor) -> Tensor:
        """(..., detector, cell), for the field behind the last layer."""
        return self._camera.fields(leaving).flatten(-2)[..., self._places] * self._roots

    def back(self, weights: Tensor) -> Tensor:
        """The transpose: from weights on the cells to weights on the last layer's field."""
        grid = weights.new_zeros(*weights.shape[:-2], math.prod(self._grid))
        grid.index_add_(-1, self._places.flatten(), (weights * self._roots).flatten(-2))
        return self._camera.back(grid.unflatten(-1, self._grid))

    def to(self, device: torch.device) -> Self:
        """A copy on that device."""
        moved = copy.copy(self)
        moved._camera, moved._places = self._camera.to(device), self._places.to(device)
        moved._roots = self._roots.to(device)
        return moved


def power(fields: Tensor) -> Tensor:
    """|field|², with a gradient that is finite at zero."""
    return fields.real.square() + fields.imag.square()

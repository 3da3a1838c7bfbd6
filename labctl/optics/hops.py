"""Free space between two planes, as a linear map of fields (..., height, width)."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from typing import Any, Protocol, Self

import numpy as np
import torch
from torch import Tensor

from labctl.optics.convolution import Convolution, corner_taps, fft_length
from labctl.optics.kernels import Opening

# The share of a rolled hop's amplitude that its fast form may get wrong, and its rough form.
ROLL_TOLERANCE, _ROUGH_ROLL_TOLERANCE = 5e-3, 5e-2


class Hop(Protocol):
    def __call__(self, field: Tensor) -> Tensor: ...

    def back(self, field: Tensor) -> Tensor:
        """The transpose, with no conjugate."""


@dataclass(frozen=True)
class FastHop:
    """A hop with fixed tables. It takes `group` fields at a time, and its gradient is `back`."""

    hop: Hop
    group: int

    def __call__(self, field: Tensor) -> Tensor:
        return _Travel.apply(field, self)

    def back(self, field: Tensor) -> Tensor:
        return self.in_groups(self.hop.back, field)

    def in_groups(self, way: Callable[[Tensor], Tensor], fields: Tensor) -> Tensor:
        """Few fields at a time keep their spectra in the processor's cache."""
        if fields.shape[:-2].numel() <= self.group:
            return way(fields).contiguous()
        passed = torch.cat([way(some) for some in fields.flatten(0, -3).split(self.group)])
        return passed.unflatten(0, fields.shape[:-2])


class _Travel(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, fields: Tensor, fast: FastHop) -> Tensor:
        ctx.fast = fast
        return fast.in_groups(fast.hop, fields)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return ctx.fast.back(gradients[0].conj_physical()).conj_physical(), None


@dataclass(frozen=True)
class SeparableHop:
    along_y: Tensor
    along_x: Tensor

    def __call__(self, field: Tensor) -> Tensor:
        return self.along_y @ field @ self.along_x.T

    def back(self, field: Tensor) -> Tensor:
        return self.along_y.T @ (field @ self.along_x)

    def to(self, device: torch.device) -> "SeparableHop":
        return SeparableHop(self.along_y.to(device), self.along_x.to(device))

    def as_convolution(self, device: torch.device, reach_px: float = math.inf) -> Convolution:
        """For kernels that depend only on the distance, of which `reach_px` or more is kept."""
        targets, sources = self.along_y.shape
        whole = sources + targets - 1
        length = fft_length(max(sources, targets, int(min(whole, whole / 2 + reach_px + 1))))
        corners = []
        if length >= whole and 0 < (spare := corner_taps(whole)) < min(sources, targets) // 2:
            length = whole - spare
            for kernel in (self.along_y.to(device), self.along_x.to(device)):
                forwards, backwards = kernel[-spare:, :spare].tril(), kernel[:spare, -spare:].triu()
                corners.append(torch.block_diag(forwards.T, backwards.T).roll(spare, 1))
        # If the length is short, the taps that would wrap onto each other are left out.
        ahead, behind = min(targets, length - sources + 1), min(sources, length - targets + 1)
        spectra = []
        for kernel in (self.along_y, self.along_x):
            gap = kernel.new_zeros(length - ahead - behind + 1)
            taps = torch.cat([kernel[:ahead, 0], gap, kernel[0, 1:behind].flip(0)])
            spectra.append(torch.fft.fft(taps).to(device)[None, None])
        return Convolution(spectra[0], spectra[1], sources, targets, corners)


@dataclass(frozen=True)
class Grid:
    """A square of neurons, whose centre lies at `centre_px` from the axis in its own frame."""

    size: int
    centre_px: Tensor
    roll_rad: Tensor
    pitch_m: tuple[float, float]
    opening: Opening

    @property
    def first_px(self) -> Tensor:
        return self.centre_px - (self.size - 1) / 2

    def axis_px(self, dimension: int) -> Tensor:
        return self.first_px[dimension] + torch.arange(self.size)

    def axis_m(self, dimension: int) -> Tensor:
        return self.axis_px(dimension) * self.pitch_m[dimension]

    def is_like(self, other: "Grid") -> bool:
        """Whether their neurons are the same, so that a hop between them is a convolution."""
        return (self.pitch_m, self.opening) == (other.pitch_m, other.opening)


@dataclass(frozen=True)
class RolledMatrixHop:
    """The aperture model between unlike grids that are turned a little against each other.

    A turn adds two phases to the level kernel. One joins the target's row and the source's column,
    and is a product between the two passes. The other joins the source's row and the target's
    column, and is interpolated between a few rows, each of which makes one term.
    """

    # (target row and term, source row)
    along_y: Tensor
    # (target row, 1, source column)
    between: Tensor
    # (term and source column, target column)
    along_x: Tensor

    @classmethod
    def of(cls, level: SeparableHop, source: Grid, target: Grid, zone_m2: Tensor) -> Self:
        """`level` is the hop without the turn, and `zone_m2` is the wavelength times the gap."""
        twist, dtype = (target.roll_rad - source.roll_rad) / zone_m2, level.along_y.dtype
        half_m = source.size * source.pitch_m[0] / 2
        most_rad = math.pi * abs(float(twist.detach())) * half_m * target.size * target.pitch_m[1]
        errors = ((n, 2 * (most_rad / 2) ** n / math.factorial(n)) for n in itertools.count(2))
        terms = next(n for n, error in errors if error < ROLL_TOLERANCE)
        chebyshev = np.polynomial.chebyshev
        nodes, rows = chebyshev.chebpts1(terms), (2 * np.arange(source.size) + 1) / source.size - 1
        at_nodes, at_rows = (chebyshev.chebvander(at, terms - 1) for at in (nodes, rows))
        mixes = torch.from_numpy(np.linalg.solve(at_nodes.T, at_rows.T)).to(dtype)
        nodes_m = source.centre_px[0] * source.pitch_m[0] + half_m * torch.from_numpy(nodes)
        across = _turned(-twist * nodes_m[:, None, None] * target.axis_m(1), dtype)
        return cls(
            (level.along_y[:, None] * mixes).flatten(0, 1),
            _turned(twist * target.axis_m(0)[:, None, None] * source.axis_m(1), dtype),
            (level.along_x.T * across).flatten(0, 1),
        )

    def __call__(self, field: Tensor) -> Tensor:
        terms = (self.along_y @ field).unflatten(-2, (len(self.between), -1)) * self.between
        return terms.flatten(-2) @ self.along_x

    def back(self, field: Tensor) -> Tensor:
        terms = (field @ self.along_x.T).unflatten(-1, (-1, self.between.shape[-1])) * self.between
        return self.along_y.T @ terms.flatten(-3, -2)

    def to(self, device: torch.device) -> Self:
        return type(self)(*(part.to(device) for part in vars(self).values()))


class RolledHop:
    """The aperture model between like grids that are turned a little against each other.

    The kernel is then not separable, but a small turn is two shears, and a shear is a product once
    one axis has been Fourier transformed. Frequencies are kept up to one cycle per neuron, beyond
    which the two open areas pass a thousandth of the power.
    """

    def __init__(self, source: Grid, target: Grid, zone_m2: Tensor, dtype: torch.dtype) -> None:
        """`zone_m2` is the wavelength times the gap."""
        self._source_size, self._size = source.size, target.size
        height_m, width_m = source.pitch_m
        spreads = zone_m2 / height_m**2, zone_m2 / width_m**2
        reach = (source.size + target.size) // 2 + math.ceil(float(max(spreads).detach())) + 8
        # Across a short gap, the light reaches less far than the larger plane is wide.
        self._length = fft_length(max(reach, source.size, target.size))
        frequency = _frequencies(self._length)
        roll = target.roll_rad - source.roll_rad
        shift = target.first_px - source.first_px
        self._twist = roll * zone_m2 / (height_m * width_m)
        self._opening, self._dtype = source.opening, dtype
        turned = partial(_turned, dtype=dtype)
        passed = _passed(frequency, source.opening).to(dtype.to_real())
        along_y, along_x = (
            passed * turned(frequency * (shift[axis] - spreads[axis] / 2 * frequency))
            for axis in (0, 1)
        )
        down_px, across_px = roll * source.axis_m(1) / height_m, -roll * target.axis_m(0) / width_m
        self._enter = along_y[..., None] * turned(frequency[..., None] * down_px)
        self._leave = along_x * turned(across_px[:, None, None] * frequency)

    def __call__(self, field: Tensor) -> Tensor:
        columns = torch.fft.fft(field, self._length, dim=-2)
        plane = torch.fft.fft(columns.unsqueeze(-3) * self._enter, self._length)
        upper, lower = plane.unsqueeze(-2).unbind(-4)
        folded = torch.addcmul(upper * self._cross[0], lower, self._cross[1])
        rows = torch.fft.ifft(folded, dim=-3)[..., : self._size, :, :]
        upper, lower = (rows * self._leave).unbind(-2)
        return torch.fft.ifft(upper + lower)[..., : self._size]

    def back(self, field: Tensor) -> Tensor:
        rows = torch.fft.ifft(field, self._length).unsqueeze(-2) * self._leave
        upper, lower = torch.fft.ifft(rows, self._length, dim=-3).unsqueeze(-4).unbind(-2)
        plane = torch.addcmul(upper * self._cross[:, :, 0], lower, self._cross[:, :, 1])
        columns = (torch.fft.fft(plane)[..., : self._source_size] * self._enter).sum(-3)
        return torch.fft.fft(columns, dim=-2)[..., : self._source_size, :]

    def as_convolution(self, device: torch.device, rough: bool = False) -> Convolution:
        """Only the cross term joins the two axes, and a few products of theirs stand in for it."""
        tolerance = _ROUGH_ROLL_TOLERANCE if rough else ROLL_TOLERANCE
        factors = _cross_factors(float(self._twist), self._length, self._opening, tolerance)
        along_y, along_x = (factor.to(self._dtype)[:, None] for factor in factors)
        columns, rows = (
            torch.addcmul(factor[..., 0, :] * table[:, 0], factor[..., 1, :], table[:, 1])
            for factor, table in ((along_y, self._enter.permute(2, 0, 1)), (along_x, self._leave))
        )
        tables = (table.contiguous().to(device) for table in (columns, rows))
        return Convolution(next(tables), next(tables), self._source_size, self._size)

    @cached_property
    def _cross(self) -> Tensor:
        frequency = _frequencies(self._length)
        return _turned(self._twist * frequency[:, :, None, None] * frequency, self._dtype)


def _frequencies(length: int) -> Tensor:
    """(band, bin): each bin of a pixel grid's spectrum stands for two frequencies."""
    bins = torch.arange(length, dtype=torch.float64) / length
    return torch.stack([bins, bins - 1])


def _passed(frequency: Tensor, opening: Opening) -> Tensor:
    return opening.share * opening.form(frequency) ** 2


def phasor(phase_rad: Tensor) -> Tensor:
    """exp(iφ), three times as fast as a complex exponential."""
    return torch.complex(phase_rad.cos(), phase_rad.sin())


def _turned(cycles: Tensor, dtype: torch.dtype) -> Tensor:
    return phasor((2 * math.pi * cycles).to(dtype.to_real()))


@lru_cache(maxsize=16)
def _cross_factors(
    twist: float, length: int, opening: Opening, tolerance: float
) -> tuple[Tensor, Tensor]:
    """Two of (term, band, bin), from an SVD that weighs each frequency by the light it carries."""
    frequency = _frequencies(length).flatten()
    weights = _passed(frequency, opening).clamp(min=1e-3)
    cross = _turned(twist * torch.outer(frequency, frequency), torch.complex128)
    cross *= torch.outer(weights, weights)
    # It is smooth, so every eighth column spans them all.
    space = torch.linalg.qr(cross[:, ::8]).Q
    left, values, right = torch.linalg.svd(space.mH @ cross, full_matrices=False)
    left_out = values.square().flip(0).cumsum(0).flip(0).sqrt() / values.norm()
    terms = int((left_out > tolerance).sum())
    along_y, along_x = (space @ left[:, :terms] * values[:terms]).T, right[:terms]
    return (along_y / weights).view(terms, 2, -1), (along_x / weights).view(terms, 2, -1)

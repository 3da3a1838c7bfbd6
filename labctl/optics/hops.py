"""Free space between two planes, as a linear map of fields (..., height, width)."""

import math
from dataclasses import dataclass
from typing import Protocol

import torch
from scipy.fft import next_fast_len
from torch import Tensor


class Hop(Protocol):
    def __call__(self, field: Tensor) -> Tensor: ...

    def back(self, field: Tensor) -> Tensor:
        """The transpose, with no conjugate."""


@dataclass(frozen=True)
class SeparableHop:
    along_y: Tensor
    along_x: Tensor

    def __call__(self, field: Tensor) -> Tensor:
        return self.along_y @ (field @ self.along_x.T)

    def back(self, field: Tensor) -> Tensor:
        return self.along_y.T @ (field @ self.along_x)


@dataclass(frozen=True)
class Plane:
    """A square of pixels, whose centre lies at `centre_px` from the axis in its own frame."""

    size: int
    centre_px: Tensor
    roll_rad: Tensor

    @property
    def first_px(self) -> Tensor:
        return self.centre_px - (self.size - 1) / 2

    def axis_px(self, dimension: int) -> Tensor:
        return self.first_px[dimension] + torch.arange(self.size)


class RolledHop:
    """The aperture model between planes that are turned a little against each other.

    The kernel is then not separable, but a small turn is two shears, and a shear is a product once
    one axis has been Fourier transformed. Frequencies are kept up to one cycle per pixel, beyond
    which the two open areas pass a thousandth of the power.
    """

    def __init__(
        self, source: Plane, target: Plane, spread: Tensor, open_px: float, dtype: torch.dtype
    ) -> None:
        self._source_size, self._size = source.size, target.size
        reach = (source.size + target.size) // 2 + math.ceil(float(spread.detach())) + 8
        self._length = next_fast_len(reach, real=True)
        # (band, bin): each bin of a pixel grid's spectrum stands for two frequencies.
        bins = torch.arange(self._length, dtype=torch.float64) / self._length
        frequency = torch.stack([bins, bins - 1])
        roll = target.roll_rad - source.roll_rad
        shift = target.first_px - source.first_px

        def phasor(cycles: Tensor) -> Tensor:
            angle = (2 * math.pi * cycles).to(dtype.to_real())
            return torch.complex(angle.cos(), angle.sin())

        passed = (open_px * torch.sinc(open_px * frequency) ** 2).to(dtype.to_real())
        along_y, along_x = (
            passed * phasor(frequency * (shift[axis] - spread / 2 * frequency)) for axis in (0, 1)
        )
        self._enter = along_y[..., None] * phasor(roll * frequency[..., None] * source.axis_px(1))
        self._cross = phasor(roll * spread * frequency[:, :, None, None] * frequency)
        self._leave = along_x * phasor(-roll * target.axis_px(0)[:, None, None] * frequency)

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

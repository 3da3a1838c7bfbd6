"""Rayleigh–Sommerfeld diffraction: each sample is the source of a secondary wave."""

from functools import lru_cache

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor

from labctl.optics.bench_optics import CPU


class Hop:
    """From one square grid to another on the same axis. It is the whole sum, done by FFTs.

    The kernel is even, so the hop back between the same grids is this one's transpose.
    """

    def __init__(
        self, before: int, after: int, pitch: float, gap: float, device: torch.device = CPU
    ) -> None:
        self._after = after
        # PyTorch's FFTs are slow at odd lengths.
        size = 2 * next_fast_len((before + after) // 2, real=True)
        steps = np.arange(size)
        offsets = pitch * (np.where(steps < after, steps, steps - size) - (after - before) / 2)
        r = np.sqrt(offsets[:, None] ** 2 + offsets**2 + gap**2)
        kernel = pitch**2 * gap / r**2 * (1 / (2 * np.pi * r) - 1j) * np.exp(2j * np.pi * r)
        spectrum = np.fft.fft2(kernel, norm="forward")
        self._spectrum = torch.from_numpy(spectrum).to(device, torch.complex64)

    def __call__(self, fields: Tensor) -> Tensor:
        # One axis at a time, so that no line of padding is transformed. The kernel is the same with
        # its axes swapped, so its spectrum needs no transpose.
        size = len(self._spectrum)
        spectra = torch.fft.fft(torch.fft.fft(fields, size).mT, size).mul_(self._spectrum)
        lines = torch.fft.ifft(spectra, norm="forward")[..., : self._after].mT.contiguous()
        return torch.fft.ifft(lines, norm="forward")[..., : self._after]


hop = lru_cache(maxsize=64)(Hop)

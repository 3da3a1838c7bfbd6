"""The fast form of a hop: a convolution down the columns, then one along the rows, by FFT.

Only the lines that hold light are transformed, and one field's work stays in the cache.
"""

import threading
from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

# The tables carry the inverse transforms' scale.
_fft, _ifft = torch.fft.fft, partial(torch.fft.ifft, norm="forward")
# A small product costs less than transforms of an awkward length, up to about this many taps.
_MOST_CORNER_TAPS = 16


class Convolution:
    """A sum of terms, each with a transfer function for the columns and one for the rows.

    Both tables are (term, line, frequency), with one line if all lines share it. A single term may
    have `corners`, for the columns and for the rows. Each is a matrix from both ends of a source
    line to both ends of a target line, with the taps that are too far for the transforms.
    """

    def __init__(
        self,
        columns: Tensor,
        rows: Tensor,
        source_size: int,
        target_size: int,
        corners: Sequence[Tensor] = (),
    ) -> None:
        self._corners, self._corners_back = corners, [one.T for one in corners[::-1]]
        self._columns, self._rows = columns / columns.shape[-1], rows / rows.shape[-1]
        self._source_size, self._size = source_size, target_size
        self._local = threading.local()

    def __call__(self, field: Tensor) -> Tensor:
        tables = self._columns, self._rows
        return self._passes(field.mT, *tables, self._corners, _fft, _ifft, self._size)

    def back(self, field: Tensor) -> Tensor:
        tables = self._rows, self._columns
        passed = self._passes(field, *tables, self._corners_back, _ifft, _fft, self._source_size)
        return passed.mT.contiguous()

    def _passes(
        self,
        lines: Tensor,
        first: Tensor,
        second: Tensor,
        corners: Sequence[Tensor],
        there: Callable[[Tensor], Tensor],
        back: Callable[[Tensor], Tensor],
        size: int,
    ) -> Tensor:
        spectrum, total = there(self._padded(lines)), None
        for term in reversed(range(len(first))):
            filtered = spectrum * first[term] if term else spectrum.mul_(first[term])
            halfway = _cut(back(filtered), size)
            if corners:
                _add_corners(halfway, lines, corners[0])
            part = there(self._padded(halfway.mT))
            total = part.mul_(second[term]) if total is None else total.addcmul_(part, second[term])
        assert total is not None
        passed = _cut(back(total), size)
        if corners:
            _add_corners(passed, halfway.mT, corners[1])
        return passed

    def _padded(self, lines: Tensor) -> Tensor:
        """Each thread keeps a buffer for each shape, so that the zeros are written only once."""
        buffers = self._local.__dict__.setdefault("buffers", {})
        if lines.shape not in buffers:
            buffers[lines.shape] = lines.new_zeros(*lines.shape[:-1], self._rows.shape[-1])
        buffers[lines.shape][..., : lines.shape[-1]] = lines
        return buffers[lines.shape]


def _add_corners(passed: Tensor, lines: Tensor, corners: Tensor) -> None:
    taps = len(corners) // 2
    to, ends = (one.unfold(-1, taps, one.shape[-1] - taps) for one in (passed, lines))
    to += (ends.reshape(-1, 2 * taps) @ corners).view(to.shape)


def _cut(lines: Tensor, size: int) -> Tensor:
    """Lines whose length is a multiple of 128 clash in the cache, which makes transposing slow."""
    return lines[..., :size] if lines.shape[-1] % 128 else lines[..., :size].contiguous()


def fft_length(least: int) -> int:
    """Lengths with a large power of two in them transform fastest."""
    return next(n for n in range(-(-least // 16) * 16, 2 * least + 16, 16) if _is_smooth(n))


def corner_taps(whole: int) -> int:
    """By how many taps a kernel just passes a power of two, which transforms fastest. Or 0."""
    beyond = whole - 2 ** (whole.bit_length() - 1)
    return beyond if beyond <= _MOST_CORNER_TAPS and whole > 256 else 0


def _is_smooth(number: int) -> bool:
    for prime in (2, 3, 5, 7, 11):
        while number % prime == 0:
            number //= prime
    return number == 1

"""The fast form of a hop: a convolution down the columns, then one along the rows, by FFT.

Only the lines that hold light are transformed, and one field's work stays in the cache.
"""

import threading
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor

# The tables carry the inverse transforms' scale.
_fft, _ifft = torch.fft.fft, partial(torch.fft.ifft, norm="forward")


class Convolution:
    """A sum of terms, each with a transfer function for the columns and one for the rows.

    Both tables are (term, line, frequency), with one line if all lines share it.
    """

    def __init__(self, columns: Tensor, rows: Tensor, source_size: int, target_size: int) -> None:
        self._columns, self._rows = columns / columns.shape[-1], rows / rows.shape[-1]
        self._source_size, self._size = source_size, target_size
        self._local = threading.local()

    def __call__(self, field: Tensor) -> Tensor:
        return self._passes(field.mT, self._columns, self._rows, _fft, _ifft, self._size)

    def back(self, field: Tensor) -> Tensor:
        passed = self._passes(field, self._rows, self._columns, _ifft, _fft, self._source_size)
        return passed.mT.contiguous()

    def _passes(
        self,
        lines: Tensor,
        first: Tensor,
        second: Tensor,
        there: Callable[[Tensor], Tensor],
        back: Callable[[Tensor], Tensor],
        size: int,
    ) -> Tensor:
        spectrum, total = there(self._padded(lines)), None
        for term in reversed(range(len(first))):
            filtered = spectrum * first[term] if term else spectrum.mul_(first[term])
            part = there(self._padded(back(filtered)[..., :size].mT))
            total = part.mul_(second[term]) if total is None else total.addcmul_(part, second[term])
        assert total is not None
        return back(total)[..., :size]

    def _padded(self, lines: Tensor) -> Tensor:
        """Each thread keeps a buffer for each shape, so that the zeros are written only once."""
        buffers = self._local.__dict__.setdefault("buffers", {})
        if lines.shape not in buffers:
            buffers[lines.shape] = lines.new_zeros(*lines.shape[:-1], self._rows.shape[-1])
        buffers[lines.shape][..., : lines.shape[-1]] = lines
        return buffers[lines.shape]


def fft_length(least: int) -> int:
    """Lengths with a large power of two in them transform fastest."""
    return next(n for n in range(-(-least // 16) * 16, 2 * least + 16, 16) if _is_smooth(n))


def _is_smooth(number: int) -> bool:
    for prime in (2, 3, 5, 7, 11):
        while number % prime == 0:
            number //= prime
    return number == 1

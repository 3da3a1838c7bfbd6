"""Sharing fields out among the processor's cores.

One field is too small for PyTorch to split well, so each core takes whole fields instead.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Barrier
from typing import TypeVar

import torch

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

# With more threads than this, they mostly wait for Python's lock.
_MOST_THREADS = 8


def in_shares(work: Callable[[Sequence[_Item]], _Result], items: Sequence[_Item]) -> list[_Result]:
    """`work` on consecutive shares of `items`, one for each thread."""
    threads = min(torch.get_num_threads(), _MOST_THREADS)
    count = min(threads, len(items))
    if count < 2:
        return [work(items)]
    shares = [items[len(items) * i // count : len(items) * (i + 1) // count] for i in range(count)]
    return list(_pool(threads, os.getpid()).map(work, shares))


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """A forked `process` has none of its parent's threads, so it gets a pool of its own."""
    pool, usual, together = (
        ThreadPoolExecutor(threads, "fields"),
        torch.get_num_threads(),
        Barrier(threads),
    )

    def keep_to_one_core(_: int) -> None:
        torch.get_num_threads()  # A thread's first call would undo the next one.
        torch.set_num_threads(1)
        together.wait()

    list(pool.map(keep_to_one_core, range(threads)))
    torch.set_num_threads(usual)  # The last figure that was set is the one that new threads get.
    return pool

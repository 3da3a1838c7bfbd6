"""A thread that works for the window, which never waits for it."""

from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from gui.relay import Relay

T = TypeVar("T")
Failed = Callable[[Exception], None]


def ignore(_: object) -> None:
    """For a result that nobody needs."""


class Worker:
    """Work is done in the order given. `done` and `failed` are called on the window's thread."""

    def __init__(self, name: str, relay: Relay, failed: Failed) -> None:
        self._executor = ThreadPoolExecutor(max_workers=1, thread_name_prefix=name)
        self._relay, self._failed = relay, failed
        self._newest: dict[Hashable, object] = {}
        # Submitted, and not yet answered.
        self.pending = 0

    def submit(
        self,
        work: Callable[[], T],
        done: Callable[[T], None] = ignore,
        failed: Failed | None = None,
        replaces: Hashable = None,
    ) -> None:
        """Work that has not begun is dropped once other work with the same `replaces` comes."""
        ticket = self._newest[replaces] = object()

        def run() -> None:
            answer: Callable[[], None] = partial(ignore, None)
            try:
                if replaces is None or self._newest[replaces] is ticket:
                    answer = partial(done, work())
            except Exception as error:
                answer = partial(failed or self._failed, error)
            self._relay.call(partial(self._deliver, answer))

        self.pending += 1
        self._executor.submit(run)

    def continue_with(self, work: Callable[[], Any]) -> None:
        """From the worker's own thread: do this after whatever else is waiting."""
        with suppress(RuntimeError):  # The program is ending.
            self._executor.submit(work)

    def stop(self) -> None:
        self._executor.shutdown(wait=False)

    def _deliver(self, answer: Callable[[], None]) -> None:
        self.pending -= 1
        answer()

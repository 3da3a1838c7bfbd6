"""A routine's line to the outside."""

import logging
import threading
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from labctl.core.errors import Cancelled
from labctl.runs.events import Event, Notice, Progress, Sink

T = TypeVar("T")

_log = logging.getLogger(__name__)


def warn_aloud(update: object) -> None:
    """A sink for a script, which shows only the warnings."""
    if isinstance(update, Notice) and update.warning:
        _log.warning("%s", update.text)


class RunContext:
    """With no arguments it records and shows nothing, which suits a script or a test."""

    def __init__(
        self,
        sinks: Sequence[Sink] = (),
        cancel: threading.Event | None = None,
        store: Callable[[Event], None] | None = None,
        earlier: Mapping[str, list[dict[str, Any]]] | None = None,
    ) -> None:
        self._sinks, self._store, self._earlier = sinks, store, earlier or {}
        self._cancel = cancel or threading.Event()

    def emit(self, event: Event) -> None:
        """Record an event, and then display it."""
        self.record(event)
        self.display(event)

    def record(self, event: Event) -> None:
        """Record an event without displaying it, such as one that has been displayed already."""
        if self._store is not None:
            self._store(event)

    def earlier(self, kind: type[Event]) -> dict[tuple[Any, ...], dict[str, Any]]:
        """If this run is resumed, the rows of that kind that it had stored, by their `key`."""
        rows = self._earlier.get(kind.__name__, [])
        return {tuple(row[name] for name in kind.key): row for row in rows}

    def say(self, text: str) -> None:
        """Record and display a message for the user."""
        self.emit(Notice(text))

    def warn(self, text: str) -> None:
        """Record and display a warning for the user."""
        self.emit(Notice(text, warning=True))

    def display(self, update: object) -> None:
        """Show without recording. A broken display must not cost a measurement."""
        for sink in self._sinks:
            try:
                sink(update)
            except Exception:
                _log.exception("A display failed on %s", type(update).__name__)

    def check_cancelled(self) -> None:
        """Raise Cancelled if the user has asked to stop."""
        if self._cancel.is_set():
            raise Cancelled

    def steps(self, items: Collection[T], task: str) -> Iterator[T]:
        """Go through `items`, reporting progress and stopping if the user cancels."""
        for done, item in enumerate(items):
            self.check_cancelled()
            self.display(Progress(task, done, len(items)))
            yield item
        self.display(Progress(task, len(items), len(items)))

    def hold(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Until the user cancels, do nothing but call `meanwhile` twice a second."""
        # Short waits also suit Windows, which delivers Ctrl-C only between them.
        while not self._cancel.wait(0.5):
            meanwhile()
        raise Cancelled

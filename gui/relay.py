"""Carries a routine's updates from its thread to the window's."""

import math
import threading
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass

from PySide6.QtCore import QObject, Qt, QTimer, Signal

from labctl.measurement.live import LiveFrame
from labctl.runs.events import FrameGrabbed, PowerRead, Progress, SlmShown

_REFRESH_MS = 25
# After so long, the window gets a turn to paint and to hear the user before further updates.
_TURN_S = 0.015


@dataclass(frozen=True)
class _Call:
    function: Callable[[], None]


class Relay(QObject):
    """A runner's sink. Of frames and progress only the newest get through; nothing else is lost."""

    arrived = Signal(object)
    _hurried = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, object] = {}
        self._hurried.connect(self._take_turn, Qt.ConnectionType.QueuedConnection)
        timer = QTimer(self)
        timer.timeout.connect(self._take_turn)
        timer.start(_REFRESH_MS)

    def __call__(self, update: object) -> None:
        key: Hashable = object()
        if isinstance(update, SlmShown):
            key = (SlmShown, update.slm)
        elif isinstance(update, FrameGrabbed | LiveFrame | PowerRead | Progress):
            key = type(update).__name__
        with self._lock:
            replaced = self._waiting.pop(key, None)
            self._waiting[key] = update
        if isinstance(update, LiveFrame | _Call) and replaced is None:
            self._hurried.emit()

    def call(self, function: Callable[[], None]) -> None:
        """Run it on the window's thread, at once, but after the updates that came before it."""
        self(_Call(function))

    def flush(self, within_s: float = math.inf) -> None:
        """Deliver what is waiting, in order. Whatever there is no time for follows soon after."""
        end_s, failures = time.monotonic() + within_s, []
        for _ in range(len(self._waiting)):
            with self._lock:
                if not self._waiting:
                    break
                update = self._waiting.pop(next(iter(self._waiting)))
            try:
                update.function() if isinstance(update, _Call) else self.arrived.emit(update)
            except Exception as error:  # The rest may hold the end of a job.
                failures.append(error)
            if time.monotonic() > end_s:
                self._hurried.emit()
                break
        if failures:
            raise failures[0]

    def _take_turn(self) -> None:
        self.flush(_TURN_S)

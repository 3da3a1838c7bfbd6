"""Carries a routine's updates from its thread to the window's."""

import threading
from collections.abc import Hashable

from PySide6.QtCore import QObject, QTimer, Signal

from labctl.runs.events import FrameGrabbed, Progress, SlmShown

_REFRESH_MS = 25


class Relay(QObject):
    """A runner's sink. Of frames and progress only the newest get through; nothing else is lost."""

    arrived = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._lock = threading.Lock()
        self._waiting: dict[Hashable, object] = {}
        timer = QTimer(self)
        timer.timeout.connect(self.flush)
        timer.start(_REFRESH_MS)

    def __call__(self, update: object) -> None:
        key: Hashable = object()
        if isinstance(update, FrameGrabbed | Progress | SlmShown):
            key = (type(update).__name__, getattr(update, "slm", None))
        with self._lock:
            self._waiting.pop(key, None)
            self._waiting[key] = update

    def flush(self) -> None:
        with self._lock:
            updates, self._waiting = self._waiting, {}
        for update in updates.values():
            self.arrived.emit(update)

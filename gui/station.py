"""The hardware thread: it owns the bench, and keeps the live view going when it is free."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from gui.relay import Relay
from gui.worker import Failed, Worker
from labctl.bench import build_bench
from labctl.core.errors import Cancelled
from labctl.devices.operator import Request, RestoreBeamPath, Setup
from labctl.measurement.beam_preview import beam_shown
from labctl.measurement.manual import ManualControl
from labctl.runs.events import Levels

T = TypeVar("T")

_FRAME_PERIOD_S, _UNSEEN_FRAME_PERIOD_S = 1 / 30, 0.2
_METER_PERIOD_S = _ANSWER_POLL_S = 0.1
# A reading holds the camera up, so the meter gets no more than this share of the time.
_METER_SHARE = 0.12


@dataclass
class Question:
    """A request to the person at the bench. The hardware thread waits until it is closed."""

    request: Request
    # The bench as it stands while the request is made.
    setup: Setup = field(default_factory=RestoreBeamPath)
    optical_density: float = 0.0
    has_camera: bool = False
    carried_out: bool = False
    # While this is set, the beam is shown: the input's present frame, and its brightest level.
    showing: tuple[Levels | None, int] | None = None
    closed: threading.Event = field(default_factory=threading.Event)


class Station:
    """Apart from `worker`, `watch` and the flags, all of it is for the hardware thread alone."""

    def __init__(self, relay: Relay, failed: Failed) -> None:
        self.worker = Worker("hardware", relay, failed)
        self._relay, self._failed = relay, failed
        self._control: ManualControl | None = None
        # The devices of the live view, and whether anyone can see it.
        self.watched: set[str] = set()
        self.in_sight = False
        self._looping = False
        self._next_reading_s = 0.0

    @property
    def control(self) -> ManualControl:
        assert self._control is not None, "no bench has been chosen"
        return self._control

    @property
    def bench_id(self) -> int | None:
        """As a display's updates name it. Any thread may ask."""
        return None if self._control is None else id(self._control.bench)

    def watch(self, device: str, on: bool) -> None:
        (self.watched.add if on else self.watched.discard)(device)
        self.worker.submit(self._start_loop)

    def choose(self, path: Path) -> None:
        """The bench before is given up only if the new one's file is sound."""
        control = ManualControl(build_bench(path, self.ask), self._relay)
        self.release()
        self._control = control

    def release(self) -> None:
        self.watched.clear()
        if self._control is not None:
            self._control.disconnect()

    def attend(self, work: Callable[[], T]) -> T:
        """Do some work with the bench, and then tell the window how that has left it."""
        try:
            if self._control is None:
                return work()
            with self._control.in_use():
                return work()
        finally:
            if self._control is not None:
                self._relay(self._control.state())

    def ask(self, request: Request) -> None:
        question, bench = Question(request), self._control.bench if self._control else None
        if bench is not None and bench.camera.is_open:
            question = Question(request, bench.setup, bench.optical_density, has_camera=True)
        self._relay(question)
        while _is_open(question, _ANSWER_POLL_S):
            if bench is not None and (showing := question.showing) is not None:
                with beam_shown(bench, *showing) as live:
                    while question.showing is not None and _is_open(question, _FRAME_PERIOD_S):
                        self._relay(live.grab())
        if not question.carried_out:
            raise Cancelled

    def _start_loop(self) -> None:
        if not self._looping:
            self._looping = True
            self._loop()

    def _loop(self) -> None:
        """One look. The next goes to the back of the queue, so live view yields to everything."""
        if not self.watched or self._control is None or not self._control.connected:
            self._looping = False
            return
        started_s, live = time.monotonic(), self._control.live
        if "camera" in self.watched:
            self._look("camera", live.grab)
        if "meter" in self.watched and (before_s := time.monotonic()) >= self._next_reading_s:
            self._look("meter", live.read_meter)
            fair_s = (time.monotonic() - before_s) / _METER_SHARE * ("camera" in self.watched)
            self._next_reading_s = before_s + max(_METER_PERIOD_S, fair_s)
        due_s = started_s + (_FRAME_PERIOD_S if self.in_sight else _UNSEEN_FRAME_PERIOD_S)
        while time.monotonic() < due_s and not self.worker.pending:
            time.sleep(min(0.01, max(due_s - time.monotonic(), 0)))
        self.worker.continue_with(self._loop)

    def _look(self, device: str, look: Callable[[], object]) -> None:
        control = self.control
        try:
            with control.in_use():
                self._relay(look())
        except Exception as error:
            self.watched.discard(device)
            self._relay(control.state())
            self._relay.call(partial(self._failed, error))
        else:
            if control.faults.pop(device, None):
                self._relay(control.state())


def _is_open(question: Question, wait_s: float) -> bool:
    return not question.closed.wait(wait_s) and threading.main_thread().is_alive()

"""The one long job at a time, which has the progress bar and can be cancelled."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labctl.core.errors import LabctlError
from labctl.core.memory import memory_advice
from labctl.measurement.manual import ManualControl


def leaving_safe(control: ManualControl, work: Callable[[], Any]) -> Any:
    """A command's bench is made safe as it closes, but the window's stays open after a job."""
    result = work()
    control.bench.make_safe()
    return result


@dataclass(eq=False)
class RunningJob:
    title: str
    # A job on the bench holds the hardware thread. Any other leaves live view running.
    on_bench: bool
    cancel: threading.Event = field(default_factory=threading.Event)
    # Setting it ends a training with its best masks so far.
    stop_early: threading.Event = field(default_factory=threading.Event)
    # The records that it has begun, oldest first.
    records: list[Path] = field(default_factory=list)
    # Wraps a spec's work on the hardware thread, and decides how the bench is left.
    around: Callable[[ManualControl, Callable[[], Any]], Any] = leaving_safe
    # A sweep or a queue, whose jobs the other pages have not begun and so do not draw.
    is_series: bool = False
    # Nothing is lost if it is cut short, so the window closes without asking.
    is_slight: bool = False
    # Called on the window's thread however it ends.
    ended: Callable[[], None] = lambda: None


def explain(error: BaseException) -> str:
    """What went wrong, and what to do about it."""
    if isinstance(error, LabctlError):
        return str(error)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}. Check the path, its permissions and the disk."
    if advice := memory_advice(error):
        return advice
    return (
        f"Unexpected {type(error).__name__}: {error}. This is a fault in labctl. "
        "Please report it. “Gather a bug report”, in the Help menu, collects what is needed."
    )

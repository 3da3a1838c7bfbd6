"""What a running routine tells the world.

An `Event` is recorded and then displayed. The others here are for display alone.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

# A record lays out its tables before the run starts, so an array field states its rank.
Vector = Annotated[NDArray[np.float64], 1]
Image = Annotated[NDArray[np.float32], 2]
Counts = Annotated[NDArray[np.uint16], 2]
Levels = Annotated[NDArray[np.uint8], 2]
Masks = Annotated[NDArray[np.uint8], 3]

Sink = Callable[[object], None]
RoutineT = TypeVar("RoutineT", bound=Callable[..., Any])


class Event:
    """One row of a record's table, which a routine hands to `RunContext.emit`.

    Subclass it as a frozen dataclass of bool, int, float, str, `Vector` and `Image` fields.
    """

    # The fields that tell one row from another. A resumed run does not store a row again.
    key: ClassVar[tuple[str, ...]] = ()


@dataclass(frozen=True)
class Notice(Event):
    """Something that the user should read."""

    text: str
    warning: bool = False


@dataclass(frozen=True)
class InputShown(Event):
    """One of a job's first images as the input SLM shows it, from 0 for dark to 255 for lit."""

    index: int
    label: str
    brightness: Levels


@dataclass(frozen=True)
class BenchChanged(Event):
    instruction: str


@dataclass(frozen=True)
class RunStarted:
    routine: str
    record: Path | None


@dataclass(frozen=True)
class Progress:
    task: str
    done: int
    total: int


@dataclass(frozen=True)
class SlmShown:
    slm: int
    levels: Levels
    # The `id` of its bench, since a job may open another than the one that a window has.
    bench_id: int = field(default=0, compare=False)


@dataclass(frozen=True)
class FrameGrabbed:
    counts: Counts


@dataclass(frozen=True)
class PowerRead:
    power_w: float


@dataclass(frozen=True)
class ShutterMoved:
    # None while it is moving, or if it did not answer.
    blocking: bool | None
    bench_id: int = field(default=0, compare=False)


def emits(*sources: type[Event] | Callable[..., Any]) -> Callable[[RoutineT], RoutineT]:
    """Declare a routine's events, and the routines or classes to which it passes its context."""

    def declare(routine: RoutineT) -> RoutineT:
        kinds: list[type[Event]] = []
        for source in sources:
            is_event = isinstance(source, type) and issubclass(source, Event)
            kinds += [cast(type[Event], source)] if is_event else events_of(source)
        cast(Any, routine).emitted_events = tuple(kinds)
        return routine

    return declare


def events_of(routine: Callable[..., Any]) -> list[type[Event]]:
    return list(dict.fromkeys([Notice, BenchChanged, *getattr(routine, "emitted_events", ())]))

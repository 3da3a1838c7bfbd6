"""What the monitor records about a bench's health."""

from dataclasses import dataclass

from labctl.runs import Event
from labctl.runs.events import Image, Vector


@dataclass(frozen=True)
class HealthChecked(Event):
    """One verdict on the bench."""

    # The readings taken so far, including any that were set aside.
    readings: int
    good: bool
    # How far the reference has changed (0 is not at all, and 1 is beyond recognition), and the
    # most that is allowed. NaN if there was no reference to judge.
    change: float
    tolerance: float
    # The reference's power, as a share of what it was at the start.
    light_share: float
    # The likely cause of a fault.
    cause: str = ""


@dataclass(frozen=True)
class SuspectReading(Event):
    """A reading that no good check followed. It is in no other table, and in no figure."""

    task: str
    index: int
    cause: str
    detector_powers: Vector


@dataclass(frozen=True)
class ReferencePattern(Event):
    """What a reference input gave at the start. A resumed run must find the same."""

    key = ("reference",)
    reference: int
    pattern: Image

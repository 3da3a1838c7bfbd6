"""Running a routine: progress, cancellation, clean-up and a record."""

from labctl.runs.context import RunContext
from labctl.runs.events import Event, Notice, Progress, emits
from labctl.runs.record import Record
from labctl.runs.runner import Runner

__all__ = ["Event", "Notice", "Progress", "Record", "RunContext", "Runner", "emits"]

"""Where a job runs."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from labctl.bench import Bench
from labctl.bench.bench import Ask
from labctl.runs import Record, RunContext, Runner
from labctl.runs.events import events_of

T = TypeVar("T")


@dataclass(eq=False)
class Lab:
    """What a job needs beside its spec. `Lab()` writes records into `runs`, and shows nothing.

    `runner` has the folder of records, the displays and the cancel flag. `bench` is a bench that
    is open already: a job that names its file borrows it, and does not close it. Otherwise the job
    opens the bench itself, and `ask` puts each request to the person at it. Setting `stop_early`,
    from any thread, ends a training with its best masks so far.
    """

    runner: Runner = field(default_factory=lambda: Runner("runs"))
    bench: Bench | None = None
    ask: Ask | None = None
    stop_early: threading.Event = field(default_factory=threading.Event)
    # The record from which the job is being resumed.
    unfinished: Record | None = field(default=None, repr=False)

    @property
    def display(self) -> RunContext:
        """For what a job has to say between its recorded runs, and for its progress."""
        return RunContext(self.runner.sinks, self.runner.cancel)

    def measure(
        self, routine: Callable[..., T], bench: Bench | None, params: object, part: str = ""
    ) -> T:
        """Run a routine or, if the job is resumed from that routine's record, go on in it.

        `part` tells apart the runs of one routine in one job.
        """
        runner, record = self.runner, self.unfinished
        runner.job = runner.job | {"part": part}
        was = record and (record.routine, record.header.get("part", ""))
        has_keys = any(kind.key for kind in events_of(routine))
        if record is None or was != (routine.__name__, part) or not has_keys:
            return runner.run(routine, bench, params)
        self.unfinished = None
        return runner.resume(record.path, routine, bench, params)

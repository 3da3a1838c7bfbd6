"""Where a job runs, and what is done for every job."""

import functools
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from labctl.bench import Bench
from labctl.bench.bench import Ask
from labctl.core import files
from labctl.core.desktop import kept_awake
from labctl.core.memory import memory_errors_in_words
from labctl.runs import Record, RunContext, Runner
from labctl.runs.events import events_of
from labctl.workflows.specs.base import Spec, anchored, check_outputs

SpecT = TypeVar("SpecT", bound=Spec, contravariant=True)
ResultT = TypeVar("ResultT")
# What a job found, by name. A command prints just this with --json.
Figures = dict[str, Any]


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
    # The unfinished record that `measure` goes on with.
    _unfinished: Record | None = field(default=None, repr=False)


class Workflow(Protocol[SpecT]):
    def __call__(self, spec: SpecT, lab: Lab | None = None) -> Figures: ...


def workflow(job: Callable[[SpecT, Lab], Figures]) -> Workflow[SpecT]:
    """Check the outputs first, store the spec in each record, and write any report afterwards."""

    def carry_out(spec: SpecT, lab: Lab | None = None) -> Figures:
        lab = lab or Lab()
        runner = lab.runner
        check_outputs(spec)
        before = runner.records, runner.job, runner.preface
        runner.job, first = {"spec": anchored(spec).to_dict()}, len(runner.written)
        try:
            with (
                kept_awake(),
                memory_errors_in_words(),
                files.warning_through(display_of(lab).warn),
            ):
                figures = job(spec, lab)
        finally:
            runner.records, runner.job, runner.preface = before
        if (report := getattr(spec, "report", None)) and runner.written[first:]:
            from labctl.workflows.records.report import write_report

            titles = {"measured_in": "Measured in the", "identity": "Calibration"}
            headline = {title: figures[key] for key, title in titles.items() if key in figures}
            with files.warning_through(display_of(lab).warn):
                write_report(report, runner.written[first:], headline)
        return figures

    functools.update_wrapper(carry_out, job)
    del carry_out.__wrapped__  # type: ignore[attr-defined]  # So that help() shows this signature.
    return carry_out


def display_of(lab: Lab) -> RunContext:
    """For what a job has to say between its recorded runs."""
    return RunContext(lab.runner.sinks, lab.runner.cancel)


def resume_as(lab: Lab, rest: Spec) -> None:
    """From now on, resuming the job means running `rest`, which leaves out what is finished."""
    lab.runner.job = lab.runner.job | {"rest": anchored(rest).to_dict()}


def measure(
    lab: Lab, routine: Callable[..., ResultT], bench: Bench | None, params: object, part: str = ""
) -> ResultT:
    """Run a routine or, if the job is resumed from its record, go on with it there.

    `part` tells apart the runs of one routine in one job.
    """
    runner, record = lab.runner, lab._unfinished
    runner.job = runner.job | {"part": part}
    same = record and (record.routine, record.header.get("part", "")) == (routine.__name__, part)
    if record is None or not same or not any(kind.key for kind in events_of(routine)):
        return runner.run(routine, bench, params)
    lab._unfinished = None
    return runner.resume(record.path, routine, bench, params)

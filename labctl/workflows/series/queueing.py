"""Carrying out a queue."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from labctl.core import locks
from labctl.core.errors import Cancelled, InputError, LabctlError
from labctl.runs.events import RunStarted
from labctl.workflows.job import Job
from labctl.workflows.jobs.queue import QueueRow, QueueRun, RunQueue
from labctl.workflows.jobs.sweep import RunSweep, Swept
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result
from labctl.workflows.running import carry_out, spec_of, why_it_failed
from labctl.workflows.series.job_queue import JobQueue, QueuedJob, Status
from labctl.workflows.series.needs import (
    lab_for,
    left_safe,
    needs_bench,
    person_needed,
)
from labctl.workflows.series.sweeping import SweepProgress

_POLL_S = 0.5


@dataclass(frozen=True)
class QueueChanged:
    """For a display: a job of the queue has begun or ended."""


def run_queue(spec: RunQueue, lab: Lab) -> QueueRun:
    """The work of `RunQueue`."""
    queue = JobQueue(spec.queue)
    # The beam may have been on beforehand, and no job on the bench need ever run.
    with left_safe(lab):
        ran = _work_through(queue, spec, lab)
    jobs = queue.jobs
    if queue.paused:
        lab.display.say("The queue is paused. Run it again to go on.")
    return QueueRun(
        jobs=[describe(job) for job in jobs],
        failed=sum(job.status == "failed" and job.number in ran for job in jobs),
        waiting=sum(job.is_open for job in jobs),
    )


def _work_through(queue: JobQueue, spec: RunQueue, lab: Lab) -> list[int]:
    """The numbers of the jobs that were begun."""
    display = lab.display
    if not queue.jobs:
        raise InputError(f"There are no jobs in {spec.queue}. Add some with `labctl queue add`.")
    if (lock := locks.take(queue._lock_file("running"), patience_s=1)) is None:
        raise InputError(f"{spec.queue} is being run by another program. Jobs can be added to it.")
    ran: list[int] = []
    try:
        with queue._editing() as state:
            state["paused"] = False
            state["jobs"] = [j.replace(status="waiting") if j.is_open else j for j in state["jobs"]]
        for one in queue.jobs:
            if one.is_open and (why := person_needed(one.spec)):
                left = " It is left waiting." if spec.unattended else ""
                display.warn(f"Job {one.number} will need a person {why}.{left}")
        while not queue.paused and (job := _next(queue.jobs, spec)) is not None:
            display.check_cancelled()
            ran.append(job.number)
            _take_its_turn(queue, job, lab)
    finally:
        lock.release()
    return ran


def describe(job: QueuedJob) -> QueueRow:
    """A row for a list of the queue."""
    spec = job.spec
    what = job.values["job"]
    if isinstance(spec, RunSweep):
        what = f"sweep {spec.base['job']} over {', '.join(v.split('=')[0] for v in spec.vary)}"
    return QueueRow(
        number=job.number,
        job=what,
        name=spec.name,
        status=job.status,
        needs_a_person=person_needed(spec) if job.is_open else "",
        out=job.values.get("out"),
        figures=job.figures,
        error=job.error,
    )


def _next(jobs: Sequence[QueuedJob], spec: RunQueue) -> QueuedJob | None:
    """The first that may run. One whose input another has still to write waits for that."""
    waiting = [job for job in jobs if job.status == "waiting"]
    held: list[QueuedJob] = []
    for at, job in enumerate(waiting):
        missing = [path for path in _inputs(job) if not path.exists()]
        if (
            (not spec.bench_jobs and needs_bench(job.spec))
            or (spec.unattended and person_needed(job.spec))
            or any(_writes(other, _inputs(job)) for other in held)
            or any(_writes(other, missing) for other in waiting[at + 1 :])
        ):
            held.append(job)
        else:
            return job
    return None


def _inputs(job: QueuedJob) -> list[Path]:
    return list({path for one in job.spec.outlines() for path in one.inputs()})


def _writes(job: QueuedJob, inputs: Sequence[Path]) -> Path | None:
    outputs = [path.resolve() for _, path, _ in job.spec.outputs()]
    return next((one for one in inputs if any(map(one.resolve().is_relative_to, outputs))), None)


def _check_inputs(jobs: Sequence[QueuedJob], job: QueuedJob) -> None:
    """An older file of the same name must not stand in for one that a job failed to write."""
    earlier = jobs[: [one.number for one in jobs].index(job.number)]
    for path in _inputs(job):
        writers = [one for one in earlier if _writes(one, [path])]
        if writers and (last := writers[-1]).status != "done":
            raise InputError(
                f"It needs {path.name} from job {last.number}, which did not finish. "
                "Retry both or, to use the file as it is, clear the ended jobs and add this again."
            )


def _take_its_turn(queue: JobQueue, job: QueuedJob, lab: Lab) -> None:
    display, spec = lab.display, job.spec

    def mark(only: Status = "running", **changes: object) -> bool:
        try:
            queue._change(job.number, (only,), **changes)
        except InputError:
            return False  # It was cancelled meanwhile.
        display.display(QueueChanged())
        return True

    def follow(update: object) -> None:
        if isinstance(update, RunStarted) and update.record and not isinstance(spec, RunSweep):
            mark(record=str(update.record.absolute()))
        elif isinstance(update, SweepProgress) and queue.paused:
            runner.cancel.set()

    if not mark("waiting", status="running"):
        return
    display.say(f"Job {job.number}: {describe(job).job}.")
    runner = copy.copy(lab.runner)
    runner.sinks, runner.cancel = [*runner.sinks, follow], threading.Event()
    try:
        _check_inputs(queue.jobs, job)
        with (
            _cancelling(queue, job.number, lab.runner.cancel, runner.cancel),
            lab_for(spec, replace(lab, runner=runner)) as its_lab,
        ):
            result = _run_or_resume(job, its_lab)
    except (Cancelled, KeyboardInterrupt) as stop:
        by_itself = not mark(status="waiting")
        if by_itself:
            display.say(f"Job {job.number} was cancelled.")
        # What is left is a person who declined a request, or who stopped the whole queue.
        if not (by_itself or queue.paused) or isinstance(stop, KeyboardInterrupt):
            raise
    except Exception as error:
        display.warn(f"Job {job.number} failed. {why_it_failed(error)}")
        mark(status="failed", error=why_it_failed(error))
    else:
        failed = result.failed if isinstance(result, Swept) else 0
        figures = result.to_plain()
        problem = f"{failed} of its points failed." if failed else ""
        figures.pop("rows", None)  # They are in the sweep's table, and may be thousands.
        mark(status="failed" if problem else "done", figures=figures, error=problem)


def _run_or_resume(job: QueuedJob, lab: Lab) -> Result:
    spec, rest = Job.from_dict(job.values, f"Job {job.number}"), None
    with suppress(LabctlError):  # A record that is complete, lost or damaged has no rest.
        rest = spec_of(job.record, resuming=True) if job.record else None
    if job.record and rest is not None and rest.job == spec.job:
        # The bench file may have been mended since, or the window may have it open.
        bench = spec.bench_used
        return carry_out(rest.on_bench(bench) if bench else rest, lab, job.record)
    return carry_out(spec, lab)


@contextmanager
def _cancelling(
    queue: JobQueue, number: int, whole: threading.Event, own: threading.Event
) -> Iterator[None]:
    """Stop the job if the whole queue is stopped, or if anyone cancels the job in the file."""
    over = threading.Event()

    def watch() -> None:
        while not whole.wait(_POLL_S) and not over.is_set():
            with suppress(LabctlError, OSError):
                if not any(j.number == number and j.is_open for j in queue._read().jobs):
                    break
        own.set()

    threading.Thread(target=watch, name="queue", daemon=True).start()
    try:
        yield
    finally:
        over.set()

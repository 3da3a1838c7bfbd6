"""Carrying out a queue."""

import copy
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from labctl.core import locks
from labctl.core.errors import Cancelled, InputError, InputsChanged, LabctlError
from labctl.runs.events import RunStarted
from labctl.runs.work import digest_of
from labctl.workflows.bench_use import config_of, identity_of
from labctl.workflows.fields import BenchSource
from labctl.workflows.job import Job
from labctl.workflows.jobs.queue import QueueRow, QueueRun, RunQueue
from labctl.workflows.jobs.sweep import RunSweep, Swept
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result
from labctl.workflows.running import carry_out, spec_of, why_it_failed
from labctl.workflows.series.job_queue import JobQueue
from labctl.workflows.series.needs import (
    lab_for,
    left_safe,
    needs_bench,
    person_needed,
)
from labctl.workflows.series.queue_file import QueuedJob, QueueFile, Status
from labctl.workflows.series.schedule import Schedule
from labctl.workflows.series.sweeping import PointEnded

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


def _work_through(queue: JobQueue, spec: RunQueue, lab: Lab) -> set[int]:
    """The numbers of the jobs that were begun."""
    display, file = lab.display, QueueFile(queue.path)
    if not queue.jobs:
        raise InputError(f"There are no jobs in {spec.queue}. Add some with `labctl queue add`.")
    if (lock := locks.take(file.beside("running"), patience_s=1)) is None:
        raise InputError(f"{spec.queue} is being run by another program. Jobs can be added to it.")
    ran: set[int] = set()
    try:
        with file.editing():
            file.paused = False
            file.jobs |= {n: j.replace(status="waiting") for n, j in file.jobs.items() if j.is_open}
        for one in queue.jobs:
            if one.is_open and (why := person_needed(one.spec)):
                left = " It is left waiting." if spec.unattended else ""
                display.warn(f"Job {one.number} will need a person {why}.{left}")
        for job in (schedule := Schedule(file, partial(_may_run, spec))):
            display.check_cancelled()
            ran.add(job.number)
            _take_its_turn(file, schedule, job, lab)
    finally:
        lock.release()
        if file.journal.exists():
            with file.editing():
                pass  # The one file then holds all.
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


def _may_run(spec: RunQueue, job: QueuedJob) -> bool:
    if not spec.bench_jobs and needs_bench(job.spec):
        return False
    return not (spec.unattended and person_needed(job.spec))


def _take_its_turn(file: QueueFile, schedule: Schedule, job: QueuedJob, lab: Lab) -> None:
    display, spec = lab.display, job.spec

    def mark(only: Status = "running", **changes: object) -> bool:
        with file.reading():
            if (now := file.jobs.get(job.number)) is None or now.status != only:
                return False  # It was cancelled meanwhile.
            file.put(now.replace(**changes))
        display.display(QueueChanged())
        return True

    def is_paused() -> bool:
        with file.reading():
            return file.paused

    def follow(update: object) -> None:
        if isinstance(update, RunStarted) and update.record and not isinstance(spec, RunSweep):
            mark(record=str(update.record.absolute()))
        elif isinstance(update, PointEnded) and is_paused():
            runner.cancel.set()

    if not mark("waiting", status="running"):
        return
    display.say(f"Job {job.number}: {describe(job).job}.")
    runner = copy.copy(lab.runner)
    runner.sinks, runner.cancel = [*runner.sinks, follow], threading.Event()
    try:
        schedule.check_inputs(job)
        with (
            _cancelling(file, job.number, lab.runner.cancel, runner.cancel),
            lab_for(spec, replace(lab, runner=runner)) as its_lab,
        ):
            result = _run_or_resume(job, its_lab)
    except (Cancelled, KeyboardInterrupt) as stop:
        by_itself = not mark(status="waiting")
        if by_itself:
            display.say(f"Job {job.number} was cancelled.")
        # What is left is a person who declined a request, or who stopped the whole queue.
        if not (by_itself or is_paused()) or isinstance(stop, KeyboardInterrupt):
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
        bench, earlier = spec.bench_used, rest.bench_used
        try:
            if bench and earlier and len({_identity(one) for one in (bench, earlier)}) > 1:
                raise InputsChanged(f"{job.record} cannot be resumed with a change of bench.")
            return carry_out(rest.on_bench(bench) if bench else rest, lab, job.record)
        except InputsChanged as change:
            lab.display.say(f"{change} Job {job.number} therefore starts afresh.")
    return carry_out(spec, lab)


def _identity(bench: BenchSource) -> str:
    return digest_of(identity_of(config_of(bench)))


@contextmanager
def _cancelling(
    file: QueueFile, number: int, whole: threading.Event, own: threading.Event
) -> Iterator[None]:
    """Stop the job if the whole queue is stopped, or if anyone cancels the job in the file."""
    over = threading.Event()

    def watch() -> None:
        while not whole.wait(_POLL_S) and not over.is_set():
            with suppress(LabctlError, OSError), file.reading():
                if number not in file.jobs or not file.jobs[number].is_open:
                    break
        own.set()

    threading.Thread(target=watch, name="queue", daemon=True).start()
    try:
        yield
    finally:
        over.set()

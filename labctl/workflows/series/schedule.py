"""The order in which a queue's jobs run, where one needs the output of another."""

import heapq
from collections.abc import Callable, Iterator
from pathlib import Path

from labctl.core.errors import InputError
from labctl.workflows.series.queue_file import QueuedJob, QueueFile


class Schedule:
    """It is worked out once, and again only if someone edits the queue."""

    def __init__(self, file: QueueFile, may_run: Callable[[QueuedJob], bool]) -> None:
        self._file, self._may_run = file, may_run
        # Each job's place in the list, and the jobs that write each path, by their numbers.
        self._places: dict[int, int] = {}
        self._writers: dict[Path, list[int]] = {}

    def __iter__(self) -> Iterator[QueuedJob]:
        """Each time, the first waiting job that may run. It ends once the queue is paused."""
        file, has_run = self._file, True
        while has_run:  # What one job has done may let another run that was passed over.
            with file.reading():
                edits, jobs, has_run = file.edits, list(file.jobs.values()), False
            self._survey(jobs)
            due = [place for place, job in enumerate(jobs) if job.status == "waiting"]
            held: dict[int, list[int]] = {}
            while due:
                with file.reading():
                    if file.paused:
                        return
                    if file.edits != edits:
                        has_run = True
                        break
                if not self._may_run(job := jobs[place := heapq.heappop(due)]):
                    continue
                if (awaited := self._awaited(job)) is not None:
                    held.setdefault(awaited, []).append(place)
                    continue
                has_run = True
                yield job
                for place in held.pop(job.number, ()):
                    heapq.heappush(due, place)

    def check_inputs(self, job: QueuedJob) -> None:
        """An older file of the same name must not stand in for one that a job failed to write."""
        for path in _inputs(job):
            earlier = [one for one in self._writing(path) if self._is_before(one, job)]
            if earlier and (last := earlier[-1]).status != "done":
                raise InputError(
                    f"It needs {path.name} from job {last.number}, which did not finish. Retry "
                    "both or, to use the file as it is, clear the ended jobs and add this again."
                )

    def _survey(self, jobs: list[QueuedJob]) -> None:
        self._places, self._writers = {job.number: at for at, job in enumerate(jobs)}, {}
        for job in jobs:
            for _, path, _ in job.spec.outputs():
                self._writers.setdefault(path.resolve(), []).append(job.number)

    def _awaited(self, job: QueuedJob) -> int | None:
        """A waiting job that writes an input: an earlier job, or any if the input is missing."""
        for path in _inputs(job):
            for other in self._writing(path):
                is_needed = self._is_before(other, job) or not path.exists()
                if other.status == "waiting" and other.number != job.number and is_needed:
                    return other.number
        return None

    def _writing(self, path: Path) -> list[QueuedJob]:
        """The jobs that write it, or a folder that it is in, in their order."""
        path, jobs = path.resolve(), self._file.jobs
        numbers = {n for one in (path, *path.parents) for n in self._writers.get(one, ())}
        return [jobs[n] for n in sorted(numbers, key=self._places.__getitem__) if n in jobs]

    def _is_before(self, one: QueuedJob, other: QueuedJob) -> bool:
        return self._places[one.number] < self._places[other.number]


def _inputs(job: QueuedJob) -> set[Path]:
    return {path for one in job.spec.outlines() for path in one.inputs()}

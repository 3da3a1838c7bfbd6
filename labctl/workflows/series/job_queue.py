"""A queue of jobs in a file, which several programs may edit while one of them runs it."""

from pathlib import Path
from typing import Any

from labctl.core import files, locks
from labctl.core.errors import InputError
from labctl.core.settings import read_toml
from labctl.workflows.job import Job
from labctl.workflows.jobs.queue import RunQueue
from labctl.workflows.jobs.sweep import RunSweep
from labctl.workflows.paths import check_outputs
from labctl.workflows.series.points import anchored_values
from labctl.workflows.series.queue_file import QueuedJob, QueueFile, Status


class JobQueue:
    """The queue in the file at `path`. Each change is on the disk when its method returns.

    `RunQueue` carries the jobs out. It notices within a second what others change.
    """

    def __init__(self, path: Path | str = "queue.json") -> None:
        self.path = Path(path)
        self._file = QueueFile(self.path)

    @property
    def jobs(self) -> tuple[QueuedJob, ...]:
        """All of them in order, the finished ones too. One that was cut off is waiting again."""
        with self._file.reading():
            jobs = tuple(self._file.jobs.values())
        if not any(job.status == "running" for job in jobs) or self.is_running:
            return jobs
        return tuple(j.replace(status="waiting") if j.status == "running" else j for j in jobs)

    @property
    def paused(self) -> bool:
        """Whether `pause` was called since the queue was last started."""
        with self._file.reading():
            return self._file.paused

    @property
    def revision(self) -> object:
        """A value that is quick to get, and that differs once the queue has changed."""
        return self.path, files.state_of(self.path), files.state_of(self._file.journal)

    @property
    def is_running(self) -> bool:
        """Whether some program is carrying the queue out now."""
        if not self.path.exists():
            return False
        if lock := locks.take(self._file.beside("running")):
            lock.release()
        return lock is None

    def add(self, *specs: Job) -> list[int]:
        """Put jobs at the end, and return their numbers. Their inputs need not exist yet."""
        return self._add([anchored_values(spec, Path()) for spec in specs])

    def add_file(self, path: Path | str) -> list[int]:
        """Add the `[[jobs]]` of a TOML file, all or none. Its paths count from its own folder."""
        listed = read_toml(path, str(path)).get("jobs")
        if not (listed and isinstance(listed, list) and all(isinstance(j, dict) for j in listed)):
            raise InputError(f'{path} lists no jobs. Begin each with [[jobs]] and job = "train".')
        specs = [Job.from_dict(job, f"{path}, job {n}") for n, job in enumerate(listed, start=1)]
        return self._add([anchored_values(spec, Path(path).parent) for spec in specs])

    def move(self, number: int, place: int) -> None:
        """Put a job at that place in the list, where 1 is the top."""
        with self._file.editing():
            job = self._numbered(number)
            jobs = [one for one in self._file.jobs.values() if one is not job]
            jobs.insert(max(place - 1, 0), job)
            self._file.jobs = {one.number: one for one in jobs}

    def cancel(self, number: int) -> None:
        """Take a waiting job out of the running order, or stop it if it is running."""
        with self._file.editing():
            self._file.jobs[number] = self._changed(number, ("waiting", "running"), "cancelled")

    def retry(self, number: int) -> None:
        """Let a failed or cancelled job wait again. It goes on from where it stopped, if it can."""
        with self._file.editing():
            job = self._changed(number, ("failed", "cancelled"), "waiting")
            self._file.jobs[number] = job.replace(error="")

    def pause(self) -> None:
        """Stop once the running job, or the running point of a sweep, has ended."""
        with self._file.editing():
            self._file.paused = True

    def clear(self) -> None:
        """Forget the jobs that have ended. Their files and records stay."""
        with self._file.editing():
            self._file.jobs = {n: job for n, job in self._file.jobs.items() if job.is_open}

    def _add(self, listed: list[dict[str, Any]]) -> list[int]:
        for spec in map(Job.from_dict, listed):
            if isinstance(spec, RunQueue):
                raise InputError("A queue cannot hold a queue.")
            spec.outlines()  # This refuses a sweep that makes no sense.
            check_outputs(spec)
        with (file := self._file).editing():
            open_jobs = (job for job in file.jobs.values() if job.is_open)
            taken = {path: job.number for job in open_jobs for path in _files_of(job)}
            numbers = list(range(file.added + 1, file.added + 1 + len(listed)))
            for number, values in zip(numbers, listed, strict=True):
                file.jobs[number], file.added = QueuedJob(number=number, values=values), number
                for path in _files_of(file.jobs[number]):
                    if (other := taken.setdefault(path, number)) != number:
                        raise InputError(f"Job {other} writes {path} too. Choose another name.")
        return numbers

    def _changed(self, number: int, only: tuple[Status, ...], status: Status) -> QueuedJob:
        if (job := self._numbered(number)).status not in only:
            raise InputError(f"Job {number} is {job.status}, and not {' or '.join(only)}.")
        return job.replace(status=status)

    def _numbered(self, number: int) -> QueuedJob:
        if number not in self._file.jobs:
            raise InputError(f"There is no job {number} in {self.path}.")
        return self._file.jobs[number]


def _files_of(job: QueuedJob) -> set[Path]:
    """What it alone may write. Exports may share a folder, and a pool may grow in one."""
    spec = job.spec
    own = (path for _, path, mark in spec.outputs() if isinstance(spec, RunSweep) or mark.suffix)
    return {path.resolve() for path in own}

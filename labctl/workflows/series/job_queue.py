"""A queue of jobs in a file, which several programs may edit while one of them runs it."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import Field

from labctl.core import destinations, files, locks
from labctl.core.errors import InputError
from labctl.core.settings import Settings, read_toml
from labctl.workflows.job import Job, job_named
from labctl.workflows.jobs.queue import RunQueue
from labctl.workflows.jobs.sweep import RunSweep
from labctl.workflows.paths import check_outputs
from labctl.workflows.series.points import anchored_values

Status = Literal["waiting", "running", "done", "failed", "cancelled"]
_PATIENCE_S = 10


class QueuedJob(Settings):
    """A job in a queue. Its `number` stays the same wherever it is moved."""

    number: int
    # As `Job.to_dict` gives them.
    values: dict[str, Any]
    status: Status = "waiting"
    # The last record that it began, from which it goes on if it was cut off.
    record: str | None = None
    figures: dict[str, Any] = Field(default_factory=dict)
    error: str = ""

    @property
    def spec(self) -> Job:
        """What is to be done. It is empty for an unknown job, which fails only on its turn."""
        try:
            spec = Job.from_dict(self.values)
            if isinstance(spec, RunSweep):
                job_named(spec.base.get("job"))
        except InputError:
            return Job()
        return spec

    @property
    def is_open(self) -> bool:
        """Whether it is still to finish."""
        return self.status in ("waiting", "running")


class _Stored(Settings):
    labctl_format: Literal["queue"]
    format_version: Literal[1] = 1
    paused: bool = False
    added: int = 0
    jobs: tuple[QueuedJob, ...] = ()


class JobQueue:
    """The queue in the file at `path`. Each change is on the disk when its method returns.

    `RunQueue` carries the jobs out. It notices within a second what others change.
    """

    def __init__(self, path: Path | str = "queue.json") -> None:
        self.path = Path(path)

    @property
    def jobs(self) -> tuple[QueuedJob, ...]:
        """All of them in order, the finished ones too. One that was cut off is waiting again."""
        jobs = self._read().jobs
        if not any(job.status == "running" for job in jobs) or self.is_running:
            return jobs
        return tuple(j.replace(status="waiting") if j.status == "running" else j for j in jobs)

    @property
    def paused(self) -> bool:
        """Whether `pause` was called since the queue was last started."""
        return self._read().paused

    @property
    def is_running(self) -> bool:
        """Whether some program is carrying the queue out now."""
        if not self.path.exists():
            return False
        if lock := locks.take(self._lock_file("running")):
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
        with self._editing() as state:
            job = state["jobs"].pop(self._index(state, number))
            state["jobs"].insert(max(place - 1, 0), job)

    def cancel(self, number: int) -> None:
        """Take a waiting job out of the running order, or stop it if it is running."""
        self._change(number, ("waiting", "running"), status="cancelled")

    def retry(self, number: int) -> None:
        """Let a failed or cancelled job wait again. It goes on from where it stopped, if it can."""
        self._change(number, ("failed", "cancelled"), status="waiting", error="")

    def pause(self) -> None:
        """Stop once the running job, or the running point of a sweep, has ended."""
        with self._editing() as state:
            state["paused"] = True

    def clear(self) -> None:
        """Forget the jobs that have ended. Their files and records stay."""
        with self._editing() as state:
            state["jobs"] = [job for job in state["jobs"] if job.is_open]

    def _add(self, listed: list[dict[str, Any]]) -> list[int]:
        for spec in map(Job.from_dict, listed):
            if isinstance(spec, RunQueue):
                raise InputError("A queue cannot hold a queue.")
            spec.outlines()  # This refuses a sweep that makes no sense.
            check_outputs(spec)
        with self._editing() as state:
            for values in listed:
                state["added"] += 1
                new = QueuedJob(number=state["added"], values=values)
                for job in state["jobs"]:
                    if job.is_open and (same := _files_of(job) & _files_of(new)):
                        raise InputError(
                            f"Job {job.number} writes {same.pop()} too. Choose another name."
                        )
                state["jobs"].append(new)
            return [job.number for job in state["jobs"][-len(listed) :]]

    def _change(self, number: int, only: tuple[Status, ...], **changes: Any) -> None:
        with self._editing() as state:
            job = state["jobs"][at := self._index(state, number)]
            if job.status not in only:
                raise InputError(f"Job {number} is {job.status}, and not {' or '.join(only)}.")
            state["jobs"][at] = job.replace(**changes)

    def _index(self, state: dict[str, Any], number: int) -> int:
        numbers = [job.number for job in state["jobs"]]
        if number not in numbers:
            raise InputError(f"There is no job {number} in {self.path}.")
        return numbers.index(number)

    def _lock_file(self, purpose: str) -> Path:
        return self.path.with_name(f".{self.path.name}.{purpose}")

    def _read(self) -> _Stored:
        if not self.path.exists():
            return _Stored(labctl_format="queue")
        # Windows cannot replace a file that is being read, so readers take turns too.
        with self._locked():
            return self._load()

    def _load(self) -> _Stored:
        try:
            return _Stored.model_validate_json(self.path.read_bytes())
        except FileNotFoundError:
            return _Stored(labctl_format="queue")
        except ValueError as error:
            raise InputError(
                f"{self.path} is not a queue that this labctl can read. If it is your list of "
                f"jobs, add them with `labctl queue add {self.path.name}`."
            ) from error

    def _locked(self) -> FileLock:
        return FileLock(self._lock_file("editing"), timeout=_PATIENCE_S)

    @contextmanager
    def _editing(self) -> Iterator[dict[str, Any]]:
        destinations.check_output_file(self.path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self._locked():
            stored = self._load()
            state = dict(stored) | {"jobs": list(stored.jobs)}
            yield state
            with files.replacing(self.path, keep=False) as scratch:
                scratch.write_text(json.dumps(_Stored(**state).model_dump(), indent=1), "utf-8")


def _files_of(job: QueuedJob) -> set[Path]:
    """What it writes. A folder resumes, so two jobs may name the same one."""
    return {path.resolve() for _, path, mark in job.spec.outputs() if not mark.is_folder}

"""A queue on the disk: one file, and a journal of the changes that it does not hold yet.

Writing the whole of a long queue at each step would cost time with the square of its length.
"""

import json
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from filelock import FileLock
from pydantic import Field

from labctl.core import destinations, files
from labctl.core.errors import InputError
from labctl.core.places import Move, folder_of
from labctl.core.settings import Settings
from labctl.workflows.fields import Writes
from labctl.workflows.job import Job, job_named
from labctl.workflows.jobs.sweep import RunSweep
from labctl.workflows.series.points import with_all_paths

Status = Literal["waiting", "running", "done", "failed", "cancelled"]
_PATIENCE_S = 10
# The file is written again once the journal has one line for every so many jobs.
_JOBS_PER_LINE = 10
# A file's revision stands within so many bytes of its start.
_HEAD_BYTES = 200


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
    # It is new at each writing, and the journal's lines are for that one alone.
    revision: str = ""
    # Where the file was written.
    folder: str | None = None
    paused: bool = False
    added: int = 0
    jobs: tuple[QueuedJob, ...] = ()


class _Line(Settings):
    revision: str
    job: QueuedJob


class QueueFile:
    """The queue's state, which is up to date inside `reading` and `editing`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.journal = self.beside("journal")
        self.paused, self.added = False, 0
        # By their numbers, in the running order.
        self.jobs: dict[int, QueuedJob] = {}
        # It rises with each change but those of `put`.
        self.edits = 0
        self._seen: object = None
        self._revision, self._lines, self._bytes_read = "", 0, 0
        self._move = Move(None, folder_of(path))

    def beside(self, purpose: str) -> Path:
        """A hidden file that belongs to it."""
        return self.path.with_name(f".{self.path.name}.{purpose}")

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Windows cannot replace a file that is being read, so readers take turns too."""
        if not self.path.exists():
            self.paused, self.added, self.jobs, self._seen = False, 0, {}, None
            yield
            return
        with FileLock(self.beside("editing"), timeout=_PATIENCE_S):
            self._catch_up()
            yield

    @contextmanager
    def editing(self) -> Iterator[None]:
        """Afterwards the file holds all of the state. If the block raises, nothing has changed."""
        destinations.check_output_file(self.path)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(self.beside("editing"), timeout=_PATIENCE_S):
            self._catch_up()
            self._seen = None
            yield
            self.edits += 1
            self._write()

    def put(self, job: QueuedJob) -> None:
        """Inside `reading`, store one job's new state."""
        is_here = self._revision and self._move.then == str(self._move.now)
        if is_here and self._lines < len(self.jobs) // _JOBS_PER_LINE:
            with files.retry_while_locked(lambda: self.journal.open("ab")) as journal:
                # A power cut may have left half a line, which the first newline ends.
                line = json.dumps(_Line(revision=self._revision, job=job).model_dump())
                journal.write(f"\n{line}\n".encode())
                journal.flush()
                os.fsync(journal.fileno())
                self._lines, self._bytes_read = self._lines + 1, journal.tell()
            self.jobs[job.number] = job
        else:
            self.jobs[job.number], self._seen = job, None
            self._write()

    def _state(self) -> object:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            return files.state_of(self.path), file.read(_HEAD_BYTES)
        return ()

    def _catch_up(self) -> None:
        if (state := self._state()) != self._seen:
            stored = self._load()
            self.paused, self.added, self._revision = stored.paused, stored.added, stored.revision
            self._move, self._lines, self._bytes_read = Move(stored.folder, self._move.now), 0, 0
            self.jobs = {job.number: job for job in stored.jobs}
            self._read_journal()
            if self._move.then not in (None, str(self._move.now)):
                self.jobs = _followed(self.jobs, self._move)
            self._seen, self.edits = state, self.edits + 1
        else:
            self._read_journal()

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

    def _read_journal(self) -> None:
        with suppress(FileNotFoundError), self.journal.open("rb") as journal:
            journal.seek(self._bytes_read)
            for text in filter(bytes.strip, journal):
                with suppress(ValueError):
                    if (line := _Line.model_validate_json(text)).revision == self._revision:
                        self.jobs[line.job.number] = line.job
                        self._lines, self.edits = self._lines + 1, self.edits + 1
            self._bytes_read = journal.tell()

    def _write(self) -> None:
        self._revision, here = secrets.token_hex(8), str(self._move.now)
        state = {"paused": self.paused, "added": self.added, "jobs": tuple(self.jobs.values())}
        stored = _Stored(labctl_format="queue", revision=self._revision, folder=here, **state)
        with files.replacing(self.path, keep=False) as scratch:
            scratch.write_text(json.dumps(stored.model_dump(), indent=1), "utf-8")
        files.discard(self.journal)
        self._move, self._lines, self._bytes_read = Move(here, self._move.now), 0, 0
        self._seen = self._state()


def _followed(jobs: dict[int, QueuedJob], move: Move) -> dict[int, QueuedJob]:
    """The jobs of a queue that has been moved or copied, with their paths for its new place."""
    written = {
        move.carried(str(path)) for job in jobs.values() for _, path, _ in job.spec.outputs()
    }

    def follow(kind: type[Job], field: str, path: str) -> str:
        carried = Path(move.carried(path))
        # What a job has still to write here must not be read from the original instead.
        if field in kind.marked(Writes) or written & set(map(str, (carried, *carried.parents))):
            return move.carried(path)
        return move.found(path)

    def of(job: QueuedJob) -> QueuedJob:
        figures = {k: move.carried(v) if isinstance(v, str) else v for k, v in job.figures.items()}
        job = job.replace(record=job.record and move.carried(job.record), figures=figures)
        with suppress(InputError):  # An unknown job fails on its turn.
            return job.replace(values=with_all_paths(job.values, follow))
        return job

    return {number: of(job) for number, job in jobs.items()}

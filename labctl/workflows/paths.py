"""A job's files, from its marks: where they are, what they hold, and keeping them safe."""

import functools
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from labctl.core import files, locks, stamped
from labctl.core.errors import InputError, LabctlError
from labctl.core.fingerprints import files_in, fingerprint
from labctl.core.places import Move
from labctl.runs import Record
from labctl.runs.contents import model_in
from labctl.workflows.fields import Writes
from labctl.workflows.job import Job, job_named


def with_paths(values: Mapping[str, Any], change: Callable[[str, str], str]) -> dict[str, Any]:
    """A job's plain values, with `change(field, path)` in place of each path."""
    changed = dict(values)
    for name in set(job_named(values.get("job")).path_fields()) & set(values):
        if isinstance(value := values[name], str):
            changed[name] = change(name, value)
        elif isinstance(value, list) and all(isinstance(one, str) for one in value):
            changed[name] = [change(name, one) for one in value]
    return changed


def absolute(kind: type[Job], field: str, path: str, folder: Path) -> str:
    """From `folder`, whether or not it is there yet. The name of a data set or preset stays."""
    from labctl.data.named import data_name

    is_name = (field in kind.fields_reading("data") and data_name(path)) or (
        field in kind.fields_reading("pool") and path.isalpha()
    )
    return path if is_name and not (folder / path).exists() else str((folder / path).absolute())


def anchored(values: Mapping[str, Any], folder: Path = Path()) -> dict[str, Any]:
    """A job's plain values with absolute paths, so that they mean the same in any folder."""
    kind = job_named(values.get("job"))
    return with_paths(values, lambda field, path: absolute(kind, field, path, folder))


def followed(spec: Job, move: Move) -> Job:
    """A stored job, for the place where its project now lies."""
    outputs = spec.marked(Writes)

    def follow(field: str, path: str) -> str:
        return move.carried(path) if field in outputs else move.found(path)

    return Job.from_dict(with_paths(spec.to_dict(), follow))


def read_through(path: Path) -> dict[str, Path]:
    """What a job reads because this file names it: a model's data, or a record's model."""
    kind = stamped.kind_of(path) if path.is_file() else None
    # The job itself says what is wrong with a file.
    with suppress(LabctlError):
        if kind == "record":
            record = Record(path)
            if model := model_in(record).get("path"):
                found = Path(record.move.found(model))
                data = {} if stamped.kind_of(found) == "record" else read_through(found)
                return {"model": found} | data
        elif kind in ("model", "ensemble"):
            from labctl.models.ensembles.ensemble import Ensemble
            from labctl.models.model import Model

            history = (Model if kind == "model" else Ensemble).load(path).history
            if source := history.get("data", {}).get("source"):
                return {"data": Path(source)}
    return {}


class Inputs:
    """Knows jobs' inputs by their content, and reads each only once.

    `without` is what is written meanwhile, which is no part of an input folder that it lies in.
    """

    def __init__(self, without: Collection[Path] = ()) -> None:
        self._without = without
        self._known: dict[Path, tuple[object, str]] = {}
        self._read_through = functools.cache(read_through)

    def made_from(self, spec: Job) -> dict[str, Any]:
        """All that the job's result depends on: its settings, and the content of all it reads."""
        unread = {"name", *spec.marked(Writes)}
        values = {name: value for name, value in spec.to_dict().items() if name not in unread}
        through = {name: self._content(path) for name, path in self._indirect(spec).items()}
        return with_paths(values, lambda _, path: self._content(Path(path))) | through

    def changed(self, spec: Job) -> Path | None:
        """An input that is no longer as `made_from` found it."""
        for path in (*spec.inputs(), *self._indirect(spec).values()):
            state, content = self._known[path]
            if state != self._state(path) and content != self._fingerprint(path):
                return path
        return None

    def _indirect(self, spec: Job) -> dict[str, Path]:
        found: dict[str, Path] = {}
        for field in (name for name in spec.path_fields() if name not in spec.marked(Writes)):
            paths = value if isinstance(value := getattr(spec, field), tuple) else [value]
            for number, path in enumerate(paths, start=1):
                owner = f"{field} {number}" if len(paths) > 1 else field
                named = self._read_through(path) if isinstance(path, Path) else {}
                found |= {f"{what} of the {owner}": one for what, one in named.items()}
        return found

    def _content(self, path: Path) -> str:
        if path not in self._known:
            self._known[path] = self._state(path), self._fingerprint(path)
        return self._known[path][1]

    def _fingerprint(self, path: Path) -> str:
        """A name, such as mnist, stands for a content that never changes."""
        return "".join(fingerprint(one, self._without) for one in _meant_by(path)) or str(path)

    def _state(self, path: Path) -> object:
        found = (files_in(meant, self._without) for meant in _meant_by(path))
        return [{name: files.state_of(one) for name, one in some.items()} for some in found]


def _meant_by(path: Path) -> list[Path]:
    from labctl.data.idx_files import files_meant_by  # The package loads OpenCV.

    return files_meant_by(path)


def made_from(spec: Job) -> dict[str, Any]:
    """As `Inputs.made_from`, for one job."""
    return Inputs([path for _, path, _ in spec.outputs()]).made_from(spec)


def check_outputs(spec: Job) -> None:
    """Refuse now what would fail, or destroy something, once the work is done."""
    taken: dict[Path, str] = {}
    for name, path, mark in spec.outputs():
        if (other := taken.setdefault(path.resolve(), name)) != name:
            raise InputError(f"'{other}' and '{name}' need different names, not both {path}.")
        mark.check(path)


@contextmanager
def guarding_outputs(spec: Job, say: Callable[[str], None]) -> Iterator[None]:
    """While the job runs, keep each file that it replaces, and let no other job into its work."""
    with ExitStack() as guards:
        for path in (path for _, path, mark in spec.outputs() if mark.resumes):
            if (lock := locks.take_named(f"output {path.resolve()}")) is None:
                raise InputError(f"Another job is working in {path}. Choose another name.")
            guards.callback(lock.release)
        replaced = [path for _, path, mark in spec.outputs() if not mark.resumes]
        guards.enter_context(files.keeping_earlier(replaced, say))
        yield

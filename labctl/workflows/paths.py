"""The paths in a job's plain values, for a job that will run later, elsewhere or again."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from labctl.core import files, locks
from labctl.core.errors import InputError
from labctl.core.fingerprints import fingerprint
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


def made_from(spec: Job, content: Callable[[Path], str] = fingerprint) -> dict[str, Any]:
    """All that the job's result depends on: its settings, and the content of each input."""
    unread = {"name", *spec.marked(Writes)}
    values = {name: value for name, value in spec.to_dict().items() if name not in unread}
    return with_paths(values, lambda _, path: content(Path(path)) or path)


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

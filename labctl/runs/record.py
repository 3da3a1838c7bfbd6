"""Reading a record: one HDF5 file for each run."""

import dataclasses
import json
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from labctl.core.errors import InputError
from labctl.core.places import Move, folder_of
from labctl.runs.events import Event
from labctl.runs.opening import is_being_written, reading
from labctl.runs.tables import read_table, row_count


@dataclass(frozen=True)
class Outcome(Event):
    status: str
    # JSON: the result of a completed run, or the traceback of a failed one.
    detail: str


class Record:
    """A stored run, which may still be going on."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        # Asked first: a run that ends meanwhile then has its outcome.
        running = is_being_written(self.path)
        with reading(self.path) as file:
            self.routine: str = file.attrs["routine"]
            self.started: str = file.attrs["started"]
            # Parameters and, if there was a bench, its file, nature and device snapshots.
            self.header: dict[str, Any] = json.loads(file["header"][()])
            tables = {name: file["events"][name] for name in file["events"]}
            self.row_counts: dict[str, int] = {name: row_count(one) for name, one in tables.items()}
            outcomes = read_table(tables[Outcome.__name__])
            self.detail: Any = json.loads(outcomes[0]["detail"]) if outcomes else None
        # "completed", "cancelled" or "failed", unless it has no outcome.
        unfinished = "running" if running else "interrupted"
        self.status: str = outcomes[0]["status"] if outcomes else unfinished

    @property
    def move(self) -> Move:
        """It follows the paths in the header, if the record's project has been moved or copied."""
        return Move(self.header.get("folder"), folder_of(self.path))

    def rows(self, kind: type[Event] | str, fields: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Each stored event of that kind: the `fields` named, or all and `time_s` into the run."""
        name = kind if isinstance(kind, str) else kind.__name__
        if name not in self.row_counts:
            return []
        with reading(self.path) as file:
            return read_table(file["events"][name], fields)

    def check_resumable(self) -> None:
        """Raise InputError if the run has completed, or is still running."""
        if self.status in ("completed", "running"):
            raise InputError(f"{self.path} is {self.status}, so there is nothing to resume.")


def name_in(header: Mapping[str, Any]) -> str:
    """The name that a run was given: its job's, or one that a script put in `Runner.job`."""
    return str(header.get("name") or header.get("spec", {}).get("name") or "")


def to_json(value: Any) -> str:
    return json.dumps(_plain(value))


def _plain(value: Any) -> Any:
    """The value as JSON's own types, all the way down."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_key(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, Set):
        # In a fixed order, so that a resumed run finds its parameters unchanged.
        return sorted(map(_plain, value), key=json.dumps)
    return _plain(_stand_in(value))


def _key(key: Any) -> str:
    plain = _plain(key)
    return plain if isinstance(plain, str) else json.dumps(plain)


def _stand_in(value: Any) -> Any:
    """Bulky values, such as models and data sets, say with `summary` what a record should keep."""
    if isinstance(value, type):
        return str(value)
    if callable(getattr(value, "summary", None)):
        return value.summary()
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.floating):
        return float(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.size <= 4096 else f"array of shape {value.shape}"
    return str(value)

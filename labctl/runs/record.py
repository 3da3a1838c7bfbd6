"""One HDF5 file for each run, written as the run goes."""

import dataclasses
import json
import secrets
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from pydantic import BaseModel

from labctl import files
from labctl.errors import LabctlError
from labctl.runs.events import Event
from labctl.runs.tables import TableWriter, read_table

_KIND, _VERSION = "record", 1


@dataclass(frozen=True)
class Outcome(Event):
    status: str
    # JSON: the result of a completed run, or the traceback of a failed one.
    detail: str


class RecordWriter:
    def __init__(
        self, folder: Path, routine: str, header: Mapping[str, Any], kinds: Iterable[type[Event]]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        started = datetime.now().strftime("%Y%m%d-%H%M%S")
        self.path = folder / f"{started}-{routine}-{secrets.token_hex(2)}.h5"
        self._started_s = time.monotonic()
        self._file = h5py.File(self.path, "x", libver=("v110", "v110"))
        try:
            files.stamp(self._file, _KIND, _VERSION)
            self._file.attrs.update(routine=routine, started=files.now_text())
            self._file["header"] = to_json(header)
            events = self._file.create_group("events")
            self._tables = {kind: TableWriter(events, kind) for kind in (*kinds, Outcome)}
            # From here on the file is whole at every moment, but can gain no more datasets.
            self._file.swmr_mode = True
        except BaseException:
            self._file.close()
            self.path.unlink()
            raise

    def append(self, event: Event) -> None:
        if type(event) not in self._tables:
            raise TypeError(f"declare {type(event).__name__} with @emits on the routine")
        try:
            self._tables[type(event)].append(event, time.monotonic() - self._started_s)
        except (OSError, RuntimeError) as error:  # A full disk raises the second.
            raise LabctlError(f"{self.path} cannot be written. Is the disk full?") from error

    def finish(self, status: str, detail: Any) -> None:
        try:
            self.append(Outcome(status, to_json(detail)))
        finally:
            self._file.close()


class Record:
    """A stored run, which may still be going on."""

    def __init__(self, path: Path | str) -> None:
        self.path = Path(path)
        with files.reading(path, _KIND, _VERSION, swmr=True) as file:
            self.routine: str = file.attrs["routine"]
            self.started: str = file.attrs["started"]
            # Parameters and, if there was a bench, its file, nature and device snapshots.
            self.header: dict[str, Any] = json.loads(file["header"][()])
            self.event_names: list[str] = list(file["events"])
        outcomes = self.rows(Outcome)
        # "completed", "cancelled", "failed", or "unfinished" if no outcome was written.
        self.status: str = outcomes[0]["status"] if outcomes else "unfinished"
        self.detail: Any = json.loads(outcomes[0]["detail"]) if outcomes else None

    def rows(self, kind: type[Event] | str, fields: Sequence[str] = ()) -> list[dict[str, Any]]:
        """Each stored event of that kind: the `fields` named, or all and `time_s` into the run."""
        name = kind if isinstance(kind, str) else kind.__name__
        if name not in self.event_names:
            return []
        with files.reading(self.path, _KIND, _VERSION, swmr=True) as file:
            return read_table(file["events"][name], fields)


def to_json(value: Any) -> str:
    return json.dumps(value, default=_plain)


def _plain(value: Any) -> Any:
    """Bulky values, such as models and data sets, say with `summary` what a record should keep."""
    if hasattr(value, "summary"):
        return value.summary()
    if isinstance(value, BaseModel):
        return dict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist() if value.size <= 4096 else f"array of shape {value.shape}"
    return str(value)

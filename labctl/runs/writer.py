"""Writing a record, so that it is whole at every moment."""

import os
import re
import secrets
import shutil
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np

from labctl.core import files, integrity, locks, places, shares, stamped
from labctl.core.errors import InputError, LabctlError
from labctl.core.text import now_text, slug
from labctl.runs.events import Event
from labctl.runs.opening import GROWING, KIND, VERSION, lock_path, reading
from labctl.runs.record import Outcome, Record, name_in, to_json
from labctl.runs.spool import Spool
from labctl.runs.tables import TableWriter, check_kinds, copy_table, create_table

# Room for a row's new chunks and their index. As much again is kept for the outcome.
_SPARE_BYTES = 300_000
# Writers under which the disk filled all the same. Closing their files would crash HDF5.
_abandoned: list["RecordWriter"] = []


class RecordWriter:
    def __init__(
        self,
        path: Path,
        routine: str,
        header: Mapping[str, Any],
        kinds: Iterable[type[Event]],
        earlier: Record | None = None,
    ) -> None:
        """With `earlier`, the record at `path` goes on: it keeps all its rows but its outcome."""
        self.path, kinds = path, (*kinds, Outcome)
        check_kinds(kinds)
        self._started_s = time.monotonic()
        self._keys: dict[type[Event], set[tuple[Any, ...]]] = {}
        with ExitStack() as opened:
            # A reader holds the lock for a moment, to see whether anyone else does.
            if (lock := locks.take(lock_path(path), patience_s=1)) is None:
                raise InputError(f"{path} is still running.")
            opened.callback(_unlock, lock)
            try:
                self._lay_out(routine, header, kinds, earlier)
                self._spool = Spool(path) if shares.is_on_a_share(path) else None
                self._growing = self._spool.path if self._spool else path
                # Opened plainly and then switched to SWMR, a kill in between would spoil it.
                access = h5py.h5p.create(h5py.h5p.FILE_ACCESS)
                access.set_libver_bounds(h5py.h5f.LIBVER_V110, h5py.h5f.LIBVER_V110)
                flags = h5py.h5f.ACC_RDWR | h5py.h5f.ACC_SWMR_WRITE
                # On Windows, a lock would keep us from copying our own local file.
                if self._spool:
                    access.set_file_locking(False, True)
                name = os.fsencode(self._growing)
                self._file = h5py.File(files.retry_while_locked(h5py.h5f.open, name, flags, access))
            except (OSError, RuntimeError) as error:
                raise self._unwritable() from error
            self._tables = {kind: TableWriter(self._file["events"], kind) for kind in kinds}
            self._open = opened.pop_all()

    @classmethod
    def new(
        cls, folder: Path, routine: str, header: Mapping[str, Any], kinds: Iterable[type[Event]]
    ) -> Self:
        folder.mkdir(parents=True, exist_ok=True)
        started = datetime.now().strftime("%Y%m%d-%H%M%S")
        parts = (started, re.sub(r"\W", "", routine), slug(name_in(header)))
        stem = "-".join(filter(None, (*parts, secrets.token_hex(2))))
        path = folder / f"{stem}.h5"
        return cls(path, routine, {**header, "folder": places.folder_of(path)}, kinds)

    def append(self, event: Event) -> None:
        kind = type(event)
        if kind not in self._tables:
            raise TypeError(f"declare {kind.__name__} with @emits on the routine")
        if tuple(getattr(event, name) for name in kind.key) in self._keys.get(kind, ()):
            return
        if self in _abandoned:
            raise self._unwritable()
        row = self._tables[kind].row_of(event)
        spare_bytes = _SPARE_BYTES * (1 if kind is Outcome else 2)
        self._make_sure_of(self._growing, sum(value.nbytes for value in row) + spare_bytes)
        try:
            self._tables[kind].append(row, time.monotonic() - self._started_s)
        except (OSError, RuntimeError) as error:  # A full disk raises the second.
            _abandoned.append(self)
            raise self._unwritable() from error
        # A copy that had an outcome but was still open would be taken for a damaged one.
        if self._spool and kind is not Outcome:
            self._spool.copy_if_due()

    def finish(self, status: str, detail: Any) -> None:
        with self._open:
            try:
                self.append(Outcome(status, to_json(detail)))
            finally:
                if self not in _abandoned:
                    self._file.close()
                if self._spool:
                    self._spool.hand_over()

    def _make_sure_of(self, path: Path, room_bytes: int) -> None:
        """HDF5 can crash after a failed write, so the room is tried first."""
        try:
            with files.retry_while_locked(path.open, "ab") as file:
                # Growing the file meets any limit on its size, as on FAT32.
                size_bytes = file.tell()
                file.truncate(size_bytes + room_bytes)
                file.truncate(size_bytes)
            if shutil.disk_usage(path.parent).free < room_bytes:
                raise self._unwritable()
        except OSError as error:
            raise self._unwritable() from error

    def _lay_out(
        self,
        routine: str,
        header: Mapping[str, Any],
        kinds: Iterable[type[Event]],
        earlier: Record | None,
    ) -> None:
        """Under SWMR a file can gain no datasets, so they are all made first."""
        with files.replacing(self.path, keep=False) as scratch:
            carried_bytes = self.path.stat().st_size if earlier else 0
            self._make_sure_of(scratch, carried_bytes + 4 * _SPARE_BYTES)
            with h5py.File(scratch, "w", libver=integrity.LIBRARY) as file:
                stamped.stamp(file, KIND, VERSION)
                started = earlier.started if earlier else now_text()
                file.attrs.update(routine=routine, started=started)
                file["header"] = np.bytes_(to_json(earlier.header if earlier else header))
                stamped.seal(file, GROWING)
                events = file.create_group("events")
                for kind in kinds:
                    create_table(events, kind)
                if earlier is not None:
                    self._carry_over(earlier, events, kinds)

    def _carry_over(
        self, earlier: Record, events: h5py.Group, kinds: Iterable[type[Event]]
    ) -> None:
        last_s = 0.0
        with reading(earlier.path) as file:
            for name, table in file["events"].items():
                if name not in events or set(table) != set(events[name]):
                    raise InputError(f"{self.path} is from a labctl whose {name} rows differ.")
                if name != Outcome.__name__:
                    copy_table(table, events[name])
                    last_s = events[name]["time_s"][()].max(initial=last_s)
        self._started_s -= last_s
        for kind in (kind for kind in kinds if kind.key):
            self._keys[kind] = {tuple(row.values()) for row in earlier.rows(kind, kind.key)}

    def _unwritable(self) -> LabctlError:
        kept = "Its rows so far are kept." if self.path.exists() else "The run did not begin."
        return LabctlError(f"{self.path} cannot be written. Is the disk full? {kept}")


def _unlock(lock: Any) -> None:
    lock.release()
    with suppress(OSError):  # On Windows, a reader may have it open.
        Path(lock.lock_file).unlink(missing_ok=True)

"""The records in a folder, with their notes."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from labctl.errors import InputError
from labctl.runs.notes import read_note
from labctl.runs.record import Record


@dataclass(frozen=True)
class Entry:
    path: Path
    # The record's own status, or "running" or "unreadable", for which `record` is None.
    status: str
    record: Record | None
    note: str
    # Why it is unreadable.
    problem: str = ""


def catalogue(folder: Path, being_written: Collection[Path] = ()) -> list[Entry]:
    """Newest first. A process cannot read a record that it is writing, so name any such."""
    entries = []
    stats = {path: path.stat() for path in folder.glob("*.h5") if path.is_file()}
    # A name tells only the second in which its run began.
    for path in sorted(stats, key=lambda p: (p.name[:15], stats[p].st_mtime_ns), reverse=True):
        note = read_note(path)
        if path in being_written:
            entries.append(Entry(path, "running", None, note))
            continue
        try:
            record = _opened(path, stats[path].st_mtime_ns, stats[path].st_size)
            entries.append(Entry(path, record.status, record, note))
        except InputError as error:
            entries.append(Entry(path, "unreadable", None, note, str(error)))
    return entries


@lru_cache(maxsize=4096)
def _opened(path: Path, modified_ns: int, size: int) -> Record:
    """The time and the size are there to tell a changed file from the one in the cache."""
    return Record(path)

"""The records in a folder, as lines that can be searched and sorted."""

import dataclasses
import gzip
import json
import os
import zlib
from collections.abc import Generator, Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from labctl.core import files
from labctl.core.errors import InputError, LabctlError
from labctl.core.version import __version__
from labctl.runs.notes import note_path, read_note
from labctl.runs.opening import is_being_written, lock_path
from labctl.runs.record import Record
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.summaries import RunSummary, title_of

COLUMNS = ("started", "job", "status", "name", "model", "labels", "seed", "result", "bench", "note")
_FIGURE_KEYS = {"figure": "name", "value": "value", "unit": "unit", "images": "images"}
# The summaries of a large folder's records, so that each is opened only once. It may be deleted.
_INDEX, _INDEXED_FROM = ".labctl-index.jsonl.gz", 200


@dataclass(frozen=True)
class Entry:
    """One record in the list of a folder."""

    path: Path
    # The record's own status, or "unreadable".
    status: str
    # None if it is unreadable, or if this very program is writing it.
    summary: RunSummary | None
    note: str = ""
    name: str = ""
    # Why it is unreadable.
    problem: str = ""

    @property
    def record(self) -> Record | None:
        """Opened afresh."""
        return Record(self.path) if self.summary else None

    @cached_property
    def cells(self) -> dict[str, str]:
        """A line of text for each of `COLUMNS`."""
        found: dict[str, Any] = {"status": self.status, "name": self.name, "note": self.note}
        if (run := self.summary) is None:
            found["job"] = self.path.stem.split("-", 2)[-1]
        else:
            found |= {
                "started": f"{datetime.fromisoformat(run.started).astimezone():%Y-%m-%d %H:%M}",
                "job": title_of(run.routine),
                "model": run.model,
                "labels": run.labels,
                "seed": "" if run.seed is None else run.seed,
                "result": run.headline or "",
                "bench": run.nature or "",
            }
        return {column: " ".join(str(found.get(column, "")).split()) for column in COLUMNS}

    @property
    def facts(self) -> dict[str, Any]:
        """The same for a program to read, with the figure in numbers."""
        run = self.summary
        figure = run.headline if run else None
        return {
            "path": self.path,
            "status": self.status,
            "routine": run and run.routine,
            "started": run and run.started,
            "bench": run and run.nature,
            "note": self.note,
            "problem": self.problem or None,
            **{column: self.cells[column] for column in ("name", "job", "model", "labels")},
            "seed": run and run.seed,
            **{key: figure and getattr(figure, field) for key, field in _FIGURE_KEYS.items()},
        }

    @cached_property
    def words(self) -> str:
        """All that a search looks through."""
        return " ".join((*self.cells.values(), self.path.name)).casefold()


def catalogue(folder: Path) -> list[Entry]:
    """Newest first."""
    return list(entries_in(folder))


def entries_in(folder: Path) -> Generator[Entry, None, None]:
    """Newest first, and one at a time, since a folder's first listing opens every record."""
    present = {one.name: one for one in os.scandir(folder)} if folder.is_dir() else {}
    stamps = {}
    for name, one in present.items():
        with suppress(OSError):  # It may be gone by now.
            if name.endswith(".h5") and not name.startswith(".") and one.is_file():
                stamps[name] = f"{one.stat().st_mtime_ns:020} {one.stat().st_size}"
    index = _read_index(folder)
    known = {name: index[name] for name, stamp in stamps.items() if stamp in index.get(name, ())}
    try:
        # A name tells only the second in which its run began.
        for name in sorted(stamps, key=lambda one: (one[:15], stamps[one]), reverse=True):
            path, run, problem = folder / name, None, ""
            running = lock_path(path).name in present and is_being_written(path)
            try:
                if running:
                    run = RunSummary.of(Record(path))
                else:
                    if name not in known:
                        known[name] = [stamps[name], _summarised(path, stamps[name])]
                    run = _revived(known[name][1])
            except (InputError, OSError) as error:
                problem = "" if running else str(error)
            note, renamed = (
                read_note(path, kind) if note_path(path, kind).name in present else ""
                for kind in ("note", "name")
            )
            status = run.status if run else "running" if running else "unreadable"
            yield Entry(path, status, run, note, renamed or (run.name if run else ""), problem)
    finally:
        if len(stamps) >= _INDEXED_FROM and known != index:
            _write_index(folder, known)


def matching(entries: Iterable[Entry], query: str) -> list[Entry]:
    """Those with every word of the query. A word such as `seed:1` looks in one column only."""
    found = list(entries)
    for word in query.casefold().split():
        column, _, wanted = word.partition(":")
        if column == "seed" and wanted:
            found = [entry for entry in found if entry.cells[column] == wanted]
        elif column in COLUMNS and wanted:
            found = [entry for entry in found if wanted in entry.cells[column].casefold()]
        else:
            found = [entry for entry in found if word in entry.words]
    return found


def ordered(entries: list[Entry], column: str, descending: bool) -> list[Entry]:
    """From entries that come newest first. Those with nothing in that column come last."""
    if column not in COLUMNS:
        raise InputError(f"There is no column '{column}'. Choose one of {', '.join(COLUMNS)}.")
    if column == "started":
        return entries if descending else entries[::-1]

    def key(entry: Entry) -> Any:
        if column == "result" and entry.summary and (headline := entry.summary.headline):
            return headline.unit, headline.value
        return int(entry.cells[column]) if column == "seed" else entry.cells[column].casefold()

    filled = sorted((one for one in entries if one.cells[column]), key=key, reverse=descending)
    return filled + [one for one in entries if not one.cells[column]]


@lru_cache(maxsize=4 * _INDEXED_FROM)
def _summarised(path: Path, stamp: str) -> dict[str, Any]:
    """The stamp is there to tell a changed file from the one in the cache."""
    return dataclasses.asdict(RunSummary.of(Record(path)))


def _revived(values: dict[str, Any]) -> RunSummary:
    headline: Any = values["headline"] and Headline(**values["headline"])
    return RunSummary(**values | {"headline": headline})


def _read_index(folder: Path) -> dict[str, list[Any]]:
    # Gzip has a checksum, so a damaged index is noticed, and made again.
    with suppress(OSError, EOFError, ValueError, zlib.error):
        version, *lines = gzip.decompress((folder / _INDEX).read_bytes()).decode().splitlines()
        if json.loads(version) == __version__:
            return dict(map(json.loads, lines))
    return {}


def _write_index(folder: Path, known: dict[str, list[Any]]) -> None:
    # A line for each record, since json holds up every other thread for the whole of one call.
    lines = "\n".join(map(json.dumps, (__version__, *known.items())))
    with suppress(OSError, LabctlError), files.replacing(folder / _INDEX, keep=False) as scratch:
        scratch.write_bytes(gzip.compress(lines.encode(), 1))

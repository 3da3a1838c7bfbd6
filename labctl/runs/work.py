"""The one way to resume: each finished part of a job is kept with what it was made from."""

import hashlib
import json
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.fingerprints import fingerprint
from labctl.core.text import change_to
from labctl.runs.record import to_json


class Kept(NamedTuple):
    """What a finished part left: the files that it made, and its values."""

    files: list[Path]
    values: dict[str, Any]


@dataclass(frozen=True)
class Part:
    """One finished piece of work, described by the file at `path`.

    `made_from` names all that it depends on: resolved settings, and the content of each input.
    """

    path: Path
    made_from: Mapping[str, Any]

    def kept(self) -> Kept | None:
        """What `keep` was given, if this very work was done and its files are whole."""
        stored = self._stored()
        if stored is None or self._changes_from(stored):
            return None
        made = self._unchanged_files(stored)
        return Kept(made, stored) if len(made) == len(stored.get("files", ())) else None

    def described(self) -> dict[str, Any]:
        """All that `keep` stored, whatever work it was of. It is empty if there is nothing."""
        return self._stored() or {}

    def changes(self) -> list[str]:
        """The names of what differs between the stored work, if there is any, and this."""
        stored = self._stored()
        return [] if stored is None else self._changes_from(stored)

    def keep(self, made: Collection[Path] = (), **values: Any) -> None:
        """Store the `values` and know the files that were `made`, in place of any kept before."""
        # A resumed job's record is named as the user typed it, perhaps with `..` or through a link.
        folder, new = self.path.parent.resolve(), [path.resolve() for path in made]
        earlier = self._unchanged_files(self.described())
        replaced = [path for path in earlier if path.resolve() not in new]
        names = {path.relative_to(folder).as_posix(): fingerprint(path) for path in new}
        stored = {"format_version": 1, "made_from": self.made_from, "files": names, **values}
        with files.replacing(self.path, keep=False) as scratch:
            scratch.write_text(json.dumps(json.loads(to_json(stored)), indent=1), encoding="utf-8")
        for path in replaced:
            files.discard(path)

    def new_file(self, suffix: str) -> Path:
        """A free name beside it, for a file to keep."""
        return files.unused_path(self.path.with_suffix(suffix))

    def discard(self) -> None:
        """Delete it, with those of its files that are still as it made them."""
        for path in (*self._unchanged_files(self.described()), self.path):
            files.discard(path)

    def _stored(self) -> dict[str, Any] | None:
        """None if there is nothing, or if it is damaged: the work is then done again."""
        with suppress(OSError, ValueError, KeyError, TypeError, RecursionError, InputError):
            stored = self._read()
            return stored | {"made_from": dict(stored["made_from"])}
        return None

    def _read(self) -> dict[str, Any]:
        return dict(json.loads(self.path.read_bytes()))

    def _changes_from(self, stored: Mapping[str, Any]) -> list[str]:
        then, now = stored["made_from"], json.loads(to_json(self.made_from))
        return [name for name in now | then if then.get(name) != now.get(name)]

    def _unchanged_files(self, stored: Mapping[str, Any]) -> list[Path]:
        known, folder = stored.get("files", {}), self.path.parent
        return [folder / name for name in known if fingerprint(folder / name) == known[name]]


class WorkFolder:
    """The folder in which a job keeps its parts. `say` is told why one has to be done again."""

    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._say = path, say
        self._parts: list[Part] = []

    @classmethod
    def beside(cls, out: Path, say: Callable[[str], None]) -> "WorkFolder":
        """For a job whose result is the one file `out`."""
        return cls(out.with_name(f"{out.name}.progress"), say)

    def part(self, name: str, made_from: Mapping[str, Any]) -> Part:
        """Its file is named by `made_from`, so the same work from other inputs stays beside it."""
        part = Part(self.path / f"{name}.{digest_of(made_from)}.json", made_from)
        others = [replace(part, path=path) for path in self.path.glob(f"{name}.*.json")]
        if not part.path.exists() and (changes := [c for one in others if (c := one.changes())]):
            fewest = min(changes, key=len)
            self._say(f"The part '{name}' is made again, because of {change_to(fewest)}.")
        self._parts.append(part)
        return part

    def discard(self) -> None:
        """Delete this job's parts, and the folder unless something else is in it."""
        for part in self._parts:
            part.discard()
        with suppress(OSError):
            self.path.rmdir()


def digest_of(made_from: Mapping[str, Any]) -> str:
    """A short name for some work, which changes with anything that it is made from."""
    text = json.dumps(json.loads(to_json(made_from)), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:10]

"""Following the paths in a stored file, after its project's folder has been moved or copied.

A queue, a record or a model names other files by absolute paths, and says in which folder it was
written. If it now lies elsewhere, the files around it have most likely come along.
"""

import ntpath
import os
import posixpath
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

import h5py

_FOLDER = "labctl_folder"
# A sweep's model lies three folders below its project.
_DEEPEST = 3


def folder_of(file: Path | str) -> Path:
    """As an absolute path with no `..` in it."""
    return Path(os.path.abspath(file)).parent  # noqa: PTH100 - `resolve` would follow links


@dataclass(frozen=True)
class Move:
    """A file that was written in the folder `then`, and lies in `now`.

    `then` may be a path of another operating system. It is None for a file that does not say.
    """

    then: str | None
    now: Path

    def carried(self, path: str) -> str:
        """Where the path points if it has moved with the file. Any other stays as it is."""
        if self.then is None or self.then == str(self.now) or not _pure(path).is_absolute():
            return path
        then, now, stored = _pure(self.then), self.now, _pure(path)
        # Folders that have kept their names are inside the one that was moved.
        while not stored.is_relative_to(then) and then.name and then.name == now.name:
            then, now = then.parent, now.parent
        if not stored.is_relative_to(then):
            return path
        return str(now.joinpath(*stored.relative_to(then).parts))

    def found(self, path: str) -> str:
        """For a file to read. If it has not come along, it is read where it was."""
        if not _pure(path).is_absolute() or self.then == str(self.now):
            return path
        return next(filter(os.path.exists, self._candidates(path)), self.carried(path))

    def _candidates(self, path: str) -> Iterator[str]:
        yield from (self.carried(path), path)
        stored = _pure(path)
        for folder in (self.now, *self.now.parents[:_DEEPEST]):
            if self.then is not None:  # The file may also have been moved within its project.
                yield Move(self.then, folder).carried(path)
            elif not Path(stored.parent).exists():  # The whole folder has gone, so look nearby.
                for start in range(1, len(stored.parts)):
                    yield str(folder.joinpath(*stored.parts[start:]))


def remember_folder(file: h5py.Group, path: Path | str, data: dict[str, Any]) -> None:
    """In a file for `path` that names its images as `data["source"]`, if that is a path."""
    if _pure(data.get("source") or "").is_absolute():
        file.attrs[_FOLDER] = str(folder_of(path)).encode(errors="backslashreplace").decode()


def follow_data(file: h5py.Group, path: Path | str, data: dict[str, Any]) -> None:
    """Change `data["source"]`, as it was read from that file, to where the images are now."""
    if source := data.get("source"):
        data["source"] = Move(file.attrs.get(_FOLDER), folder_of(path)).found(source)


def _pure(path: str) -> PurePath:
    """By the rules of the system that wrote it, with each `..` worked out."""
    if PureWindowsPath(path).drive and not path.startswith("/"):
        return PureWindowsPath(ntpath.normpath(path))
    return PurePosixPath(posixpath.normpath(path))

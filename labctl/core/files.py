"""Writing a file so that it is whole or absent, and so that a job loses none that it replaces."""

import filecmp
import glob
import itertools
import logging
import os
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any, TypeVar

from labctl.core.errors import LabctlError

# The waits for a file that another program holds: two seconds in all.
_DELAYS_S = (0.05, 0.1, 0.15, 0.2, 0.5, 0.5, 0.5)
_warning: ContextVar[Callable[[str], None]] = ContextVar(
    "warning", default=logging.getLogger(__name__).warning
)
_earlier: ContextVar["_EarlierFiles | None"] = ContextVar("earlier", default=None)
# The folder, beside a file, in which its earlier versions are kept.
EARLIER = "earlier"
# Of more files than this, a job names only the folder.
_MOST_NAMED = 3

T = TypeVar("T")


class TargetHeld(LabctlError):
    """A file could not be replaced. What was meant for it is in `kept`, unless that is None."""

    def __init__(self, path: Path, kept: Path | None) -> None:
        super().__init__(path, kept)
        self.path, self.kept = path, kept

    def __str__(self) -> str:
        remedy = f"The new one is kept as {self.kept}." if self.kept else "Close it there."
        return (
            f"{self.path} could not be replaced: it is read-only, or another program, such as "
            f"Excel or a virus scanner, has it open. {remedy}"
        )


def unused_path(path: Path) -> Path:
    """That path if it is free, and otherwise the first of name-2, name-3 and so on that is."""
    path = path.absolute()
    names = (path.with_stem(f"{path.stem}-{copy}") for copy in itertools.count(2))
    return next(one for one in itertools.chain([path], names) if not one.exists())


@contextmanager
def replacing(path: Path | str, keep: bool = True) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` only once it is wholly written.

    If another program holds `path`, this raises TargetHeld, which says where beside it the new
    file lies. During a job, the file that was there is kept. `keep` is False for labctl's own
    working files, of which neither an old version nor a spare one is of any use.
    """
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{secrets.token_hex(4)}.partial{path.suffix}")
    try:
        yield scratch
        with suppress(PermissionError), retry_while_locked(scratch.open, "r+b") as written:
            os.fsync(written.fileno())
    except BaseException:
        discard(scratch)
        raise
    earlier = _earlier.get() if keep else None
    try:
        if earlier is not None:
            earlier.copy(path)
        retry_while_locked(scratch.replace, path)
    except OSError as error:
        if not keep:
            discard(scratch)
            raise TargetHeld(path, None) from error
        with suppress(OSError):  # The scratch file may be the one that is held. Then it stays.
            scratch = scratch.rename(unused_path(path))
        if scratch != path.absolute():
            raise TargetHeld(path, scratch) from error
    if earlier is not None:
        earlier.note(path)


class _EarlierFiles:
    """Copies of the files that a job may replace, as they were before it."""

    def __init__(self) -> None:
        # Each copy, with the file that it is of.
        self._copies: dict[Path, Path] = {}
        # The state in which a file was copied, or in which the job itself left it.
        self._known: dict[Path, tuple[int, int]] = {}

    def copy(self, path: Path) -> None:
        path = path.absolute()
        if path.is_file() and path.stat().st_size and self._known.get(path) != state_of(path):
            copy = earlier_path(path, path.suffix)
            with replacing(copy, keep=False) as scratch:
                retry_while_locked(shutil.copyfile, path, scratch)
            self._copies[copy] = path
            self.note(path)

    def note(self, path: Path) -> None:
        """As it is now, this file needs no copy."""
        self._known[path.absolute()] = state_of(path)

    def settle(self, say: Callable[[str], None]) -> None:
        """Drop the copies of files that are as they were, and say where the others are."""
        kept: dict[Path, dict[Path, Path]] = {}
        for copy, path in self._copies.items():
            if _are_alike(path, copy):
                discard(copy)
                with suppress(OSError):  # It stays unless it is empty.
                    copy.parent.rmdir()
            else:
                kept.setdefault(copy.parent, {})[copy] = path
        for folder, copies in kept.items():
            if len(copies) > _MOST_NAMED:
                say(f"{len(copies)} earlier files of {folder.parent} are kept in {folder}.")
            else:
                for copy, path in copies.items():
                    say(f"The earlier {path.name} is kept as {copy}.")


def earlier_path(path: Path, suffix: str) -> Path:
    """A free name under which to keep this file, with the time at which it was written."""
    written = time.strftime("%Y%m%d-%H%M%S", time.localtime(max(path.stat().st_mtime, 0)))
    return unused_path(path.parent / EARLIER / f"{path.stem}-{written}{suffix}")


def state_of(path: Path) -> tuple[int, int]:
    """Its size and time, by which a running program notices a change. Both are 0 if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return 0, 0
    return status.st_size, status.st_mtime_ns


def _are_alike(first: Path, second: Path) -> bool:
    try:
        return filecmp.cmp(first, second, shallow=False)
    except OSError:
        return False


@contextmanager
def keeping_earlier(paths: Iterable[Path], say: Callable[[str], None]) -> Iterator[None]:
    """Keep whatever the block replaces through this module, and `paths` however it writes them."""
    token = _earlier.set(earlier := _EarlierFiles())
    try:
        for path in paths:
            earlier.copy(path)
        yield
    finally:
        _earlier.reset(token)
        earlier.settle(say)


def set_aside(path: Path) -> None:
    """Free the name, and keep the file among the earlier ones. If it is held, it stays."""
    if (earlier := _earlier.get()) is None:
        with keeping_earlier([], warn):
            set_aside(path)
    elif path.is_file():
        with suppress(OSError):
            earlier.copy(path)
            retry_while_locked(path.unlink)


def versions_of(path: Path) -> list[Path]:
    """The file, if it is there, and then its earlier versions from the newest on."""
    pattern = f"{glob.escape(path.stem)}-{'[0-9]' * 8}-*{glob.escape(path.suffix)}"
    earlier = sorted((path.parent / EARLIER).glob(pattern), reverse=True)
    return [path, *earlier] if path.is_file() else earlier


def write_export(path: Path, content: bytes) -> Path:
    """Write a file that the job does not read again, and return where it is.

    If another program holds `path`, the file goes beside it with a warning, and the job goes on.
    """
    try:
        with replacing(path) as scratch:
            scratch.write_bytes(content)
    except TargetHeld as held:
        warn(str(held))
        return held.kept or path
    return path


def retry_while_locked(act: Callable[..., T], *arguments: Any) -> T:
    """Try again for a moment: on Windows a virus scanner or an indexer holds each new file."""
    for delay_s in _DELAYS_S:
        with suppress(PermissionError):
            return act(*arguments)
        time.sleep(delay_s)
    return act(*arguments)


def warn(text: str) -> None:
    """Tell the user about a file, through the job's display if there is one."""
    _warning.get()(text)


@contextmanager
def warning_through(display: Callable[[str], None]) -> Iterator[None]:
    token = _warning.set(display)
    try:
        yield
    finally:
        _warning.reset(token)


def discard(path: Path) -> None:
    """Delete a file that is no longer needed. If another program holds it, it stays."""
    with suppress(OSError):
        path.unlink()

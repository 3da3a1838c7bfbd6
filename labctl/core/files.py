"""Writing a file so that it is whole or absent, even while another program holds it."""

import itertools
import logging
import os
import secrets
import time
from collections.abc import Callable, Iterator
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
    file lies. Without `keep`, the new file is dropped.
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
    try:
        retry_while_locked(scratch.replace, path)
    except OSError as error:
        if not keep:
            discard(scratch)
            raise TargetHeld(path, None) from error
        with suppress(OSError):  # The scratch file may be the one that is held. Then it stays.
            scratch = scratch.rename(unused_path(path))
        if scratch != path.absolute():
            raise TargetHeld(path, scratch) from error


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

"""Locks that the operating system lets go of when their program ends, however it ends."""

import hashlib
import os
import tempfile
from pathlib import Path

import psutil
from filelock import FileLock, Timeout


def take(path: Path, patience_s: float = 0) -> FileLock | None:
    """None if it is held, by this program or another."""
    lock = FileLock(path, timeout=patience_s, thread_local=False)
    try:
        lock.acquire()
    except Timeout:
        return None
    return lock


def take_named(name: str) -> FileLock | None:
    """As `take`, for anything that this user's programs on this computer know by one name."""
    folder = Path(tempfile.gettempdir(), f"labctl-{_short(psutil.Process().username())}")
    return take(folder / f"{_short(name)}.lock")


def _short(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]

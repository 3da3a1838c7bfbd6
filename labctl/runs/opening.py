"""Opening a record to read it, whether its writer has finished, is still at work, or has died."""

import io
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import h5py

from labctl.core import integrity, locks, stamped

KIND, VERSION = "record", 2
# The digest leaves these groups out. Each of their rows has its own checksums.
GROWING = ("events", "checksums")


def lock_path(record: Path) -> Path:
    return record.with_name(f".{record.name}.lock")


def is_being_written(record: Path) -> bool:
    try:
        if not lock_path(record).exists():
            return False
        # Another reader may be asking too.
        if (lock := locks.take(lock_path(record), patience_s=0.06)) is not None:
            lock.release()
    except OSError:  # Such as a copy in a folder that we may not write to.
        return False
    return lock is None


@contextmanager
def reading(record: Path) -> Iterator[h5py.File]:
    with stamped.reading(record, KIND, VERSION, _open, GROWING) as file:
        yield file


@contextmanager
def _open(path: Path) -> Iterator[h5py.File]:
    """SWMR takes damage for a write in progress, and waits minutes. So it is the last resort."""
    if not is_being_written(path):
        with ExitStack() as stack:
            try:
                file = stack.enter_context(integrity.opened(path))
                whole = "events" not in file or _has_outcome(file)
            except stamped.UNREADABLE:
                whole = False
            if whole:
                yield file
                return
        _check_killed(path)
    # On Windows a reader's lock would make the writer's next write fail.
    with h5py.File(path, "r", swmr=True, locking=False) as file:
        yield file


def _has_outcome(file: h5py.File) -> bool:
    return bool(file["events/Outcome/rows"][0])


def _check_killed(path: Path) -> None:
    """Visit all of the file's structure without SWMR, so that damage raises at once."""
    with integrity.opened(path, _Endless) as file:
        if _has_outcome(file):
            raise OSError("its end is missing")
        integrity.digest_of(file, GROWING)
        groups = [file[name] for name in GROWING if name in file]
        while groups:
            group = groups.pop()
            for item in (group[name] for name in group):
                if isinstance(item, h5py.Group):
                    groups.append(item)
                    continue
                try:
                    item.id.get_num_chunks()
                except (OSError, RuntimeError) as error:
                    # The row in hand may lie past the end that the file declares. SWMR allows that.
                    if "addr overflow" not in str(error):
                        raise


class _Endless(integrity.CheckedFile):
    """A killed writer's file may end before the space that it had claimed."""

    _at_the_end = False

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at_the_end = whence == io.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 2**60 if self._at_the_end else super().tell()

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        count = super().readinto(view) or 0
        view[count:] = bytes(len(view) - count)
        return len(view)

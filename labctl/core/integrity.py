"""Noticing damage in an HDF5 file: a digest of its contents, and a safe way to open it."""

import hashlib
import io
import json
import struct
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

# HDF5 1.10's format, which checksums its own structure.
LIBRARY = ("v110", "v110")
DIGEST = "labctl_digest"

_HEAP_START = b"GCOL\x01"
# The heading of a text heap or of one of its entries: an index, and a size in bytes.
_HEAP_HEADING = struct.Struct("<H6xQ")


def digest_of(file: h5py.File, growing: Collection[str] = ()) -> str:
    """SHA-256 of every name, attribute and dataset, but for the root's groups in `growing`."""
    total = hashlib.sha256()
    for name, value in _contents(file, growing):
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            texts = (one if isinstance(one, bytes) else str(one).encode() for one in array.flat)
            kind, content = "text", json.dumps([text.hex() for text in texts]).encode()
        else:
            kind, content = array.dtype.str, array.tobytes()
        total.update(json.dumps([name, kind, array.shape]).encode())
        total.update(content)
    return total.hexdigest()


def _contents(item: h5py.HLObject, left_out: Collection[str] = ()) -> Iterator[tuple[str, Any]]:
    yield item.name, item[()] if isinstance(item, h5py.Dataset) else ()
    for name in sorted(set(item.attrs) - {DIGEST}):
        yield f"{item.name}@{name}", item.attrs[name]
    if isinstance(item, h5py.Group):
        for name in sorted(set(item) - set(left_out)):
            yield from _contents(item[name])


class CheckedFile(io.FileIO):
    """A file for HDF5 to read, which raises OSError for a damaged heap of texts.

    That heap is the one structure that HDF5 does not checksum, and a zeroed part of it sends HDF5
    into an endless loop. Reading through Python also takes no lock on the file.
    """

    def readinto(self, buffer: Any) -> int:
        """Read as any file does, and check the heap if one begins here."""
        count = super().readinto(buffer) or 0
        if memoryview(buffer).cast("B")[: len(_HEAP_START)] == _HEAP_START:
            end = super().tell()
            self._check_heap(end - count)
            super().seek(end)
        return count

    def _check_heap(self, start: int) -> None:
        end = start + self._heading_at(start)[1]
        position = start + _HEAP_HEADING.size
        while position + _HEAP_HEADING.size <= end:
            index, size = self._heading_at(position)
            # Entry 0 is the free space. The others are padded to a multiple of eight bytes.
            position += _HEAP_HEADING.size + -(-size // 8) * 8 if index else size
            if position > end or not (index or size):
                raise OSError("its texts cannot be read")

    def _heading_at(self, position: int) -> tuple[int, ...]:
        super().seek(position)
        return _HEAP_HEADING.unpack(self.read(_HEAP_HEADING.size).ljust(_HEAP_HEADING.size, b"\0"))


@contextmanager
def opened(path: Path, through: type[CheckedFile] = CheckedFile) -> Iterator[h5py.File]:
    """The HDF5 file, for reading."""
    with through(path) as stream, h5py.File(stream, "r") as file:
        yield file


def digest(*arrays: NDArray[Any]) -> str:
    """A short name for what these arrays hold."""
    total = hashlib.sha256()
    for array in arrays:
        total.update(np.ascontiguousarray(array).data)
    return total.hexdigest()[:12]

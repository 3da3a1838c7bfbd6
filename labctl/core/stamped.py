"""labctl's own HDF5 files, each with a stamp that says what it is, and a digest."""

import io
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import h5py

from labctl.core import files, integrity
from labctl.core.errors import InputError
from labctl.core.version import __version__

# What h5py and our readers raise for a file that is not as it was written.
UNREADABLE = (OSError, LookupError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
# Every kind of file has had a digest since this version of its format.
_SEALED_SINCE = 2


def stamp(file: h5py.File, kind: str, version: int) -> None:
    """Store what kind of file it is, its format version, and the labctl that wrote it."""
    file.attrs.update(labctl_format=kind, format_version=version, labctl_version=__version__)


def seal(file: h5py.File, growing: Collection[str] = ()) -> None:
    """Store the digest of all that the file holds, but for the groups that are still `growing`."""
    file.attrs[integrity.DIGEST] = integrity.digest_of(file, growing)


@contextmanager
def reading(
    path: Path | str,
    kind: str,
    version: int,
    opener: Callable[[Path], AbstractContextManager[h5py.File]] = integrity.opened,
    growing: Collection[str] = (),
) -> Iterator[h5py.File]:
    """Open a stamped file and check its digest. Whatever then goes wrong is blamed on the file."""
    if not Path(path).is_file():
        raise InputError(f"There is no {kind} file at {path}.")
    try:
        with opener(Path(path)) as file:
            found = file.attrs.get("labctl_format")
            if found != kind:
                other = f", but a {found}" if found else ""
                raise InputError(f"{path} is not a labctl {kind}{other}.")
            if file.attrs["format_version"] > version:
                raise InputError(
                    f"{path} has format version {file.attrs['format_version']}, and this labctl "
                    f"reads a {kind} up to version {version}. Update labctl."
                )
            sealed = file.attrs["format_version"] >= _SEALED_SINCE or integrity.DIGEST in file.attrs
            if sealed and file.attrs[integrity.DIGEST] != integrity.digest_of(file, growing):
                raise InputError(
                    f"{path} is damaged, or another program has changed it: its contents no "
                    "longer match their digest. Use a backup of it, or make it again."
                )
            yield file
    except InputError:
        raise
    except UNREADABLE as error:
        raise InputError(f"{path} is not a labctl {kind}, or it is damaged: {error}") from error


@contextmanager
def writing(path: Path | str, kind: str, version: int, keep: bool = True) -> Iterator[h5py.File]:
    """A stamped and sealed file, made in memory: HDF5 can crash when a disk fills under it.

    `keep` is as for `files.replacing`.
    """
    buffer = io.BytesIO()
    with h5py.File(buffer, "w", libver=integrity.LIBRARY) as file:
        stamp(file, kind, version)
        yield file
        seal(file)
    with files.replacing(path, keep) as scratch:
        scratch.write_bytes(buffer.getbuffer())


def kind_of(path: Path) -> str | None:
    """The kind in its stamp, such as "model", or None if it has none that can be read."""
    try:
        with integrity.opened(path) as file:
            return file.attrs.get("labctl_format")
    except UNREADABLE:
        return None

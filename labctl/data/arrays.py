"""The arrays in a file of MATLAB, NumPy or PyTorch, by name."""

import math
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.data.torch_files import TORCH_SUFFIXES, read_tensors

ARRAY_SUFFIXES = (".mat", ".npy", ".npz", *TORCH_SUFFIXES)
# SciPy's number for MATLAB's version 7.3, and the tag of a compressed variable in earlier ones.
_HDF5_VERSION, _COMPRESSED = 2, 15
# Each entry of a cell or a struct becomes objects of its own.
_ENTRY_BYTES = limits.NAMED_ARRAY_BYTES // limits.TABLE_CELLS


def named_arrays(path: Path, chosen: str | None = None) -> dict[str, NDArray[Any]]:
    """Those of two numbers or more. A struct's field is `name.field`, and a cell `name{1}`.

    `chosen` names the ones to keep, in order, with commas between. A name may hold a `*`.
    """
    if not path.is_file():
        raise InputError(f"There is no file at {path}.")
    limits.check_arrays(path.stat().st_size, path)
    suffix = path.suffix.lower()
    try:
        with warnings.catch_warnings(action="ignore"):
            found = dict(_flattened("", _READERS[suffix](path)))
    except InputError:
        raise
    except Exception as error:  # These libraries meet a damaged file with errors of any kind.
        advice = " If MATLAB saved it with -ascii, rename it to .txt." if suffix == ".mat" else ""
        raise InputError(f"{path} is not a whole {suffix} file of numbers.{advice}") from error
    if not found:
        advice = " Save a MATLAB table with writetable." if suffix == ".mat" else ""
        raise InputError(f"{path} holds no arrays of numbers.{advice}")
    if chosen is None:
        return found
    kept: dict[str, NDArray[Any]] = {}
    for wanted in map(str.strip, chosen.split(",")):
        names = [name for name in found if wanted in (name, name.partition("{")[0])]
        names = names or [name for name in found if f".{wanted}." in f".{name}."]
        names = names or [name for name in found if fnmatchcase(name, wanted)]
        if not names:
            raise InputError(f"{path} has no array '{wanted}'. It has {', '.join(found)}.")
        kept |= {name: found[name] for name in in_natural_order(names)}
    return kept


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Names that differ only in their numbers are sorted, with 2 before 10. Others stay put."""
    names = list(names)
    waiting: dict[str, list[str]] = {}
    for name in sorted(names, key=padded_numbers, reverse=True):
        waiting.setdefault(kind_of_name(name), []).append(name)
    # Each kind keeps its places, since the layers of a model's blocks take turns.
    return [waiting[kind_of_name(name)].pop() for name in names]


def kind_of_name(name: str) -> str:
    """The same for names that differ only in their numbers."""
    return re.sub(r"\d+", "#", name)


def padded_numbers(name: str) -> str:
    """A key by which 2 sorts before 10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(9), name)


def _matlab(path: Path) -> Any:
    from pymatreader import read_mat  # It loads SciPy's readers, which few jobs need.

    limits.check_arrays(_unpacked_bytes(path), path, limits.NAMED_ARRAY_BYTES)
    return read_mat(path)


def _unpacked_bytes(path: Path) -> int:
    """About what a MATLAB file will take in memory, found without spending it."""
    from scipy.io.matlab import matfile_version, whosmat

    if (version := matfile_version(path)[0]) == _HDF5_VERSION:
        sizes: list[int] = []
        with h5py.File(path) as file:
            file.visititems(lambda _, item: sizes.append(_bytes_of(item)))
        return sum(sizes)
    declared = sum(
        math.prod(shape) * (_ENTRY_BYTES if kind in ("cell", "struct", "object") else 1)
        for _, shape, kind in whosmat(path)
    )
    return max(declared, _inflated_bytes(path) if version else 0)


def _bytes_of(item: h5py.HLObject) -> int:
    if not isinstance(item, h5py.Dataset):
        return 0
    return item.size * (_ENTRY_BYTES if item.dtype.kind == "O" else item.dtype.itemsize)


def _inflated_bytes(path: Path) -> int:
    """Of the variables in a file of version 5 to 7. The count stops once it is over the limit."""
    total = 0
    with path.open("rb") as file:
        order = "<" if file.read(128).endswith(b"IM") else ">"
        while len(tag := file.read(8)) == 8:
            kind, size = struct.unpack(f"{order}II", tag)
            packed, stream = file.read(min(size, path.stat().st_size)), zlib.decompressobj()
            total += 0 if kind == _COMPRESSED else len(packed)
            while kind == _COMPRESSED and packed and total <= limits.NAMED_ARRAY_BYTES:
                total += len(stream.decompress(packed, 2**20))
                packed = b"" if stream.eof else stream.unconsumed_tail
    return total


def _archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
    limits.check_arrays(unpacked_bytes, path, limits.NAMED_ARRAY_BYTES)
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


_READERS: dict[str, Callable[[Path], Any]] = {
    ".mat": _matlab,
    ".npz": _archive,
    ".npy": lambda path: {path.stem: np.array(np.lib.format.open_memmap(path, "r"))},
    **dict.fromkeys(TORCH_SUFFIXES, read_tensors),
}


def _flattened(name: str, value: Any) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, Mapping):
        for key, inner in value.items():
            if not key.startswith("__"):
                yield from _flattened(f"{name}.{key}" if name else key, inner)
    elif isinstance(value, list):
        if all(isinstance(one, int | float | np.number) for one in value):
            yield from _flattened(name, np.array(value))
            return
        for number, inner in enumerate(value, start=1):
            yield from _flattened(f"{name}{{{number}}}", inner)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "buifc" and value.size > 1:
        yield name, value.squeeze()

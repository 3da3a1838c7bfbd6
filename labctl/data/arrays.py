"""The arrays in a MATLAB or NumPy file, by name."""

import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError

ARRAY_SUFFIXES = (".mat", ".npy", ".npz")


def named_arrays(path: Path, chosen: str | None = None) -> dict[str, NDArray[Any]]:
    """Those of two numbers or more. A struct's field is `name.field`, and a cell `name{1}`.

    `chosen` names the ones to keep, in order, with commas between.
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
        names = names or [name for name in found if wanted in name.split(".")]
        if not names:
            raise InputError(f"{path} has no array '{wanted}'. It has {', '.join(found)}.")
        kept |= {name: found[name] for name in names}
    return kept


def _matlab(path: Path) -> Any:
    from pymatreader import read_mat  # It loads SciPy's readers, which few jobs need.

    return read_mat(path)


def _archive(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        limits.check_arrays(sum(entry.file_size for entry in archive.infolist()), path)
    with np.load(path, allow_pickle=False) as file:
        return dict(file)


_READERS: dict[str, Callable[[Path], Any]] = {
    ".mat": _matlab,
    ".npz": _archive,
    ".npy": lambda path: {path.stem: np.array(np.lib.format.open_memmap(path, "r"))},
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

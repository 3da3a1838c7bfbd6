"""An event type as an HDF5 group that only ever grows: a dataset for each field, and `rows`.

An array or a text of any size fills the corner of its row, and `<field>_shape` gives its size.
The table `/checksums/<Kind>` has a CRC-32 of each value, but not in records of version 1.
"""

import math
import zlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar, get_args, get_origin, get_type_hints

import h5py
import numpy as np

from labctl.core.errors import InputError
from labctl.runs.events import Event

_SCALARS: dict[Any, Any] = {bool: np.bool_, int: np.int64, float: np.float64}
_SCALARS |= {one: one for one in (np.bool_, np.int32, np.int64, np.float32, np.float64)}
_COPIED_VALUES = 2**22
_CHUNKS = {1: (16, 256), 2: (1, 128, 256), 3: (1, 1, 128, 256)}


def check_kinds(kinds: Sequence[type[Event]]) -> None:
    """Refuse events that a record cannot hold, before the run has measured anything."""
    names = [kind.__name__ for kind in kinds]
    for kind in kinds:
        if names.count(kind.__name__) > 1:
            raise InputError(f"The record already has events called {kind.__name__}. Rename yours.")
        fields, own = _fields_of(kind), ("rows", "time_s")
        taken = {*own, *(f"{name}_shape" for name in (*own, *fields))}
        for name, hint in fields.items():
            if name in taken:
                raise InputError(
                    f"{kind.__name__} cannot have a field called {name}, because a record uses "
                    "rows, time_s and each field's name with _shape for itself. Rename the field."
                )
            if hint not in _SCALARS:
                _array_layout(kind, name, hint)
        single = [name for name, hint in fields.items() if hint in _SCALARS or hint is str]
        if not isinstance(kind.key, tuple | list) or any(name not in single for name in kind.key):
            raise InputError(
                f"{kind.__name__}.key must be a tuple of the names of its number or text fields, "
                f'such as ("index",), and not {kind.key!r}.'
            )


def create_table(parent: h5py.Group, kind: type[Event]) -> None:
    group = parent.create_group(kind.__name__, track_order=True)
    group.create_dataset("rows", data=_checked(0), chunks=(2,))
    width = 1 + len(_fields_of(kind))
    parent.file.require_group("checksums").create_dataset(
        kind.__name__, (0, width), np.uint32, maxshape=(None, width), chunks=(256, width)
    )
    group.create_dataset("time_s", (0,), np.float64, maxshape=(None,))
    for name, hint in _fields_of(kind).items():
        if hint in _SCALARS:
            group.create_dataset(name, (0,), _SCALARS[hint], maxshape=(None,))
            continue
        dtype, rank = _array_layout(kind, name, hint)
        data = group.create_dataset(
            name,
            (0,) * (rank + 1),
            dtype,
            maxshape=(None,) * (rank + 1),
            chunks=_CHUNKS[rank],
            # Rows of one rank-1 chunk are written one by one, and a compressed chunk would move
            # each time.
            compression="gzip" if rank > 1 else None,
            compression_opts=1 if rank > 1 else None,
        )
        data.attrs["text"] = hint is str
        group.create_dataset(f"{name}_shape", (0, rank), "i8", maxshape=(None, rank))


def copy_table(source: h5py.Group, target: h5py.Group) -> None:
    """Its whole rows, a few megabytes at a time."""
    count, names = row_count(source), field_names(target)
    target["rows"][:] = _checked(count)
    sums = _checksums_of(target)
    sums.resize((count, len(names)))
    for column, name in enumerate(names if count else ()):
        values = enumerate(_column(source, name, count))
        sums[:, column] = [_checksum(row, value) for row, value in values]
    for name in set(source) - {"rows"}:
        data, copy = source[name], target[name]
        copy.resize((count, *data.shape[1:]))
        step = max(_COPIED_VALUES // max(math.prod(data.shape[1:]), 1), 1)
        for start in range(0, count if copy.size else 0, step):
            copy[start : start + step] = data[start : min(start + step, count)]


class TableWriter:
    def __init__(self, parent: h5py.Group, kind: type[Event]) -> None:
        group, self._file = parent[kind.__name__], parent.file
        self._rows, self._time = group["rows"], group["time_s"]
        self._count, self._checksums = row_count(group), _checksums_of(group)
        self._texts = {name for name, hint in _fields_of(kind).items() if hint is str}
        self._fields = {
            name: (group[name], None if hint in _SCALARS else group[f"{name}_shape"])
            for name, hint in _fields_of(kind).items()
        }

    def row_of(self, event: Event) -> list[np.ndarray]:
        """Its fields as they will be stored. A value of the wrong kind is refused here."""
        return [self._as_stored(event, name) for name in self._fields]

    def append(self, row: list[np.ndarray], time_s: float) -> None:
        self._put(self._time, when := np.array(time_s, np.float64))
        self._put(self._checksums, np.array([_checksum(self._count, one) for one in (when, *row)]))
        for value, (data, shape) in zip(row, self._fields.values(), strict=True):
            self._put(data, value)
            if shape is not None:
                self._put(shape, np.array(value.shape))
        # The count moves only once the row is on disk, so a reader never meets half a row.
        self._file.flush()
        self._rows[:] = _checked(self._count + 1)
        self._rows.flush()
        self._count += 1

    def _as_stored(self, event: Event, name: str) -> np.ndarray:
        value, data = getattr(event, name), self._fields[name][0]
        if name in self._texts:
            return np.frombuffer(str(value).encode(errors="backslashreplace"), np.uint8)
        field, rank = f"{type(event).__name__}.{name}", data.ndim - 1
        try:
            array = np.asarray(value, data.dtype)
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{field} cannot be stored as {data.dtype}: {error}") from error
        if array.ndim != rank:
            raise InputError(f"{field} must have {rank} dimensions, but has shape {array.shape}.")
        return array

    def _put(self, data: h5py.Dataset, value: np.ndarray) -> None:
        data.resize((self._count + 1, *np.maximum(data.shape[1:], value.shape).astype(int)))
        if value.size:
            data[(self._count, *map(slice, value.shape))] = value


def read_table(group: h5py.Group, fields: Sequence[str] = ()) -> list[dict[str, Any]]:
    count = row_count(group)
    columns: dict[str, list[Any]] = {}
    for name in fields or field_names(group):
        values = list(_column(group, name, count))
        if group[name].ndim == 1:
            columns[name] = [value.item() for value in values]
        elif group[name].attrs.get("text"):
            columns[name] = [value.tobytes().decode() for value in values]
        else:
            columns[name] = values
    return [{name: column[row] for name, column in columns.items()} for row in range(count)]


def field_names(group: h5py.Group) -> list[str]:
    """`time_s`, and then the event's own fields."""
    names = [name for name in group if name != "rows"]
    return [name for name in names if not (name.endswith("_shape") and name[:-6] in names)]


def row_count(group: h5py.Group) -> int:
    stored = group["rows"][()].tolist()
    if stored != _checked(stored[0])[: len(stored)] or stored[0] < 0:
        raise ValueError(f"the length of its table {_name_of(group)} fails its check")
    return int(stored[0])


def _column(group: h5py.Group, name: str, count: int) -> Iterator[np.ndarray]:
    """A field's values as they were stored, each checked against its checksum."""
    data, names, sums = group[name], field_names(group), None
    if count > len(data):
        raise ValueError(f"its table {_name_of(group)} is shorter than it says")
    if "checksums" in group.file and name in names:
        sums = _checksums_of(group)[:count, names.index(name)]
    sizes = group[f"{name}_shape"][:count] if f"{name}_shape" in group else [()] * count
    # Images are read one by one, since a table of them may not fit in memory.
    rows = data[:count] if data.ndim <= 2 else data
    for row, size in enumerate(sizes):
        value = np.array(rows[(row, *map(slice, size))])
        if sums is not None and _checksum(row, value) != sums[row]:
            raise ValueError(f"row {row} of its table {_name_of(group)} fails its checksum")
        yield value


def _checked(count: int) -> list[int]:
    """The count and its complement, so that a damaged count cannot hide rows."""
    return [count, ~count]


def _checksum(row: int, value: np.ndarray) -> int:
    return zlib.crc32(value.tobytes(), zlib.crc32(np.array([row, *value.shape], "<i8").tobytes()))


def _checksums_of(group: h5py.Group) -> h5py.Dataset:
    return group.file["checksums"][_name_of(group)]


def _name_of(group: h5py.Group) -> str:
    return str(group.name).rpartition("/")[2]


def _fields_of(kind: type[Event]) -> dict[str, Any]:
    hints = get_type_hints(kind, include_extras=True)
    return {name: hint for name, hint in hints.items() if get_origin(hint) is not ClassVar}


def _array_layout(kind: type[Event], name: str, hint: Any) -> tuple[Any, int]:
    if hint is str:
        return np.uint8, 1
    if get_origin(hint) is not Annotated:
        raise InputError(
            f"{kind.__name__}.{name} has a type that a record cannot hold: {hint}. "
            "Use bool, int, float, str, labctl.Vector or labctl.Image."
        )
    array_type, rank = get_args(hint)
    # In the newest NumPy, NDArray[X] keeps X itself, and not ndarray's shape and dtype[X].
    element = get_args(array_type)[-1]
    return get_args(element)[0] if get_origin(element) is np.dtype else element, rank

"""What a sweep varies: `name=values`, as a person types it."""

import difflib
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from types import NoneType
from typing import Any, get_args, get_origin

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.workflows.fields import COMMAS, Writes
from labctl.workflows.job import Job

GEOMETRY_NAMES = ("layers", "gap_m", *(name for name in Geometry.model_fields if name != "planes"))
_RANGE = re.compile(r"(\d+):(\d+)(?::([1-9]\d*))?")
_MOST_VALUES, _MOST_DIGITS = 10_000, 18


@dataclass(frozen=True)
class Axis:
    """One varied setting. `name` is as it was given, and heads its column."""

    name: str
    # A field of the spec, or else the place of a key in the bench file, such as geometry.layers.
    key: str
    values: tuple[Any, ...]

    @property
    def is_of_the_bench(self) -> bool:
        """Whether it changes the bench file, and not a field of the job."""
        return "." in self.key

    @property
    def repeats(self) -> bool:
        """Whether its points differ only by chance, so that they make one mean."""
        return self.key.rpartition(".")[2] == "seed"


def variable_names(kind: type[Job]) -> list[str]:
    """What can be varied in that job."""
    names = [name for name in kind.model_fields if name not in {"name", *kind.marked(Writes)}]
    if bench_field(kind):
        names += [name for name in GEOMETRY_NAMES if name not in names]
    if kind.fields_reading("bench"):
        names += ["simulation.preset", "simulation.seed"]
    return names


def bench_field(kind: type[Job]) -> str:
    """The field whose bench file gives the job its geometry, if there is one."""
    return next(iter(kind.fields_reading("layout", "bench")), "")


def read_axes(kind: type[Job], texts: tuple[str, ...]) -> list[Axis]:
    """An axis for each `name=values`. Raises InputError for one that the job does not have."""
    axes = [_axis(kind, text) for text in texts]
    keys = [axis.key for axis in axes]
    if twice := [axis.name for axis in axes if keys.count(axis.key) > 1]:
        raise InputError(f"{twice[0]} is varied twice. Give all its values in one --vary.")
    return axes


def _axis(kind: type[Job], text: str) -> Axis:
    given, _, listed = text.partition("=")
    name = given.strip().lstrip("-").replace("-", "_")
    # A value that is itself a list has commas, so semicolons then part the values.
    parts = [part.strip() for part in listed.split(";" if ";" in listed else ",") if part.strip()]
    if not parts:
        raise InputError(f"--vary {text}: give a setting and its values, as in seed=0,1,2.")
    key = _key(kind, name)
    info = kind.model_fields.get(key)
    is_text = key in kind.path_fields() or (info is not None and COMMAS in info.metadata)
    # In a text, such as a band of rows, 0:20 is one value and no range.
    is_text |= info is not None and info.annotation in (str, str | None)
    if info and get_origin(info.annotation) is tuple and ";" not in listed and len(parts) > 1:
        raise InputError(
            f"Each value of {name} is a list, so put semicolons between them, and quotes round "
            f'the whole: --vary "{name}={parts[0]},{parts[1]};…"'
        )
    values = parts if is_text else [value for part in parts for value in _values(part)]
    if info is not None and NoneType in get_args(info.annotation):
        choices = {word for one in get_args(info.annotation) for word in get_args(one)}
        unset = {"none", "default"} - choices
        values = [None if str(value).lower() in unset else value for value in values]
    if not values:
        raise InputError(f"--vary {text} has no values. A range ends just before its STOP.")
    return Axis(name, key, tuple(dict.fromkeys(values)))


def _key(kind: type[Job], name: str) -> str:
    known = variable_names(kind)
    short = name.removeprefix("bench.").removeprefix("geometry.")
    if name in known and name in kind.model_fields:
        return name
    short = "gaps_m" if short in ("gap", "gaps", "gap_m") else short
    if short in GEOMETRY_NAMES and bench_field(kind):
        return f"geometry.{short}"
    if short.startswith("simulation.") and kind.fields_reading("bench"):
        return short
    if name in kind.marked(Writes):
        raise InputError(f"The sweep chooses each point's {name} itself, inside its --out folder.")
    near = "".join(f" Did you mean {one}?" for one in difflib.get_close_matches(name, known, 1))
    raise InputError(f"{kind.job} has no setting '{name}'.{near} It has {', '.join(known)}.")


def _values(text: str) -> list[Any]:
    if found := _RANGE.fullmatch(text):
        if max(map(len, found.groups(""))) > _MOST_DIGITS:
            raise InputError(f"The numbers of a range may have at most {_MOST_DIGITS} digits.")
        numbers = range(*(int(number) for number in found.groups() if number))
        if len(numbers) > _MOST_VALUES:
            raise InputError(f"{text} has over {_MOST_VALUES} values.")
        return list(numbers)
    with suppress(ValueError, RecursionError):
        value = json.loads(re.sub(r"^\.", "0.", text.lower()), parse_constant=int)
        if not isinstance(value, list | dict):
            return [value]
    return [text]

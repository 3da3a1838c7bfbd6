"""What a field's declaration says about how to show it."""

import json
from dataclasses import dataclass
from types import NoneType, UnionType
from typing import Any, TypeVar, Union, get_args, get_origin

from pydantic.fields import FieldInfo

from labctl.core.options.fields import Unset
from labctl.workflows.fields import COMMAS

MarkT = TypeVar("MarkT")
# By the ending of a field's name.
_UNITS = {
    "s": "s",
    "m": "m",
    "w": "W",
    "hz": "Hz",
    "px": "px",
    "rad": "rad",
    "deg": "°",
    "db": "dB",
}


@dataclass(frozen=True)
class Declared:
    """One field of a job, or one key of a bench file."""

    name: str
    info: FieldInfo

    @property
    def unit(self) -> str:
        """That in which its name ends, if any."""
        words, _, ending = self.name.rpartition("_")
        return _UNITS.get(ending, "") if words else ""

    @property
    def title(self) -> str:
        """Its own, or else its name without the unit."""
        words = self.name.rpartition("_")[0] if self.unit else self.name
        return self.info.title or words.replace("_", " ").capitalize()

    @property
    def tip(self) -> str:
        """Its help."""
        return self.info.description or self.title

    @property
    def kind(self) -> Any:
        """Its type or, of several, the first that is not None."""
        return next(one for one in self._kinds if one is not NoneType)

    @property
    def may_be_none(self) -> bool:
        """Whether None is one of its values."""
        return NoneType in self._kinds

    @property
    def default(self) -> Any:
        """None if it has none."""
        return None if self.info.is_required() else self.info.get_default(call_default_factory=True)

    @property
    def hint(self) -> str:
        """What an empty field stands for."""
        if unset := self.mark(Unset):
            return unset.words
        if self.info.is_required():
            return "required"
        return "default" if self.may_be_none else self.as_text(self.default) or "default"

    def mark(self, kind: type[MarkT]) -> MarkT | None:
        """Its last mark of that kind, which may also be a limit such as `Ge`."""
        return next((one for one in reversed(self.info.metadata) if isinstance(one, kind)), None)

    def as_text(self, value: Any) -> str:
        """A value as it is typed. Lists and tables are JSON, unless they are marked `COMMAS`."""
        if value is None:
            return ""
        if not isinstance(value, list | tuple | dict | bool):
            return str(value)
        if COMMAS in self.info.metadata and isinstance(value, list | tuple):
            return ",".join(map(str, value))
        return json.dumps(value, default=str)

    @property
    def _kinds(self) -> tuple[Any, ...]:
        annotation = self.info.annotation
        is_union = get_origin(annotation) in (Union, UnionType)
        return get_args(annotation) if is_union else (annotation,)

"""What a job found: a typed value, from which come its JSON, its words and its tables."""

import inspect
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, get_args

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_jsonable_python

if TYPE_CHECKING:
    from labctl.reports.charts import Drawing

_SHARE = "a fraction from 0 to 1, shown in per cent"
Share = Annotated[float, _SHARE]
# The ends of a share's 95 % interval.
Interval = tuple[Share, Share]

# Rows of cells, each by its heading.
Table = list[dict[str, Any]]


class Result(BaseModel):
    """What a job found. A `Share` is shown in per cent, and a list of results as a table.

    A field with a default is left out unless it is given. `headline` names the field by which the
    job is judged in the list of runs, and which a sweep plots. A field `images` gives an accuracy
    its interval.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    headline: ClassVar[str] = ""
    # Fields that are too long to read in a terminal.
    unspoken: ClassVar[tuple[str, ...]] = ()
    # For a share that is not of all the `images`: the field that counts its own, or "".
    counted_by: ClassVar[Mapping[str, str]] = {}

    @property
    def exit_status(self) -> int:
        """That of its command. It is not 0 if a script should notice what was found."""
        return 0

    @classmethod
    def is_share(cls, name: str) -> bool:
        """Whether that field's numbers are fractions."""
        info = cls.model_fields.get(name)
        return info is not None and _has_share(info.rebuild_annotation())

    @classmethod
    def count_field(cls, name: str) -> str:
        """The field that says of how many images that share is."""
        usual = "validation_images" if name.startswith("validation") else "images"
        return cls.counted_by.get(name, usual)

    def to_dict(self) -> dict[str, Any]:
        """What `workflows.run` returns."""
        values = self.model_dump(exclude_unset=True)
        return {name: values[name] for name in self._given()}

    def to_plain(self) -> dict[str, Any]:
        """The same in JSON's own types."""
        return to_jsonable_python(self.to_dict(), fallback=str, inf_nan_mode="null")

    def in_words(self) -> Iterator[str | Table]:
        """Lines and tables for a person to read."""
        for name, value in self._given().items():
            if value is None or name in self.unspoken:
                continue
            if _is_table(value):
                yield [row._cells() if isinstance(row, Result) else row for row in value]
            else:
                yield f"{heading_of(name)}: {as_text(value, self.is_share(name))}"

    def tables(self) -> dict[str, Table]:
        """For an export: each list of rows by its name, and the other fields as `result`."""
        values = self.to_plain()
        tables = {name: value for name, value in values.items() if _is_table(value)}
        return {"result": [{k: v for k, v in values.items() if k not in tables}], **tables}

    def charts(self) -> list["Drawing"]:
        """For the window, a report and an export."""
        return []

    def report_lines(self) -> dict[str, str]:
        """Figures in words, by their headings, for the head of a report."""
        return {}

    def _cells(self) -> dict[str, str]:
        spoken = {name: value for name, value in self._given().items() if name not in self.unspoken}
        return {name: as_text(value, self.is_share(name)) for name, value in spoken.items()}

    def _given(self) -> dict[str, Any]:
        """A result's own fields come before those that it shares with others."""
        values = {name: value for name, value in self if name in self.model_fields_set}
        order = [name for kind in type(self).__mro__ for name in inspect.get_annotations(kind)]
        return {name: values[name] for name in (*order, *values) if name in values}


def heading_of(name: str) -> str:
    """A field's name as a heading."""
    return name.replace("_", " ").capitalize()


def as_text(value: Any, is_share: bool = False) -> str:
    """A value as a person reads it. A pair is an interval."""
    if isinstance(value, tuple):
        return " to ".join(as_text(end, is_share) for end in value)
    if isinstance(value, list):
        if any(isinstance(item, list) for item in value):
            return "; ".join(as_text(row, is_share) for row in value)
        items = ("none" if item is None else as_text(item, is_share) for item in value)
        return ", ".join(items) or "none"
    if isinstance(value, Mapping):
        return as_text([f"{name} {as_text(item, is_share)}" for name, item in value.items()])
    if isinstance(value, float):
        return f"{value:.1%}" if is_share else f"{value:.4g}"
    return "" if value is None else str(value)


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Result | dict)


def _has_share(annotation: Any) -> bool:
    return annotation is _SHARE or any(map(_has_share, get_args(annotation)))

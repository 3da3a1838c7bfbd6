"""What a record says of the model, the labels and the bench that its run had."""

from collections.abc import Iterator, Mapping
from typing import Any

from labctl.core.geometry import Geometry
from labctl.runs.record import Record


def model_in(record: Record) -> Mapping[str, Any]:
    """The summary of the model or ensemble that the run was given. It is empty if there is none."""
    given = section(record.header, "parameters")
    candidates = (section(given, "model"), section(given, "ensemble"), given)
    return next((one for one in candidates if {"labels", "history"} <= set(one)), {})


def labels_of(record: Record) -> list[str]:
    """Those of the run's model or else of its images, if it had either."""
    given = section(record.header, "parameters")
    for part in (model_in(record), *(section(given, key) for key in given)):
        if isinstance(labels := part.get("labels"), list):
            return list(map(str, labels))
    return []


def flattened(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value or list of them in some JSON, by its dotted name."""
    if isinstance(value, list) and any(isinstance(item, Mapping) for item in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from flattened(item, f"{path}.{key}" if path else str(key))
    else:
        yield path, value


def plane_names(record: Record) -> list[str]:
    """In the beam's order. There are none if the run had no bench."""
    if "bench" not in record.header:
        return []
    geometry = Geometry.parse(record.header["bench"]["geometry"], str(record.path))
    return [plane.name for plane in geometry.beam_path]


def section(whole: Mapping[str, Any], *keys: str) -> Mapping[str, Any]:
    """A user's routine may have parameters of any shape, so what is no mapping counts as empty."""
    for key in keys:
        whole = found if isinstance(found := whole.get(key), Mapping) else {}
    return whole

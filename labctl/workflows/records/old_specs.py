"""The settings behind a record that holds no spec: one of format 1, or one that a script ran."""

from collections.abc import Collection
from typing import Any

from labctl.core.errors import InputError
from labctl.runs import Record


def values_from_parameters(record: Record, fields: Collection[str], **known: Any) -> dict[str, Any]:
    """Those of a job's `fields` that its routine's parameters give, unless they are `known`."""
    given = record.header["parameters"]
    values: dict[str, Any] = dict(given)
    for group in ("settings", "sampling", "sweep"):
        values |= given.get(group, {})
    values |= {"bench": record.header.get("bench"), "out": record.path.with_suffix(".model")}
    if images := given.get("images"):
        values |= {"data": images["source"], "labels": images["labels"], "limit": images["images"]}
    values |= {"curves": values.get("calibration")} | known
    values = {name: value for name, value in values.items() if name in fields}
    for name, summary in values.items():
        if isinstance(summary, dict) and "path" in summary:
            if not summary["path"]:
                raise InputError(f"That run's {name} was never saved, so it cannot be run again.")
            values[name] = summary["path"]
    return values

"""What a comparison of runs, calibrations or models finds, and its export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from labctl.core import files
from labctl.core.text import slug
from labctl.reports.charts import Drawing, Row
from labctl.reports.saving import save_figures, set_export_aside
from labctl.runs.contents import flattened
from labctl.runs.csv_export import write_table

_ABSENT = "not set"


@dataclass
class Contrast:
    # Short tables, for a terminal or a window, by name.
    tables: dict[str, list[Row]] = field(default_factory=dict)
    # Long ones, which are only exported.
    details: dict[str, list[Row]] = field(default_factory=dict)
    drawings: list[Drawing] = field(default_factory=list)
    # What could not be compared, and why.
    remarks: list[str] = field(default_factory=list)
    # The files that were compared.
    sources: list[str] = field(default_factory=list)

    def __or__(self, other: "Contrast") -> "Contrast":
        return Contrast(
            self.tables | other.tables,
            self.details | other.details,
            self.drawings + other.drawings,
            self.remarks + other.remarks,
            self.sources + other.sources,
        )

    def export(self, folder: Path, form: str) -> list[Path]:
        """Each table, each figure with its numbers, and a text that says what was compared."""
        tables = self.tables | self.details | {one.title: one.rows() for one in self.drawings}
        set_export_aside(folder / "about.txt")
        written = [
            write_table(folder / f"{slug(name)}.csv", rows) for name, rows in tables.items() if rows
        ]
        figures = save_figures(self.drawings, folder, "", form, "; ".join(self.sources))
        captions = (f"{path.name}: {caption}" for path, caption in figures.items())
        listed = (f"{path.name}: A table." for path in written)
        about = "\n".join([*self.sources, "", *self.remarks, *captions, *listed, ""])
        text = files.write_export(folder / "about.txt", about.encode(errors="backslashreplace"))
        return [*written, *figures, text]


def differing_settings(each: Mapping[str, Any]) -> list[Row]:
    """A row for each setting that is not the same in all, from some JSON for each column."""
    flat = {column: dict(flattened(values)) for column, values in each.items()}
    rows = []
    for name in dict.fromkeys(name for values in flat.values() for name in values):
        cells = {column: _cell(values.get(name)) for column, values in flat.items()}
        if len(set(cells.values())) > 1:
            rows.append({"setting": name, **cells})
    return rows


def _cell(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return ", ".join(str(_cell(item)) for item in value)
    return _ABSENT if value is None else value

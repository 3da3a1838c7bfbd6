"""`report.html`: one file, with its pictures inside it."""

import base64
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from labctl.core import files
from labctl.core.text import now_text
from labctl.core.version import __version__
from labctl.reports.charts import Drawing
from labctl.runs import Notice, Record
from labctl.workflows.records.figures import charts_of
from labctl.workflows.records.provenance import provenance
from labctl.workflows.records.summaries import title_of


def write_report(
    path: Path | str,
    records: Sequence[Path],
    headline: Mapping[str, str],
    titles: Mapping[Path, str] | None = None,
    summary: Sequence[Drawing] = (),
    table: Sequence[Mapping[str, str]] = (),
    remarks: Sequence[str] = (),
) -> None:
    """The `headline` figures, `table`, `remarks` and `summary`, then a section for each record."""
    opened = [Record(record) for record in records]
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True)
    page = environment.get_template("report.html").render(
        headline=headline,
        table=table,
        remarks=remarks,
        summary=_embedded(summary),
        natures=sorted({record.header["nature"] for record in opened if "nature" in record.header}),
        sections=[_section(record, (titles or {}).get(record.path)) for record in opened],
        version=__version__,
        written=now_text(),
    )
    files.write_export(Path(path), page.encode())


def _section(record: Record, title: str | None) -> dict[str, Any]:
    return {
        "title": title or title_of(record.routine),
        "record": record,
        "sources": {k: v for k, v in provenance(record).items() if k not in ("Record", "Job")},
        "notices": record.rows(Notice),
        "drawings": _embedded(charts_of(record)),
    }


def _embedded(drawings: Sequence[Drawing]) -> list[tuple[str, str]]:
    return [(base64.b64encode(one.png()).decode(), one.notes) for one in drawings]

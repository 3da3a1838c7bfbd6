"""`report.html`: one file, with its pictures inside it."""

import base64
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from labctl.core import files
from labctl.core.version import __version__
from labctl.reports import (
    attack_figures,
    calibration_figures,
    certificate_figures,
    ensemble_figures,
    experiment_figures,
    health_figures,
    input_figures,
    readout_figures,
    study_figures,
    twin_figures,
)
from labctl.reports.canvas import Plate, styled
from labctl.reports.provenance import provenance
from labctl.runs import Notice, Record
from labctl.runs.summaries import title_of

# Each draws what it finds in a record, which is often nothing.
_DRAWINGS: tuple[Callable[[Record], Iterator[Plate]], ...] = (
    health_figures.health,
    input_figures.first_inputs,
    calibration_figures.fringes,
    calibration_figures.curves,
    calibration_figures.angles,
    calibration_figures.input_phase,
    calibration_figures.alignment,
    calibration_figures.fit,
    twin_figures.passes,
    twin_figures.maps,
    experiment_figures.fine_tuning,
    experiment_figures.training,
    attack_figures.defence,
    attack_figures.accuracy_curve,
    certificate_figures.certified_flips,
    attack_figures.flips,
    study_figures.label_distributions,
    study_figures.transfer,
    study_figures.examples,
    ensemble_figures.pool,
    ensemble_figures.pruning,
    ensemble_figures.pool_sizes,
    ensemble_figures.descent,
    ensemble_figures.filters,
    ensemble_figures.members,
    readout_figures.readout,
    experiment_figures.confusions,
    experiment_figures.patterns,
    experiment_figures.raw_frames,
)


def plates_of(record: Record) -> list[Plate]:
    with styled():
        return [plate for draw in _DRAWINGS for plate in draw(record)]


def write_report(
    path: Path | str,
    records: Sequence[Path],
    headline: Mapping[str, str],
    titles: Mapping[Path, str] | None = None,
    summary: Sequence[Plate] = (),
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
        written=files.now_text(),
    )
    files.write_export(Path(path), page.encode())


def _section(record: Record, title: str | None) -> dict[str, Any]:
    return {
        "title": title or title_of(record.routine),
        "record": record,
        "sources": {k: v for k, v in provenance(record).items() if k not in ("Record", "Job")},
        "notices": record.rows(Notice),
        "plates": _embedded(plates_of(record)),
    }


def _embedded(plates: Sequence[Plate]) -> list[tuple[str, str]]:
    return [(base64.b64encode(plate.png()).decode(), plate.notes) for plate in plates]

"""Models and records as files for other programs."""

from labctl.models import export
from labctl.models.model import Model
from labctl.reports.canvas import figure_format
from labctl.runs import Record
from labctl.runs.notes import read_note
from labctl.workflows.lab import Figures, Lab, workflow
from labctl.workflows.records import exporting
from labctl.workflows.records.report import write_report
from labctl.workflows.specs.models import ExportModel
from labctl.workflows.specs.reports import ExportRecord


@workflow
def export_model(spec: ExportModel, lab: Lab) -> Figures:
    """Write the masks and their layout, and name the `files`."""
    return {"files": [str(path) for path in export.export_model(Model.load(spec.model), spec.out)]}


@workflow
def export_record(spec: ExportRecord, lab: Lab) -> Figures:
    """Write the figures and the tables, and name the `files`."""
    form = figure_format(spec.figure_format)
    written = exporting.export_record(Record(spec.record), spec.out, form, spec.images)
    if spec.report is not None:
        note = read_note(spec.record)
        write_report(spec.report, [spec.record], {"Note": note} if note else {})
    return {"files": [str(path) for path in written]}

"""`labctl export` and `labctl runs export`: models and records as files for other programs."""

from pydantic import Field

from labctl.runs import Record
from labctl.runs.notes import read_note
from labctl.workflows import fields
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class Exported(Result):
    """The `files` that were written."""

    files: list[str]


class ExportModel(Job):
    """Write the masks as whole-panel PNGs, and the detectors as layout.json."""

    title = "Exporting the masks"
    commands = (Command("export", "model"),)
    is_recorded = False

    model: fields.ModelFile
    out: fields.Folder = Field(description="The folder to write to.")

    def run(self, lab: Lab) -> Exported:
        from labctl.models.export import export_model
        from labctl.models.model import Model

        return Exported(files=list(map(str, export_model(Model.load(self.model), self.out))))


class ExportRecord(Job):
    """Write a record's figures, and its tables as CSV. Nothing but the record is needed."""

    title = "Exporting the run"
    commands = (Command("runs export", "record"),)
    is_recorded = False

    record: fields.RecordFile = Field(description="A run's .h5 file.")
    out: fields.Folder = Field(description="The folder to write to.")
    figure_format: fields.FigureFormat = "pdf"
    report: fields.Report = None
    images: bool = Field(
        default=False,
        title="Export its images too",
        description="Also write its frames and masks, as .npz.",
    )

    def run(self, lab: Lab) -> Exported:
        from labctl.reports.canvas import figure_format
        from labctl.workflows.records.exporting import export_record
        from labctl.workflows.records.report import write_report

        form = figure_format(self.figure_format)
        written = export_record(Record(self.record), self.out, form, self.images)
        if self.report is not None:
            note = read_note(self.record)
            write_report(self.report, [self.record], {"Note": note} if note else {})
        return Exported(files=list(map(str, written)))

"""`labctl compare`."""

from pathlib import Path
from typing import Annotated

from pydantic import ConfigDict, Field

from labctl.workflows import fields
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class Compared(Result):
    """A table for each kind of file and for its differing settings, and the `files` written."""

    # The tables, each by its name.
    model_config = ConfigDict(extra="allow")
    remarks: list[str]
    files: list[str]


class Compare(Job):
    """Compare any number of runs, two calibrations, or two models with their calibrations."""

    title = "Comparing"
    commands = (Command("compare", "files"),)
    is_recorded = False

    files: tuple[Path, ...] = Field(
        min_length=2, description="Records, calibrations or models, in any order."
    )
    out: Annotated[Path | None, Writes("")] = Field(
        default=None, description="Write the tables and the figures into this folder."
    )
    figure_format: fields.FigureFormat = "pdf"
    data: fields.ModelData = None
    limit: fields.Limit = None

    def run(self, lab: Lab) -> Compared:
        from labctl.reports.canvas import figure_format
        from labctl.workflows.comparing import contrast_of

        form, found = figure_format(self.figure_format), contrast_of(self, lab)
        written = found.export(self.out, form) if self.out else []
        return Compared(**found.tables, remarks=found.remarks, files=list(map(str, written)))

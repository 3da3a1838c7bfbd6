"""`labctl calibrate import`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from labctl.core import stamped
from labctl.core.errors import InputError
from labctl.core.options.tables import TableOptions
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class CurvesImported(Result):
    """The new `table`, and how dark and how far round its curves go."""

    headline = "phase_range_rad"
    least_amplitude: float
    phase_range_rad: float
    table: Path


class ImportCurves(TableOptions, Job):
    """Rewrite a lab's curves as grey,amplitude,phase_rad, with 256 rows."""

    title = "Importing the curves"
    commands = (Command("calibrate import", "tables"),)
    is_recorded = False

    tables: Annotated[tuple[Path, ...], Reads("table")] = Field(
        min_length=1, description="One table, or amplitude and phase in two: text, .xlsx or .mat."
    )
    out: Annotated[Path, Writes(".csv")] = Field(description="The CSV table to write.")

    def run(self, lab: Lab) -> CurvesImported:
        from labctl.models.curve_tables import write_curves
        from labctl.workflows.curve_files import read_tables

        if stamped.kind_of(self.out) or self.out.resolve() in [
            one.resolve() for one in self.tables
        ]:
            raise InputError(f"{self.out} would be lost. Choose another name for the new table.")
        response = read_tables(self.tables, self.settings(TableOptions), lab)
        write_curves(response, self.out)
        return CurvesImported(
            least_amplitude=float(response.amplitude.min()),
            phase_range_rad=float(np.ptp(response.phase_rad)),
            table=self.out,
        )

"""`labctl calibrate fit-fringes`."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from labctl.core import destinations
from labctl.core.errors import InputError
from labctl.core.options.fields import Unset
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class FringesFitted(Result):
    """The curve's `table` and `plot`, and the grey levels that were `flagged` as unsound."""

    headline = "phase_range_rad"
    levels: int
    flagged: list[int]
    phase_range_rad: float
    period_px: float
    table: Path
    plot: Path


class FitFringes(Job):
    """Fit a phase curve to a folder of fringe frames from any set-up."""

    title = "Fitting the fringes"
    commands = (Command("calibrate fit-fringes", "folder"),)
    is_recorded = False

    folder: Annotated[Path, Reads("frames")] = Field(
        title="Frames",
        description="Frames with their grey level in their names, or one multi-page TIFF.",
    )
    signal: Annotated[str, Unset("first:end rows")] = Field(
        description="The rows whose fringes shift, as FIRST:END."
    )
    out: Annotated[Path, Writes(".csv")] = Field(
        description="The CSV table. Its plot goes beside it."
    )
    reference: Annotated[str | None, Unset("none")] = Field(
        default=None, description="Rows whose fringes only drift, as FIRST:END."
    )
    columns: Annotated[str | None, Unset("all")] = Field(
        default=None, description="The columns to use, as FIRST:END. By default, all."
    )
    names: Annotated[str | None, Unset("find out")] = Field(
        default=None,
        description="Where the level stands in a name, as in run_{level}_{repeat}_*.png.",
    )
    levels: Annotated[str | None, Unset("from the names")] = Field(
        default=None,
        description="The frames' levels in order, as START:STOP:STEP, if no name gives them.",
    )
    first_level: int = Field(
        default=0, ge=0, le=1, description="The number that stands for grey level 0."
    )

    def run(self, lab: Lab) -> FringesFitted:
        from calibration.fringe_folder import parse_span, read_frames, read_stack
        from calibration.fringe_levels import PLOT_ENDING, levels_in
        from calibration.fringe_sweep import fit_sweep
        from labctl.reports.calibration_figures import fringe_curve

        spans = {"--signal": self.signal, "--reference": self.reference}
        rows = {name: parse_span(text, name) for name, text in spans.items() if text is not None}
        if len(rows) == 2 and max(r.start for r in rows.values()) < min(
            r.stop for r in rows.values()
        ):
            raise InputError("--signal and --reference overlap. Each needs rows of its own.")
        across = None if self.columns is None else parse_span(self.columns, "--columns")
        destinations.check_output_file(plot := self.out.with_name(f"{self.out.stem}{PLOT_ENDING}"))

        warn = lab.display.warn
        if self.folder.is_file():
            if self.names is not None:
                raise InputError(f"--names is for a folder. Give --levels for {self.folder}.")
            frames = read_stack(self.folder, self.levels, self.first_level, rows, across)
        else:
            named = levels_in(self.folder, self.names, self.levels, self.first_level, warn)
            frames = read_frames(named, rows, across)
        curve = fit_sweep(frames, [f"the {name[2:]} band, rows {spans[name]}" for name in rows])
        flagged = np.array(curve.problems) != ""
        if self.reference is None:
            warn("There is no --reference band, so any drift of the fringes is part of the curve.")
        for doubt in curve.doubts:
            warn(doubt)
        for grey, problem in zip(curve.greys[flagged], filter(None, curve.problems), strict=True):
            warn(f"Grey level {grey} was interpolated: {problem}.")
        if (saturated := curve.saturated_share.max()) > 0.01:
            warn(f"Up to {saturated:.0%} of the signal band is saturated.")

        curve.save(self.out)
        fringe_curve(curve.greys, curve.phase_rad, flagged).save(plot)
        return FringesFitted(
            levels=len(curve.greys),
            flagged=curve.greys[flagged].tolist(),
            phase_range_rad=float(np.ptp(curve.phase_rad)),
            period_px=curve.period_px,
            table=self.out,
            plot=plot,
        )

"""`labctl calibrate fit-fringes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from labctl.core import destinations
from labctl.core.errors import InputError
from labctl.core.options.fields import Unset
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result

if TYPE_CHECKING:
    from calibration.fringe_folder import FringeFrame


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
    signal: Annotated[str | None, Unset("first:end rows")] = Field(
        default=None, description="The rows whose fringes shift, as FIRST:END."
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
    reference_names: Annotated[str | None, Unset("the same files")] = Field(
        default=None,
        description="The files of the reference band, if it has its own, as in fixed_{level}.",
    )
    first_level: int = Field(
        default=0, ge=0, le=1, description="The number that stands for grey level 0."
    )

    def run(self, lab: Lab) -> FringesFitted:
        from calibration.fringe_levels import PLOT_ENDING
        from calibration.fringe_sweep import fit_sweep
        from labctl.reports.calibration_figures import fringe_curve

        destinations.check_output_file(plot := self.out.with_name(f"{self.out.stem}{PLOT_ENDING}"))
        warn, spans = lab.display.warn, self._spans()
        bands = [f"the {name[2:]} band, rows {text or 'all'}" for name, text in spans.items()]
        curve = fit_sweep(self._frames(lab), bands)
        flagged = np.array(curve.problems) != ""
        if len(bands) == 1:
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

    def _spans(self) -> dict[str, str | None]:
        """The rows of each band, by its option. None is all the rows of a band's own file."""
        if self.reference is None and self.reference_names is None:
            return {"--signal": self.signal}
        return {"--signal": self.signal, "--reference": self.reference}

    def _frames(self, lab: Lab) -> list["FringeFrame"]:
        from calibration.fringe_folder import parse_span, read_frames, read_stack, with_references
        from calibration.fringe_levels import levels_in, reference_levels_in

        rows = {
            name: slice(None) if text is None else parse_span(text, name)
            for name, text in self._spans().items()
        }
        across = None if self.columns is None else parse_span(self.columns, "--columns")
        if self.folder.is_file():
            if self.names is not None or self.reference_names is not None:
                raise InputError(
                    f"--names and --reference-names are for a folder. Give --levels for "
                    f"{self.folder}."
                )
            self._check_rows(rows)
            return read_stack(self.folder, self.levels, self.first_level, rows, across)
        order = (self.levels, self.first_level)
        if self.reference_names is None:
            signals = levels_in(self.folder, self.names, *order, lab.display.warn)
            self._check_rows(rows)
            return read_frames(signals, rows, across)
        references = reference_levels_in(self.folder, self.reference_names, *order)
        taken = {path for _, path in references}
        signals = levels_in(self.folder, self.names, *order, lab.display.warn, taken)
        return with_references(
            read_frames(signals, {"--signal": rows["--signal"]}, across),
            read_frames(references, {"--reference": rows["--reference"]}, across),
        )

    def _check_rows(self, rows: dict[str, slice]) -> None:
        """For frames that hold both bands."""
        if self.signal is None:
            raise InputError("Give the rows whose fringes shift, with --signal FIRST:END.")
        spans = rows.values()
        if len(rows) == 2 and max(one.start for one in spans) < min(one.stop for one in spans):
            raise InputError("--signal and --reference overlap. Each needs rows of its own.")

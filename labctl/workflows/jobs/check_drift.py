"""`labctl calibrate check`."""

import math

from pydantic import Field

from labctl.reports import calibration_tables
from labctl.workflows import fields
from labctl.workflows.bench_use import using_bench
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result

# So that a script can tell a drift from an error.
_DRIFTED = 3


class DriftFound(Result):
    """Whether the bench is `steady`, and how far each plane has moved, in its neurons."""

    steady: bool
    # None for a plane whose pattern the camera does not see at all.
    moved_px: list[float | None]

    @property
    def exit_status(self) -> int:
        return 0 if self.steady else _DRIFTED


class CheckDrift(Job):
    """Check in a few frames that nothing has drifted. The exit status is 3 if something has."""

    title = "Drift check"
    commands = (Command("calibrate check", "calibration"),)
    runs = (
        RunKind(
            "check_drift",
            title,
            headlines.last_value("DriftChecked", "moved_px", "Largest move", "px"),
            (calibration_tables.drift,),
            is_whole_job=True,
        ),
    )

    calibration: fields.CalibrationFile = Field(description="An aligned calibration.")
    bench: fields.BenchFile

    def run(self, lab: Lab) -> DriftFound:
        from calibration import CalibrationInputs, drift
        from labctl.models.calibration import Calibration

        known = Calibration.load(self.calibration)
        with using_bench(lab, self.bench, known) as bench:
            for warning in known.warnings():
                lab.display.warn(warning)
            found = lab.runner.run(drift.check_drift_monitored, bench, CalibrationInputs(known))
        moved_px = [None if math.isnan(px) else round(px, 2) for px in found.moved_px.tolist()]
        return DriftFound(steady=found.steady, moved_px=moved_px)

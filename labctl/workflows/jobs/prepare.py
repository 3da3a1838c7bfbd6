"""`labctl prepare`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.bench import BenchConfig
from labctl.core.options.fields import Flag
from labctl.reports import answer_tables, calibration_tables
from labctl.workflows import fields
from labctl.workflows.job import Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import Tested
from labctl.workflows.recipes import TrainingOptions
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Interval, Share


class Prepared(Tested):
    """The new `model` and its `calibration`. Both accuracies are of the same test `images`."""

    headline = "bench_accuracy"
    model_accuracy: Share
    bench_accuracy: Share
    bench_accuracy_interval: Interval
    images: int
    # Those of the camera.
    frames: int
    # The number of times that the bench failed a check. Older records lack this and the time.
    alarms: int | None = None
    measured_in: str
    # On the bench's own clock, and on the computer's.
    bench_seconds: float | None = None
    seconds: float
    model: Path
    calibration: Path


class Prepare(TrainingOptions, Job):
    """Calibrate, align, learn a twin, train, and test on the bench. Run it again to resume."""

    title = "Preparing the bench"
    withdrawn = ("rounds",)
    runs = (
        RunKind("settle_handwork", "Handwork"),
        RunKind("follow_drift", "Following a drift", tables=(calibration_tables.alignment,)),
        # The closed loop of format 2 wrote these two.
        RunKind("refit", "Fitting the model again", tables=(calibration_tables.alignment,)),
        RunKind(
            "validate",
            "Validation on the bench",
            lambda record: headlines.compared("Validation accuracy", record.detail),
            answer_tables.OF_A_CLASSIFICATION,
        ),
    )

    bench: fields.BenchFile
    out: fields.NewModel
    data: fields.Data = None
    labels: fields.Labels = Field(
        default=(), description="The classes to tell apart, with commas between. By default, 1,2,7."
    )
    input_px: fields.InputSide = None
    window_px: fields.WindowSide = None
    start: Annotated[fields.OptionalModel, Flag("--from")] = Field(
        default=None,
        description="After a drift, retouch this model for the bench as it is now, with its own "
        "data, labels and recipe.",
    )
    curves: fields.OptionalCalibration = Field(
        default=None, description="A calibration, or a table of curves, to go on from."
    )
    rearrange: bool = Field(
        default=False,
        description="Measure the curves with the meter and the slits, which needs handwork.",
    )
    validation_images: int | None = Field(
        default=None,
        ge=1,
        description="The test images that are shown on the bench: 200, or 30 after a drift.",
    )
    report: fields.Report = None

    def run(self, lab: Lab) -> Prepared:
        from labctl.workflows.preparing.stages import prepare

        return prepare(self, lab)

    def calibration_steps(self, config: BenchConfig) -> list[str]:
        from calibration.steps import IN_PLACE_STEPS, steps_for

        order = [*(steps_for(config) if self.rearrange else IN_PLACE_STEPS), "twin"]
        return order if self.input_mode in (None, "binary") else [*order, "input-curve"]

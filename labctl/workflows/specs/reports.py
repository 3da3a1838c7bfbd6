"""The specs of the jobs that end in a report: the demo, the study, exports and comparisons."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core.options.fields import Seed
from labctl.workflows.specs import base
from labctl.workflows.specs.base import BenchSource, Spec, Writes

_Folder = Annotated[Path, Writes(folder=True)]
_Format = Annotated[str, Field(description="For the figures: pdf, svg or png.")]


class RunDemo(Spec):
    """Calibrate, align, train, classify and attack on a simulated bench, and write a report."""

    out: _Folder = Field(default=Path("demo"), description="The folder where the results go.")
    preset: str = Field(
        default="typical",
        description="How well the simulated bench is built: ideal, typical, harsh or rough.",
    )
    bench: BenchSource | None = Field(
        default=None, description="Use this bench file in place of a preset."
    )
    data: base.Data = None
    labels: base.Labels = ("1", "2", "7")
    limit: int | None = Field(
        default=None, ge=1, description="Test images to classify: 200 on ideal, otherwise 500."
    )
    seed: Seed = 0


class RunStudy(Spec):
    """Repeat the bench paper's attack study, and write a report. Run it again to resume."""

    out: _Folder = Field(description="The folder where it goes, and from which it resumes.")
    mnist: Path = Field(default=Path("mnist"), description="MNIST, as for `labctl train --data`.")
    fashion: Path = Field(default=Path("fashion-mnist"), description="Fashion-MNIST, likewise.")
    bench: BenchSource | None = Field(
        default=None, description="The bench file. By default, the ideal simulated bench."
    )
    curves: Path | None = Field(
        default=None, description="That bench's calibration. Without it, the study makes one."
    )
    limit: int = Field(default=1000, ge=1, description="Test images to attack in the model.")
    bench_limit: int = Field(default=100, ge=1, description="Test images to attack on the bench.")
    digital_steps: int = Field(default=300, ge=1, description="Training steps of the MLP and CNN.")
    seed: Seed = 0
    check_drift: base.ChecksDrift = True


class ExportRecord(Spec):
    """Write a record's figures, and its tables as CSV. Nothing but the record is needed."""

    record: Path = Field(description="A run's .h5 file.")
    out: _Folder = Field(description="The folder to write to.")
    figure_format: _Format = "pdf"
    report: base.Report = None
    images: bool = Field(default=False, description="Also write its frames and masks, as .npz.")


class Compare(Spec):
    """Compare any number of runs, two calibrations, or two models with their calibrations."""

    files: tuple[Path, ...] = Field(
        min_length=2, description="Records, calibrations or models, in any order."
    )
    out: Annotated[Path | None, Writes(folder=True)] = Field(
        default=None, description="Write the tables and the figures into this folder."
    )
    figure_format: _Format = "pdf"
    data: base.ModelData = None
    limit: base.Limit = None

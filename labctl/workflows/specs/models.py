"""The specs of the jobs that make a model, or use one."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, field_validator

from labctl.core.options.fields import InputMode
from labctl.core.options.training import TrainingSettings
from labctl.workflows.specs import base
from labctl.workflows.specs.base import Spec, Writes


class Train(TrainingSettings, Spec):
    """Train the masks' grey levels on measured curves, then test them in the model."""

    curves: Path = Field(description="A calibration, or a table of grey,amplitude,phase_rad.")
    out: base.NewModel
    data: base.Data = None
    labels: base.Labels = ("1", "2", "7")
    geometry: base.Layout = None
    start: Path | None = Field(default=None, description="Start from this model's masks.")
    checkpoint: base.Checkpoint = None


class Prepare(TrainingSettings, Spec):
    """Calibrate, align, learn a twin and train, until the bench agrees. Run it again to resume."""

    bench: base.BenchFile
    out: base.NewModel
    data: base.Data = None
    labels: base.Labels = Field(
        default=(), description="The classes to tell apart, with commas between. By default, 1,2,7."
    )
    start: Path | None = Field(
        default=None,
        description="After a drift, retouch this model for the bench as it is now, with its own "
        "data and labels.",
    )
    curves: Path | None = Field(
        default=None, description="A calibration, or a table of curves, to go on from."
    )
    rearrange: bool = Field(
        default=False,
        description="Measure the curves with the meter and the slits, which needs handwork.",
    )
    rounds: int = Field(
        default=3,
        ge=0,
        le=20,
        description="At most so many times, refit the twin on the trained masks and train on.",
    )
    validation_images: int | None = Field(
        default=None,
        ge=1,
        description="The images that judge each model on the bench: 300, or 80 after a drift.",
    )
    report: base.Report = None

    @field_validator("labels")
    @classmethod
    def _none_if_blank(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return () if labels == ("",) else labels


class Deploy(Spec):
    """Show a model's masks on the SLMs, and hold them until the job is cancelled."""

    model: base.ClassifierFile
    bench: base.BenchFile
    check_drift: base.ChecksDrift = True


class _OnTestImages(Spec):
    model: base.ClassifierFile
    data: base.ModelData = None
    bench: base.OptionalBench = None
    limit: base.Limit = None
    report: base.Report = None
    check_drift: base.ChecksDrift = True


class Evaluate(_OnTestImages):
    """Classify the test images, in the model or on a bench."""


class ExportModel(Spec):
    """Write the masks as whole-panel PNGs, and the detectors as layout.json."""

    model: base.ModelFile
    out: Annotated[Path, Writes(folder=True)] = Field(description="The folder to write to.")


class ImportMasks(Spec):
    """Make a model of masks that were trained elsewhere."""

    masks: tuple[Path, ...] = Field(
        min_length=1, description="The layers' masks in turn, as pictures, CSV, .mat or .npy."
    )
    layout: Path = Field(description="A JSON file with labels and detectors.")
    curves: tuple[Path, ...] = Field(
        min_length=1, description="Give it once for all masks, or once for each."
    )
    out: base.NewModel
    phase_unit: str | None = Field(
        default=None,
        description="rad, deg, pi or waves, if the masks are phases and not grey levels.",
    )
    variables: str | None = Field(
        default=None, description="The masks among a .mat file's variables, with commas between."
    )
    geometry: base.BenchSource | None = Field(
        default=None, description="The bench file whose layout the masks are for."
    )


class ShowInputs(Spec):
    """Draw the first images as the SLM will show them, and say if anything is wrong with them."""

    out: Annotated[Path, Writes()] = Field(
        default=Path("inputs.png"), description="The figure to write: PNG, PDF or SVG."
    )
    data: base.Data = None
    labels: base.Labels = ("1", "2", "7")
    input_mode: InputMode = Field(default="binary", description="As for `labctl train`.")
    geometry: base.BenchSource | None = Field(
        default=None, description="The bench file that gives the input's size."
    )
    model: Path | None = Field(
        default=None,
        description="Show this model's test images, with its own labels, size and mode.",
    )

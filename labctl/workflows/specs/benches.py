"""The specs of the jobs that set a bench up and calibrate it."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.bench.templates import TEMPLATES
from labctl.core.options.fields import Seed
from labctl.core.options.sampling import GreyLevelSampling
from labctl.core.options.tables import TableOptions
from labctl.workflows.specs.base import (
    COMMAS,
    BenchFile,
    BenchSource,
    Report,
    Spec,
    Writes,
)

_Like = Annotated[
    BenchSource | None, Field(description="A bench file to take SDK folders and geometry from.")
]


class ListDevices(Spec):
    """List the screens, cameras, meters and serial ports of this computer."""

    like: _Like = None


class SetUpBench(Spec):
    """Write a bench file, finding out with the laser and the camera which screen is which SLM."""

    out: Annotated[Path, Writes(overwrite=False)] = Field(
        default=Path("bench.toml"), description="The bench file to write."
    )
    like: _Like = None
    screens: tuple[str, ...] = Field(
        default=(), description="Name each screen, from SLM0 onwards, to set the order by hand."
    )
    template: str | None = Field(
        default=None,
        description="Look for no devices, and write a simulated bench of this layout: "
        f"{', '.join(TEMPLATES)}.",
    )


class RunDoctor(Spec):
    """Try every device, and name the remedy for each fault."""

    bench: BenchFile
    optical: bool = Field(
        default=True, description="Look at each SLM with the camera. The laser must be on."
    )


class Calibrate(GreyLevelSampling, Spec):
    """Measure a bench, step by step, and write a calibration."""

    bench: BenchFile
    out: Annotated[Path, Writes(overwrite=False)] = Field(description="The new calibration file.")
    steps: Annotated[tuple[str, ...], COMMAS] = Field(
        default=("all",),
        min_length=1,
        description="The steps to take in turn, or `all` for those that `start` still lacks.",
    )
    start: Path | None = Field(
        default=None, description="The calibration, or table of curves, to add to."
    )
    angles: bool | None = Field(
        default=None,
        description="Whether `all` searches the angles. By default, it does if any has a motor.",
    )
    seed: Seed = 0
    report: Report = None


class CheckDrift(Spec):
    """Check in a few frames that nothing has drifted."""

    calibration: Path = Field(description="An aligned calibration.")
    bench: BenchFile


class FitFringes(Spec):
    """Fit a phase curve to a folder of fringe frames from any set-up."""

    folder: Path = Field(
        description="Frames with their grey level in their names, or one multi-page TIFF."
    )
    signal: str = Field(description="The rows whose fringes shift, as FIRST:END.")
    out: Annotated[Path, Writes()] = Field(description="The CSV table. Its plot goes beside it.")
    reference: str | None = Field(
        default=None, description="Rows whose fringes only drift, as FIRST:END."
    )
    columns: str | None = Field(
        default=None, description="The columns to use, as FIRST:END. By default, all."
    )
    names: str | None = Field(
        default=None,
        description="Where the level stands in a name, as in run_{level}_{repeat}_*.png.",
    )
    levels: str | None = Field(
        default=None,
        description="The frames' levels in order, as START:STOP:STEP, if no name gives them.",
    )
    first_level: int = Field(
        default=0, ge=0, le=1, description="The number that stands for grey level 0."
    )


class ImportCurves(TableOptions, Spec):
    """Rewrite a lab's curves as grey,amplitude,phase_rad, with 256 rows."""

    tables: tuple[Path, ...] = Field(
        min_length=1, description="One table, or amplitude and phase in two: text, .xlsx or .mat."
    )
    out: Annotated[Path, Writes()] = Field(description="The CSV table to write.")

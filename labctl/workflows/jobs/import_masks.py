"""`labctl import`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core.options.fields import PHASE_UNITS, Unset
from labctl.workflows import fields
from labctl.workflows.bench_use import config_of
from labctl.workflows.fields import Reads
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class MasksImported(Result):
    """The new `model`."""

    labels: list[str]
    window_px: int
    model: Path


class ImportMasks(Job):
    """Make a model of masks that were trained elsewhere."""

    title = "Importing the masks"
    commands = (Command("import", "masks"),)
    is_recorded = False

    masks: Annotated[tuple[Path, ...], Reads("masks")] = Field(
        min_length=1, description="The layers' masks in turn, as pictures, CSV, .mat, .npy or .pt."
    )
    layout: Annotated[Path, Reads("detectors")] = Field(
        description="A JSON file with labels and detectors."
    )
    curves: Annotated[tuple[Path, ...], Reads("calibration")] = Field(
        min_length=1, description="Give it once for all masks, or once for each."
    )
    out: fields.NewModel
    phase_unit: Annotated[str | None, PHASE_UNITS, Unset("grey levels")] = Field(
        default=None,
        title="Values",
        description="rad, deg, pi or waves, if the masks are phases and not grey levels.",
    )
    variables: Annotated[str | None, Unset("all")] = Field(
        default=None,
        description="The masks among a file's variables or tensors, with commas between.",
    )
    geometry: fields.Layout = Field(
        default=None, description="The bench file whose layout the masks are for."
    )

    def run(self, lab: Lab) -> MasksImported:
        from labctl.models.feasibility import phase_range_warnings
        from labctl.models.importing import import_masks
        from labctl.workflows.curve_files import tell_how_read

        for curves in dict.fromkeys(self.curves):
            tell_how_read(curves, lab)
        geometry = None if self.geometry is None else config_of(self.geometry).geometry
        options = (self.phase_unit, self.variables, geometry, lab.display.say, lab.display.warn)
        model = import_masks(self.masks, self.layout, self.curves, *options)
        for warning in phase_range_warnings(model.calibration):
            lab.display.warn(warning)
        replace(model, name=self.name).save(self.out)
        window_px = model.geometry.largest_window_px
        return MasksImported(labels=list(model.labels), window_px=window_px, model=self.out)

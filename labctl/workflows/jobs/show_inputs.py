"""`labctl inputs`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.options.fields import InputMode
from labctl.workflows import fields
from labctl.workflows.bench_use import config_of
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class InputsShown(Result):
    """The `figure`, and what is wrong with the `images`, if anything is."""

    figure: Path
    images: int
    warnings: list[str]


class ShowInputs(Job):
    """Draw the first images as the SLM will show them, and say if anything is wrong with them."""

    title = "Showing the inputs"
    commands = (Command("inputs"),)
    is_recorded = False

    out: Annotated[Path, Writes(".png")] = Field(
        default=Path("inputs.png"), description="The figure to write: PNG, PDF or SVG."
    )
    data: fields.Data = None
    labels: fields.Labels = ("1", "2", "7")
    input_mode: InputMode = Field(default="binary", description="As for `labctl train`.")
    geometry: fields.Layout = Field(
        default=None, description="The bench file that gives the input's size."
    )
    model: fields.OptionalModel = Field(
        default=None,
        description="Show this model's test images, with its own labels, size and mode.",
    )

    def run(self, lab: Lab) -> InputsShown:
        """Images that cannot work are drawn too."""
        from labctl.data import load_dataset
        from labctl.data.input_checks import blank_warnings, unlike_warnings
        from labctl.models.loading import load_classifier
        from labctl.reports.input_figures import inputs_figure
        from labctl.workflows.input_checks import announce, first_shown, input_of, looks_trained_on

        if self.model is not None:
            model = load_classifier(self.model)
            size_px, mode = input_of(model)
            images = model.dataset(self.data).test
            looks = looks_trained_on(model, images)
        else:
            geometry = Geometry() if self.geometry is None else config_of(self.geometry).geometry
            size_px, mode, looks = geometry.input_px, self.input_mode, None
            images = load_dataset(self.data, self.labels, size_px).training
        try:
            warnings = blank_warnings(images, size_px, mode == "binary")
        except InputError as error:
            warnings = [str(error).removesuffix(" `labctl inputs` shows them.")]
        warnings += unlike_warnings(images, looks) if looks else []
        announce(lab, shown := first_shown(images, size_px, mode), warnings)
        figure = inputs_figure([vars(one) for one in shown]).save(self.out)
        return InputsShown(figure=figure, images=len(images), warnings=warnings)

"""Looking at a job's images before it starts, as the SLM will show them."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from labctl.core.errors import InputError, LabctlError
from labctl.core.geometry import Geometry
from labctl.core.options.fields import InputMode
from labctl.data import LabelledImages, load_dataset
from labctl.data.input_checks import Looks, blank_warnings, looks_of, unlike_warnings
from labctl.data.named import needs_fetching
from labctl.models.classifier import Classifier, WindowedModel
from labctl.models.loading import load_classifier
from labctl.runs.events import Event, InputShown, Notice
from labctl.workflows.bench_use import config_of
from labctl.workflows.lab import Figures, Lab, display_of, workflow
from labctl.workflows.specs.models import ShowInputs

if TYPE_CHECKING:
    from labctl.models.ensembles.ensemble import Ensemble

_SHOWN = 8


def check_inputs(lab: Lab, images: LabelledImages, model: "Classifier | Ensemble") -> None:
    """For a job that has a model. Give it the whole split, and not only the images that it uses."""
    size_px, mode = _input_of(model)
    warnings = blank_warnings(images, size_px, mode == "binary")
    if (looks := _trained_on(model, images)) is not None:
        warnings += unlike_warnings(images, looks)
    _announce(lab, _first(images, size_px, mode), warnings)


def check_data(
    lab: Lab, training: LabelledImages, test: LabelledImages, size_px: int, mode: InputMode
) -> None:
    """For a job that makes a model."""
    warnings = [
        w for one in (training, test) for w in blank_warnings(one, size_px, mode == "binary")
    ]
    warnings += unlike_warnings(test, looks_of(training))
    _announce(lab, _first(training, size_px, mode), warnings)


@workflow
def show_inputs(spec: ShowInputs, lab: Lab) -> Figures:
    """Write the `figure`, and give any `warnings`. Images that cannot work are drawn too."""
    from labctl.reports.input_figures import inputs_figure  # Matplotlib takes a second to load.

    looks: Looks | None
    if spec.model is not None:
        model = load_classifier(spec.model)
        size_px, mode = _input_of(model)
        images = model.dataset(spec.data).test
        looks = _trained_on(model, images)
    else:
        geometry = Geometry() if spec.geometry is None else config_of(spec.geometry).geometry
        size_px, mode, looks = geometry.input_px, spec.input_mode, None
        images = load_dataset(spec.data, spec.labels, size_px).training
    try:
        warnings = blank_warnings(images, size_px, mode == "binary")
    except InputError as error:
        warnings = [str(error).removesuffix(" `labctl inputs` shows them.")]
    warnings += unlike_warnings(images, looks) if looks else []
    _announce(lab, shown := _first(images, size_px, mode), warnings)
    figure = inputs_figure([vars(one) for one in shown]).save(spec.out)
    return {"figure": figure, "images": len(images), "warnings": warnings}


def _input_of(model: "Classifier | Ensemble") -> tuple[int, InputMode]:
    if isinstance(model, Classifier):
        return model.geometry.input_px, model.input_mode
    if isinstance(optics := model.members[0].optics, WindowedModel):
        return _input_of(optics.model)
    return optics.layout.image_px, "grey"


def _trained_on(model: "Classifier | Ensemble", images: LabelledImages) -> Looks | None:
    """None for an imported model, and for an older one whose images are not at hand."""
    data = model.history.get("data", {})
    if "looks" in data or "source" not in data:
        return data.get("looks")
    if (source := data["source"]) != images.source and not needs_fetching(source):
        with suppress(LabctlError, OSError):
            return looks_of(load_dataset(source, model.labels, _input_of(model)[0]).training)
    return None


def _first(images: LabelledImages, size_px: int, mode: InputMode) -> list[InputShown]:
    some = images[:_SHOWN]
    inputs = some.binary(size_px) * np.uint8(255) if mode == "binary" else some.grey(size_px)
    return [
        InputShown(index, some.labels[known], one)
        for index, (known, one) in enumerate(zip(some.classes, inputs, strict=True))
    ]


def _announce(lab: Lab, shown: list[InputShown], warnings: list[str]) -> None:
    events: list[Event] = [*shown, *(Notice(text, warning=True) for text in warnings)]
    for event in events:
        display_of(lab).display(event)
    notices = [event for event in lab.runner.preface if isinstance(event, Notice)]
    lab.runner.preface = [*notices, *events]

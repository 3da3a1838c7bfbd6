"""Looking at a job's images before it starts, as the SLM will show them."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from labctl.core.errors import LabctlError
from labctl.core.options.fields import InputMode
from labctl.data import Dataset, LabelledImages, load_dataset
from labctl.data.input_checks import Looks, blank_warnings, looks_of, unlike_warnings
from labctl.data.named import needs_fetching
from labctl.models.classifier import Classifier
from labctl.models.model import WindowedModel
from labctl.runs.events import Event, InputShown, Notice
from labctl.workflows.lab import Lab

if TYPE_CHECKING:
    from labctl.models.ensembles.ensemble import Ensemble

_SHOWN = 8


def check_inputs(
    lab: Lab,
    images: LabelledImages,
    model: "Classifier | Ensemble",
    test: LabelledImages | None = None,
) -> None:
    """For a job that has a model. Give it the whole split, and not only the images that it uses.

    If `images` are training images, `test` are those that the job reports on.
    """
    size_px, mode = input_of(model)
    warnings = blank_warnings(images, size_px, mode == "binary")
    if (looks := looks_trained_on(model, images)) is not None:
        warnings += unlike_warnings(images, looks)
    announce(
        lab, first_shown(images, size_px, mode), warnings + (test or images).left_out_remarks()
    )


def check_data(lab: Lab, dataset: Dataset, size_px: int, mode: InputMode) -> Dataset:
    """For a job that makes a model. It returns the data to use, with no image on both sides."""
    splits = (dataset.training, dataset.test)
    warnings = [w for one in splits for w in blank_warnings(one, size_px, mode == "binary")]
    warnings += unlike_warnings(dataset.test, looks_of(dataset.training))
    dataset = dataset.apart()
    warnings += dataset.test.left_out_remarks()
    announce(lab, first_shown(dataset.training, size_px, mode), warnings)
    return dataset


def input_of(model: "Classifier | Ensemble") -> tuple[int, InputMode]:
    """The size in pixels and the mode in which it shows an image."""
    if isinstance(model, Classifier):
        return model.geometry.input_px, model.input_mode
    if isinstance(optics := model.members[0].optics, WindowedModel):
        return input_of(optics.model)
    return optics.layout.image_px, "grey"


def looks_trained_on(model: "Classifier | Ensemble", images: LabelledImages) -> Looks | None:
    """None for an imported model, and for an older one whose images are not at hand."""
    data = model.history.get("data", {})
    if "looks" in data or "source" not in data:
        return data.get("looks")
    if (source := data["source"]) != images.source and not needs_fetching(source):
        with suppress(LabctlError, OSError):
            return looks_of(load_dataset(source, model.labels, input_of(model)[0]).training)
    return None


def first_shown(images: LabelledImages, size_px: int, mode: InputMode) -> list[InputShown]:
    """The first few images, as the SLM shows them."""
    some = images[:_SHOWN]
    inputs = some.binary(size_px) * np.uint8(255) if mode == "binary" else some.grey(size_px)
    return [
        InputShown(index, some.labels[known], one)
        for index, (known, one) in enumerate(zip(some.classes, inputs, strict=True))
    ]


def announce(lab: Lab, shown: list[InputShown], warnings: list[str]) -> None:
    """Display them now, and put them at the head of the job's records."""
    events: list[Event] = [*shown, *(Notice(text, warning=True) for text in warnings)]
    for event in events:
        lab.display.display(event)
    notices = [event for event in lab.runner.preface if isinstance(event, Notice)]
    lab.runner.preface = [*notices, *events]

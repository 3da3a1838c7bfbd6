"""The figure that a notebook shows for each kind of value."""

from functools import singledispatch

import numpy as np

from labctl.attacks.routine import AttackResult
from labctl.data import Dataset, LabelledImages
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import ClassifierBase
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.scores import Comparison, Scores
from labctl.reports.calibration_figures import CURVES, curve, curve_chart
from labctl.reports.charts import Drawing, Panels, grey_picture
from labctl.reports.ensemble_figures import filters
from labctl.reports.experiment_figures import confusion

_MOST_ROWS, _IMAGES_IN_A_ROW = 4, 10


@singledispatch
def portrait(value: object) -> Drawing:
    """One figure that says what the value holds."""
    raise NotImplementedError(f"There is no figure for a {type(value).__name__}.")


@portrait.register
def _masks(model: ClassifierBase) -> Drawing:
    members = model.members[:_MOST_ROWS]  # type: ignore[attr-defined]
    rows = [
        [
            grey_picture(f"Layer {n}" if len(members) == 1 else f"Member {m}, layer {n}", mask)
            for n, mask in enumerate(member.model.masks, 1)
        ]
        for m, member in enumerate(members, 1)
    ]
    return Panels("Masks", rows, 2.2, caption="The masks, from grey 0 in black to 255 in white.")


@portrait.register
def _filters(ensemble: Ensemble) -> Drawing:
    return filters(
        [
            {"design": one.design.name, "fourier": one.design.fourier, "filter": one.passed}
            for one in ensemble.members
        ]
    )


@portrait.register
def _curves(calibration: Calibration) -> Drawing:
    pairs = list(zip(calibration.geometry.beam_path, calibration.responses, strict=True))
    charts = [
        curve_chart(quantity, [curve(plane.name, getattr(one, quantity)) for plane, one in pairs])
        for quantity in CURVES
    ]
    return Panels("Curves", [charts], caption="What each grey level does to the light.")


@portrait.register
def _images(images: LabelledImages) -> Drawing:
    return Panels("First images", [_first_images(images)], 0.8)


@portrait.register
def _both_splits(dataset: Dataset) -> Drawing:
    rows = [_first_images(dataset.training), _first_images(dataset.test)]
    return Panels(
        "First images", rows, 0.8, caption="Training images above, and test images below."
    )


@portrait.register
def _answers(scores: Scores) -> Drawing:
    return confusion("Answers", scores.confusion, _class_names(scores))


@portrait.register
def _answers_in_both_places(found: Comparison) -> Drawing:
    labels = found.labels or _class_names(found.model)
    places = {"In the model": found.model, "On the bench": found.bench}
    tables = [confusion(place, one.confusion, labels) for place, one in places.items() if one]
    return Panels("Answers", [tables])


@portrait.register
def _answers_under_attack(found: AttackResult) -> Drawing:
    sets = {
        "Clean": found.clean,
        "Attacked": found.attacked,
        "Random control": found.random_control,
    }
    tables = [confusion(name, one.measured.confusion, one.labels) for name, one in sets.items()]
    place = "in the model" if found.clean.bench is None else "on the bench"
    return Panels("Answers under attack", [tables], caption=f"The answers {place}.")


def _first_images(images: LabelledImages) -> list[Drawing | None]:
    some = images.first(_IMAGES_IN_A_ROW)
    pairs = zip(np.take(some.labels, some.classes).tolist(), some.pixels, strict=True)
    pictures: list[Drawing | None] = [grey_picture(*pair) for pair in pairs]
    return pictures + [None] * (_IMAGES_IN_A_ROW - len(pictures))


def _class_names(scores: Scores) -> list[str]:
    """Scores know only indices, and a bare number could be taken for a digit's label."""
    return [f"labels[{index}]" for index in range(scores.powers.shape[1])]

"""How two calibrations differ, and how two models do."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from labctl.core.intervals import wilson
from labctl.data import LabelledImages
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.differences import measured_curves, panel_differences
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.reports.calibration_figures import CURVES, curve, curve_chart
from labctl.reports.charts import Bars, Chart, Picture, Row
from labctl.reports.contrast import Contrast, differing_settings
from labctl.runs.record import to_json

_ORDER = ("first", "second")
_NOT_BOTH = {"amplitude": "amplitude", "phase_rad": "phase", "moved_px": "position"}


def compare_calibrations(first: Calibration, second: Calibration) -> Contrast:
    """Only what both have measured is compared. The remarks name the rest."""
    both, rows, left_out = (first, second), [], []
    planes = first.geometry.beam_path
    for plane, apart in zip(planes, panel_differences(first, second), strict=False):
        rows += [
            _row(plane.name, quantity, unit, difference=value)
            for quantity, unit, value in (
                ("amplitude curve, rms", "of the brightest", apart.amplitude),
                ("phase curve, rms", "rad", apart.phase_rad),
                ("distance moved", "px", apart.moved_px),
            )
            if value is not None
        ]
        if apart.phase_rad is not None:
            ranges = (np.ptp(one.responses[plane.index].phase_rad) for one in both)
            rows.append(_row(plane.name, "phase range", "rad", *ranges))
        if apart.moved_px is not None:
            rolls = (np.degrees(one.alignment.panels[plane.index].roll_rad) for one in both)
            gaps = (1e3 * one.alignment.gaps_m[plane.index] for one in both)
            rows += [_row(plane.name, "roll", "°", *rolls), _row(plane.name, "gap", "mm", *gaps)]
        if lacking := [word for key, word in _NOT_BOTH.items() if getattr(apart, key) is None]:
            left_out.append(f"{plane.name}'s {' and '.join(lacking)}")

    found = Contrast(drawings=list(_curve_charts(first, second)))
    found.tables["calibrations"] = [*rows, *_whole_bench(first, second)]
    found.tables["calibration_settings"] = _settings(*(one.summary() for one in both))
    found.sources = _sources("calibration", both)
    if left_out:
        found.remarks.append(f"Not measured in both, so not compared: {'; '.join(left_out)}.")
    if len(planes) != len(second.geometry.beam_path):
        found.remarks.append("They have different numbers of planes, so only the first are paired.")
    return found


def compare_models(first: Classifier, second: Classifier, test: LabelledImages | None) -> Contrast:
    """Their settings, their masks and, in the model, their answers to the same `test` images."""
    both, found = (first, second), Contrast()
    rows = found.tables["models"] = []
    summaries = (one.summary() | {"calibration": one.calibration.identity} for one in both)
    found.tables["model_settings"] = _settings(*summaries)
    found.sources = _sources("model", both)

    if test is not None:
        scores = [Scores(test.classes, Predictor(one).powers(one.inputs(test))) for one in both]
        shares = np.array([one.accuracy for one in scores])
        unlike = float(np.mean(scores[0].answers != scores[1].answers))
        part, ends = f"{len(test)} test images", wilson(shares, len(test))
        rows.append(_row(part, "accuracy", "share", *shares))
        for name, end in zip(("from", "to"), ends, strict=True):
            rows.append(_row(part, f"95 % interval {name}", "share", *end) | {"difference": None})
        rows.append(_row(part, "answers that differ", "share", difference=unlike))
        answers = zip(test.classes, *(one.answers for one in scores), strict=True)
        headings = ("label", "first_answer", "second_answer")
        found.details["model_answers"] = [
            {"image": index, **{k: test.labels[v] for k, v in zip(headings, three, strict=True)}}
            for index, three in enumerate(answers)
        ]
        names = [f"{place}: {_name(one)}" for place, one in zip(_ORDER, both, strict=True)]
        label, interval = "Accuracy in the model (%)", (100 * ends[0], 100 * ends[1])
        title, values = "Test accuracy of each model", {"": 100 * shares}
        caption = f"{title}, with 95 % intervals."
        found.drawings.append(Bars(title, names, label, values, {"": interval}, caption=caption))
        if len({one.history.get("data", {}).get("source") for one in both}) > 1:
            found.remarks.append(
                "The models were trained on data from different places, and both are tested on "
                f"the images of {test.source or 'the MNIST sample'}."
            )

    if not (isinstance(first, Model) and isinstance(second, Model)):
        found.remarks.append("An ensemble's masks are not compared.")
    elif [mask.shape for mask in first.masks] != [mask.shape for mask in second.masks]:
        found.remarks.append("The masks have different sizes, so they are not compared.")
    else:
        for layer, plane in enumerate(first.geometry.layers):
            apart_rad = _phase_apart(first, second, layer)
            rms_rad = float(np.sqrt(np.mean(apart_rad**2)))
            rows.append(_row(plane.name, "mask's phase, rms", "rad", difference=rms_rad))
            title = f"Mask difference on {plane.name}"
            label, axes = "Size of the difference (rad)", ("Column (px)", "Row (px)")
            found.drawings.append(Picture(title, np.abs(apart_rad), label, axis_labels=axes))
    return found


def _phase_apart(first: Model, second: Model, layer: int) -> Any:
    """Less the mean, since a phase that is common to a whole mask changes nothing."""
    one, other = (
        model.calibration.responses[layer + 1].phase_rad[model.masks[layer]]
        for model in (first, second)
    )
    turns = np.exp(1j * (other - one))
    return np.angle(turns * np.exp(-1j * np.angle(turns.sum())))


def _whole_bench(first: Calibration, second: Calibration) -> Iterator[Row]:
    both = (first, second)
    steps = set(first.provenance.steps) & set(second.provenance.steps)
    if "slm0-phase" in steps:
        phases = [one.encoding.phase_rad for one in both]
        shorter_way = {"difference": math.remainder(phases[1] - phases[0], math.tau)}
        yield _row("Input", "phase of bright against dark", "rad", *phases) | shorter_way
    if "align" in steps:
        moved_m = math.dist(*(one.alignment.camera.axis_m for one in both))
        yield _row("Camera", "distance moved", "mm", difference=1e3 * float(moved_m))
        yield _row("Camera", "roll", "°", *(np.degrees(x.alignment.camera.roll_rad) for x in both))
        yield _row("Beam", "diameter", "mm", *(1e3 * x.alignment.beam.diameter_m for x in both))
    if "fit" in steps and all(one.alignment.mismatch is not None for one in both):
        yield _row("Fit", "mismatch", "", *(one.alignment.mismatch for one in both))
    for optic in first.angles_deg:
        if optic in second.angles_deg:
            yield _row(optic, "angle", "°", *(one.angles_deg[optic] for one in both))


def _curve_charts(first: Calibration, second: Calibration) -> Iterator[Chart]:
    shared = measured_curves(first) & measured_curves(second)
    for quantity, (title, unit) in CURVES.items():
        curves, differences = [], []
        for plane in first.geometry.beam_path:
            if (plane.index, quantity) not in shared:
                continue
            one, other = (getattr(x.responses[plane.index], quantity) for x in (first, second))
            if quantity == "amplitude":
                one, other = one / one.max(), other / other.max()
            curves += [
                curve(f"{plane.name}, {place}", values, line=line, colour=plane.index)
                for place, values, line in zip(_ORDER, (one, other), ("-", "--"), strict=True)
            ]
            offset = np.mean(other - one) if quantity == "phase_rad" else 0
            differences.append(curve(plane.name, other - one - offset, colour=plane.index))
        if curves:
            yield curve_chart(quantity, curves)
            label = f"Second less first ({unit})"
            yield Chart(f"{title} differences", "Grey level", label, differences)


def _row(part: str, quantity: str, unit: str, *values: Any, difference: float | None = None) -> Row:
    """With two `values`, the difference is the second less the first."""
    pair: list[float | None] = [float(value) for value in values] or [None, None]
    difference = float(values[1] - values[0]) if values else difference
    cells = dict(zip(_ORDER, pair, strict=True)) | {"difference": difference}
    return {"part": part, "quantity": quantity, **cells, "unit": unit}


def _settings(first: object, second: object) -> list[Row]:
    return differing_settings(dict(zip(_ORDER, json.loads(to_json([first, second])), strict=True)))


def _name(one: Calibration | Classifier) -> str:
    return getattr(one, "name", "") or (one.path.stem if one.path else "")


def _sources(kind: str, both: tuple[Calibration | Classifier, ...]) -> list[str]:
    return [
        f"The {place} {kind}: {one.path or f'the one inside the {place} model'}"
        for place, one in zip(_ORDER, both, strict=True)
    ]

"""Comparing runs, calibrations or models."""

from collections.abc import Sequence
from pathlib import Path

from labctl.core import stamped
from labctl.core.errors import InputError, LabctlError
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.loading import load_classifier
from labctl.reports.contrast import Contrast
from labctl.reports.file_contrast import compare_calibrations, compare_models
from labctl.runs import Record
from labctl.workflows.input_checks import check_inputs
from labctl.workflows.jobs.compare import Compare
from labctl.workflows.lab import Lab
from labctl.workflows.records.run_contrast import compare_runs


def contrast_of(spec: Compare, lab: Lab | None = None) -> Contrast:
    """Two models bring their own calibrations, unless two others are given."""
    records, models, calibrations = _sorted_by_kind(spec.files)
    found = compare_runs(records) if records else Contrast()
    if len(models) == len(calibrations) == 1:
        calibrations.insert(0, models.pop().calibration)
    for count, kind in ((len(models), "models"), (len(calibrations), "calibrations")):
        if count not in (0, 2):
            raise InputError(f"Give two {kind} to compare, and not {count}.")
    if pair := calibrations or [model.calibration for model in models]:
        found |= compare_calibrations(*pair)
    if models:
        found |= _models(models[0], models[1], spec, lab or Lab())
    return found


def _sorted_by_kind(
    paths: Sequence[Path],
) -> tuple[list[Record], list[Classifier], list[Calibration]]:
    records, models, calibrations = [], [], []
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
        kind = stamped.kind_of(path)
        if kind in ("model", "ensemble") or (kind is None and path.suffix == ".model"):
            models.append(load_classifier(path))
        elif kind == "record" or (kind is None and path.suffix == ".h5"):
            records.append(Record(path))
        else:
            calibrations.append(Calibration.load(path))
    return records, models, calibrations


def _models(first: Classifier, second: Classifier, spec: Compare, lab: Lab) -> Contrast:
    test, why_not = None, "their labels differ."
    if first.labels == second.labels:
        try:
            images = first.dataset(spec.data).test
            check_inputs(lab, images := images.without(second.seen_with(images).used), first)
            test = images.first(spec.limit)
        except (LabctlError, OSError) as error:
            if spec.data is not None:
                raise
            why_not = f"their data is needed. {error}"
    found = compare_models(first, second, test)
    if test is None:
        found.remarks.append(f"The models' accuracies are not compared: {why_not}")
    else:
        found.remarks.extend(test.left_out_remarks())
    return found

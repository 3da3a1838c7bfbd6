"""Attacking a model, replaying an attack, and defending."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labctl import attacks
from labctl.attacks.job import read_mask
from labctl.attacks.replay import Replay, recorded_model, replay
from labctl.core.errors import InputError
from labctl.core.options.defence import DefenceSettings
from labctl.data import LabelledImages
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.classifier import Classifier
from labctl.models.loading import load_classifier
from labctl.models.model import Model
from labctl.runs import Record
from labctl.workflows.bench_use import measure_anywhere
from labctl.workflows.classifying import readout_figures
from labctl.workflows.inputs import check_inputs
from labctl.workflows.lab import Figures, Lab, workflow
from labctl.workflows.specs.attacks import (
    AttackModel,
    Certify,
    Defend,
    MeasureRobustness,
    ReplayAttack,
)
from labctl.workflows.specs.base import part_of

_FIGURES = ("mean_flips", "median_flips_to_fool", "mean_frames", "target_rate", "carry_over_rate")


@workflow
def attack_model(spec: AttackModel, lab: Lab) -> Figures:
    """Give the `clean_`, `attacked_` and `random_control_accuracy`, each with its `_interval`."""
    params = attacks.Attack(budget=spec.budget, **_inputs(spec, lab))
    found, where = measure_anywhere(
        lab, attacks.attack, params, spec.bench, params.model.calibration, spec.check_drift
    )
    figures: Figures = {}
    for name in ("clean", "attacked", "random_control"):
        scores = getattr(found, name).measured
        figures |= {f"{name}_accuracy": scores.accuracy, f"{name}_interval": scores.interval}
    figures["model_attacked_accuracy"] = found.attacked.model.accuracy
    figures |= {name: getattr(found, name) for name in _FIGURES}
    figures |= readout_figures(params.model, params.images)
    return figures | {"images": len(params.images)} | where


@workflow
def measure_robustness(spec: MeasureRobustness, lab: Lab) -> Figures:
    """Give the `points`, one for each budget, condition and place, and what is `certified`."""
    limit_s = spec.time_limit_s if spec.certify else None
    params = attacks.AttackCurve(budgets=spec.budgets, certify_s=limit_s, **_inputs(spec, lab))
    found, where = measure_anywhere(
        lab, attacks.attack_curve, params, spec.bench, params.model.calibration, spec.check_drift
    )
    keys = ("budget", "condition", "place", "mean_flips", "accuracy")
    points = [{k: getattr(p, k) for k in keys} | {"interval": (p.low, p.high)} for p in found]
    rows = Record(where["record"]).rows(attacks.CertifiedPoint)
    bounds = ("budget", "certified_accuracy", "attacked_accuracy")
    certified = [{key: row[key] for key in bounds} for row in rows]
    figures = {"points": points, "certified": certified, "images": len(params.images)}
    return figures | readout_figures(params.model, params.images) | where


@workflow
def certify(spec: Certify, lab: Lab) -> Figures:
    """Give the `clean_`, `certified_` and `attacked_accuracy`, and each image's `certified_flips`.

    With a bench, there is also the `estimated_bench_accuracy`, and its test with light.
    """
    limits: dict[str, Any] = {
        "time_limit_s": spec.time_limit_s,
        "margin_images": spec.margin_images,
    }
    params = attacks.Certification(budget=spec.budget, **limits, **_inputs(spec, lab))
    found, where = measure_anywhere(
        lab, attacks.certify, params, spec.bench, params.model.calibration, spec.check_drift
    )
    point, verdicts = found.point, [one.verdict for one in found.certificates]
    flips = [one.certified_flips for one in found.certificates]
    figures: Figures = {
        "clean_accuracy": (point.images - verdicts.count("wrong")) / point.images,
        "certified_accuracy": point.certified_accuracy,
        "certified_interval": point.certified_interval,
        "attacked_accuracy": point.attacked_accuracy,
        "undecided_images": verdicts.count("undecided"),
        "images": point.images,
        "budget": point.budget,
        "covers": "lighting and darkening pixels" if spec.erase else "lighting dark pixels only",
        "median_certified_flips": float(np.median(np.maximum(flips, 0))),
        "certified_flips": [count if count >= 0 else None for count in flips],
    }
    if (estimate := found.estimate) is not None:
        figures |= {
            "bench_margin": estimate.margin,
            "estimated_bench_accuracy": estimate.estimated_accuracy,
            "attacked_with_light": estimate.tested_images,
            "fooled_with_light": estimate.fooled_images,
        }
    return figures | readout_figures(params.model, params.images) | where


@workflow
def replay_attack(spec: ReplayAttack, lab: Lab) -> Figures:
    """Give the `accuracies` of the recorded sets of images, by condition."""
    record = Record(spec.record)
    if not (path := spec.model or recorded_model(record)["path"]):
        raise InputError("That record does not say where its model is. Name it with --model.")
    params = Replay(record, load_classifier(path))
    found, where = measure_anywhere(
        lab, replay, params, spec.bench, params.model.calibration, spec.check_drift
    )
    return {"accuracies": {name: one.accuracy for name, one in found.items()}} | where


@workflow
def defend(spec: Defend, lab: Lab) -> Figures:
    """Write the `model`, and give its clean `test_accuracy` beside the undefended one."""
    start = Model.load(spec.model)
    dataset = start.dataset(spec.data)
    check_inputs(lab, dataset.training, start)
    params = attacks.Defence(start, dataset.training, part_of(spec, DefenceSettings))
    defended = lab.runner.run(attacks.defend, None, params)
    defended = replace(defended, name=spec.name)
    defended.save(spec.out)
    before, after = (
        lab.runner.run(evaluate, None, Evaluation(one, dataset.test)) for one in (start, defended)
    )
    return {
        "test_accuracy": after.accuracy,
        "undefended_test_accuracy": before.accuracy,
        "validation_accuracy": defended.history["validation_accuracy"],
        "images": len(dataset.test),
        "model": spec.out,
    }


def attack_choices(
    spec: AttackModel | MeasureRobustness | Certify,
    model: Classifier,
    training: LabelledImages | None,
) -> dict[str, Any]:
    """`Attack`'s arguments, less the images and the budget."""
    mask = read_mask(spec.mask) if isinstance(spec.mask, Path) else spec.mask
    names = ("method", "seed", "target", "erase", "frames", "phase_rad", "keep_patterns")
    loaded = {
        "model": model,
        "training": training,
        "mask": None if mask is None else np.array(mask),
    }
    return loaded | {name: getattr(spec, name) for name in names if hasattr(spec, name)}


def _inputs(spec: AttackModel | MeasureRobustness | Certify, lab: Lab) -> dict[str, Any]:
    model = load_classifier(spec.model)
    dataset = model.dataset(spec.data)
    check_inputs(lab, dataset.test, model)
    return attack_choices(spec, model, dataset.training) | {"images": dataset.test[: spec.limit]}

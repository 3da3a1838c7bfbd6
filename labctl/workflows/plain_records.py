"""The spec behind a record that holds none: one of labctl 0.1, or one that a script ran."""

from typing import Any

from labctl.core.errors import InputError
from labctl.runs import Record
from labctl.workflows.specs import attacks, benches, ensembles, models
from labctl.workflows.specs.base import Spec

_CALIBRATION_STEPS = {
    "search_angles": "angles",
    "calibrate_amplitude": "amplitude",
    "calibrate_input_phase": "slm0-phase",
    "calibrate_phase": "phase",
    "calibrate_in_place": "in-place",
    "cross_check": "cross-check",
    "align": "align",
    "fit_model": "fit",
}
_SPECS: dict[str, type[Spec]] = {
    "evaluate": models.Evaluate,
    "deploy": models.Deploy,
    "train": models.Train,
    "attack": attacks.AttackModel,
    "attack_curve": attacks.MeasureRobustness,
    "replay": attacks.ReplayAttack,
    "defend": attacks.Defend,
    "evaluate_ensemble": ensembles.EvaluateEnsemble,
    "diagnose": benches.RunDoctor,
    "check_drift": benches.CheckDrift,
    **dict.fromkeys(_CALIBRATION_STEPS, benches.Calibrate),
}


def spec_from_parameters(record: Record) -> Spec:
    if (kind := _SPECS.get(record.routine)) is None:
        raise InputError(
            f"{record.path} does not say which job made it. Run that command or script again; "
            "a routine of your own goes on with Runner.resume."
        )
    given = record.header["parameters"]
    given = {"model": given} if kind is models.Deploy else given
    values: dict[str, Any] = given | given.get("settings", {}) | given.get("sweep", {})
    values |= {"bench": record.header.get("bench"), "out": record.path.with_suffix(".model")}
    if images := given.get("images"):
        values |= {"data": images["source"], "labels": images["labels"], "limit": images["images"]}
    if kind is benches.Calibrate:
        # The steps before a failed one were kept beside its record.
        kept = record.path.with_suffix(".calibration")
        unfinished = record.status != "completed" and kept.exists()
        values["start"] = kept if unfinished else values.pop("calibration")["path"]
        values["steps"] = [_CALIBRATION_STEPS[record.routine]]
        values["out"] = record.path.with_suffix(".new.calibration")
    values["curves"] = values.get("calibration")
    values = {name: value for name, value in values.items() if name in kind.model_fields}
    for name, summary in values.items():
        if isinstance(summary, dict) and "path" in summary:
            if not summary["path"]:
                raise InputError(f"That run's {name} was never saved, so it cannot be run again.")
            values[name] = summary["path"]
    return kind.parse(values, str(record.path))

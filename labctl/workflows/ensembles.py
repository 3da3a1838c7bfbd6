"""Training a pool, pruning it to an ensemble, improving that, and testing it."""

from collections.abc import Callable
from typing import Any

from labctl import ensembles
from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.options.ensembles import BENCH_TUNING, TUNING, PruningSettings, Schedule
from labctl.data import load_dataset
from labctl.ensembles import Ensemble
from labctl.ensembles.pool import PRESETS, preset_path
from labctl.workflows.bench_use import measure_anywhere
from labctl.workflows.inputs import check_data, check_inputs
from labctl.workflows.lab import Figures, Lab, workflow
from labctl.workflows.specs.base import part_of
from labctl.workflows.specs.ensembles import (
    EvaluateEnsemble,
    PruneEnsemble,
    TrainPool,
    TuneEnsemble,
    WritePoolFile,
)
from labctl.workflows.training import calibration_for


@workflow
def write_pool_file(spec: WritePoolFile, lab: Lab) -> Figures:
    """Write the `pool_file`."""
    if spec.preset not in PRESETS:
        raise InputError(f"There is no preset '{spec.preset}'. Choose one of {', '.join(PRESETS)}.")
    with files.replacing(spec.out) as scratch:
        scratch.write_bytes(preset_path(spec.preset).read_bytes())
    return {"pool_file": spec.out}


@workflow
def train_pool(spec: TrainPool, lab: Lab) -> Figures:
    """Give the number of `members`, and the accuracies of the one that validation prefers."""
    pool = ensembles.Pool.load(spec.pool)
    calibration = calibration_for(spec.curves, spec.geometry, lab) if spec.curves else None
    size_px = calibration.geometry.input_px if calibration else pool.network.image_px
    splits = ensembles.Splits.of(load_dataset(spec.data, spec.labels, size_px))
    mode = pool.bench.input_mode if pool.bench else "grey"
    check_data(lab, splits.training, splits.test, size_px, mode)
    context = ensembles.PoolContext(pool, splits, calibration, spec.device)
    params = ensembles.PoolTraining(context, spec.out, spec.workers, spec.scheduler)
    members = lab.runner.run(ensembles.train_pool, None, params)
    best = max(members, key=lambda member: member.validation_accuracy)
    return {
        "members": len(members),
        "best_member": f"{best.name} ({best.design})",
        "validation_accuracy": best.validation_accuracy,
        "test_accuracy": best.test_accuracy,
        "training_seconds": sum(member.seconds for member in members),
        "pool": spec.out,
    }


@workflow
def prune_ensemble(spec: PruneEnsemble, lab: Lab) -> Figures:
    """Give the chosen `members`, their `weights` (member, label), and their accuracies."""
    settings = part_of(spec, PruningSettings)
    if spec.scores.is_dir():
        job = ensembles.PoolPruning(spec.scores, settings, spec.draws)
        ensemble = lab.runner.run(ensembles.prune_pool, None, job)
        if spec.out is not None:
            ensemble.save(spec.out)
        weights = ensemble.weights.astype(float).tolist()
        return _last_stage(ensemble) | {"ensemble": spec.out, "weights": weights}
    if spec.out is not None:
        raise InputError("Scores alone hold no networks, so --out needs a pool's folder.")
    params = ensembles.Pruning(ensembles.ScoreTable.load(spec.scores), settings, spec.draws)
    found = lab.runner.run(ensembles.prune, None, params)
    return vars(found) | {"members": found.members.tolist(), "weights": found.weights.tolist()}


@workflow
def tune_ensemble(spec: TuneEnsemble, lab: Lab) -> Figures:
    """Write the `ensemble`, and give its `validation_accuracy` and `test_accuracy`."""
    return _train(
        spec,
        lab,
        ensembles.tune_together,
        (TUNING, BENCH_TUNING),
        checkpoint=spec.checkpoint,
    )


@workflow
def evaluate_ensemble(spec: EvaluateEnsemble, lab: Lab) -> Figures:
    """Give the ensemble's `accuracy`, and each member's `alone`.

    With `photons`, those have shot noise, and `noiseless_accuracy` is given too.
    """
    ensemble = Ensemble.load(spec.ensemble)
    calibration = ensemble.for_the_bench().calibration if spec.bench else None
    check_inputs(lab, images := ensemble.splits(spec.data).test, ensemble)
    images = images[: spec.limit]
    params = ensembles.EnsembleEvaluation(ensemble, images, spec.device, spec.photons, spec.seed)
    found, where = measure_anywhere(
        lab, ensembles.evaluate_ensemble, params, spec.bench, calibration, spec.check_drift
    )
    alone = {f"member {index}": one.accuracy for index, one in enumerate(found.alone)}
    figures: Figures = {"accuracy": found.together.accuracy, "alone": alone, "images": len(images)}
    if found.without_noise is not None:
        figures |= {"photons": spec.photons, "noiseless_accuracy": found.without_noise.accuracy}
    return figures | where


def _train(
    spec: TuneEnsemble,
    lab: Lab,
    routine: Callable[..., Ensemble],
    usual: tuple[Schedule, Schedule],
    **more: Any,
) -> Figures:
    """The `usual` schedules are for the paper's networks, and for members for the bench."""
    given = spec.model_dump(include=set(Schedule.model_fields), exclude_none=True)
    start = Ensemble.load(spec.ensemble)
    choices: dict[str, Any] = more | {"device": spec.device, "seed": spec.seed}
    params = ensembles.EnsembleTuning(
        start, start.splits(spec.data), usual[start.is_for_the_bench].replace(**given), **choices
    )
    check_inputs(lab, params.splits.training, start)
    ensemble = lab.runner.run(routine, None, params)
    ensemble.save(spec.out)
    return _last_stage(ensemble) | {"ensemble": spec.out}


def _last_stage(ensemble: Ensemble) -> Figures:
    stage = ensemble.history["stages"][-1]
    return {key: value for key, value in stage.items() if key not in ("at", "settings")}

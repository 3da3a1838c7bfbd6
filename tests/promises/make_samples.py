"""Stores a small file of each kind, for a new format version. Earlier versions' are never remade.

python -m tests.promises.make_samples tests/promises/version-N.zip
"""

import contextlib
import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import labctl
from labctl import attacks, ensembles
from labctl.bench import save_bench_config
from labctl.ensembles.assembly import account_of
from tests.ensembles.tiny import write_pool
from tests.support import true_curves

GEOMETRY = labctl.Geometry(
    gaps_m=(0.06,) * 4, beam_diameter_m=1e-3, input_px=20, window_px=40, detector_px=4
)


def facts():
    """Read from the files in the present folder."""
    digits = labctl.load_dataset(None, [1, 2, 7]).test[:4]
    model, record = labctl.Model.load("sample.model"), labctl.Record("sample.h5")
    ensemble, calibration = (
        ensembles.Ensemble.load("sample.ensemble"),
        labctl.Calibration.load("sample.calibration"),
    )
    evaluation = ensembles.EnsembleEvaluation(ensemble, digits)
    pruned = ensembles.prune_pool(None, ensembles.PoolPruning(Path("pool")), labctl.RunContext())
    powers = labctl.Predictor(model).powers(model.inputs(digits))
    exact = {
        "bench": labctl.load_bench_config("bench.toml").geometry.model_dump(mode="json"),
        "calibration": [calibration.identity, calibration.provenance.steps],
        "model": [model.labels, model.history, model.calibration.identity],
        "record": [record.status, record.detail, {k: n for k, n in record.row_counts.items() if n}],
        "pool": [
            design.model_dump() for design in ensembles.Pool.load("pool.toml").designs().values()
        ],
        "ensemble": [ensemble.history, [event.accuracy for event in account_of(ensemble)]],
    }
    close = {
        "shares": powers / powers.sum(1, keepdims=True),
        "recorded": [row["powers"] / row["powers"].sum() for row in record.rows("Predicted")],
        "scores": ensembles.evaluate_ensemble(
            None, evaluation, labctl.RunContext()
        ).together.powers,
        "pool scores": pruned.members[0].test_scores[:4],
    }
    close = {key: np.ravel(values).tolist() for key, values in close.items()}
    return json.loads(json.dumps({"exact": exact, "close": close}))


def make():
    config, run = labctl.simulated_config(geometry=GEOMETRY), labctl.RunContext()
    digits, runner = labctl.load_dataset(None, [1, 2, 7]), labctl.Runner(".")
    save_bench_config(config, "bench.toml")
    with labctl.open_bench(config) as bench:
        true_curves(bench).save("sample.calibration")
        model = labctl.train(None, labctl.Training(digits.training, true_curves(bench)), run)
        model.save("sample.model")
    runner.run(attacks.attack, None, attacks.Attack(model, digits.test[:1], budget=20))
    runner.written[0].rename("sample.h5")
    context = ensembles.PoolContext(
        ensembles.Pool.load(write_pool(count=2)), ensembles.Splits.of(digits)
    )
    ensembles.train_pool(None, ensembles.PoolTraining(context, Path("pool")), run)
    ensembles.prune_pool(None, ensembles.PoolPruning(Path("pool")), run).save("sample.ensemble")
    Path("facts.json").write_text(json.dumps(facts()))


if __name__ == "__main__":
    target = Path(sys.argv[1]).absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        make()
        shutil.make_archive(str(target.with_suffix("")), "zip")

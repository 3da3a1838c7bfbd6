"""Runs every routine on a tiny simulated bench, and counts its headline again from its CSV files.

python -m tests.full_size.exported_headlines [FOLDER]

Given a FOLDER, the records and their figures stay there.
"""

import contextlib
import csv
import math
import sys
import tempfile
from pathlib import Path

import numpy as np

import labctl
from labctl import workflows as w
from labctl.attacks.study.comparison import NetworkComparison, compare_networks
from labctl.workflows.records.declared import headline_of
from labctl.workflows.records.exporting import export_record, export_tables
from tests.ensembles.tiny import write_pool
from tests.support import tiny_bench, tiny_config, true_curves


class Tables:
    """A folder of exported tables, read as any other program would read them."""

    def __init__(self, folder):
        self.folder = folder

    def rows(self, name, **wanted):
        (path,) = [one for one in self.folder.glob("*.csv") if one.stem.split("-")[-1] == name]
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row for row in csv.DictReader(file) if wanted.items() <= row.items()]

    def numbers(self, name, column, **wanted):
        return [float(row[column]) for row in self.rows(name, **wanted) if row[column]]

    def accuracy(self, name, **wanted):
        rows = self.rows(name, **wanted)
        answer = next(key for key in ("bench_answer", "model_answer", "answer") if key in rows[0])
        return np.mean([row[answer] == row["label"] for row in rows])

    def for_each_layer(self, name, column, reduce):
        layers = {row["plane"] for row in self.rows(name) if row["slm"] != "0"}
        return [reduce(self.numbers(name, column, plane=plane)) for plane in layers]


def _last_point(tables):
    point = [row for row in tables.rows("CurvePowers") if row["condition"] == "attacked"][-1]
    return tables.accuracy("CurvePowers", **{k: point[k] for k in ("budget", "condition", "place")})


def _transferred(tables):
    own = {"source": "optical", "victim": "optical"}
    budget = tables.rows("TransferredAnswers", **own)[0]["budget"]
    return tables.accuracy("TransferredAnswers", budget=budget, **own)


def _darkest(tables):
    amplitudes = tables.numbers("CurveFound", "amplitude", slm="0")
    return min(amplitudes) / max(amplitudes)


def _certified(tables):
    return np.mean([row["verdict"] == "certified" for row in tables.rows("Certificate")])


RECOUNTS = {
    "evaluate": lambda t: t.accuracy("predictions"),
    "evaluate_ensemble": lambda t: t.accuracy("predictions"),
    "attack": lambda t: t.accuracy("predictions", condition="attacked"),
    "replay": lambda t: t.accuracy("predictions", condition="attacked"),
    "attack_curve": _last_point,
    "certify": _certified,
    "compare_networks": _transferred,
    **dict.fromkeys(("train", "defend"), lambda t: t.accuracy("Answered", split="validation")),
    **dict.fromkeys(
        ("prune_pool", "tune_together"), lambda t: t.accuracy("Answered", split="test")
    ),
    "prune": lambda t: t.numbers("PruningRound", "test_accuracy", chosen="True")[0],
    "train_pool": lambda t: max(t.numbers("MemberTrained", "validation_accuracy")),
    "search_angles": lambda t: min(t.for_each_layer("AngleMerits", "phase_range_rad", max)),
    "calibrate_amplitude": _darkest,
    "calibrate_input_phase": lambda t: t.numbers("InputPhaseFound", "phase_rad")[-1],
    **dict.fromkeys(
        ("calibrate_phase", "calibrate_in_place"),
        lambda t: min(t.for_each_layer("CurveFound", "phase_rad", np.ptp)),
    ),
    "learn_temper": lambda t: np.max(t.numbers("TemperFound", "settle_s")),
    "cross_check": lambda t: np.nanmax(t.numbers("CurvesCompared", "phase_rad")),
    "align": lambda t: t.numbers("AlignmentFound", "uncertainty_px")[0],
    "fit_model": lambda t: t.numbers("AlignmentFound", "mismatch")[0],
    "check_drift": lambda t: max(t.numbers("DriftChecked", "moved_px")),
    "diagnose": lambda t: len(t.rows("Finding", status="fault")),
}


def quick_jobs():
    """They work in the present folder."""
    with tiny_bench() as bench:
        true_curves(bench).save("curves")
    on_bench = {"model": "model", "bench": tiny_config(), "limit": 4}
    yield w.Train(curves="curves", out="model", basis_steps=3, exact_steps=0, name="First")
    yield w.Evaluate(**on_bench)
    yield w.AttackModel(model="model", limit=9, budget=60)
    yield w.ReplayAttack(record=next(Path("runs").glob("*-attack-*.h5")))
    yield w.MeasureRobustness(model="model", limit=9, budgets=(0, 20))
    yield w.Calibrate(bench=tiny_config(), steps=["amplitude"], levels=9, out="amplitude")
    yield w.TrainPool(pool=write_pool(count=2, steps=2), out="pool", labels="1,2,7", workers=1)
    yield w.PruneEnsemble(scores="pool", out="ensemble")
    yield w.EvaluateEnsemble(ensemble="ensemble", limit=20)


def slow_jobs():
    bench = tiny_config("typical")
    on_bench = {"model": "model", "bench": tiny_config()}
    yield w.AttackModel(limit=3, budget=9, method="black-box", frames=3, **on_bench)
    yield w.MeasureRobustness(limit=3, budgets=(0, 20), **on_bench)
    yield w.Defend(model="model", out="defended", steps=2, budget=9)
    yield w.Certify(model="model", budget=5, limit=12)
    yield w.TuneEnsemble(ensemble="ensemble", out="together", steps=2)
    rng = np.random.default_rng(0)
    scores = {f"{part}_scores": rng.random((4, 30, 3)) for part in ("validation", "test")}
    np.savez("scores", validation_labels=np.arange(30) % 3, test_labels=np.arange(30) % 3, **scores)
    yield w.PruneEnsemble(scores="scores.npz")
    yield w.RunDoctor(bench=bench)
    steps = ["amplitude", "slm0-phase", "phase", "cross-check", "in-place", "align", "fit"]
    yield w.Calibrate(bench=bench, steps=steps, levels=17, out="whole")
    yield w.CheckDrift(bench=bench, calibration="whole")
    yield w.Calibrate(bench=bench, steps=["angles"], out="angles")


def recounted(path):
    """The record's routine, its headline, and that figure from its tables alone."""
    record, folder = labctl.Record(path), Path("tables", path.stem)
    export_tables(record, folder)
    return record.routine, headline_of(record), RECOUNTS[record.routine](Tables(folder))


def run(jobs):
    lab = w.Lab()
    for spec in jobs:
        w.run(spec, lab)
    return lab.runner.written


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir((*sys.argv[1:], scratch)[0]):
        records = run(quick_jobs()) + run(slow_jobs())
        model, runner = labctl.Model.load("model"), labctl.Runner("runs")
        digits = model.dataset()
        study = NetworkComparison(model, digits.test[:6], digits.training, steps=1)
        runner.run(compare_networks, None, study)
        found = [recounted(path) for path in records + runner.written]
        for path in (records + runner.written) * len(sys.argv[1:]):
            export_record(labctl.Record(path), Path("figures"), "png")
    equal = [math.isclose(headline.value, again, rel_tol=1e-12) for _, headline, again in found]
    for (routine, headline, again), same in zip(found, equal, strict=True):
        print(f"{routine:22} {headline!s:52} {again:<10.6g} {'equal' if same else 'DIFFERENT'}")
    missing = set(RECOUNTS) - {routine for routine, _, _ in found}
    sys.exit(f"Not run: {missing}" if missing else not all(equal))

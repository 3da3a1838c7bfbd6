from pathlib import Path

import numpy as np
import pytest

from labctl.ensembles import Pool
from tests.cli.helpers import as_json, write_bench
from tests.ensembles.tiny import BENCH, write_pool

DIGITS = ("--labels", "1,2,7", "--json")


def test_from_a_pool_to_a_tuned_ensemble(labctl):
    trained = labctl("ensemble", "train", write_pool(), "--out", "p", "--report", "p.html", *DIGITS)
    assert as_json(trained)["members"] == 4
    pruning = ("--max-size", 2, "--out", "a", "--report", "a.html", "--json")
    pruned = as_json(labctl("ensemble", "prune", "p", *pruning))
    assert len(pruned["members"]) == len(pruned["weights"]) <= 2 and len(pruned["baselines"]) == 3
    brief = ("--steps", 3, "--components", 16, "--json")
    tuned = as_json(labctl("ensemble", "tune", "a", "--out", "c", "--report", "c.html", *brief))
    assert tuned["size"] == pruned["size"]
    assert (
        as_json(labctl("ensemble", "evaluate", "c", "--json"))["accuracy"] == tuned["test_accuracy"]
    )
    figures = [Path(f"{name}.html").read_text(encoding="utf-8").count("<img") for name in "pac"]
    assert figures == [2, 5, 5]
    assert "run on no LC 2012 bench" in labctl("attack", "c").err


def test_an_ensemble_is_attacked_on_the_bench(labctl, small_model):
    small_model.calibration.save("curves")
    Path("pool.toml").write_text(BENCH)
    assert (
        "need its calibration"
        in labctl("ensemble", "train", "pool.toml", "--out", "p", *DIGITS).err
    )
    as_json(labctl("ensemble", "train", "pool.toml", "--out", "p", "--curves", "curves", *DIGITS))
    as_json(labctl("ensemble", "prune", "p", "--out", "e", "--json"))
    options = ("--bench", write_bench(), "--limit", 3, "--report", "e.html", "--json")
    found = as_json(labctl("attack", "e", "--method", "greedy", "--budget", 300, *options))
    assert found["clean_accuracy"] > 0.6 > found["attacked_accuracy"]


def test_anyones_scores_are_pruned(labctl):
    labels = np.arange(90) % 3
    scores = np.random.default_rng(0).normal(size=(4, 90, 3))
    scores[2] += 9 * np.eye(3)[labels]
    halves = {"validation": slice(60), "test": slice(60, None)}
    arrays = {f"{name}_scores": scores[:, half] for name, half in halves.items()}
    np.savez("s.npz", **arrays, **{f"{name}_labels": labels[half] for name, half in halves.items()})
    found = as_json(labctl("ensemble", "prune", "s.npz", "--max-size", 2, "--json"))
    assert (found["members"], found["validation_accuracy"], found["test_accuracy"]) == ([2], 1, 1)


@pytest.mark.parametrize("preset", ["desktop", "full", "paper", "bench"])
def test_a_preset_is_written_as_a_pool_file(labctl, preset):
    assert labctl("ensemble", "init", "--preset", preset, "--out", "mine.toml").code == 0
    assert Pool.load("mine.toml") == Pool.load(preset)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("prune nothing.npz", "no whole .npz file"),
        ("prune . --max-size 0", "'max_size' is 0"),
        ("prune . --min-size 20", "min_size is above max_size, which is 14"),
        ("prune .", "holds no pool"),
        ("train nothing.toml --out p", "cannot be read"),
        ("train pool.toml --out p", "do not fit"),
        ("train pool.toml --out p --labels 1,2 --device tpu", "'device' is 'tpu'"),
        ("tune pool.toml --out e", "not a labctl ensemble"),
    ],
)
def test_bad_input_changes_nothing(labctl, arguments, message):
    before = write_pool().read_bytes()
    result = labctl("ensemble", *arguments.split())
    assert result.code == 1 and message in result.err
    assert [path.read_bytes() for path in Path().iterdir()] == [before]

"""Designing for a bench that does not exist yet: train, export and import for any planes."""

import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from labctl import (
    Evaluation,
    Geometry,
    InputError,
    Model,
    PlaneOptions,
    Predictor,
    Training,
    TrainingSettings,
    ensembles,
    evaluate,
    train,
    workflows,
)
from labctl.attacks import Attack, attack
from labctl.bench import Bench, simulated_config
from labctl.measurement.diagnosis import identify_slms
from labctl.models.curve_tables import write_curves
from tests.ensembles.tiny import BENCH
from tests.support import TINY, TINY_FOLDED, sigmoid_response, tiny_bench, true_curves

_PASS = PlaneOptions(kind="phase", slm=1, neuron_px=4, incidence_deg=5)
LAYOUTS = {
    "one layer": TINY.replace(gaps_m=(0.08,) * 2),
    "six layers": TINY.replace(gaps_m=(0.06,) * 7),
    "a DMD, and two passes with unlike windows": Geometry(
        **TINY.model_dump(exclude={"gaps_m", "pitch_m", "panel_shape"}),
        gaps_m=(0.06,) * 3,
        pitch_m=8e-6,
        panel_shape=(300, 600),
        planes=(
            PlaneOptions(kind="dmd", pitch_m=7.56e-6, neuron_px=4),
            _PASS.replace(region=(0, 0, 300, 300), window_px=44),
            _PASS.replace(region=(0, 300, 300, 300)),
        ),
    ),
}


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_curves(sigmoid_response(), Path("curves.csv"))


def train_for(geometry, **choices):
    bench = simulated_config("ideal", 0, geometry)
    spec = workflows.Train(curves="curves.csv", geometry=bench, out="model", **choices)
    return workflows.run(spec)


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_layout_is_trained_exported_and_imported_again(name, digits):
    geometry = LAYOUTS[name]
    assert train_for(geometry, basis_steps=10, components=20)["test_accuracy"] > 0.88
    model = Model.load("model")
    assert [len(mask) for mask in model.masks] == [plane.window_px for plane in geometry.layers]

    workflows.run(workflows.ExportModel(model="model", out="out"))
    pictures = sorted(Path("out").glob("*.png"))
    assert [path.name for path in pictures] == [f"slm{n}.png" for n in range(1, geometry.slm_count)]
    for plane, mask in zip(geometry.layers, model.masks, strict=True):
        picture = cv2.imread(f"out/slm{plane.slm}.png", cv2.IMREAD_UNCHANGED)
        top, left, height, width = plane.region
        y, x, half = top + height // 2, left + width // 2, plane.window_px * plane.neuron_px // 2
        shown = picture[y - half : y + half, x - half : x + half]
        assert picture.shape == plane.panel_shape
        assert np.array_equal(shown, np.kron(mask, np.ones((plane.neuron_px,) * 2)))

    squares = [Path(f"{layer}.npy") for layer in range(len(model.masks))]
    for path, mask in zip(squares, model.masks, strict=True):
        np.save(path, mask)
    inputs = model.inputs(digits.test[:5])
    for masks in (pictures, squares):
        given = {"layout": "out/layout.json", "curves": ["curves.csv"], "out": "again"}
        workflows.run(workflows.ImportMasks(masks=masks, **given))
        again = Model.load("again")
        assert np.array_equal(again.levels, model.levels) and again.geometry == geometry
        assert np.allclose(*(Predictor(one).powers(inputs) for one in (again, model)), atol=0)


def test_masks_of_unlike_sizes_get_a_window_each():
    layout = {"labels": [1, 2], "detectors": [[0, 0, 4, 4], [0, 8, 4, 4]]}
    layout["geometry"] = {"gaps_m": [0.2] * 3, "input_px": 28}
    Path("layout.json").write_text(json.dumps(layout))
    for side in (40, 60):
        np.save(f"{side}.npy", np.full((side, side), side))
    given = {"layout": "layout.json", "curves": ["curves.csv"], "out": "model"}
    workflows.run(workflows.ImportMasks(masks=["40.npy", "60.npy"], **given))
    assert [(len(mask), mask.min()) for mask in Model.load("model").masks] == [(40, 40), (60, 60)]


@pytest.mark.parametrize(
    ("choice", "message"),
    [({"input_mode": "grey"}, "only two levels"), ({"propagator": "spectral"}, "of one size")],
)
def test_what_a_layout_cannot_do_is_refused(choice, message):
    with pytest.raises(InputError, match=message):
        train_for(LAYOUTS["a DMD, and two passes with unlike windows"], **choice)


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (TINY.replace(gaps_m=(0.08, 0.1)), r"has gaps_m = \(0.08, 0.1\)"),
        (TINY, "has layers = 3, but this was made for layers = 1"),
        (
            TINY.replace(gaps_m=(0.08,) * 2, planes=({}, {"incidence_deg": 10})),
            r"has incidence_deg = \[0.0, 10.0\]",
        ),
    ],
)
def test_a_model_is_refused_on_another_bench(other, message):
    train_for(LAYOUTS["one layer"], basis_steps=1, components=2)
    with pytest.raises(InputError, match=message):
        workflows.run(workflows.Evaluate(model="model", bench=simulated_config("ideal", 0, other)))


@pytest.mark.parametrize("cables", [(2, 0, 1), (0, 5, 2, 3, 4, 1)])
def test_the_screens_of_any_number_of_panels_are_told_apart(cables, run):
    plugged = tiny_bench(geometry=TINY.replace(gaps_m=(0.24 / len(cables),) * len(cables)))
    swapped = {f"slm{n}": plugged.devices[f"slm{place}"] for place, n in enumerate(cables)}
    with plugged:
        assert (
            identify_slms(Bench(plugged.config, plugged.devices | swapped), None, run).numbers
            == cables
        )


def test_a_folded_bench_runs_models_attacks_and_ensembles(digits, run):
    with tiny_bench(geometry=TINY_FOLDED) as bench:
        curves = true_curves(bench)
        model = train(
            None, Training(digits.training, curves, TrainingSettings(basis_steps=10)), run
        )
        found = attack(bench, Attack(model, digits.test[:15], "robust", 60), run)
        assert found.clean.bench.accuracy > 0.85 and found.attacked.bench.accuracy < 0.5

        Path("pool.toml").write_text(BENCH)
        pool = ensembles.Pool.load("pool.toml")
        context = ensembles.PoolContext(pool, ensembles.Splits.of(digits), curves)
        ensembles.train_pool(None, ensembles.PoolTraining(context, Path("pool")), run)
        together = ensembles.prune_pool(None, ensembles.PoolPruning(Path("pool")), run)
        both = evaluate(bench, Evaluation(together.for_the_bench(), digits.test[:15]), run)
    assert np.mean(both.model.answers == both.bench.answers) > 0.85

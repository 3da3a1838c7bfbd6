"""A model keeps what it was trained for, and runs only on the bench that it was made for."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from labctl import InputError, workflows as w
from labctl.bench import save_bench_config
from labctl.models.model import Model
from tests.cli.conftest import labctl as command  # noqa: F401
from tests.support import tiny_bench, tiny_config, true_curves

BRIEFLY = {"curves": "curves", "basis_steps": 4, "components": 8}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_bench_config(tiny_config("ideal", 3), "b.toml")
    with tiny_bench("ideal", 3) as bench:
        true_curves(bench).save("curves")


def test_training_on_keeps_the_recipe_even_after_an_export_and_an_import():
    w.run(
        w.Train(
            out="m",
            readout="linear",
            readout_detectors=4,
            input_mode="grey",
            grey_levels=4,
            **BRIEFLY,
        )
    )
    w.run(w.ExportModel(model="m", out="x"))
    masks = [f"x/slm{slm}.png" for slm in (1, 2, 3)]
    w.run(w.ImportMasks(masks=masks, layout="x/layout.json", curves=["curves"], out="i"))
    w.run(w.Train(out="n", start="i", **BRIEFLY))
    model = Model.load("n")
    assert (model.input_mode, model.readout.weights.shape) == ("grey", (3, 4))
    assert max(len(np.unique(mask)) for mask in model.masks) <= 4


@pytest.mark.parametrize(
    "option", ["--readout none", "--input-mode binary", "--grey-levels 8", "--differential"]
)
def test_prepare_refuses_an_option_that_goes_against_the_model(command, option):  # noqa: F811
    w.run(w.Train(out="m", readout="linear", readout_detectors=4, input_mode="grey", **BRIEFLY))
    result = command("prepare", "--bench", "b.toml", "--from", "m", "--out", "n", *option.split())
    assert result.code and f"Leave out {option.split()[0]}" in " ".join(result.err.split())
    assert not Path("n").exists()


def test_a_model_is_refused_on_another_bench_but_not_under_another_name():
    w.run(w.Train(out="m", **BRIEFLY))
    for spec in (w.Evaluate, w.AttackModel, w.Deploy):
        with pytest.raises(InputError, match='preset = "ideal" and seed = 3'):
            w.run(spec(model="m", bench=tiny_config()))
    found = w.run(
        w.Evaluate(model="m", bench=tiny_config("ideal", 3).replace(name="mine"), limit=3)
    )
    assert found["measured_in"] == "simulated bench"

    model = Model.load("m")
    real = model.calibration.provenance.replace(bench="mine", nature="real")
    replace(model, calibration=replace(model.calibration, provenance=real)).save("real")
    with pytest.raises(InputError, match="real bench 'mine', and this is the simulated"):
        w.run(w.Evaluate(model="real", bench=tiny_config().replace(name="mine")))

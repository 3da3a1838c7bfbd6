"""A grid of detectors with one trained layer behind it, wherever a model goes."""

import json
import threading

import numpy as np
import pytest
import torch

from labctl import (
    Calibration,
    Cancelled,
    InputError,
    Model,
    Predictor,
    RunContext,
    Runner,
    workflows,
)
from labctl.training import Training, TrainingSettings, train
from labctl.training.basis import detector_powers, quadratic_forms
from labctl.training.input_basis import InputBasis
from tests.support import TINY, sigmoid_response, tiny_bench, tiny_config, true_curves

CURVES = Calibration.from_response(sigmoid_response(), TINY)
QUICK = {"readout": "linear", "readout_detectors": 16, "basis_steps": 12, "components": 24}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("readout")


@pytest.fixture(scope="module")
def lab(folder):
    return workflows.Lab(Runner(folder / "runs"))


@pytest.fixture(scope="module")
def figures(folder, lab):
    with tiny_bench() as bench:
        true_curves(bench).save(folder / "curves")
    spec = workflows.Train(curves=folder / "curves", out=folder / "model", **QUICK)
    return workflows.run(spec, lab)


@pytest.fixture(scope="module")
def model(figures):
    return Model.load(figures["model"])


def test_training_reports_the_computers_share_of_the_work(figures, model, digits):
    assert figures["readout_multiply_adds"] == 3 * 16
    assert 0.5 < figures["untrained_optics_accuracy"] < figures["test_accuracy"]
    assert figures["test_accuracy"] > 0.94
    # The answer is the largest of a few weighted sums of the powers, with nothing more.
    powers = Predictor(model).detector_powers(model.inputs(digits.test))
    answers = (powers @ model.readout.weights.T).argmax(1)
    assert np.mean(answers == digits.test.classes) == figures["test_accuracy"]
    assert not np.ptp(model.with_untrained_optics().levels, axis=(1, 2)).any()


@pytest.mark.parametrize("labels", [2, 3, 10, 26, 47, 200])
def test_the_default_grid_keeps_to_a_thousand_multiply_adds(labels):
    assert 4 * labels <= labels * TrainingSettings(readout="linear").detector_count(labels) <= 1000


def test_it_reads_the_bench_as_the_model_says(model, lab):
    spec = workflows.Evaluate(
        model=model.path, bench=tiny_config(), limit=40, report=model.path.with_name("report.html")
    )
    found = workflows.run(spec, lab)
    assert found["accuracy"] >= found["model_accuracy"] - 0.03 > 0.88
    assert found["readout_multiply_adds"] == 48 and found["untrained_optics_accuracy"] > 0.5
    assert "48 multiply-adds" in spec.report.read_text("utf-8")


@pytest.mark.parametrize("method", ["greedy", "cfgsm"])
def test_it_can_be_attacked(model, lab, method):
    spec = workflows.AttackModel(model=model.path, method=method, budget=80, limit=12)
    found = workflows.run(spec, lab)
    assert found["attacked_accuracy"] < 0.5 < found["clean_accuracy"]


def test_it_survives_export_and_import(model, folder, lab):
    out = folder / "out"
    workflows.run(workflows.ExportModel(model=model.path, out=out), lab)
    assert np.shape(json.loads((out / "layout.json").read_text())["readout"]["weights"]) == (3, 16)
    given = {"layout": out / "layout.json", "curves": [folder / "curves"], "out": folder / "again"}
    workflows.run(workflows.ImportMasks(masks=sorted(out.glob("*.png")), **given), lab)
    again = Model.load(folder / "again")
    assert np.array_equal(again.readout.weights, model.readout.weights)
    assert np.array_equal(again.readout.untrained_weights, model.readout.untrained_weights)


def test_a_cancelled_training_resumes_to_the_very_same_weights(digits, tmp_path):
    settings = TrainingSettings(**QUICK | {"basis_steps": 2, "exact_steps": 2, "batch": 4})
    images, cancel = digits.training[:100], threading.Event()
    whole = train(None, Training(images, CURVES, settings), RunContext())
    job = Training(images, CURVES, settings, checkpoint=tmp_path / "state")
    with pytest.raises(Cancelled):
        train(
            None, job, RunContext([lambda e: getattr(e, "step", 0) == 3 and cancel.set()], cancel)
        )
    assert np.array_equal(train(None, job, RunContext()).readout.weights, whole.readout.weights)


def test_small_detectors_take_a_short_cut_to_the_same_powers_and_slopes(model, digits):
    basis = InputBasis(digits.training[:40], 12, torch.ones(28, 28), model)
    fields = torch.randn(12, 5, 4, dtype=torch.cfloat, generator=torch.Generator().manual_seed(0))
    wanted = detector_powers(quadratic_forms(fields.requires_grad_()), basis._coefficients)
    found = basis.powers(fields)
    assert torch.allclose(found, wanted, rtol=1e-3)
    slopes = [torch.autograd.grad(one.log().sum(), fields)[0] for one in (found, wanted)]
    assert (slopes[0] - slopes[1]).norm() < 1e-4 * slopes[1].norm()


def test_settings_that_do_not_go_together_are_refused(model, digits):
    with pytest.raises(InputError, match="Leave out differential"):
        Training(digits.training, CURVES, TrainingSettings(readout="linear", differential=True))
    with pytest.raises(InputError, match="has readout = linear, but this training has none"):
        Training(digits.training, model.calibration, start=model)

"""Warm starts, checkpoints, other inputs and detectors, and jobs that are refused."""

import dataclasses
import threading
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from labctl.core.errors import Cancelled, InputError
from labctl.data import load_dataset
from labctl.data.warps import warped
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.optics.response import Response
from labctl.runs import RunContext
from labctl.training import Training, TrainingSettings, TrainingStep, input_basis, train
from labctl.training.feasibility import choose_device
from tests.support import SMALL, of_type, sigmoid_response, small_bench

CURVES = Calibration.from_response(sigmoid_response(), SMALL)


@pytest.mark.parametrize(
    "choices", [{"differential": True}, {"input_mode": "grey"}], ids=lambda c: next(iter(c))
)
def test_an_option_survives_the_file_and_the_bench(small_model, digits, run, tmp_path, choices):
    settings = TrainingSettings(basis_steps=12, **choices)
    train(None, Training(digits.training, small_model.calibration, settings), run).save(
        tmp_path / "model"
    )
    model = Model.load(tmp_path / "model")
    assert all(getattr(model, key) == value for key, value in choices.items())
    with small_bench() as bench:
        found = evaluate(bench, Evaluation(model, digits.test[:24]), run)
    assert found.model.accuracy > 0.9
    assert np.mean(found.model.answers == found.bench.answers) > 0.9
    assert found.bench.powers.shape == (24, 3)


def test_a_phase_model_learns_and_no_bench_takes_an_ideal_one(digits, run):
    settings = TrainingSettings(basis_steps=12, input_mode="phase")
    tested = Evaluation(train(None, Training(digits.training, CURVES, settings), run), digits.test)
    assert evaluate(None, tested, run).accuracy > 0.85
    ideal = Evaluation(dataclasses.replace(tested.model, ideal_input=True), digits.test)
    with small_bench() as bench, pytest.raises(InputError, match="ideal phase input"):
        evaluate(bench, ideal, run)


def test_a_warm_start_carries_over_to_reversed_curves_and_new_wavefronts(small_model, digits, run):
    old = small_model.calibration
    reversed_curves = tuple(Response(r.amplitude[::-1], r.phase_rad[::-1]) for r in old.responses)
    panels = [pose.replace(wavefront_rad=(0, 0, 4, -4)) for pose in old.alignment.panels[1:]]
    new = old.with_steps(
        responses=(old.responses[0], *reversed_curves[1:]),
        alignment=old.alignment.replace(panels=(old.alignment.panels[0], *panels)),
    )
    untouched = TrainingSettings(basis_steps=1, learning_rate=1e-6)
    warm = train(None, Training(digits.training, new, untouched, start=small_model), run)
    only_reversed = dataclasses.replace(small_model, calibration=new, levels=~small_model.levels)

    def likeness(model):
        """Of the detectors' fields, for any input, to those before the change."""
        now, before = (Predictor(one).transfer.flatten() for one in (model, small_model))
        return abs(now.vdot(before)) / now.norm() / before.norm()

    # Short of 1: another phase brings another amplitude, and the curves lack some phases.
    assert likeness(warm) > 0.6 > 0.4 > likeness(only_reversed)


@pytest.mark.parametrize(("method", "stop_at"), [("fast", 2), ("fast", 4), ("gumbel", 3)])
def test_a_cancelled_run_resumes_to_the_very_same_masks(digits, events, tmp_path, method, stop_at):
    settings = TrainingSettings(
        method=method, basis_steps=3, components=6, exact_steps=2, batch=4, jitter_px=0.1
    )
    whole = train(None, Training(digits.training, CURVES, settings), RunContext())
    job, cancel = (
        Training(digits.training, CURVES, settings, checkpoint=tmp_path / "state"),
        threading.Event(),
    )
    with pytest.raises(Cancelled):
        train(
            None,
            job,
            RunContext([lambda e: getattr(e, "step", 0) == stop_at and cancel.set()], cancel),
        )
    resumed = train(None, job, RunContext([events.append]))
    assert [step.step for step in of_type(events, TrainingStep)] == list(range(stop_at + 1, 6))
    assert np.array_equal(resumed.levels, whole.levels)


def test_a_checkpoint_never_replaces_another_file(digits, tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match="not a labctl checkpoint"):
        Training(digits.training, CURVES, checkpoint=tmp_path / "notes")


def test_a_start_with_other_labels_is_refused(small_model):
    with pytest.raises(InputError, match="has labels = 1,2,7, but this training has 1,2"):
        Training(load_dataset(None, [1, 2]).training, small_model.calibration, start=small_model)


@pytest.mark.parametrize(
    ("propagator", "geometry", "reason"),
    [
        ("spectral", {"gaps_m": (0.14, 0.14, 0.3, 0.14)}, r"gap of 0.3 m: beyond 0.253 m"),
        ("aperture", {"gaps_m": (0.002, 0.14, 0.14, 0.14)}, "changes too fast"),
        ("aperture", {"pitch_m": 1e-6, "window_px": 760, "gaps_m": (0.002,) * 4}, "too steep"),
    ],
)
def test_a_geometry_that_cannot_be_sampled_is_refused(digits, propagator, geometry, reason):
    calibration = Calibration.from_response(sigmoid_response(), SMALL.replace(**geometry))
    with pytest.raises(InputError, match=reason):
        Training(digits.training, calibration, TrainingSettings(propagator=propagator))


def test_a_job_too_large_for_memory_is_refused_with_what_would_help(digits, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=7e8))
    calibration = Calibration.from_response(sigmoid_response())
    assert Training(digits.training, calibration).plan.basis_steps
    with pytest.raises(InputError, match=r"0\.7 GB is free\. Choose the fast method"):
        Training(digits.training, calibration, TrainingSettings(method="gumbel"))


def test_cuda_is_refused_where_there_is_none(digits, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="no CUDA device"):
        Training(digits.training, CURVES, TrainingSettings(device="cuda"))


def test_a_gpu_that_is_too_old_for_this_pytorch_is_passed_over(monkeypatch):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch, "ones", no_kernel)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match=r"too old \(CUDA error: no kernel image"):
        choose_device("cuda")


def test_warps_move_an_image_a_little_and_no_warp_only_resizes(digits):
    images = digits.training[:200]
    plain = images.grey(48).astype(float)
    still, moved = (warped(images, 48, s, np.random.default_rng(0)).grey(48) for s in (0, 1))
    assert np.abs(still - plain).mean() < 0.5
    likeness = [
        np.corrcoef(*pair)[0, 1]
        for pair in zip(*(x.reshape(200, -1) for x in (plain, moved)), strict=True)
    ]
    assert 0.6 < np.median(likeness) < 0.95


def test_warps_help_when_images_are_few(digits, run):
    few, found = digits.training[:24], []
    tested = warped(digits.test, SMALL.input_px, 1.5, np.random.default_rng(1))
    for warp in (0, 1.5):
        settings = TrainingSettings(basis_steps=10, components=20, warp=warp)
        model = train(None, Training(few, CURVES, settings), run)
        found.append(evaluate(None, Evaluation(model, tested), run).accuracy)
    assert found[1] > found[0] + 0.03


def test_whitening_lowers_the_loss_in_as_many_steps(run, events):
    digits, losses = load_dataset(None, range(5), SMALL.input_px).training, []
    for power in (0, 0.7):
        with mock.patch.object(TrainingSettings, "whitening", return_value=power):
            train(None, Training(digits, CURVES, TrainingSettings(basis_steps=10)), run)
        losses.append(of_type(events, TrainingStep)[-1].loss)
    assert losses[1] < 0.95 * losses[0]


def test_full_effort_warps_and_ends_with_exact_steps(digits, run, events):
    quick, full = TrainingSettings(), TrainingSettings(effort="full")
    assert (quick.warping, full.warping) == (0, 1)
    assert all(a > b for a, b in zip(full.plan(10)[:3], quick.plan(10)[:3], strict=True))
    short = full.replace(basis_steps=6, components=24, batch=40)
    model = train(None, Training(digits.training[:200], CURVES, short), run)
    assert [step.exact for step in of_type(events, TrainingStep)] == [False] * 6 + [True] * 8
    assert evaluate(None, Evaluation(model, digits.test), run).accuracy > 0.85
    assert model.history["settings"]["effort"] == "full"


@pytest.mark.parametrize("mode", ["binary", "grey"])
def test_a_warp_of_the_coefficients_is_that_of_the_images(digits, small_model, mode, monkeypatch):
    size, images = SMALL.input_px, digits.training[:240]
    shift = np.array([[[1.0, 0, 2], [0, 1, -1]]])
    monkeypatch.setattr(input_basis, "_WARPS", 1)
    monkeypatch.setattr(input_basis, "random_warps", lambda *_: shift)
    model = dataclasses.replace(small_model, input_mode=mode)
    basis = input_basis.InputBasis(images, 120, torch.ones(size, size), model, warp=1)
    found = basis.batch(torch.arange(240), np.random.default_rng(0)).to(basis.transmissions)
    found = torch.tensordot(found, basis.transmissions, 1).numpy()
    plain = model.input_transmissions(model.inputs(images))
    moved = np.roll(plain, (1, -2), (1, 2))

    def apart(wanted, which):
        return np.linalg.norm((found - wanted)[which]) / np.linalg.norm((moved - plain)[which])

    # The basis leaves some of every image out, so neither distance is zero.
    first, rest = slice(60), slice(60, None)
    assert apart(plain, first) < 0.6 * apart(moved, first)
    assert apart(moved, rest) < 0.6 * apart(plain, rest)

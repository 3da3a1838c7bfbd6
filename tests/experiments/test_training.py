import dataclasses
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.calibration import Calibration
from labctl.models.prediction import Predictor
from labctl.optics.bench_optics import BenchOptics, Detectors, Placement
from labctl.optics.response import Response
from labctl.runs import RunContext
from labctl.training import Training, TrainingSettings, TrainingStep, train
from labctl.training.adam import adam_step
from labctl.training.basis import Basis, detector_powers, quadratic_forms
from labctl.training.input_basis import InputBasis
from labctl.training.masks import GumbelLogits
from tests.support import SMALL, of_type, sigmoid_response

RAMP = np.linspace(0, 1, 256)
CURVES = {
    "falling": sigmoid_response(-5.5),
    "not monotonic": Response(0.7 + 0.3 * np.cos(5 * RAMP), 4 * np.sin(2.4 * RAMP) ** 2),
    "half a turn": sigmoid_response(np.pi),
    "two turns, in any unit": Response(np.full(256, 3e-4), 4 * np.pi * RAMP + 1),
}


def trained(digits, response, run, stop_early=None, **choices):
    calibration = Calibration.from_response(response, SMALL)
    settings = TrainingSettings(**{"basis_steps": 12, "exact_steps": 0, **choices})
    return train(
        None, Training(digits.training, calibration, settings, stop_early or threading.Event()), run
    )


def accuracy(model, digits):
    return evaluate(None, Evaluation(model, digits.test), RunContext()).accuracy


@pytest.mark.parametrize("curve", CURVES)
def test_any_panels_curves_can_be_trained(digits, run, curve):
    assert accuracy(trained(digits, CURVES[curve], run), digits) > 0.92


def test_gumbel_softmax_learns(digits, run):
    model = trained(digits, sigmoid_response(), run, method="gumbel", basis_steps=25)
    assert accuracy(model, digits) > 0.88


def test_exact_steps_alone_learn_with_the_papers_propagator(digits, run):
    choices = {"basis_steps": 0, "exact_steps": 25, "batch": 24, "propagator": "convolutional"}
    assert accuracy(trained(digits, sigmoid_response(), run, **choices), digits) > 0.85


def test_a_seed_fixes_the_result(digits, run):
    first, second, other = (
        trained(digits, sigmoid_response(), run, basis_steps=3, seed=seed).levels
        for seed in (1, 1, 2)
    )
    assert np.array_equal(first, second) and not np.array_equal(first, other)


def test_stopping_early_keeps_what_was_learnt(digits, events):
    stop_early = threading.Event()
    run = RunContext([events.append, lambda e: getattr(e, "step", 0) == 10 and stop_early.set()])
    model = trained(digits, sigmoid_response(), run, stop_early, basis_steps=100, exact_steps=5)
    assert len(of_type(events, TrainingStep)) == 10
    assert accuracy(model, digits) > 0.85


def gumbel_logits(side_px, rng):
    layer = SimpleNamespace(response=sigmoid_response(), phase_rad=torch.ones(side_px, side_px))
    return GumbelLogits([layer], rng)


def test_the_in_place_gumbel_gradient_equals_autograds():
    response, rng = sigmoid_response(), np.random.default_rng(0)
    masks, table = gumbel_logits(4, rng), response.transmission
    drawn, noisy = masks.sample(0), masks.noisy(0, 2).requires_grad_()
    assert np.array_equal(drawn[2], noisy.argmax(-1))
    gradient = torch.tensor(rng.normal(size=4) + 1j * rng.normal(size=4)).cfloat()
    (noisy.softmax(-1).cfloat() @ torch.tensor(table).cfloat()).backward(gradient)
    assert torch.allclose(masks.slope(0, 2, gradient), noisy.grad, atol=1e-6)


def test_pooled_gumbel_noise_samples_each_level_as_often_as_the_softmax_says():
    masks = gumbel_logits(100, np.random.default_rng(0))
    wanted = masks.state[0, 0, 0, 0].softmax(-1).numpy() @ sigmoid_response().transmission
    assert abs(sigmoid_response().transmission[masks.sample(0)].mean() - wanted) < 0.02


def test_our_adam_equals_pytorchs():
    state, theirs = torch.zeros(3, 50), torch.zeros(50, requires_grad=True)
    optimiser = torch.optim.Adam([theirs], lr=0.3, betas=(0.4, 0.8), eps=1e-12)
    for step, gradient in enumerate(np.random.default_rng(0).normal(0, 1e-4, (5, 50)), start=1):
        theirs.grad = torch.tensor(gradient).float()
        optimiser.step()
        adam_step(state, theirs.grad.clone(), 0.3, step, (0.4, 0.8))
    assert torch.allclose(state[0], theirs, atol=1e-5)


@pytest.mark.parametrize("mode", ["binary", "grey", "phase"])
def test_a_complete_basis_gives_the_exact_powers(small_model, digits, mode):
    small_model = dataclasses.replace(small_model, input_mode=mode)
    images, calibration = digits.training[:12], small_model.calibration
    network = BenchOptics(SMALL, Placement.of(calibration.alignment))
    basis = InputBasis(images, 12, network.illumination.abs(), small_model)
    masks = torch.tensor(small_model.transmissions()).cfloat()
    leaving = network.behind_layers(basis.transmissions, masks)
    found = basis.powers(Detectors(network, small_model.detectors)(leaving))
    wanted = Predictor(small_model).powers(small_model.inputs(images))
    assert np.allclose(found, wanted, rtol=2e-3, atol=0)


@pytest.mark.parametrize("dtype", [torch.double, torch.cdouble])
def test_quadratic_forms_give_the_powers_of_the_mixed_fields_and_pass_gradcheck(dtype):
    generator = torch.Generator().manual_seed(0)
    fields = torch.randn(3, 2, 5, dtype=torch.cdouble, generator=generator).requires_grad_()
    coefficients = torch.randn(6, 3, dtype=dtype, generator=generator)

    def powers(fields):
        return detector_powers(quadratic_forms(fields), coefficients)

    mixed = torch.tensordot(coefficients.cdouble(), fields, 1)
    assert torch.allclose(powers(fields), mixed.abs().square().sum(-1))
    assert torch.autograd.gradcheck(powers, fields)


def test_a_basis_is_the_same_in_any_thread_and_leaves_the_global_seed_alone():
    sample = torch.tensor(np.random.default_rng(0).normal(size=(200, 90)))

    def images(_):
        return Basis(sample.clone(), torch.ones(90), 5, rounds=1).images

    before = torch.get_rng_state()
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(images, range(6)))
    assert all(torch.equal(one, images(0)) for one in found)
    assert torch.equal(torch.get_rng_state(), before)

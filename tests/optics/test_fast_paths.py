"""Each fast path against the plain forward model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

from labctl.models.prediction import Predictor, optics_of
from labctl.optics.bench_optics import CPU, Detectors
from labctl.optics.cascade import Cascade
from labctl.optics.hops import ROLL_TOLERANCE, Grid, RolledHop, SeparableHop
from labctl.optics.kernels import Opening
from labctl.training.network import OpticalNetwork
from tests.support import random_model

ROLLED = {"axis_px": (3.3, -1.4), "roll_rad": 0.005, "wavefront_rad": (0, 0, 0.3)}
SHIFTED = {"axis_px": (0.4, -0.3)}


def noise(*shape, seed=0):
    return torch.randn(shape, dtype=torch.complex64, generator=torch.Generator().manual_seed(seed))


def error(found, wanted):
    return float((found - wanted).norm() / wanted.norm())


def plain_network(model):
    network = optics_of(model)
    return network, Detectors(network, model.detectors)


@pytest.mark.parametrize("roll_rad", [-0.014, 0.001, 0.0035])
@pytest.mark.parametrize("source_px", [100, 260])
def test_a_rolled_hops_few_products_stand_in_for_it(source_px, roll_rad):
    neurons = (1, 1), Opening(0.76)
    source = Grid(source_px, torch.tensor([0.2, -0.4]).double(), torch.tensor(0.0), *neurons)
    target = Grid(260, torch.tensor([-0.3, 0.1]).double(), torch.tensor(roll_rad), *neurons)
    plain = RolledHop(source, target, torch.tensor(114.7), torch.complex64)
    fast, field, weights = plain.as_convolution(CPU), noise(source_px, source_px), noise(260, 260)
    assert error(fast(field), plain(field)) < ROLL_TOLERANCE
    assert error(fast.back(weights), plain.back(weights)) < ROLL_TOLERANCE


@pytest.mark.parametrize(("sources", "targets"), [(260, 260), (257, 257), (254, 270), (100, 260)])
def test_a_convolution_equals_its_matrices_even_in_their_far_corners(sources, targets):
    distances = torch.arange(targets)[:, None] - torch.arange(sources)
    plain = SeparableHop(*noise(2, sources + targets)[:, distances])
    fast, field = plain.as_convolution(CPU), noise(2, sources, sources)
    weights = noise(2, targets, targets)
    assert error(fast(field), plain(field)) < 1e-5
    assert error(fast.back(weights), plain.back(weights)) < 1e-5


def path_of(model):
    network = OpticalNetwork.from_model(model)
    return network.paths.next(network.layers[0].phase_rad, training=False)


def gradients(model, inputs):
    masks = torch.tensor(model.transmissions()).cfloat().requires_grad_()
    path_of(model).sending(inputs)(masks.unbind())[:, 0].abs().square().sum().backward()
    return masks.grad


# The small model has 108 cells, so 130 inputs go through the transfer matrix.
@pytest.mark.parametrize(
    ("propagator", "pose", "count", "kept_bytes", "tolerance"),
    [
        ("aperture", SHIFTED, 7, 1e9, 1e-4),
        ("aperture", SHIFTED, 20, 2e6, 1e-4),
        ("aperture", SHIFTED, 130, 1e9, 1e-4),
        ("aperture", SHIFTED, 130, 2e6, 1e-4),
        ("aperture", ROLLED, 7, 1e9, 2 * ROLL_TOLERANCE),
        ("convolutional", {}, 7, 1e9, 1e-4),
        ("spectral", {}, 130, 1e9, 1e-4),
    ],
)
def test_a_steps_loss_and_gradient_equal_autograds(
    monkeypatch, propagator, pose, count, kept_bytes, tolerance
):
    monkeypatch.setattr("labctl.optics.passage.KEPT_BYTES", kept_bytes)
    model, inputs, weights = (
        random_model(propagator, **pose),
        noise(count, 48, 48).requires_grad_(),
        noise(count, 3, 36, seed=1),
    )
    masks = torch.tensor(model.transmissions()).cfloat().requires_grad_()

    def loss_of(fields):
        return (fields.abs().square() * weights.abs()).sum().log()

    network, detectors = plain_network(model)
    loss = loss_of(detectors(network.behind_layers(inputs, masks)))
    loss.backward()
    given = [one.detach().requires_grad_() for one in (inputs, masks)]
    found = loss_of(path_of(model).sending(given[0])(given[1].unbind()))
    found.backward()
    assert found.item() == pytest.approx(loss.item(), abs=tolerance)
    assert error(given[0].grad, inputs.grad) < tolerance
    assert max(error(given[1].grad[i], masks.grad[i]) for i in range(3)) < tolerance


@pytest.mark.parametrize("count", [7, 130])
def test_binary_images_give_the_step_that_their_transmissions_do(count):
    model, images, found = random_model(**SHIFTED), noise(count, 48, 48).real > 0.5, []
    for inputs in (images, torch.from_numpy(model.input_transmissions(images.numpy()))):
        found.append(gradients(model, inputs))
    assert error(*found) < 1e-5


@pytest.mark.parametrize("count", [20, 130])
def test_threads_give_the_gradient_that_one_thread_does(count):
    model, inputs, found = random_model(**ROLLED), noise(count, 48, 48), []
    usual = torch.get_num_threads()
    for threads in (1, 3):
        torch.set_num_threads(threads)
        try:
            found.append(gradients(model, inputs))
            with ThreadPoolExecutor(1) as later:
                assert later.submit(torch.get_num_threads).result() == threads
        finally:
            torch.set_num_threads(usual)
    assert error(*found) < 1e-5


@pytest.mark.parametrize(("pose", "tolerance"), [(SHIFTED, 1e-4), (ROLLED, 2 * ROLL_TOLERANCE)])
def test_the_fast_optics_have_the_plain_ones_fields_and_gradients(pose, tolerance):
    model, found = random_model(**pose), []
    network, detectors = plain_network(model)
    for optics in (network.fast(), network):
        # More fields than travel together, along two axes.
        inputs = noise(2, 4, 48, 48).requires_grad_()
        masks = torch.tensor(model.transmissions()).cfloat().requires_grad_()
        fields = detectors(optics.behind_layers(inputs, masks))
        fields.abs().square().sum().backward()
        found.append((fields.detach(), inputs.grad, masks.grad))
    assert max(error(*pair) for pair in zip(*found, strict=True)) < tolerance


@pytest.mark.parametrize("pose", [SHIFTED, ROLLED])
def test_rough_hops_lose_under_a_hundredth_of_the_power(pose):
    model, inputs = random_model(**pose), noise(2, 48, 48)
    masks, (network, detectors) = torch.tensor(model.transmissions()).cfloat(), plain_network(model)
    cells = [
        detectors(network.fast(rough=one).behind_layers(inputs, masks)) for one in (True, False)
    ]
    assert 0 < error(*cells) ** 2 < 0.01


@pytest.mark.parametrize("pose", [SHIFTED, ROLLED])
def test_nothing_is_left_behind_on_the_processor(pose):
    """The meta device computes nothing, but refuses to mix with the CPU, as a GPU does."""
    meta = torch.device("meta")
    cascade = Cascade(*plain_network(random_model(**pose)), meta)
    layers = noise(3, 104, 104).to(meta) * cascade.optics.aberrations
    cells = cascade.detectors(cascade.optics.behind_layers(noise(2, 48, 48).to(meta), layers))
    weights = cascade.input_weights(cascade.leaving(cascade.single_cells()[0], layers), layers)
    assert (cells.shape, cells.device) == ((2, 3, 36), meta)
    assert (weights.shape[1:], weights.device) == ((48, 48), meta)


def test_summing_over_edges_equals_the_plain_product(digits):
    predictor, images = Predictor(random_model()), digits.test[:20].binary(48)
    images[0], images[1], images[2, 0, 0], images[3, -1, -1] = False, True, True, True
    plain = predictor.fields(torch.from_numpy(images).float()).abs().square().sum(-1)
    assert np.allclose(predictor.powers(images), plain, rtol=1e-3, atol=0)

"""`OpticalNetwork`, as a researcher uses it."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

import labctl
from labctl import InputError, OpticalNetwork, Predictor
from labctl.optics.alignment import PanelPose
from tests.support import TINY, TINY_FOLDED, sigmoid_response

LABELS = [1, 2, 7]
# The tiny bench's three detectors have 48 cells, so 60 images go through the transfer matrix.
FEW_AND_MANY = [3, 60]


def calibration_of(geometry=TINY):
    calibration = labctl.Calibration.from_response(sigmoid_response(), geometry)
    panels = list(calibration.alignment.panels)
    panels[2] = PanelPose(axis_px=(0.3, -0.4), roll_rad=0.005, wavefront_rad=(0, 0, 0.3))
    return replace(calibration, alignment=calibration.alignment.replace(panels=panels))


def scrambled(geometry=TINY, **options):
    """With every grey level, and not only those that a phase snaps to."""
    model = OpticalNetwork(calibration_of(geometry), LABELS, seed=0, **options).to_model()
    levels = np.random.default_rng(0).integers(0, 256, model.levels.shape, np.uint8)
    return replace(model, levels=levels)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"input_mode": "grey", "differential": True},
        {"input_mode": "phase", "readout": "linear"},
        {"geometry": TINY_FOLDED},
        {"geometry": TINY.replace(planes=[{}, {"window_px": 40}, {}, {}])},
    ],
)
def test_it_agrees_with_the_predictor_and_gives_its_model_back(digits, options):
    model = scrambled(**options)
    network, images = OpticalNetwork.from_model(model, jitter_px=0.5).eval(), digits.test[:110]
    inputs, predictor = network.inputs(images), Predictor(model)
    wanted = predictor.powers(model.inputs(images))
    with torch.no_grad():
        for count in (3, 110):
            assert np.allclose(network(inputs[:count]), wanted[:count], rtol=2e-3, atol=0)
        picture, pattern = (
            network.picture(inputs[:1])[0],
            predictor.pattern(model.inputs(images)[0]),
        )
    assert np.allclose(picture, pattern, atol=0.02 * pattern.max())
    assert np.array_equal(network.levels(), model.levels) and network.to_model() is model


@pytest.mark.parametrize("count", FEW_AND_MANY)
@pytest.mark.parametrize("mode", ["binary", "grey"])
def test_the_inputs_gradient_passes_gradcheck(digits, mode, count):
    network = OpticalNetwork.from_model(scrambled(input_mode=mode)).double().eval()
    inputs = network.inputs(digits.test[:count]).requires_grad_()
    assert torch.autograd.gradcheck(lambda x: network(x).log(), inputs, fast_mode=True)


@pytest.mark.parametrize("count", FEW_AND_MANY)
def test_the_masks_gradient_passes_gradcheck_where_nothing_is_snapped(digits, count, monkeypatch):
    network = OpticalNetwork.from_model(scrambled()).double().eval()
    monkeypatch.setattr("labctl.training.layers.PhaseLayer.levels", lambda it, _: it.phase_rad)
    monkeypatch.setattr(
        "labctl.training.layers.PhaseLayer.showing",
        lambda _, rad: ((1j * rad.detach()).exp(), None),
    )
    inputs, phases = network.inputs(digits.test[:count]), tuple(network.parameters())
    assert torch.autograd.gradcheck(lambda *_: network(inputs).log(), phases, fast_mode=True)


def test_a_plain_loop_learns_and_its_model_loses_nothing(digits, run, tmp_path):
    network = OpticalNetwork(calibration_of(), LABELS, seed=0, grey_levels=8, readout="linear")
    inputs, classes = network.inputs(digits.training), torch.from_numpy(digits.training.classes)
    optimiser = torch.optim.Adam(network.parameters(), 0.2)
    for rows in torch.arange(720).remainder(len(inputs)).split(48):
        optimiser.zero_grad()
        functional.cross_entropy(network.logits(inputs[rows]), classes[rows]).backward()
        optimiser.step()
    network.to_model().save(tmp_path / "mine.model")
    model = labctl.Model.load(tmp_path / "mine.model")
    found = labctl.evaluate(None, labctl.Evaluation(model, model.dataset().test), run)
    with torch.inference_mode():
        figures = network.eval()(network.inputs(digits.test))
    assert found.accuracy > 0.85 and np.allclose(figures, found.model.powers, rtol=2e-3)
    assert len(np.unique(model.levels)) <= 8


def test_it_is_an_ordinary_module(digits):
    network = OpticalNetwork(calibration_of(), LABELS, jitter_px=0.3)
    whole = nn.Sequential(nn.Conv2d(1, 1, 3, padding=1), nn.Sigmoid(), network, nn.Linear(3, 2))
    inputs = network.inputs(digits.test[:4])[:, None]
    assert not torch.equal(network(inputs), network(inputs))
    with torch.inference_mode():
        before = whole.eval()(inputs)
    network.layers[0].requires_grad_(False)
    whole(inputs).sum().backward()
    assert whole[0].weight.grad.any() and network.layers[1].phase_rad.grad.any()
    assert network.layers[0].phase_rad.grad is None
    assert torch.equal(copy.deepcopy(whole)(inputs), before)

    trained = OpticalNetwork.from_model(scrambled()).eval()
    network.load_state_dict(trained.state_dict())
    assert torch.equal(network(inputs), trained(inputs))


@pytest.mark.parametrize("count", FEW_AND_MANY)
def test_nothing_is_left_behind_on_the_processor(digits, count, monkeypatch):
    """The meta device computes nothing, but refuses to mix with the CPU, as a GPU does."""
    monkeypatch.setattr(OpticalNetwork, "_checked", lambda _, inputs: inputs)
    network = OpticalNetwork(calibration_of(), LABELS, input_mode="grey", differential=True)
    inputs = network.to("meta").inputs(digits.test[: 2 * count]).requires_grad_()
    (network.logits(inputs).sum() + network.picture(inputs[:2]).sum()).backward()
    assert inputs.grad.is_meta and network.layers[0].phase_rad.grad.is_meta


def test_each_image_can_have_masks_of_its_own(digits):
    network = OpticalNetwork(calibration_of(), LABELS, seed=0).eval()
    inputs = network.inputs(digits.test[:2])
    added_rad = torch.rand(2, 3, 56, 56, generator=torch.Generator().manual_seed(0)) * 6
    found = network(inputs, added_rad.requires_grad_())[1]
    found.log().sum().backward()
    network.zero_grad()
    for layer, added in zip(network.layers, added_rad[1], strict=True):
        layer.phase_rad.data += added.detach()
    wanted = network(inputs)[1]
    wanted.log().sum().backward()
    assert torch.allclose(found, wanted, rtol=1e-3, atol=0)
    assert torch.allclose(added_rad.grad[1, 0], network.layers[0].phase_rad.grad, atol=1e-4)


def test_mistakes_are_named(digits):
    network = OpticalNetwork(calibration_of(), [7, 2, 1])
    with pytest.raises(InputError, match="in the order 1, 2, 7"):
        network.inputs(digits.test)
    with pytest.raises(InputError, match="from 0 to 255"):
        network(torch.eye(28)[None] * 255)
    with pytest.raises(InputError, match=r"shape \(image, 28, 28\)"):
        network(torch.zeros(2, 30, 30))
    with pytest.raises(InputError, match="input_mode"):
        OpticalNetwork(calibration_of(), LABELS, input_mode="gray")
    network.layers[1].phase_rad.data[0, 0] = torch.nan
    with pytest.raises(InputError, match="diverged"):
        network.to_model()


def test_its_model_knows_its_data_even_after_a_state_dict(digits, tmp_path):
    replace(digits, training=digits.training[:30], test=digits.test[:9]).save(tmp_path / "a.npz")
    own = labctl.load_dataset(tmp_path / "a.npz", LABELS)
    network, later = (OpticalNetwork(calibration_of(), LABELS, seed=seed) for seed in (0, 1))
    for images in (own.training, own.test):
        network.inputs(images)
    network.layers[0].phase_rad.data += 1
    assert len(network.to_model().dataset().test) == 9
    torch.save(network.state_dict(), tmp_path / "state.pt")
    later.load_state_dict(torch.load(tmp_path / "state.pt"))
    assert set(later.to_model().seen.learned) == set(own.training.hashes)

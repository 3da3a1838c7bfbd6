from dataclasses import replace

import numpy as np
import pytest
import torch

from labctl.models.calibration import Calibration
from labctl.models.export import export_model
from labctl.models.model import Model, lay_out_detectors
from labctl.models.prediction import Predictor
from labctl.optics.alignment import PanelPose
from labctl.optics.twin import Twin, mixed
from labctl.training.network import OpticalNetwork
from tests.support import TINY, sigmoid_response

PLAIN = Calibration.from_response(sigmoid_response(), TINY).with_steps("align", "fit")
BLANK = Twin.blank(TINY, PLAIN.alignment, (40, 40))
IMAGES = np.random.default_rng(1).random((3, 28, 28)) > 0.7


def model_with(twin):
    calibration = PLAIN.with_steps("twin", twin=twin)
    levels = np.random.default_rng(0).integers(0, 256, (3, 56, 56), np.uint8)
    return Model(levels, ("1", "2", "7"), lay_out_detectors(3, calibration), calibration)


def random_twin(*names):
    rng, changes = np.random.default_rng(2), {}
    for name in names or set(vars(BLANK)) - {"centres_px"}:
        if name == "haze":
            changes[name] = np.float32([[2, 0.2], [8, 0.2]])
            continue
        blank = getattr(BLANK, name)
        real, imaginary = rng.normal(0, 0.03 if "crosstalk" in name else 0.2, (2, *blank.shape))
        changes[name] = (real + 1j * imaginary if np.iscomplexobj(blank) else real).astype(
            blank.dtype
        )
    return replace(BLANK, **changes)


def powers_with(twin):
    return Predictor(model_with(twin)).detector_powers(IMAGES)


def test_a_blank_twin_changes_nothing():
    assert powers_with(BLANK) == pytest.approx(powers_with(None), rel=1e-3)


@pytest.mark.parametrize("name", sorted(set(vars(BLANK)) - {"centres_px"}))
def test_each_term_acts_alike_in_patterns_transfer_matrices_and_training(name):
    model = model_with(random_twin(name))
    predictor = Predictor(model)
    fast = predictor.detector_powers(IMAGES)
    assert fast != pytest.approx(powers_with(None), rel=5e-3)
    pattern = predictor.pattern(IMAGES[0])
    summed = [pattern[one.within(model.view)].sum() for one in model.detectors]
    # The haze from round a detector is summed over only some of those cells.
    assert fast[0] == pytest.approx(summed, rel=0.1 if name == "haze" else 2e-3)

    network = OpticalNetwork.from_model(model).eval()
    found = network.detector_powers(torch.from_numpy(IMAGES))
    assert found.detach().numpy() == pytest.approx(fast, rel=2e-3)


@pytest.mark.parametrize(
    ("dtype", "kernel_shape"), [(torch.float64, (2, 3, 3)), (torch.complex128, (3, 3))]
)
def test_crosstalk_has_the_right_gradient(dtype, kernel_shape):
    generator = torch.Generator().manual_seed(0)
    given = [
        torch.randn(one, dtype=dtype, generator=generator) for one in ((2, 2, 4, 3), kernel_shape)
    ]
    assert torch.autograd.gradcheck(mixed, [one.requires_grad_() for one in given])


def test_a_twin_is_stored_and_exported_and_counts_in_the_identity(tmp_path):
    model = model_with(random_twin())
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert loaded.calibration.identity == model.calibration.identity != PLAIN.identity
    assert model_with(None).calibration.identity == PLAIN.identity
    export_model(loaded, tmp_path / "out")
    with np.load(tmp_path / "out" / "twin.npz") as exported:
        assert np.array_equal(exported["screens"], model.calibration.twin.screens)


def test_dust_stays_on_its_panel_when_the_window_moves():
    screens = BLANK.screens.copy()
    screens[1, 20, 30] = -1
    places = []
    for axis_px in ((0.0, 0.0), (2.2, -3.0)):
        known = PLAIN
        for moment in ((0.0, 0.0), axis_px):
            panels = [
                PanelPose(),
                PanelPose(),
                PanelPose(axis_px=moment, flips=(True, False)),
                PanelPose(),
            ]
            twin = known.twin or replace(BLANK, screens=screens)
            known = known.with_steps(
                "twin", twin=twin, alignment=known.alignment.replace(panels=panels)
            )
        dust = (known.twin.screens[1] != 0).astype(np.uint8)
        places.append(np.argwhere(panels[2].place(dust, 0, TINY.panel_shape)).tolist())
    assert places[0] == places[1] != []


def test_a_twin_goes_with_the_fit_that_it_corrects():
    known = model_with(BLANK).calibration
    assert known.with_steps("cross-check").twin is BLANK
    assert len(known.for_geometry(TINY.replace(input_px=20)).twin.beam) == 20
    wider = known.for_geometry(TINY.replace(window_px=60))
    for outdated in (known.with_steps("fit"), known.with_steps("phase"), wider):
        assert outdated.twin is None and "twin" not in outdated.provenance.steps

"""The fit and the twin's learning must see the pictures that `Predictor` does."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from calibration.fitting.probes import Probe
from calibration.fitting.residuals import Residuals
from calibration.fitting.unknowns import values_of
from calibration.twin.frames import cells_seen, random_scenes
from calibration.twin.terms import TwinModel
from labctl.devices import CameraSpec
from labctl.models.calibration import Calibration
from labctl.models.prediction import Predictor, optics_of
from labctl.optics.alignment import Region
from labctl.optics.bench_optics import CameraStage
from labctl.optics.mismatch import mismatch
from labctl.optics.twin import Twin
from tests.support import TINY, sigmoid_response

# Its pixels are the cells, so a predicted pattern can stand for its frame.
SENSOR = CameraSpec((40, 40), TINY.cell_m[0])
PLAIN = Calibration.from_response(sigmoid_response(), TINY).with_steps("fit", sensor=SENSOR)


def scene_with(*names):
    """Random masks and inputs, on a bench whose twin has random values for those terms."""
    rng, twin = np.random.default_rng(0), Twin.blank(TINY, PLAIN.alignment, SENSOR.shape)
    for name in names:
        blank = getattr(twin, name)
        values = rng.normal(0, 0.03 if "crosstalk" in name else 0.5, blank.shape)
        twin = replace(twin, **{name: values.astype(blank.dtype)})
    return next(random_scenes(PLAIN.with_steps("twin", twin=twin), 4, rng))


def test_the_fit_applies_the_twins_camera_gains():
    scene = scene_with("gains")
    model, lit = scene.masks, scene.inputs[0]
    probe = Probe(lit.astype(np.uint8), model.levels, Predictor(model).pattern(lit))
    known, unknown = (Residuals([probe], one, SENSOR) for one in (model.calibration, PLAIN))
    values = values_of(PLAIN.alignment, PLAIN.encoding)
    ratios = known.images(values, [0])[0] / unknown.images(values, [0])[0]
    edge = (SENSOR.shape[0] - ratios.shape[1]) // 2
    gains = np.exp(model.calibration.twin.gains[edge:-edge, edge:-edge])
    assert ratios[0].numpy() == pytest.approx(gains, rel=1e-2)
    assert known.mismatch(values, [0]) < 1e-6 and unknown.mismatch(values, [0]) > 1e-3


def test_the_twins_terms_give_the_picture_that_the_stored_twin_does():
    scene = scene_with("beam", "screens", "depths", "input_crosstalk", "crosstalk", "gains")
    model, learner = scene.masks, TwinModel(scene.masks.calibration)
    found = learner.seen(learner.start(), learner.predict(learner.start(), scene)[0])
    optics, inputs = optics_of(model), torch.from_numpy(model.input_transmissions(scene.inputs))
    leaving = optics.behind_layers(inputs, torch.tensor(model.transmissions()).cfloat())
    wanted = CameraStage.over(optics, cells_seen(PLAIN), samples=2).picture(leaving)
    # The learner's hops are rough.
    assert (found - wanted).norm() < 0.02 * wanted.norm()


def test_a_haze_lowers_the_contrast_and_the_detectors_see_it_too():
    clear = scene_with()
    twin = replace(clear.masks.calibration.twin, haze=np.float32([[2, 0.2], [8, 0.2]]))
    regions, lit = (Region(-8, -8, 4, 4), Region(2, 0, 4, 4)), clear.inputs
    model = replace(clear.masks, labels=("a", "b"), detectors=regions)
    hazy = Predictor(replace(model, calibration=PLAIN.with_steps("twin", twin=twin)))
    patterns = np.array([hazy.pattern(one) for one in lit])
    assert patterns[0].std() < 0.85 * Predictor(model).pattern(lit[0]).std()
    sums = np.array([patterns[:, *one.within(model.view)].sum((1, 2)) for one in regions]).T
    assert hazy.powers(lit) == pytest.approx(sums, rel=0.1)
    assert (
        np.abs(hazy.powers(lit) - sums).sum()
        < np.abs(Predictor(model).powers(lit) - sums).sum() / 2
    )


def test_the_mismatch_is_one_less_the_correlation_of_amplitudes_at_any_power():
    one, other = np.random.default_rng(0).exponential(size=(2, 500))
    other += one
    amplitudes = [np.sqrt(picture + 0.05 * picture.mean()) for picture in (one, other)]
    found = mismatch(torch.tensor(one), 1e6 * torch.tensor(other))
    assert found.item() == pytest.approx(1 - np.corrcoef(amplitudes)[0, 1])

import dataclasses
import json

import cv2
import h5py
import numpy as np
import pytest
import torch

from labctl.core.errors import InputError
from labctl.models.calibration import Calibration, Provenance
from labctl.models.classifier_base import sensor_view
from labctl.models.export import export_model
from labctl.models.model import Model, lay_out_detectors
from labctl.models.prediction import Predictor
from labctl.optics.hops import ROLL_TOLERANCE
from tests.support import random_model, sigmoid_response


@pytest.mark.parametrize(
    ("propagator", "pose"),
    [
        ("aperture", {}),
        ("convolutional", {}),
        ("spectral", {}),
        ("aperture", {"axis_px": (3.3, -1.4), "roll_rad": 0.005, "wavefront_rad": (0, 0, 0.3)}),
    ],
)
def test_the_transfer_matrix_equals_direct_propagation(propagator, pose):
    model = random_model(propagator, **pose)
    image, predictor = np.random.default_rng(1).random((48, 48)) < 0.2, Predictor(model)
    direct = [predictor.pattern(image)[d.within(model.view)].sum() for d in model.detectors]
    tolerance = ROLL_TOLERANCE if pose else 1e-4
    assert predictor.powers(image[None])[0] == pytest.approx(direct, rel=tolerance, abs=0)


def test_a_kept_transfer_matrix_is_never_another_models():
    model = random_model()
    first = Predictor(model).transfer
    assert Predictor(dataclasses.replace(model, history={"new": 1})).transfer is first
    model.levels[1] = 0
    assert not torch.equal(Predictor(model).transfer, first)


def test_a_model_comes_back_whole(tmp_path):
    model = random_model(labels=("ü", "<b>", "07"), axis_px=(3.3, -1.4), flips=(True, False))
    model.save(tmp_path / "model")
    loaded = Model.load(tmp_path / "model")
    assert (loaded.labels, loaded.detectors) == (model.labels, model.detectors)
    assert loaded.calibration.identity == model.calibration.identity
    assert all(np.array_equal(loaded.frames()[slm], model.frames()[slm]) for slm in (1, 2, 3))


def test_a_newer_truncated_or_other_file_is_refused_in_words(tmp_path):
    model, path = random_model(), tmp_path / "file"
    model.calibration.save(path)
    with pytest.raises(InputError, match="not a labctl model, but a calibration"):
        Model.load(path)
    with pytest.raises(InputError, match="exists already"):
        model.calibration.save(path)
    model.save(path)
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] += 1
    with pytest.raises(InputError, match="Update labctl"):
        Model.load(path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged"):
        Model.load(path)


def test_export_centres_each_window_unless_it_is_aligned(tmp_path):
    model = random_model(axis_px=(3.3, -1.6), flips=(True, False))
    export_model(model, tmp_path)
    first, second = (cv2.imread(tmp_path / f"slm{i}.png", cv2.IMREAD_UNCHANGED) for i in (1, 2))
    assert (first.shape, first.dtype) == ((768, 1024), np.uint8)
    assert np.array_equal(first[332:436, 460:564], model.levels[0])
    assert np.array_equal(second[335:439, 458:562], model.levels[1][::-1])
    layout = json.loads((tmp_path / "layout.json").read_text())
    assert layout["labels"] == [1, 2, 7]
    assert layout["detectors"] == [[-3, -17, 6, 6], [-3, -3, 6, 6], [-3, 11, 6, 6]]


@pytest.mark.parametrize("count", [2, 3, 4, 10, 20])
def test_detectors_are_apart_and_on_the_sensor(count):
    calibration = Calibration.from_response(sigmoid_response())
    view = sensor_view(calibration)
    covered = np.zeros((view.height, view.width), int)
    for detector in lay_out_detectors(count, calibration):
        covered[detector.within(view)] += 1
    assert (covered.max(), covered.sum()) == (1, 100 * count)


def test_a_stale_or_foreign_calibration_is_doubted():
    made = Provenance(bench="east", nature="real", steps={"phase": "2020-01-01T00:00:00+00:00"})
    old = dataclasses.replace(random_model().calibration, provenance=made)
    assert ["stale: phase" in warning for warning in old.warnings()] == [True]
    assert old.with_steps("phase").warnings() == []

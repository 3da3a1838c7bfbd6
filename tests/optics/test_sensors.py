"""A calibration knows its camera's sensor, and a model is refused on another."""

import dataclasses

import pytest

from calibration.sweeps import blank_calibration
from labctl.core.errors import InputError
from labctl.devices import CameraSpec
from labctl.measurement.deployment import Deployment
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import sensor_view
from labctl.runs import RunContext
from tests.support import random_model, small_bench

LARGE = CameraSpec((1200, 1920), 5.86e-6)


def test_the_view_follows_the_sensor_and_the_identity_does_not(tmp_path):
    bare = random_model().calibration
    bare.for_camera(LARGE).save(tmp_path / "large.h5")
    large = Calibration.load(tmp_path / "large.h5")
    assert sensor_view(bare)[2:] == (104, 138)
    assert sensor_view(large)[2:] == (196, 312)
    assert large.identity == bare.identity


def test_another_camera_outdates_the_alignment_and_refuses_the_model():
    model = random_model()
    large = model.calibration.for_camera(LARGE).with_steps("phase", "align", "fit")
    with small_bench() as bench:
        assert blank_calibration(bench).sensor.shape == bench.camera.spec.shape
        assert list(large.for_camera(bench.camera.spec).provenance.steps) == ["phase"]
        with pytest.raises(InputError, match=r"made for one with 1920 × 1200 pixels of 5\.86 µm"):
            Deployment(bench, dataclasses.replace(model, calibration=large), RunContext([]))

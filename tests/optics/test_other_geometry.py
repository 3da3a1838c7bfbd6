"""Calibrations that share an identity, but not a geometry, must not pass for the same."""

from dataclasses import replace

import numpy as np
import pytest

from labctl import Record, Runner, TrainingSettings
from labctl.attacks import Attack, attack
from labctl.attacks.replay import Replay, replay
from labctl.data.splits import Splits
from labctl.ensembles.folder import PoolFolder
from labctl.ensembles.pool import Pool
from labctl.ensembles.pool_context import PoolContext
from labctl.models.ensembles.member import Member
from labctl.models.model import WindowedModel
from labctl.runs.events import Notice
from tests.support import SMALL, of_type, random_model


@pytest.fixture
def models():
    green = random_model()
    calibration = replace(green.calibration, geometry=SMALL.replace(wavelength_m=633e-9))
    assert calibration.identity == green.calibration.identity
    return green, replace(green, calibration=calibration)


def test_a_pool_does_not_grow_at_another_wavelength(models, digits, tmp_path):
    group = {"count": 2, "filters": ["square"], "encodings": ["binary"]}
    pool = Pool(bench=TrainingSettings(basis_steps=1), members=[group])
    green, red = (PoolContext(pool, Splits.of(digits), one.calibration) for one in models)
    folder, scores = PoolFolder(tmp_path), np.zeros((1, 3), np.float32)
    folder.begin(green, print)
    name, design = next(iter(pool.designs().items()))
    optics = WindowedModel(models[0], np.ones((48, 48), bool))
    Member(design, optics, scores, scores, 0.1, 1.0).save(folder.member_path(name))
    assert folder.stale(green) == {} and folder.stale(red) == {name: ["geometry"]}


def test_a_replay_at_another_wavelength_warns(models, digits, tmp_path, run, events):
    runner = Runner(tmp_path)
    runner.run(attack, None, Attack(models[0], digits.test[:2], budget=5))
    for warnings, model in enumerate(models):
        replay(None, Replay(Record(runner.written[0]), model), run)
        assert sum(notice.warning for notice in of_type(events, Notice)) == warnings

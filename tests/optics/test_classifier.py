import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from labctl import Predictor
from labctl.measurement.deployment import Deployment
from labctl.models.bench_ensemble import BenchEnsemble
from labctl.models.model import WindowedModel
from tests.support import random_model, small_bench


@pytest.fixture(scope="module")
def ensemble():
    model, left = random_model(), np.tile(np.arange(48) < 30, (48, 1))
    other = replace(model, levels=~model.levels)
    members = (WindowedModel(model, left), WindowedModel(other, left.T))
    return BenchEnsemble(members, np.ones((2, 3), np.float32), {})


def test_one_predictor_gives_each_member_of_an_ensemble_its_own_window(ensemble):
    images = np.zeros((2, 48, 48), bool)
    images[0, 10:40, 20:44] = images[1, 25:45, 5:15] = True
    alone = [Predictor(one.model).detector_powers(images * one.window) for one in ensemble.members]
    predictor = Predictor(ensemble)
    by_fields = (
        predictor.fields(torch.from_numpy(images).float()),
        predictor.fields_of(torch.from_numpy(ensemble.input_transmissions(images))),
    )
    for found in (
        predictor.detector_powers(images),
        *(f.abs().square().sum(-1) for f in by_fields),
    ):
        assert np.allclose(found, np.hstack(alone), rtol=1e-3, atol=0)
    assert predictor.transfer.shape == (48 * 48, 6, 36)
    assert ensemble.detector_names == ("1", "2", "7")


def test_a_first_reading_shows_each_member_once(ensemble, run):
    with small_bench() as bench:
        shown = []
        bench.slms[1].observer = lambda _, levels: shown.append(levels)
        reading = Deployment(bench, ensemble, run).read(np.ones((48, 48), bool))
        assert np.array_equal(shown, [one.model.frames()[1] for one in ensemble.members])
    assert reading.detector_powers.shape == (6,) and reading.powers.shape == (3,)


def test_loading_a_model_imports_none_of_the_ensembles_code(tmp_path):
    random_model().save(tmp_path / "model")
    script = (
        "import sys, labctl; print(*labctl.load_classifier(sys.argv[1]).labels, "
        "*(name for name in sys.modules if name.startswith('labctl') and '.ensembles' in name))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"])
    assert printed.split() == [b"1", b"2", b"7"]

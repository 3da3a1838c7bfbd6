import os

import hypothesis
import pytest

from labctl.data import load_dataset
from labctl.runs import RunContext
from tests.support import SMALL, small_bench, true_curves

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def events():
    return []


@pytest.fixture
def run(events):
    return RunContext([events.append])


@pytest.fixture(scope="session")
def digits():
    return load_dataset(None, [1, 2, 7], SMALL.input_px)


@pytest.fixture(scope="session")
def small_model(digits):
    """Trained for `small_bench()`."""
    from labctl.training import Training, TrainingSettings, train

    with small_bench() as bench:
        calibration = true_curves(bench)
    settings = TrainingSettings(basis_steps=16)
    return train(None, Training(digits.training, calibration, settings), RunContext())

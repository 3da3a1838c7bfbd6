import multiprocessing.util
import os
import tempfile

import hypothesis
import pytest

from labctl.data import load_dataset
from labctl.runs import RunContext
from tests.support import SMALL, small_bench, true_curves

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a module's fixture go to one worker, so that it is built only once."""
    for item in items:
        used = item._fixtureinfo.name2fixturedefs.values()
        if any(definitions[-1].scope == "module" for definitions in used):
            item.add_marker(pytest.mark.xdist_group(f"{item.path.parent.name}.{item.path.stem}"))


@pytest.fixture(scope="session", autouse=True)
def private_folders(tmp_path_factory):
    """Each worker has its own instrument locks and, on Linux, its own window settings."""
    # multiprocessing removes its own folder as Python exits, so that must not lie inside ours.
    multiprocessing.util.get_temp_dir()
    settings = tmp_path_factory.mktemp("settings")
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(tempfile, "tempdir", folder)
        patch.setenv("TMPDIR", folder)
        patch.setenv("XDG_CONFIG_HOME", str(settings))
        yield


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

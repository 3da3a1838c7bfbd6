"""The twin on frames that another twin made, so that what it should find is known."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from calibration.twin import learning
from calibration.twin.frames import cells_seen, random_scenes
from calibration.twin.routine import twin_from
from calibration.twin.terms import TwinModel
from labctl.models.calibration import Calibration
from labctl.optics.twin import Twin
from tests.support import TINY_FOLDED, sigmoid_response

FITTED = Calibration.from_response(sigmoid_response(), TINY_FOLDED).with_steps("align", "fit")
BLANK = Twin.blank(TINY_FOLDED, FITTED.alignment, cells_seen(FITTED)[2:])


@pytest.fixture(autouse=True)
def briefly(monkeypatch):
    monkeypatch.setattr(learning, "FREEDOMS", {"single neurons": 0.0})
    monkeypatch.setattr(learning, "_MOST_PASSES", 1)


def learned_from(twin, run):
    rng, truth = np.random.default_rng(0), TwinModel(FITTED.with_steps("twin", twin=twin))
    scenes = list(random_scenes(FITTED, 64, rng))
    with torch.no_grad():
        frames = np.array([truth.predict(truth.start(), scene)[0].numpy() for scene in scenes])
    noisy = frames * rng.normal(1, 0.1, frames.shape).astype(np.float32)
    return twin_from(FITTED, scenes, noisy, rng, run).twin


def test_dust_is_found_on_its_own_plane(run):
    screens = BLANK.screens.copy()
    screens[1, 24:28, 30:34] = -3
    found = learned_from(replace(BLANK, screens=screens), run).screens.real
    assert screens[np.unravel_index(found.argmin(), found.shape)] == -3


def test_nothing_is_learned_from_noise(run):
    assert learned_from(BLANK, run) is None

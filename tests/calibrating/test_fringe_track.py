import numpy as np
import pytest

from calibration.fringe_track import follow
from calibration.fringes import wrapped

GREYS = np.arange(0, 256, 4)


def doubts_about(phases_rad):
    noise_rad = np.random.default_rng(0).normal(0, 0.01, len(GREYS))
    return follow(GREYS, wrapped(phases_rad + noise_rad), np.arange(len(GREYS))).doubts


def test_frames_that_are_stuck_until_the_end_are_doubted():
    (doubt,) = doubts_about(4 * np.minimum(GREYS, 220) / 255)
    assert "abruptly at level 220" in doubt


@pytest.mark.parametrize("steepness", [3, 6, 10])
def test_a_curve_that_saturates_is_not(steepness):
    assert not doubts_about(3 * np.tanh(steepness * (GREYS / 255 - 0.5)))

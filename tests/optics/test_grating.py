"""The phase from a grating's first order, against the Fourier transform of its stripes."""

import numpy as np
import pytest

from labctl.core.errors import InputError
from labctl.optics.grating import phase_from_first_order

SHAPES = {
    "straight": lambda x: x,
    "bent": lambda x: x**1.8,
    "s": lambda x: (np.tanh(4 * x - 2) / np.tanh(2) + 1) / 2,
}


def error_rad(span_rad, shape="straight", step=5, noise=0.0, fixed=0, dimming=0.0, seed=0):
    greys = np.arange(0, 256.0, step)
    phases_rad, amplitudes = span_rad * SHAPES[shape](greys / 255), 1 - dimming * greys / 255
    swept = amplitudes * np.exp(1j * phases_rad)
    stripes = np.where(np.arange(16) < 8, swept[fixed], swept[:, None])
    powers = np.abs(np.fft.fft(stripes)[:, 1]) ** 2
    powers = powers / powers.max() + 0.1 + np.random.default_rng(seed).normal(0, noise, len(greys))
    return np.abs(phase_from_first_order(greys, 40 * powers, amplitudes) - phases_rad)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("span_rad", [4.0, 5.2, 6.2, 6.7, 8.5, 11.0])
def test_the_phase_is_followed_through_every_turn(span_rad, shape):
    assert error_rad(span_rad, shape).max() < 0.1


@pytest.mark.parametrize(
    "sweep", [{"step": 1}, {"step": 17}, {"fixed": -1}, {"dimming": 0.3}], ids=str
)
def test_other_sweeps_give_the_same_phase(sweep):
    assert error_rad(5.2, **sweep).max() < 0.03


@pytest.mark.parametrize("shape", SHAPES)
def test_noise_is_not_magnified_at_the_maximum(shape):
    # Inverting each reading would be off by 0.28 rad there.
    assert np.sqrt(np.mean(error_rad(5.2, shape, step=1, noise=0.02) ** 2)) < 0.15


@pytest.mark.parametrize(
    ("sweep", "message"),
    [
        ({"span_rad": 2.5}, "never clearly passes its maximum"),
        ({"span_rad": 2.5, "noise": 0.02, "step": 1}, "never clearly passes its maximum"),
        ({"span_rad": 5.2, "fixed": 25}, "not least at the first level or the last"),
        ({"span_rad": 5.2, "step": 51}, "8 grey levels or more"),
    ],
)
def test_a_sweep_that_cannot_give_the_phase_is_refused(sweep, message):
    with pytest.raises(InputError, match=message):
        error_rad(**sweep)

"""A panel's phase curve, from the power in the first order of a binary grating.

The stripes alternate between a fixed grey level and a swept one. With a phase φ between them, the
power goes as sin²(φ/2) above a floor: it is greatest at π, and least again at 2π. Inverting each
reading would magnify its noise there, so one smooth, rising curve is fitted to them all.
"""

import numpy as np
import scipy
from numpy.typing import NDArray

from labctl.core.errors import InputError

Array = NDArray[np.float64]

_FEWEST_LEVELS = 8
# A drifting laser can change the power by this share of its range, so less is no sign of a turn.
_DRIFT = 0.05
# The curve is tried with each of these numbers of cubic pieces.
_PIECES = (1, 2, 3, 5, 8, 13, 21)
_USE_FRINGES = "Measure the phase from fringes, with `labctl calibrate fit-fringes`."


def phase_from_first_order(greys: Array, powers: Array, amplitudes: Array) -> Array:
    """The phase in radians at these rising levels, from zero at the first.

    `amplitudes` are the panel's own at the same levels. The fixed level is the first or the last.
    """
    if len(greys) < _FEWEST_LEVELS or not np.ptp(powers):
        raise InputError(
            f"the phase needs a power that changes, at {_FEWEST_LEVELS} grey levels or more."
        )
    powers = (powers - powers.min()) / np.ptp(powers)
    # Fourth differences are nearly all noise. The median of their size is 5.6 times that noise.
    noise = float(np.median(np.abs(np.diff(powers, 4)))) / 5.6
    width = len(powers) / 64
    smooth = scipy.ndimage.gaussian_filter1d(powers, width, mode="mirror")
    clear = max(6 * noise / np.sqrt(max(3.5 * width, 1)), 1e-3)
    if greys[-1] > 254.5 and smooth[-1] < smooth[0] - max(clear, _DRIFT / 5):
        backwards = _fitted(-greys[::-1], powers[::-1], amplitudes[::-1], smooth[::-1], clear)
        return backwards[-1] - backwards[::-1]
    return _fitted(greys, powers, amplitudes, smooth, clear)


def _turns(smooth: Array, clear: float) -> list[int]:
    """Where the phase is 0, π, 2π and so on. A change of `clear` is more than noise."""
    if smooth[0] > smooth.min() + max(clear, _DRIFT):
        raise InputError(
            "the power is not least at the first level or the last. Sweep from the level of the "
            "grating's fixed stripes, where nothing is diffracted."
        )
    peaks = scipy.signal.find_peaks(smooth, prominence=max(clear, _DRIFT), height=0.5)[0].tolist()
    if not peaks:
        raise InputError(
            "the power never clearly passes its maximum, so nothing says where the phase reaches "
            f"π. {_USE_FRINGES}"
        )
    turns = [0]
    for peak, end in zip(peaks, [*peaks[1:], len(smooth)], strict=True):
        dip = peak + int(smooth[peak:end].argmin())
        turns.append(peak)
        if smooth[dip:end].max() > smooth[dip] + (clear if smooth[dip] < 0.3 else 2 * _DRIFT):
            if smooth[dip] > 0.4:
                raise InputError(
                    "the power rises again before it is near its floor, so it does not follow "
                    f"sin²(φ/2). {_USE_FRINGES}"
                )
            turns.append(dip)
    return turns


def _fitted(greys: Array, powers: Array, amplitudes: Array, smooth: Array, clear: float) -> Array:
    turns = _turns(smooth, clear)
    ratios = amplitudes / max(amplitudes[0], 1e-3)

    def predicted(phases_rad: Array, extremes: Array) -> Array:
        # Each maximum and minimum has a height of its own. One that was not reached has the last.
        heights = np.append(extremes, extremes[-2:])
        half = np.minimum(phases_rad // np.pi, len(extremes)).astype(int)
        share = np.sin((phases_rad - half * np.pi) / 2) ** 2
        swing = heights[half] + (heights[half + 1] - heights[half]) * share - extremes[0]
        # Stripes of unequal amplitude diffract even with no phase between them.
        return extremes[0] + ratios * swing + (extremes[1] - extremes[0]) * (ratios - 1) ** 2 / 4

    def fit(pieces: int) -> tuple[float, Array, Array]:
        knots = np.pad(np.linspace(greys[0], greys[-1], pieces + 1), 3, "edge")
        splines = scipy.interpolate.BSpline.design_matrix(greys, knots, 3).toarray()
        # Each of these rises from 0 to 1, so positive weights make a rising curve.
        ramps = np.cumsum(splines[:, ::-1], axis=1)[:, -2::-1]
        count = ramps.shape[1]
        start = np.append(scipy.optimize.lsq_linear(ramps, rough_rad, (0, np.inf)).x, smooth[turns])
        found = scipy.optimize.least_squares(
            lambda x: predicted(ramps @ x[:count], x[count:]) - powers,
            start,
            bounds=([0] * count + [-np.inf] * len(turns), np.inf),
            max_nfev=50,
        )
        # The Bayesian information criterion, which allows only as much detail as the noise does.
        misfit = len(greys) * np.log(np.mean(found.fun**2) + 1e-12)
        return misfit + len(start) * np.log(len(greys)), ramps @ found.x[:count], found.fun

    rough_rad = _inverted(smooth, turns)
    fits = [fit(pieces) for pieces in _PIECES if pieces == 1 or pieces + 3 <= len(greys) / 2]
    _, phases_rad, residuals = min(fits, key=lambda one: one[0])
    if (rms := float(np.sqrt(np.mean(residuals**2)))) > 2 * _DRIFT:
        raise InputError(
            f"the power strays from sin²(φ/2) by {rms:.0%} of its range. Average more readings."
        )
    return phases_rad


def _inverted(smooth: Array, turns: list[int]) -> Array:
    """A first guess: each reading's phase, between the turns on either side of it."""
    heights = smooth[[*turns, turns[-2]]]
    half = np.searchsorted(turns, np.arange(len(smooth)), side="right") - 1
    share = (smooth - heights[half]) / (heights[half + 1] - heights[half])
    return half * np.pi + 2 * np.arcsin(np.sqrt(share.clip(0, 1)))

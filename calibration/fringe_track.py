"""The smooth curve through a sweep's wrapped phases, past runs of frames that are not on it.

Judged one at a time, the frames of a stuck run vouch for each other. So every choice of frames is
given a price, for its kinks and for what it leaves out, and dynamic programming finds the cheapest.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from calibration.fringes import wrapped

Array = NDArray[np.float64]

# Fewer levels do not show what a usual kink is.
_FEWEST_LEVELS = 10
_LEAST_KINK_RAD = 0.025
# A steep stretch may bend by this share of its step.
_BEND = 0.15
# Prices, in squares of a usual kink: of a gap, of each frame in it, and of one that merely shows
# the same phase as the frame before it, as a stuck one does.
_GAP, _FRAME, _STUCK_FRAME = 22.0, 6.0, 2.2
# No kink costs more, so that a true jump does not cost all the frames after it.
_DEAREST_KINK = 60.0
_LEAST_JUMP_RAD = 0.3
# In usual kinks: how far the frames of a flat end may differ, and how much it must have cut off.
_FLAT, _CUT_OFF = 2, 8


@dataclass(frozen=True)
class Track:
    """The indices of the frames `kept`, their unwrapped phases, and `doubts` in words."""

    kept: NDArray[np.intp]
    phase_rad: Array
    doubts: list[str]


def follow(greys: NDArray[np.int64], phases_rad: Array, copies: NDArray[np.intp]) -> Track:
    """`greys` ascend. Of neighbours with the same number in `copies`, only one can be right."""
    if len(greys) < _FEWEST_LEVELS:
        kept = np.flatnonzero(np.r_[True, np.diff(copies) != 0])
    else:
        kept = _cheapest(greys, phases_rad, copies)
    greys, phases_rad = greys[kept], phases_rad[kept]
    if len(kept) < 3:
        return Track(kept, np.unwrap(phases_rad), [])
    steps_rad = np.diagonal(_steps_rad(greys, phases_rad), 1)
    unwrapped_rad = phases_rad[0] + np.r_[0, steps_rad.cumsum()]
    doubts = _doubts(greys, phases_rad, steps_rad) + _flat_end(greys, unwrapped_rad)
    return Track(kept, unwrapped_rad, doubts)


def _slopes(greys: NDArray[np.int64], phases_rad: Array) -> tuple[Array, Array]:
    """Radians a level, just before each frame and just after it. An end has only one of them."""
    slopes = wrapped(np.diff(phases_rad)) / np.diff(greys)
    sides = [(slopes[max(at - 3, 0) : at], slopes[at : at + 3]) for at in range(len(greys))]
    before, after = np.array([[np.median(s) if s.size else np.nan for s in two] for two in sides]).T
    before[0], after[-1] = after[1], before[-2]
    return before, after


def _steps_rad(greys: NDArray[np.int64], phases_rad: Array) -> Array:
    """(from, to): the phase gained. Across a gap, the slopes at its ends tell the whole turns."""
    before, after = _slopes(greys, phases_rad)
    spans = greys - greys[:, None]
    # Their geometric mean, since one steep end alone may be a bad frame's doing.
    slopes = np.sign(after) * np.sqrt(np.maximum(before[:, None] * after, 0))
    expected_rad = np.where(spans > 1.5 * np.median(np.diff(greys)), slopes * spans, 0)
    return expected_rad + wrapped(phases_rad - phases_rad[:, None] - expected_rad)


def _usual_kink_rad(greys: NDArray[np.int64], phases_rad: Array) -> float:
    """The scatter of a frame about the line through its neighbours, which bad ones hardly raise."""
    spans = np.diff(greys)
    slopes = wrapped(np.diff(phases_rad)) / spans
    kinks_rad = np.abs(np.diff(slopes)) * spans[1:] * spans[:-1] / (spans[1:] + spans[:-1])
    return max(1.48 * float(np.median(kinks_rad)), _LEAST_KINK_RAD)


def _cheapest(
    greys: NDArray[np.int64], phases_rad: Array, copies: NDArray[np.intp]
) -> NDArray[np.intp]:
    count, spacing = len(greys), float(np.median(np.diff(greys)))
    spans = np.maximum(greys - greys[:, None], 1)
    steps_rad, usual_rad = _steps_rad(greys, phases_rad), _usual_kink_rad(greys, phases_rad)
    slopes = steps_rad / spans
    still = np.r_[False, np.abs(wrapped(np.diff(phases_rad))) < 1.5 * usual_rad]
    # What it costs to leave out the frames before each index.
    dropped = np.r_[0, np.where(still, _STUCK_FRAME, _FRAME).cumsum()]

    def gap(first: NDArray[np.intp] | int, end: NDArray[np.intp] | int) -> Array:
        return np.where(end > first, _GAP + dropped[end] - dropped[first], 0)

    index = np.arange(count)
    # A frozen camera repeats an earlier frame, so the first of some copies is the likeliest.
    links = gap(index[:, None] + 1, index) + _GAP * np.r_[False, np.diff(copies) == 0]
    # A turn that no frame saw could make any two slopes meet.
    links += _DEAREST_KINK * (np.abs(steps_rad) // np.pi)
    links[(index[:, None] >= index) | (copies[:, None] == copies)] = np.inf
    # (last but one, last): the price of the cheapest choice that ends so, and its frame before.
    prices, earlier = gap(0, index)[:, None] + links, np.full((count, count), -1)
    for middle in range(1, count - 1):
        later = slice(middle + 1, None)
        left, right = spans[:middle, middle, None], spans[middle, later]
        into, out = slopes[:middle, middle, None], slopes[middle, later]
        kinks_rad = (out - into) * left * right / (left + right)
        steep = np.where(into * out > 0, np.minimum(np.abs(into), np.abs(out)), 0)
        allowed = usual_rad**2 + (_BEND * steep * spacing) ** 2
        # A smooth curve leaves the line by more, the further apart its frames are.
        allowed *= np.maximum(left * right / spacing**2, 1) ** 0.5
        # A stuck run is smoother than usual, and must gain nothing by it.
        ways = prices[:middle, middle, None] + np.clip(kinks_rad**2 / allowed, 1, _DEAREST_KINK)
        best = ways.min(axis=0) + links[middle, later]
        earlier[middle, later] = np.where(best < prices[middle, later], ways.argmin(axis=0), -1)
        prices[middle, later] = np.minimum(best, prices[middle, later])
    totals = prices + gap(index + 1, count)
    if not np.isfinite(totals.min()):
        return index[:1]
    kept = [int(at) for at in np.unravel_index(totals.argmin(), totals.shape)]
    while (at := earlier[kept[0], kept[1]]) >= 0:
        kept.insert(0, int(at))
    return np.array(kept)


def _doubts(greys: NDArray[np.int64], phases_rad: Array, steps_rad: Array) -> list[str]:
    """Where a step is not what the slopes on either side lead to."""
    before, after = _slopes(greys, phases_rad)
    spans = np.diff(greys)
    low_rad, high_rad = np.sort([before[:-1] * spans, after[1:] * spans], axis=0)
    misses_rad = np.maximum(low_rad - steps_rad, steps_rad - high_rad)
    allowed_rad = max(_LEAST_JUMP_RAD, 6 * _usual_kink_rad(greys, phases_rad))
    allowed_rad = np.maximum(allowed_rad, np.maximum(-low_rad, high_rad))
    doubts = []
    for first, last, step_rad, miss_rad, most_rad in zip(
        greys, greys[1:], np.abs(steps_rad), misses_rad, allowed_rad, strict=False
    ):
        if step_rad > 0.75 * np.pi:
            doubts.append(
                f"The phase moves by {step_rad:.1f} rad from level {first} to level {last}, so a "
                "whole turn may have been lost or gained. Measure more levels between them."
            )
        elif miss_rad > most_rad:
            doubts.append(
                f"The phase jumps by {miss_rad:.1f} rad between levels {first} and {last}, and "
                "does not come back. If the set-up was bumped there, measure the sweep again."
            )
    return doubts


def _flat_end(greys: NDArray[np.int64], unwrapped_rad: Array) -> list[str]:
    """No later frame shows up a run that is stuck to the end. But a true curve flattens gently.

    The lowest levels are not judged so, since a liquid crystal has a threshold.
    """
    usual_rad, end_rad = _usual_kink_rad(greys, unwrapped_rad), np.median(unwrapped_rad[-3:])
    apart = np.abs(unwrapped_rad - end_rad) > _FLAT * usual_rad
    # One noisy frame does not end the run.
    last = np.flatnonzero(apart[:-1] & apart[1:]).max(initial=-1) + 1
    stride = max(len(greys) // 16, 2)
    if last < 2 * stride or len(greys) - last <= 3:
        return []
    # The curve would have gone on, and flattened only as fast as it did over its last two strides.
    marks = [last - 2 * stride, last - stride, last]
    before, slope = np.abs(np.diff(unwrapped_rad[marks]) / np.diff(greys[marks]))
    decay = (slope / max(before, slope, 1e-9)) ** (2 / (greys[last] - greys[marks[0]]))
    levels = np.arange(greys[last], greys[-1]) - greys[marks[1:]].mean()
    short_rad = slope * (decay**levels).sum() - abs(end_rad - unwrapped_rad[last])
    if short_rad < _CUT_OFF * usual_rad:
        return []
    return [
        f"The phase stops changing abruptly at level {greys[last + 1]}. If the panel or the camera "
        f"was stuck from there on, the range is too small by {short_rad:.1f} rad or more. Measure "
        "those levels again."
    ]

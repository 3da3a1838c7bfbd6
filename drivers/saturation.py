"""Saturation as it really is, for cameras whose library may state the wrong bit depth."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.devices import DeviceError

# Noise never leaves this many pixels at a frame's highest count, and few at the next.
_CROWD = 16
# A dark frame has fewer steps than this, and may be almost of one count.
_LEAST_STEPS = 128


def checked_counts(device: str, image: NDArray[Any], bit_depth: int) -> NDArray[np.uint16]:
    """A copy of the frame in which every saturated pixel reads full scale.

    A converter with fewer bits than its format stops just short, as 12 bits in 16 do at 65520.
    No converter has fewer than 8 bits, so all of that last step is saturated.
    """
    full_scale = 2**bit_depth - 1
    if image.ndim != 2 or image.dtype.kind != "u" or image.max() > full_scale:
        raise DeviceError(
            device,
            f"its frames are not monochrome counts of {bit_depth} bits",
            "In the maker's program, choose a plain monochrome format and no binning. Then "
            "correct `bit_depth` in the bench file.",
        )
    counts, top = np.array(image, np.uint16, order="C"), int(image.max())
    if top >= (last_step := full_scale - (full_scale >> 8)):
        counts[counts >= last_step] = full_scale
    elif top >= _LEAST_STEPS and _is_clipped(counts, top):
        remedy = (
            f"Set bit_depth = {top.bit_length()} in the bench file."
            if top.bit_length() < bit_depth
            else "In the maker's program, set the black level to 0, and raise the gain until "
            "bright pixels reach full scale."
        )
        raise DeviceError(device, f"its pixels saturate at {top}, not at {full_scale}", remedy)
    return counts


def _is_clipped(counts: NDArray[np.uint16], top: int) -> bool:
    if (crowd := np.count_nonzero(counts == top)) < _CROWD:
        return False
    used_bits = int(np.bitwise_or.reduce(counts, axis=None))
    step = used_bits & -used_bits
    return bool(top >= _LEAST_STEPS * step and crowd > 4 * np.count_nonzero(counts == top - step))

"""The uncertainty of an accuracy."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

# A 95 % interval reaches so many standard errors each way.
Z_95 = NormalDist().inv_cdf(0.975)


def wilson(share: ArrayLike, images: ArrayLike) -> tuple[Any, Any]:
    """The ends of Wilson's 95 % interval for the `share` of so many `images` that were right."""
    right, spread = np.asarray(share, float), Z_95**2 / np.asarray(images, float)
    half = np.sqrt(spread * right * (1 - right) + spread**2 / 4)
    low, high = ((right + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return np.clip(low, 0, right), np.clip(high, right, 1)


def accuracy_text(share: float, images: int) -> str:
    """Such as "97.0% (91.5–99.0)"."""
    low, high = wilson(share, images)
    return f"{share:.1%} ({100 * low:.1f}–{100 * high:.1f})"

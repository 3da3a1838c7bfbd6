"""The control that tells an attack from mere noise."""

import numpy as np
from numpy.typing import NDArray

from labctl.models.input_modes import Inputs


def random_control(
    clean: Inputs,
    attacked: Inputs,
    allowed: NDArray[np.bool_],
    ends: tuple[Inputs, Inputs],
    rng: np.random.Generator,
) -> Inputs:
    """Change as many of the allowed pixels as the attack did, and by as much, but at random.

    `ends` are the lowest and the highest value of each pixel. One that has no room for its change
    goes the other way if there is more room there, as far as it may.
    """
    control = clean.copy()
    for image, other, free, *limits in zip(control, attacked, allowed, *ends, strict=True):
        sizes = np.abs(other.astype(int) - image)[other != image]
        places = rng.choice(np.flatnonzero(free), len(sizes), replace=False)
        before, lowest, highest = (one.flat[places].astype(int) for one in (image, *limits))
        steps = sizes * rng.choice((-1, 1), len(sizes))
        ahead, back = (np.clip(before + step, lowest, highest) for step in (steps, -steps))
        image.flat[places] = np.where(abs(back - before) > abs(ahead - before), back, ahead)
    return control

"""The control that tells an attack from mere noise."""

import numpy as np
from numpy.typing import NDArray


def flip_at_random(
    images: NDArray[np.bool_], counts: NDArray[np.int64], rng: np.random.Generator
) -> NDArray[np.bool_]:
    """Light as many dark pixels in each image as `counts` says."""
    result = images.copy()
    for image, count in zip(result, counts, strict=True):
        image.flat[rng.choice(np.flatnonzero(~image), count, replace=False)] = True
    return result

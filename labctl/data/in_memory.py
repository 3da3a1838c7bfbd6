"""Images that a script holds as arrays or tensors."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.data.sources import Parts, checked_parts

# It stands in the place of their path.
IN_MEMORY = "arrays in memory"
# Images and labels; two such pairs, for training and for testing; or a mapping as in an .npz file.
Arrays = tuple[Any, ...] | list[Any] | Mapping[str, Any]
NPZ_KEYS = ("x_train", "y_train", "x_test", "y_test")
_CHANNELS = (1, 3, 4)


def parts_of(given: Arrays) -> Parts:
    """A single pair has no split of its own."""
    if isinstance(given, Mapping):
        given = [given[key] for key in NPZ_KEYS] if set(NPZ_KEYS) <= set(given) else []
    elif all(isinstance(one, tuple | list) and len(one) == 2 for one in given):
        given = [part for pair in given for part in pair]
    if not isinstance(given, tuple | list) or len(given) not in (2, 4):
        raise InputError(
            "Give the arrays as (images, labels), as ((x_train, y_train), (x_test, y_test)), or "
            f"as a dictionary with the keys {', '.join(NPZ_KEYS)}."
        )
    images, labels = [as_images(one) for one in given[::2]], [as_array(one) for one in given[1::2]]
    names = ["The arrays"] if len(images) == 1 else ["The training arrays", "The test arrays"]
    return checked_parts(dict(zip(names, zip(images, labels, strict=True), strict=True)))


def as_images(given: Any) -> NDArray[Any]:
    """(image, y, x), perhaps with colours last. PyTorch has them before the rows."""
    images = as_array(given)
    if images.ndim == 4 and images.shape[1] in _CHANNELS and images.shape[3] not in _CHANNELS:
        return np.moveaxis(images, 1, 3)
    return images


def as_array(given: Any) -> NDArray[Any]:
    """From a tensor on any device, or from anything that NumPy takes."""
    try:
        return given.numpy(force=True) if hasattr(given, "detach") else np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"These images or labels do not make one array: {error}") from error

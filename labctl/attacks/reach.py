"""How far each pixel of an input may move in an attack."""

import math

import numpy as np

from labctl.core.errors import InputError
from labctl.core.options.fields import MOVE_UNITS, InputMode
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.optics.response import GREYS

# The input table is in single precision.
_ROUNDING_RAD = 1e-6


def check_move(move: float, mode: InputMode) -> None:
    """Raise InputError unless a pixel of such an input could move by so much."""
    if mode == "phase" and not 0 <= move <= math.pi:
        raise InputError(f"A phase change must lie between 0 and π, not {move} rad.")
    if mode == "grey" and not (0 <= move <= 255 and move == int(move)):
        raise InputError(f"A pixel moves by a whole number of grey levels up to 255, not {move:g}.")


def move_in_words(move: float, mode: InputMode) -> str:
    """Such as "0.2 rad", for a grey or a phase input."""
    return f"{move:g} {MOVE_UNITS[mode]}"


def ends_within(model: Classifier, images: Inputs, move: float) -> tuple[Inputs, Inputs]:
    """The lowest and the highest value that each pixel may take.

    `move` is in the image's grey levels for a grey input. For a phase input it is in radians, of
    the phase that SLM0 truly shows. A binary pixel may take either of its values.
    """
    if model.input_mode == "binary":
        return np.zeros_like(images), np.ones_like(images)
    along = model.input_table.phases_rad if model.input_mode == "phase" else GREYS
    # (from, to). A pixel stops short of the first brightness that is too far, on either side.
    too_far = np.abs(along[:, None] - along) > move + _ROUNDING_RAD
    below = GREYS[:, None] > GREYS
    lowest = np.where(too_far & below, GREYS, -1).max(axis=1) + 1
    highest = np.where(too_far & ~below, GREYS, len(GREYS)).min(axis=1) - 1
    return lowest.astype(np.uint8)[images], highest.astype(np.uint8)[images]

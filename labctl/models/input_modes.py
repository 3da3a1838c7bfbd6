"""How an image's brightness becomes a grey level on SLM0, and a transmission in the model."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.core.options.fields import InputMode
from labctl.models.calibration import Calibration
from labctl.optics.response import GREYS

# Images for SLM0, (..., input, input): bright or not, or a brightness from 0 to 255.
Inputs = NDArray[np.bool_] | NDArray[np.uint8]
# From black to white, if the inputs are phases.
PHASE_RANGE_RAD = np.pi


@dataclass(frozen=True, eq=False)
class InputTable:
    """One entry for each brightness."""

    levels: NDArray[np.uint8]
    transmissions: NDArray[np.complex64]


def brightness(images: Inputs) -> NDArray[np.uint8]:
    return images.view(np.uint8) * np.uint8(255) if images.dtype == bool else images.view(np.uint8)


def input_table(calibration: Calibration, mode: InputMode) -> InputTable:
    encoding = calibration.encoding
    if mode == "binary":
        bright = GREYS > 127
        levels, values = encoding.levels(bright), np.where(bright, encoding.bright, encoding.dark)
    elif mode == "phase":
        levels, values = GREYS.astype(np.uint8), np.exp(1j * PHASE_RANGE_RAD * GREYS / 255)
    else:
        levels, values = _through_the_curve(calibration)
    return InputTable(levels, values.astype(np.complex64))


def _through_the_curve(
    calibration: Calibration,
) -> tuple[NDArray[np.uint8], NDArray[np.complex128]]:
    """The amplitude follows the brightness, and brings with it whatever phase SLM0 has there."""
    encoding, curves = calibration.encoding, calibration.responses[0]
    dark, bright = encoding.dark_grey, encoding.bright_grey
    between = np.linspace(dark, bright, abs(bright - dark) + 1).round().astype(np.uint8)
    amplitude = curves.amplitude[between] / curves.amplitude[bright]
    if np.ptp(curves.phase_rad):
        phase_rad = curves.phase_rad[between] - curves.phase_rad[dark]
    else:  # Unmeasured. A twisted-nematic panel's phase grows roughly as its amplitude does.
        phase_rad = encoding.phase_rad * (amplitude - amplitude[0]) / (1 - amplitude[0])
    chosen = np.abs(np.linspace(amplitude[0], 1, 256)[:, None] - amplitude).argmin(axis=1)
    chosen[[0, -1]] = 0, -1
    return between[chosen], (amplitude * np.exp(1j * phase_rad))[chosen]

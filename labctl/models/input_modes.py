"""How an image's brightness becomes a grey level on SLM0, and a transmission in the model.

Grey and phase inputs are made in one way. Each takes a stretch of SLM0's curve, and spreads the
256 brightnesses evenly along it: in amplitude for the one, and in phase for the other. A pixel
then transmits whatever the curve has at its level, in both amplitude and phase.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.core.options.fields import InputMode
from labctl.models.calibration import Calibration
from labctl.optics.response import GREYS

# Images for SLM0, (..., input, input): bright or not, or a brightness from 0 to 255.
Inputs = NDArray[np.bool_] | NDArray[np.uint8]
# From black to white, if the inputs are phases and SLM0 has so much.
PHASE_RANGE_RAD = np.pi
# A phase input keeps to the levels that pass this share of the brightest one's amplitude. The
# phase swings furthest where the panel goes dark, and is of no use there.
LEAST_AMPLITUDE = 0.3


@dataclass(frozen=True, eq=False)
class InputTable:
    """One entry for each brightness."""

    levels: NDArray[np.uint8]
    transmissions: NDArray[np.complex64]

    @property
    def phases_rad(self) -> NDArray[np.float64]:
        """Each brightness's phase, less that of black."""
        phases_rad = np.unwrap(np.angle(self.transmissions).astype(float))
        return phases_rad - phases_rad[0]


# Phase models from before format version 3 were trained for this input, which no panel gives.
IDEAL_PHASE = InputTable(
    GREYS.astype(np.uint8), np.exp(1j * PHASE_RANGE_RAD * GREYS / 255).astype(np.complex64)
)


def brightness(images: Inputs) -> NDArray[np.uint8]:
    """From 0 to 255, also for binary images."""
    return images.view(np.uint8) * np.uint8(255) if images.dtype == bool else images.view(np.uint8)


def input_table(calibration: Calibration, mode: InputMode) -> InputTable:
    """How that bench's SLM0 shows this kind of input."""
    encoding = calibration.encoding
    if mode == "binary":
        bright = GREYS > 127
        values = np.where(bright, encoding.bright, encoding.dark)
        return InputTable(encoding.levels(bright), values.astype(np.complex64))
    dark, bright_grey = encoding.dark_grey, encoding.bright_grey
    amplitude, phase_rad = _curve(calibration, mode)
    stretch = np.linspace(dark, bright_grey, abs(bright_grey - dark) + 1).round().astype(np.uint8)
    if mode == "phase":
        stretch = stretch[phase_stretch(amplitude[stretch], phase_rad[stretch])]
    along = (phase_rad if mode == "phase" else amplitude)[stretch]
    chosen = np.abs(np.linspace(along[0], along[-1], 256)[:, None] - along).argmin(axis=1)
    chosen[[0, -1]] = 0, -1
    levels = stretch[chosen]
    return InputTable(levels, (amplitude * np.exp(1j * phase_rad))[levels].astype(np.complex64))


def phase_stretch(amplitude: NDArray[np.float64], phase_rad: NDArray[np.float64]) -> slice:
    """The part of a curve that shows a phase input: its first π with light, or all that it has."""
    dim = np.flatnonzero(amplitude < LEAST_AMPLITUDE * amplitude.max())
    first = int(dim[dim < amplitude.argmax()].max(initial=-1)) + 1
    end = int(dim[dim > amplitude.argmax()].min(initial=len(amplitude)))
    turned_rad = np.minimum(np.abs(phase_rad[first:end] - phase_rad[first]), PHASE_RANGE_RAD)
    return slice(first, first + int(turned_rad.argmax()) + 1)


def is_input_assumed(calibration: Calibration) -> bool:
    """Whether SLM0's curve is only the stand-in that comes with any table of curves."""
    assumed = Calibration.from_response(calibration.responses[-1], calibration.geometry)
    ours, theirs = calibration.responses[0], assumed.responses[0]
    return np.array_equal(ours.amplitude, theirs.amplitude) and not np.ptp(ours.phase_rad)


def _curve(
    calibration: Calibration, mode: InputMode
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """SLM0's amplitude and phase at each grey level."""
    encoding, curves = calibration.encoding, calibration.responses[0]
    if mode == "phase" and is_input_assumed(calibration):
        curves = calibration.responses[1]
        return curves.amplitude / curves.amplitude.max(), curves.phase_rad
    dark, bright = encoding.dark_grey, encoding.bright_grey
    amplitude = curves.amplitude / curves.amplitude[bright]
    if np.ptp(curves.phase_rad):
        return amplitude, curves.phase_rad - curves.phase_rad[dark]
    # Unmeasured. A twisted-nematic panel's phase grows roughly as its amplitude does.
    return amplitude, encoding.phase_rad * (amplitude - amplitude[dark]) / (1 - amplitude[dark])

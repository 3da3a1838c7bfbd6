"""Lenses shown on the panels, and the spots that they make on the camera."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.sweeps import brightest_levels
from labctl.bench import Bench
from labctl.calibrations import Calibration
from labctl.devices.operator import Network
from labctl.errors import MeasurementError
from labctl.experiments.photometer import Frame, Photometer
from labctl.geometry import SLM_COUNT
from labctl.optics.patterns import lens_rad
from labctl.runs import Event, RunContext, emits

# How much brighter the right sign's focus must be for us to believe it.
_LEAST_SIGN_RATIO = 1.5


@dataclass(frozen=True)
class SignTried(Event):
    slm: int
    sign: int
    peak: float


class Focuser:
    """Takes frames of the network with one panel patterned and the others flat and bright.

    A focus can saturate the shortest exposure, so SLM0 dims the beam as needed.
    """

    def __init__(self, bench: Bench, calibration: Calibration) -> None:
        self._bench, self._calibration = bench, calibration
        bench.arrange(Network())
        self._flat = brightest_levels(calibration)
        self._photometer = Photometer(bench)

    def lens(
        self, slm: int, centre_px: tuple[float, float] = (0, 0), sign: int = 1, power: float = 1
    ) -> NDArray[np.uint8]:
        """A lens that focuses on the camera, or one of `power` times that strength."""
        calibration = self._calibration
        distance_m = sum(calibration.alignment.gaps_m[slm:])
        phase_rad = lens_rad(calibration.geometry, distance_m / power, centre_px)
        if slm == 0:  # It has no phase to offer, so it shows a zone plate.
            return calibration.encoding.levels(np.cos(phase_rad) > 0)
        response = calibration.responses[slm]
        return replace(response, phase_rad=sign * response.phase_rad).levels_for(phase_rad)

    def shoot(self, frames: dict[int, NDArray[np.uint8]]) -> Frame:
        """Counts per second, as if SLM0 did not dim the beam."""
        self._bench.show({**self._flat, **frames})
        if 0 in frames:
            return self._photometer.shoot().rate
        rate = self._photometer.shoot(dim=self._dim).rate
        amplitude = self._calibration.responses[0].amplitude
        return rate * np.float32((amplitude.max() / amplitude[self._flat[0]]) ** 2)

    def _dim(self) -> bool:
        """To a tenth of the power, for as long as SLM0 can go darker."""
        amplitude = self._calibration.responses[0].amplitude
        wanted = amplitude[self._flat[0]] / np.sqrt(10)
        grey = int(np.abs(amplitude - max(wanted, 0.02 * amplitude.max())).argmin())
        if amplitude[grey] > 0.8 * amplitude[self._flat[0]]:
            return False
        self._flat[0] = grey
        self._bench.slms[0].fill(grey)
        return True


def peak_of(frame: Frame) -> float:
    return float(cv2.blur(frame, (5, 5)).max())


@emits(SignTried)
def settle_signs(bench: Bench, calibration: Calibration, run: RunContext) -> list[int]:
    """Fringes give a phase only up to its sign. With the right one, a lens focuses."""
    focuser, signs = Focuser(bench, calibration), []
    for slm in run.steps(range(1, SLM_COUNT), "Settling the signs"):
        peaks = {}
        for sign in (1, -1):
            peaks[sign] = peak_of(focuser.shoot({slm: focuser.lens(slm, sign=sign)}))
            run.emit(SignTried(slm, sign, peaks[sign]))
        if max(peaks.values()) < _LEAST_SIGN_RATIO * min(peaks.values()):
            raise MeasurementError(
                f"A lens on SLM{slm} focuses no better with one sign of its phase than with the "
                "other. Check that the beam falls on the middle of that panel and of the camera, "
                "and that the bench file's gaps are right."
            )
        signs.append(1 if peaks[1] > peaks[-1] else -1)
    return signs

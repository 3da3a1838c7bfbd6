"""Phase curves by the paper's method: the shift of double-slit fringes."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from calibration.focus import settle_signs
from calibration.fringes import find_carrier, fit_fringes
from calibration.smoothing import between_references, smooth_curve
from calibration.sweeps import Calibrating, CurveFound, DeadPanel, Sweep, brightest_levels
from labctl.bench import Bench
from labctl.calibrations import Calibration
from labctl.devices.operator import DoubleSlit
from labctl.errors import InputError
from labctl.experiments.deployment import restore_angles
from labctl.experiments.photometer import Frame, Photometer
from labctl.geometry import SLM_COUNT
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image

# Rows and columns averaged together: upright fringes lose nothing, and the record stays small.
_BINNING = (40, 2)
_LEAST_RANGE_RAD = 0.3


@dataclass(frozen=True)
class FringeSample(Event):
    slm: int
    grey: int
    # Whether both halves show grey 0, which tracks the fringes' drift.
    reference: bool
    band: Image
    phase_rad: float


@emits(FringeSample, CurveFound, settle_signs)
def calibrate_phase(bench: Bench, params: Calibrating, run: RunContext) -> Calibration:
    calibration = params.calibration
    if "amplitude" not in calibration.provenance.steps:
        raise InputError("The phase step needs amplitude curves. Run `labctl calibrate amplitude`.")
    restore_angles(bench, calibration)
    curves = []
    for slm in range(1, SLM_COUNT):
        bench.show(brightest_levels(calibration))
        curves.append(fit_phase(measure_fringes(bench, slm, calibration, params.sweep, run)))

    unsigned = with_phases(calibration, curves)
    signs = settle_signs(bench, unsigned, run)
    curves = [
        replace(curve, values=sign * curve.values, samples=sign * curve.samples)
        for curve, sign in zip(curves, signs, strict=True)
    ]
    for curve in curves:
        run.emit(curve)
    return with_phases(calibration, curves).after("phase")


def with_phases(calibration: Calibration, curves: list[CurveFound]) -> Calibration:
    responses = list(calibration.responses)
    for curve in curves:
        changes = {"phase_rad": curve.values, "phase_error_rad": curve.errors}
        responses[curve.slm] = replace(responses[curve.slm], **changes)
    return replace(calibration, responses=tuple(responses))


def measure_fringes(
    bench: Bench, slm: int, calibration: Calibration, sweep: Sweep, run: RunContext
) -> list[FringeSample]:
    """Reference, sample, reference, and so on, at one exposure."""
    bench.arrange(DoubleSlit(slm))
    photometer, panel = Photometer(bench), bench.slms[slm]

    def show(grey: int) -> None:
        frame = np.zeros(panel.spec.shape, np.uint8)
        frame[:, frame.shape[1] // 2 :] = grey
        panel.show(frame)

    # The fringes are at their brightest when the swept half is.
    show(calibration.responses[slm].brightest)
    where = f"the camera's view of SLM{slm}"
    carrier = find_carrier([_binned(photometer.shoot().rate)], where)

    def sample(grey: int, reference: bool) -> FringeSample:
        show(grey)
        band = _binned(photometer.shoot_as_set().rate)
        event = FringeSample(slm, grey, reference, band, fit_fringes(band, carrier).phase_rad)
        run.emit(event)
        return event

    samples = [sample(0, True)]
    for grey in run.steps(sweep.greys[1:], f"SLM{slm}: phase"):
        samples += [sample(grey, False), sample(0, True)]
    return samples


def fit_phase(samples: list[FringeSample]) -> CurveFound:
    """The shift from grey 0, with the drift taken out. Its sign is not yet known."""
    references, swept = samples[0::2], samples[1::2]
    drift_rad, error_rad = between_references(np.unwrap([s.phase_rad for s in references]))
    shifts_rad = np.unwrap([0, *([s.phase_rad for s in swept] - drift_rad)])
    if np.ptp(shifts_rad) < max(_LEAST_RANGE_RAD, 8 * error_rad):
        raise DeadPanel(samples[0].slm)
    greys = np.array([0, *(s.grey for s in swept)], float)
    values, intervals = smooth_curve(greys, shifts_rad, np.where(greys, error_rad, 0))
    return CurveFound(samples[0].slm, "phase_rad", values, intervals, greys, shifts_rad)


def _binned(frame: Frame) -> Frame:
    size = [max(count // by, 1) for count, by in zip(frame.shape, _BINNING, strict=True)]
    return np.asarray(cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA), np.float32)

"""Amplitude curves, from a power meter behind each plane in turn."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from calibration.camera_references import POWER_TOLERANCE
from calibration.meter_references import MeterReferences, check_zero
from calibration.monitored import monitored
from calibration.quality import judge, report_verdict
from calibration.smoothing import between_references, midway, smooth_curve
from calibration.sweeps import (
    CalibrationInputs,
    CurveFound,
    GreyLevelSampling,
    sweep_levels,
    with_curves,
)
from labctl.bench import Bench
from labctl.core.planes import Plane
from labctl.devices.operator import MeterBehind
from labctl.measurement.deployment import restore_angles
from labctl.measurement.monitor.causes import DeadPanel, laser_changed
from labctl.models.calibration import Calibration
from labctl.optics.response import InputEncoding, Response
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

# A level whose amplitude is this far from its neighbours' line is measured again.
_OUT_OF_LINE = 0.015


@dataclass(frozen=True)
class PowerSample(Event):
    slm: int
    grey: int
    # Whether this is one of the returns to the reference level, which track the laser's drift.
    reference: bool
    readings_w: Vector


@emits(monitored, PowerSample, CurveFound, report_verdict)
def calibrate_amplitude(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    calibration, planes = params.calibration, bench.geometry.beam_path
    bench.meter.set_wavelength_m(bench.geometry.wavelength_m)
    restore_angles(bench, calibration)
    for plane in planes:
        bench.arrange(MeterBehind(plane.index, plane=plane))
        references = MeterReferences(bench, plane, params.sampling.readings)
        measure = partial(_measure, bench, plane, references, params.sampling)
        run.emit(curve := monitored(bench, references, run, measure))
        calibration = with_curves(calibration, [curve])
        bench.slms[plane.index].fill(calibration.responses[plane.index].brightest)
    report_verdict(judge(0, calibration.responses[0]), run, planes[0])
    encoding = encoding_for(calibration.responses[0], calibration.encoding)
    return calibration.with_steps("amplitude", encoding=encoding)


def _measure(
    bench: Bench,
    plane: Plane,
    references: MeterReferences,
    sampling: GreyLevelSampling,
    run: RunContext,
) -> CurveFound:
    """The root of the power, as a share of that at the reference level, all in one range."""
    slm, taken_w = plane.index, list[Vector]()

    def read_w(grey: int, reference: bool) -> float:
        bench.slms[slm].fill(grey)
        taken_w.append(np.array([bench.meter.read_power_w() for _ in range(sampling.readings)]))
        run.emit(PowerSample(slm, grey, reference, taken_w[-1]))
        return float(taken_w[-1].mean())

    def amplitudes_of(samples_w: Vector, references_w: Vector) -> Vector:
        return np.sqrt(np.maximum(samples_w / np.maximum(midway(references_w), 1e-15), 0))

    bright = references.bright_grey
    # A DMD has two states, so each of them is read several times.
    greys = sampling.greys if plane.kind != "dmd" else [0, 36, 73, 109, 146, 182, 219, 255]
    tolerance = _OUT_OF_LINE if plane.kind != "dmd" else np.inf
    amplitudes, references_w = sweep_levels(
        read_w, greys, bright, amplitudes_of, tolerance, run, f"{plane.name}: amplitude"
    )
    check_zero(bench, references.full_w)
    reference_w, miss_w = between_references(references_w)
    # Most of the error scales with the light. The darkest levels show the part that does not.
    darkest_w = np.array(sorted(taken_w, key=np.mean)[:4])
    floor_w = np.sqrt(darkest_w.var(axis=1, ddof=1).mean() / sampling.readings)
    ratios = amplitudes**2
    errors = np.maximum(ratios * miss_w, floor_w) / np.median(reference_w)
    if errors.max() > POWER_TOLERANCE:
        raise laser_changed(references_w.min() / references_w.max())
    if plane.has_polarisers and ratios.std() < 2 * errors.mean():
        raise DeadPanel(plane.name)
    if plane.kind == "dmd":
        states = np.median(amplitudes.reshape(2, -1), axis=1)
        values, intervals = (states / states.max()).repeat(128), np.full(256, errors.max())
        return CurveFound(slm, "amplitude", values, intervals, np.array(greys, float), amplitudes)
    return amplitude_curve(slm, np.array(greys, float), ratios, errors, bright)


def amplitude_curve(
    slm: int, greys: Vector, ratios: Vector, ratio_errors: Vector, reference_grey: int
) -> CurveFound:
    """From powers as shares of that at the reference level. The curve's brightest level is 1."""
    amplitudes = np.sqrt(ratios)
    errors = np.sqrt(ratios + ratio_errors) - amplitudes
    # A layer may be nearly flat in amplitude, but the input has to make an image.
    if slm == 0 and np.ptp(amplitudes) < 0.1:
        raise DeadPanel("SLM0")
    values, intervals = smooth_curve(
        np.append(greys, reference_grey), np.append(amplitudes, 1), np.append(errors, 0)
    )
    top = values.max()
    intervals = np.hypot(intervals, values / top * intervals[values.argmax()])
    values = np.maximum(values, 0) / top
    return CurveFound(slm, "amplitude", values, intervals / top, greys, amplitudes / top)


def encoding_for(slm0: Response, before: InputEncoding) -> InputEncoding:
    """The darkest and the brightest level, or the ends of the scale where those are as good."""
    amplitude = slm0.amplitude / slm0.amplitude.max()
    dark = min((0, 255, slm0.darkest), key=lambda g: amplitude[g] > amplitude.min() + 0.005)
    bright = min((255, 0, slm0.brightest), key=lambda g: amplitude[g] < 0.98)
    # A measured phase belongs to one pair of levels.
    kept = before if (dark, bright) == (before.dark_grey, before.bright_grey) else InputEncoding()
    ratio = float(amplitude[dark] / amplitude[bright])
    return kept.replace(dark_grey=dark, bright_grey=bright, dark_amplitude=ratio)

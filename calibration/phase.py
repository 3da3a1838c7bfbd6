"""Phase curves by the paper's method: the shift of double-slit fringes."""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.alignment.signs import settle_signs
from calibration.camera_references import SHARE_OF_DIFFERENCE
from calibration.fringes import find_carrier, fit_fringes
from calibration.monitored import monitored
from calibration.quality import judge, report_verdict
from calibration.smoothing import between_references, midway, smooth_curve
from calibration.sweeps import (
    JUMP_MEDIANS,
    CalibrationInputs,
    CurveFound,
    GreyLevelSampling,
    brightest_levels,
    require_step,
    sweep_levels,
    with_curves,
)
from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices import Clock, Slm
from labctl.devices.operator import DoubleSlit
from labctl.measurement.deployment import restore_angles
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.monitor.references import References
from labctl.measurement.photometer import Frame, Photometer
from labctl.models.calibration import Calibration
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Vector

# Rows and columns averaged together: upright fringes lose nothing, and the record stays small.
_BINNING = (40, 2)
_LEAST_RANGE_RAD = 0.3
_REFRESH_S = 1 / 60
# If the fringes swing by more than this within a refresh, each level takes two frames.
_FLICKER_RAD = 0.03
_FIRST_LOOK = (96, 160, 255)
# A level that is this far from its neighbours' line is measured again.
_OUT_OF_LINE_RAD = 0.05
# Fringes that scatter by more than this give no curve that holds to 0.1 rad.
_MOST_ERROR_RAD = 0.2
_LIGHT_TOLERANCE = 0.25

# The fringes' phasors with the reference level on one slit, and with none.
_Pair = tuple[complex, complex]


@dataclass(frozen=True)
class FringeSample(Event):
    slm: int
    grey: int
    # Whether both halves show grey 0, which tracks the fringes' drift.
    reference: bool
    band: Image
    phase_rad: float
    saturated_share: float


@emits(monitored, FringeSample, CurveFound, settle_signs, report_verdict)
def calibrate_phase(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    calibration, layers = params.calibration, bench.geometry.layers
    require_step(calibration, "amplitude", "The phase step")
    restore_angles(bench, calibration)
    curves, saturated_shares = [], []
    for plane in layers:
        bench.arrange(slits_for(plane, bench.geometry))
        slits = _Slits(bench, plane, calibration)
        curve, saturated_share = monitored(bench, slits, run, partial(slits.sweep, params.sampling))
        curves.append(curve)
        saturated_shares.append(saturated_share)

    curves = signed(curves, settle_signs(bench, with_curves(calibration, curves), run))
    calibration = with_curves(calibration, curves)
    for plane, curve, saturated_share in zip(layers, curves, saturated_shares, strict=True):
        run.emit(curve)
        verdict = judge(plane.index, calibration.responses[plane.index], saturated_share)
        report_verdict(verdict, run, plane)
    return calibration.with_steps("phase", outdates=["in-place"])


def signed(curves: list[CurveFound], signs: list[int]) -> list[CurveFound]:
    return [
        replace(curve, values=sign * curve.values, samples=sign * curve.samples)
        for curve, sign in zip(curves, signs, strict=True)
    ]


def slits_for(plane: Plane, geometry: Geometry) -> DoubleSlit:
    """The usual slits or, for a narrow beam, closer ones whose fringes have the same period."""
    usual = DoubleSlit(plane.index, plane=plane)
    room_m = min(geometry.beam_diameter_m, 0.8 * plane.shape[1] * plane.pitch_m[1])
    if usual.separation_m <= room_m:
        return usual
    separation_m = max(round(room_m / 2, 4), 2 * usual.slit_width_m)
    distance_m = usual.distance_m * separation_m / usual.separation_m
    return replace(usual, separation_m=separation_m, distance_m=distance_m)


def wait_for_slot(clock: Clock, slot: float) -> None:
    """Wait until this share of a panel's refresh has passed. Flicker reverses in half of one."""
    clock.sleep((slot * _REFRESH_S - clock.now_s()) % _REFRESH_S)


def show_on_one_slit(slm: Slm, grey: int, reference: int = 0) -> None:
    """The right half shows `grey`, and the left the `reference`."""
    frame = np.full(slm.spec.shape, reference, np.uint8)
    frame[:, frame.shape[1] // 2 :] = grey
    slm.show(frame)


class _Slits(References[_Pair]):
    """A layer's fringes. They drift, so the reference is the step between two frames."""

    interval, least_difference = 8, _LEAST_RANGE_RAD / 2

    def __init__(self, bench: Bench, plane: Plane, calibration: Calibration) -> None:
        super().__init__(bench)
        self._plane, self._calibration = plane, calibration
        self._rng = np.random.default_rng(plane.index)

    def begin(self) -> tuple[list[_Pair], dict[int, float]]:
        index, brightest = self._plane.index, brightest_levels(self._calibration)
        self._bench.show(brightest)
        self._photometer = Photometer(self._bench)
        # The fringes are at their brightest when the swept half is.
        show_on_one_slit(self._bench.slms[index], brightest[index])
        band = binned(self._photometer.shoot().rate)
        self._carrier = find_carrier([band], f"the camera's view of {self._plane.name}")
        plain = self._phasor(0)
        # A half turn tells most, provided that the level is not dark.
        phasors = {grey: self._phasor(grey) for grey in _FIRST_LOOK}
        self._grey = max(phasors, key=lambda g: abs(phasors[g]) * abs(_step(phasors[g], plain) - 1))
        pair = self.read(0)
        difference = abs(_step(*pair) - 1)
        self.tolerance = max(SHARE_OF_DIFFERENCE * difference, _LEAST_RANGE_RAD / 2)
        return [pair], {index: difference}

    def read(self, reference: int) -> _Pair:
        return self._phasor(self._grey), self._phasor(0)

    def change(self, new: _Pair, old: _Pair) -> Vector:
        # The phases do not depend on the laser's power, so that only has to stay of use.
        power = (abs(new[1]) / abs(old[1]) - 1) / _LIGHT_TOLERANCE
        return np.array([abs(_step(*new) - _step(*old)) / self.tolerance, power])

    def light(self, reading: _Pair) -> float:
        return abs(reading[1])

    def cause(self, new: _Pair, old: _Pair) -> BenchFault:
        if abs(self.change(new, old)[1]) < 1:
            return self._jumping()
        return BenchFault(
            f"The fringes changed to {abs(new[1] / old[1]):.0%} of their strength. The laser is "
            "off, dim or hopping, the room's light changed, or a panel has moved or gone blank."
        )

    def sweep(self, sampling: GreyLevelSampling, run: RunContext) -> tuple[CurveFound, float]:
        """The shift from grey 0, up to its sign, and the greatest share of saturated pixels."""
        index, saturated_shares = self._plane.index, []
        show_on_one_slit(self._bench.slms[index], self._grey)
        ripple = [self._shoot(slot)[2] for slot in (0, 0.5, 0.25, 0.75)]
        flickers = max(abs(_step(*ripple[:2]) - 1), abs(_step(*ripple[2:]) - 1)) > _FLICKER_RAD

        def read_rad(grey: int, reference: bool) -> float:
            show_on_one_slit(self._bench.slms[index], grey)
            band, saturated_share, phasor = self._shoot(slot := self._rng.random())
            if flickers and not reference:  # Half a refresh later, it flickers the other way.
                phasor += self._shoot(slot + 0.5)[2]
            phase_rad = float(np.angle(phasor))
            run.emit(FringeSample(index, grey, reference, band, phase_rad, saturated_share))
            saturated_shares.append(saturated_share)
            return phase_rad

        def shifts(samples_rad: Vector, references_rad: Vector) -> NDArray[np.complex128]:
            drift_rad, jumps_rad = _drift_and_jumps(references_rad)
            return np.exp(1j * (samples_rad - midway(drift_rad) - jumps_rad[:-1]))

        task = f"{self._plane.name}: phase"
        found, references_rad = sweep_levels(
            read_rad, sampling.greys[1:], 0, shifts, _OUT_OF_LINE_RAD, run, task
        )
        error_rad = between_references(_drift_and_jumps(references_rad)[0])[1]
        if error_rad > _MOST_ERROR_RAD:
            raise self._jumping()
        shifts_rad = np.unwrap([0, *np.angle(found)])
        if np.ptp(shifts_rad) < max(_LEAST_RANGE_RAD, 8 * error_rad):
            raise DeadPanel(self._plane.name)
        greys = np.array(sampling.greys, float)
        values, intervals = smooth_curve(
            greys, shifts_rad, np.where(greys, error_rad, 0), flickers=True
        )
        curve = CurveFound(index, "phase_rad", values, intervals, greys, shifts_rad)
        return curve, max(saturated_shares)

    def _jumping(self) -> BenchFault:
        return BenchFault(
            f"The fringes of {self._plane.name} do not repeat: the laser is hopping between modes, "
            "the panel lost its frame, or the slits or the camera were shaken."
        )

    def _phasor(self, grey: int) -> complex:
        show_on_one_slit(self._bench.slms[self._plane.index], grey)
        return self._shoot(self._rng.random())[2]

    def _shoot(self, slot: float) -> tuple[Frame, float, complex]:
        """The band, its saturated share and its phasor, at this share of the panel's refresh.

        At a steady pace, frames would beat with the panel's flicker and bend the curve.
        """
        camera = self._bench.camera
        wait_for_slot(camera.clock, slot)
        shot = self._photometer.shoot_as_set()
        band, clipped = binned(shot.rate), shot.counts >= camera.spec.full_scale
        fit = fit_fringes(band, self._carrier, passes=1)
        phasor = fit.amplitude * np.exp(1j * fit.phase_rad)
        return band, np.count_nonzero(clipped) / clipped.size, complex(phasor) or 1e-12


def _drift_and_jumps(references_rad: Vector) -> tuple[Vector, Vector]:
    """Their sum is the references. A bump's jump would make a curve through them ring."""
    unwrapped_rad = np.unwrap(references_rad)
    steps_rad = np.diff(unwrapped_rad)
    is_jump = np.abs(steps_rad) > max(JUMP_MEDIANS * np.median(np.abs(steps_rad)), _MOST_ERROR_RAD)
    jumps_rad = np.r_[0, np.cumsum(steps_rad * is_jump)]
    return unwrapped_rad - jumps_rad, jumps_rad


def _step(one: complex, other: complex) -> complex:
    """The phase between two frames' fringes, as a number of length 1."""
    return one / other / abs(one / other)


def binned(frame: Frame) -> Frame:
    size = [max(count // by, 1) for count, by in zip(frame.shape, _BINNING, strict=True)]
    return np.asarray(cv2.resize(frame, size[::-1], interpolation=cv2.INTER_AREA), np.float32)

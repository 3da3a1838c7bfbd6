"""A quick look at whether the bench is still as it was calibrated."""

import math
from dataclasses import dataclass, replace
from functools import partial, wraps

import numpy as np
import torch

from calibration.alignment.beam import BeamView
from calibration.alignment.holograms import TO_FIND, take_holograms
from calibration.alignment.locating import Sighting, confirm, locate
from calibration.fitting.probes import Probe, fine_grain_px, take_probe
from calibration.fitting.residuals import Residuals
from calibration.fitting.unknowns import values_of
from calibration.guard import guarded
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.devices.operator import RestoreBeamPath
from labctl.measurement.deployment import restore_angles
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.alignment import rotation
from labctl.optics.bench_optics import wavefront_modes, wavefront_spans_px
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

# A move counts if it is this large, which begins to cost accuracy, and this many standard errors.
_MOVED_PX, _MOVED_ERRORS = 0.7, 4
_MISMATCH_RISE = 0.05
_PROBES = 2


@dataclass(frozen=True)
class DriftChecked(Event):
    steady: bool
    # How far each plane is from where it was, in its neurons, as the camera sees it. NaN for a
    # plane whose pattern the camera does not see at all.
    moved_px: Vector
    # NaN if the model was never fitted.
    mismatch: float


@emits(DriftChecked, Probe)
def check_drift(bench: Bench, params: CalibrationInputs, run: RunContext) -> DriftChecked:
    """A hologram of each plane shows what has moved; speckle shows any other change."""
    calibration, alignment = params.calibration, params.calibration.alignment
    require_step(calibration, "align", "The drift check")
    calibration.check_fits(bench.geometry)
    calibration.check_camera(bench.camera.spec)
    restore_angles(bench, calibration)
    bench.arrange(RestoreBeamPath())
    photometer, planes = Photometer(bench), calibration.geometry.beam_path
    moves_px, errors_px = measure_moves(bench, photometer, calibration, run)
    moved_px = np.linalg.norm(moves_px, axis=1)
    limits_px = np.maximum(_MOVED_PX, _MOVED_ERRORS * errors_px)

    findings = [
        f"{plane.name} does not show its pattern."
        if np.isnan(px)
        else f"{plane.name} has moved by {px:.1f} px."
        for plane, px, limit_px in zip(planes, moved_px, limits_px, strict=True)
        if not px <= limit_px
    ]
    in_cells = moves_px * [[plane.pitch_m[0] / planes[-1].pitch_m[0]] for plane in planes]
    if len(findings) == len(planes) and np.ptp(in_cells, axis=0).max() < limits_px.max():
        findings = [f"The camera has moved by {moved_px[-1]:.1f} SLM pixels."]
    mismatch, remedy = np.nan, "Run `labctl calibrate align` and `fit`, and train again."
    if np.isfinite(moved_px).all():
        remedy = "`labctl prepare --from MODEL` adapts a model to the bench as it is now."
    if alignment.mismatch is not None:
        rng, grain_px = np.random.default_rng(params.seed), fine_grain_px(calibration.geometry)
        probes = [take_probe(bench, photometer, calibration, grain_px, rng) for _ in range(_PROBES)]
        for probe in probes:
            run.emit(probe)
        residuals = Residuals(probes, calibration, bench.camera.spec)
        mismatch = residuals.mismatch(values_of(alignment, calibration.encoding), range(_PROBES))
        risen = mismatch > 1.5 * alignment.mismatch + _MISMATCH_RISE
        if not findings and risen:
            findings = [f"The mismatch has risen from {alignment.mismatch:.2f} to {mismatch:.2f}."]
            remedy = f"Nothing has moved far. {remedy} If that fails, run `in-place` and `fit`."
        elif findings and not risen and np.isfinite(moved_px).all():
            suspects = np.flatnonzero(moved_px > limits_px).tolist()
            if _least_mismatch_if_moved(residuals, calibration, moves_px, suspects) > mismatch:
                findings = []
    if findings:
        run.warn(" ".join([*findings, remedy]))
    else:
        run.say(f"No panel has moved by more than {moved_px.max():.2f} px since the alignment.")
    run.emit(checked := DriftChecked(not findings, moved_px, mismatch))
    return checked


@wraps(check_drift, assigned=("__name__",))
def check_drift_under_guard(
    bench: Bench, params: CalibrationInputs, run: RunContext
) -> DriftChecked:
    """For a check that stands alone. Before a run, the run's own watchdog follows it at once."""
    require_step(params.calibration, "align", "The drift check")
    restore_angles(bench, params.calibration)
    bench.arrange(RestoreBeamPath())
    return guarded(bench, params.calibration, run, partial(check_drift, bench, params))


def measure_moves(
    bench: Bench, photometer: Photometer, calibration: Calibration, run: RunContext
) -> tuple[Vector, Vector]:
    """Each plane's move (y, x) across the sensor and its standard error, in the plane's neurons.

    One frame does for a plane that is in its place. Any other is searched for with more.
    """
    geometry = calibration.geometry
    planes = geometry.beam_path
    moves_px, errors_px = np.full((len(planes), 2), np.nan), np.zeros(len(planes))
    for wanted_cells in (None, TO_FIND):
        in_place = np.linalg.norm(moves_px, axis=1) <= _MOVED_PX
        if not (lost := [plane for plane in planes if not in_place[plane.index]]):
            break
        view, taken = take_holograms(bench, photometer, calibration, lost, wanted_cells, run)
        expected = _expected_sightings(calibration, view)
        for plane, holograms in zip(lost, taken, strict=True):
            before = expected[plane.index]
            try:
                found = (locate if wanted_cells else confirm)(view, holograms, before, geometry)
            except MeasurementError:
                found = None
            if found is not None:
                move_m = before.matrix @ (before.origin_m - found.origin_m) / before.magnification
                moves_px[plane.index] = move_m / plane.pitch_m[0]
                errors_px[plane.index] = found.error_m / plane.pitch_m[0]
    return moves_px, errors_px


def _least_mismatch_if_moved(
    residuals: Residuals, calibration: Calibration, moves_px: Vector, suspects: list[int]
) -> float:
    """With those moves made in the model: each suspect's alone, all of theirs, or every plane's.

    Ripple and dust that the fit has no formula for steer a hologram by most of a neuron. But the
    fit put each plane where the speckle matches best, so only a real move improves that match.
    """
    values = values_of(calibration.alignment, calibration.encoding)
    upright_px, every = moves_px * calibration.alignment.camera.signs, range(len(moves_px))
    mismatches = []
    for chosen in {*((one,) for one in suspects), tuple(suspects), tuple(every)}:
        shifts_px = torch.from_numpy(upright_px * np.isin(every, chosen)[:, None])
        moved = values | {"centres_px": values["centres_px"] + shifts_px}
        mismatches.append(residuals.mismatch(moved, range(_PROBES)))
    return min(mismatches)


def _expected_sightings(calibration: Calibration, view: BeamView) -> list[Sighting]:
    """Trace the ray through the beam's middle, which each wavefront error bends a little."""
    geometry, alignment = calibration.geometry, calibration.alignment
    beam, camera, total_m = alignment.beam, alignment.camera, sum(alignment.gaps_m)
    ray_m, angle_rad, travelled_m, sightings = np.array(beam.offset_m), np.zeros(2), 0.0, []
    spans_px = wavefront_spans_px(geometry)
    for plane, pose in zip(geometry.beam_path, alignment.panels, strict=True):
        growth = (1 + beam.curvature_per_m * total_m) / (1 + beam.curvature_per_m * travelled_m)
        to_sensor = camera.scale * camera.signs[:, None] * rotation(pose.roll_rad - camera.roll_rad)
        origin_m = np.multiply(pose.axis_px, plane.pitch_m) + pose.signs * ray_m
        sightings.append(Sighting(growth * to_sensor * pose.signs, origin_m, total_m - travelled_m))
        radius_px = beam.diameter_m / 2 / plane.pitch_m[0]
        slopes = _mean_slopes(pose.wavefront_rad, spans_px[plane.index], plane.window_px, radius_px)
        angle_rad = angle_rad + slopes / plane.pitch_m * geometry.wavelength_m / math.tau
        ray_m = ray_m + angle_rad * alignment.gaps_m[plane.index]
        travelled_m += alignment.gaps_m[plane.index]
    aside_m = view.centre_m - camera.axis_m - to_sensor @ ray_m
    return [
        replace(one, origin_m=one.origin_m + np.linalg.solve(one.matrix, aside_m))
        for one in sightings
    ]


def _mean_slopes(
    weights_rad: tuple[float, ...], span_px: int, window_px: int, radius_px: float
) -> Vector:
    """A wavefront's slope (y, x) in radians a neuron, weighted by the beam's intensity.

    Only the window counts, since the fit saw nothing of the wavefront beyond it.
    """
    phase_rad = np.tensordot(weights_rad, wavefront_modes(span_px).numpy()[: len(weights_rad)], 1)
    across_px = np.arange(span_px) - (span_px - 1) / 2
    light = np.exp(-2 * (across_px / radius_px) ** 2) * (np.abs(across_px) < window_px / 2)
    return np.array([light @ slope @ light for slope in np.gradient(phase_rad)]) / light.sum() ** 2

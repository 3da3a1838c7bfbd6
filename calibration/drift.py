"""A quick look at whether the bench is still as it was calibrated."""

from dataclasses import dataclass
from functools import partial, wraps

import numpy as np
import torch

from calibration.alignment.moves import MOVED_PX, measure_moves
from calibration.camera_references import CameraReferences
from calibration.fitting.probes import Probe, fine_grain_px, take_probe
from calibration.fitting.residuals import Residuals
from calibration.fitting.unknowns import values_of
from calibration.monitored import monitored
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

# A move counts only if it is this many standard errors.
_MOVED_ERRORS = 4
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
    set_up_network(bench, calibration)
    photometer, planes = Photometer(bench), calibration.geometry.beam_path
    moves_px, errors_px = measure_moves(bench, photometer, calibration, run)
    moved_px = np.linalg.norm(moves_px, axis=1)
    limits_px = np.maximum(MOVED_PX, _MOVED_ERRORS * errors_px)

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


@emits(monitored, check_drift)
@wraps(check_drift, assigned=("__name__",))
def check_drift_monitored(bench: Bench, params: CalibrationInputs, run: RunContext) -> DriftChecked:
    """For a check that stands alone. Before a run, the run's own monitor follows it at once."""
    require_step(params.calibration, "align", "The drift check")
    set_up_network(bench, params.calibration)
    references = CameraReferences(bench, params.calibration)
    return monitored(bench, references, run, partial(check_drift, bench, params))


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

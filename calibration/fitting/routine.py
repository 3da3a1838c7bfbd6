"""The fitting step: take probes, fit on most, and judge on the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from calibration.alignment.moves import measure_moves
from calibration.alignment.routine import AlignmentFound
from calibration.camera_references import CameraReferences
from calibration.fitting.optimiser import AlignmentOptimiser
from calibration.fitting.probes import Probe, fine_grain_px, take_probe
from calibration.fitting.residuals import Residuals
from calibration.fitting.trust import (
    LEAST_UNCERTAINTY_PX,
    FitNumber,
    standard_errors,
    tell_expectation,
    tell_numbers,
)
from calibration.fitting.unknowns import FAULTS, Unknowns, values_of
from calibration.monitored import monitored
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.devices import CameraSpec
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.alignment import Alignment
from labctl.optics.response import InputEncoding
from labctl.runs import Event, Progress, RunContext, emits
from labctl.runs.events import Image

_COARSE, _FITTED, _HELD_OUT = range(3), range(3, 11), range(11, 15)
PROBES = _HELD_OUT.stop
_SPARSE = (4, 5, 6)
# At most: each stage ends once it has stopped gaining.
_COARSE_STEPS, _FINE_STEPS = 8, 14
# Above this, the model predicts too little of the speckle to be trusted.
_POOR_MISMATCH = 0.3
# Above this, a second start is tried, and holograms check that nothing has moved since `align`.
_DOUBTED_MISMATCH = 0.1
# The coarse speckle guides a plane home from about this far.
REACH_PX = 2.0


@dataclass(frozen=True)
class FitStage:
    """For a display. Each stage has its own frames, so its mismatches start on a new scale."""

    name: str


@dataclass(frozen=True)
class FitStep(Event):
    """The least mismatch so far in this stage, on the frames that it fits."""

    mismatch: float


@dataclass(frozen=True)
class FitJudged(Event):
    """On frames that the fit did not see."""

    # "before", "after", or the fault that is put back to its nominal value.
    case: str
    mismatch: float


@dataclass(frozen=True)
class FitExample(Event):
    measured: Image
    before: Image
    after: Image


@emits(monitored, Probe, FitStep, FitJudged, FitExample, FitNumber, AlignmentFound)
def fit_model(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Refine the alignment, and find the wavefronts, from the speckle of random patterns."""
    calibration, grain_px = params.calibration, fine_grain_px(params.calibration.geometry)
    require_step(calibration, "align", "The model fit")
    set_up_network(bench, calibration)

    def measure(run: RunContext) -> list[Probe]:
        photometer, rng = Photometer(bench), np.random.default_rng(params.seed)
        probes = []
        for index in run.steps(range(PROBES), "Taking probe frames"):
            grain, sparse = grain_px * (2 if index in _COARSE else 1), index in _SPARSE
            probes.append(take_probe(bench, photometer, calibration, grain, rng, sparse))
        return probes

    references = CameraReferences(bench, calibration)
    probes = monitored(bench, references, run, measure)
    for probe in probes:
        run.emit(probe)
    alignment, encoding = fit_probes(probes, calibration, bench.camera.spec, run)
    # With a twin, the fit follows a drift, for which the holograms have just been taken.
    if (alignment.mismatch or 0) > _DOUBTED_MISMATCH and calibration.twin is None:
        _require_unmoved(bench, calibration, run)
    run.emit(AlignmentFound(alignment.model_dump_json()))
    return calibration.with_steps("fit", alignment=alignment, encoding=encoding)


def _require_unmoved(bench: Bench, calibration: Calibration, run: RunContext) -> None:
    """A plane that has left its place gives a poor fit, and so does dust. Holograms tell which."""
    moves_px, errors_px = measure_moves(bench, Photometer(bench), calibration, run, REACH_PX)
    is_near = np.linalg.norm(moves_px, axis=1) <= REACH_PX + 4 * errors_px
    if lost := [plane.name for plane in calibration.geometry.beam_path if not is_near[plane.index]]:
        raise BenchFault(
            "The fit is poor, and these are no longer where `align` found them: "
            f"{', '.join(lost)}. Check the mounts, and run `labctl calibrate align` again."
        )


def fit_probes(
    probes: Sequence[Probe], calibration: Calibration, spec: CameraSpec, run: RunContext
) -> tuple[Alignment, InputEncoding]:
    start, geometry = calibration.alignment, calibration.geometry
    residuals = Residuals(probes, calibration, spec)
    optimiser = AlignmentOptimiser(residuals, Unknowns(calibration), _FITTED[:2], run)
    total, done = 2 * _COARSE_STEPS + _FINE_STEPS, 0
    least = math.inf

    def report(mismatch: float) -> None:
        nonlocal done, least
        # The optimiser also tries steps that it then gives up.
        done, least = done + 1, min(least, mismatch)
        run.emit(FitStep(least))
        run.display(Progress("Fitting the model", min(done, total - 1), total))
        run.check_cancelled()

    def roughed_out(one: AlignmentOptimiser) -> tuple[float, AlignmentOptimiser, Tensor]:
        """Its mismatch is that of the fine speckle, which tells gaps and rolls apart best."""
        vector = torch.zeros(one.unknowns.count, dtype=torch.float64)
        vector = one.descend(vector, _COARSE, _COARSE_STEPS, report)
        return residuals.mismatch(one.unknowns.values(vector), _FITTED), one, vector

    run.display(FitStage("Coarse speckle"))
    tried = [roughed_out(optimiser)]
    if tried[0][0] > _DOUBTED_MISMATCH and start.mismatch is None:
        tried.append(roughed_out(optimiser.starting_at(Unknowns(_as_built(calibration)))))
    _, optimiser, vector = min(tried, key=lambda one: one[0])
    least, unknowns = math.inf, optimiser.unknowns
    run.display(FitStage("Fine speckle, which is harder"))
    vector = optimiser.in_deepest_ripple(vector, _FITTED[:4])
    vector = optimiser.descend(vector, _FITTED, _FINE_STEPS, report)
    run.display(Progress("Fitting the model", total, total))

    alignment, encoding = unknowns.alignment(vector), unknowns.encoding(vector)
    initial, nominal = (
        values_of(one, calibration.encoding) for one in (start, Alignment.nominal(geometry))
    )
    fitted = unknowns.values(vector) | {"leak": values_of(start, encoding)["leak"]}
    cases = {"before": initial, "after": fitted}
    cases |= {fault: fitted | {n: nominal[n] for n in names} for fault, names in FAULTS.items()}
    judged = {case: residuals.mismatch(values, _HELD_OUT) for case, values in cases.items()}
    for case, mismatch in judged.items():
        run.emit(FitJudged(case, mismatch))
    before, _ = residuals.images(initial, _HELD_OUT[:1])
    after, measured = residuals.images(fitted, _HELD_OUT[:1])
    run.emit(FitExample(measured[0].numpy(), before[0].numpy(), after[0].numpy()))
    _explain(judged, run)
    seen = unknowns.sizes(optimiser.deviations(vector, _FITTED))
    hidden = unknowns.sizes(optimiser.hidden_deviations(judged["after"]))
    errors = standard_errors(geometry, seen, hidden, judged["after"])
    if judged["after"] >= judged["before"]:
        run.warn("The fit is no better on frames that it did not see, so it was set aside.")
        errors = {name: one.hypot(fitted[name] - initial[name]) for name, one in errors.items()}
        tell_numbers(geometry, start, errors, run)
        return start.replace(mismatch=judged["before"]), calibration.encoding
    tell_numbers(geometry, alignment, errors, run)
    if calibration.twin is None:
        tell_expectation(judged["after"], run)
    # Training shakes the planes by this. What a twin can make up for is not in it.
    scatter_px = seen["centres_px"][1:].square().mean().sqrt().item()
    uncertainty_px = math.hypot(scatter_px, LEAST_UNCERTAINTY_PX)
    return alignment.replace(uncertainty_px=uncertainty_px, mismatch=judged["after"]), encoding


def _as_built(calibration: Calibration) -> Calibration:
    """With the bench file's gaps, and level panels.

    Ripple can put the holograms' gaps and rolls further out than these, and the fit then sticks.
    """
    found, nominal = calibration.alignment, Alignment.nominal(calibration.geometry)
    alignment = found.replace(
        panels=[pose.replace(roll_rad=0) for pose in found.panels],
        gaps_m=nominal.gaps_m,
        camera=found.camera.replace(roll_rad=found.camera.roll_rad - found.panels[-1].roll_rad),
    )
    return replace(calibration, alignment=alignment)


def _explain(judged: dict[str, float], run: RunContext) -> None:
    after = judged["after"]
    costly = sorted((f for f in FAULTS if judged[f] > after + 0.005), key=lambda f: -judged[f])
    faults = ", ".join(f"{fault} (+{judged[fault] - after:.2f})" for fault in costly)
    run.say(
        f"On held-out frames the mismatch went from {judged['before']:.3f} to {after:.3f}. "
        + (
            f"Left out of the model, these would add most: {faults}."
            if faults
            else "No fault matters."
        )
    )
    if after > _POOR_MISMATCH:
        run.warn(
            "Much of the camera's speckle is still unexplained. Measure the curves again, and look "
            "for vibration, stray reflections and a clipped beam."
        )

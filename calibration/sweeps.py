"""What the sweeps through the grey levels have in common."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from calibration.smoothing import from_neighbours
from labctl.bench import Bench
from labctl.core.errors import InputError
from labctl.core.options.fields import InputMode
from labctl.core.options.sampling import GreyLevelSampling
from labctl.models.calibration import Calibration, Provenance
from labctl.optics.response import GREYS, Response
from labctl.runs import Event, RunContext
from labctl.runs.events import Vector

# References have jumped if they differ by this many times as much as they usually do.
JUMP_MEDIANS = 6
# Of full scale, for flat layers in one period, and the least share to which the input dims them.
_DIMMED_PEAK, _DIMMEST_INPUT = 0.35, 0.05


@dataclass(frozen=True)
class CalibrationInputs:
    """What each calibration step is given: the calibration so far, the sweep and a seed."""

    # What is known so far. The step returns a copy with what it found.
    calibration: Calibration
    sampling: GreyLevelSampling = GreyLevelSampling()  # noqa: RUF009 - it is frozen
    seed: int = 0
    # The inputs that SLM0's polarisers should suit, if their angles are searched.
    input_mode: InputMode = "binary"


@dataclass(frozen=True)
class CurveFound(Event):
    slm: int
    # "amplitude" or "phase_rad".
    quantity: str
    values: Vector
    errors: Vector
    sampled_greys: Vector
    samples: Vector


def sweep_levels(
    read: Callable[[int, bool], float],
    greys: Sequence[int],
    reference_grey: int,
    relative: Callable[[Vector, Vector], NDArray[Any]],
    tolerance: float,
    run: RunContext,
    task: str,
) -> tuple[NDArray[Any], Vector]:
    """Reference, sample, reference, and so on. Gives each level's value, and the references.

    `read(grey, is_reference)` measures. `relative(samples, references)` makes values of them that
    are smooth in the grey level. A fault too short for the monitor leaves a value out of line by
    more than the `tolerance`, so such a level is measured again, and the likelier value is kept.
    So is a level across which the references jumped, since at a curve's end no line can show that.
    """
    references, samples = [read(reference_grey, True)], []
    for grey in run.steps(greys, task):
        samples.append(read(grey, False))
        references.append(read(reference_grey, True))
    values = relative(np.array(samples), np.array(references))

    def slack(sample: float, before: float, after: float) -> float:
        """How much the value rests on when the references changed."""
        by_each = [relative(np.array([sample]), np.array([one, one]))[0] for one in (before, after)]
        return float(abs(by_each[0] - by_each[1]) / 2)

    slacks = np.array(list(map(slack, samples, references, references[1:])))
    slacks[slacks < max(tolerance, JUMP_MEDIANS * np.median(slacks))] = 0
    fresh, after = np.ones(len(greys), bool), None
    for _ in range(len(greys) // 4):
        expected, leverages = from_neighbours(np.array(greys, float), values)
        misses = np.maximum(np.abs(values - expected) / leverages, slacks) * fresh
        if misses[at := int(misses.argmax())] < tolerance:
            break
        run.check_cancelled()
        before = read(reference_grey, True) if after is None else after
        sample, after = read(greys[at], False), read(reference_grey, True)
        again = relative(np.array([sample]), np.array([before, after]))[0]
        is_steadier = 2 * slack(sample, before, after) < slacks[at]
        if is_steadier or abs(again - expected[at]) < abs(values[at] - expected[at]):
            values[at] = again
        fresh[at] = False
    return values, np.array(references)


def blank_calibration(bench: Bench) -> Calibration:
    """Where a first calibration starts: nothing measured, everything nominal."""
    flat = Response(np.ones(GREYS.shape), np.zeros(GREYS.shape))
    provenance = Provenance(bench=bench.config.name, nature=bench.nature)
    blank = Calibration.from_response(flat, bench.geometry).for_camera(bench.camera.spec)
    return replace(blank, provenance=provenance)


def require_step(calibration: Calibration, step: str, purpose: str) -> None:
    if step not in calibration.provenance.steps:
        raise InputError(
            f"{purpose} needs a calibration in which `{step}` has been done. "
            f"Run `labctl calibrate {step}`, and pass its file with --from."
        )


def with_curves(calibration: Calibration, curves: Iterable[CurveFound]) -> Calibration:
    responses = list(calibration.responses)
    for curve in curves:
        errors = "amplitude_error" if curve.quantity == "amplitude" else "phase_error_rad"
        changes = {curve.quantity: curve.values, errors: curve.errors}
        responses[curve.slm] = replace(responses[curve.slm], **changes)
    return replace(calibration, responses=tuple(responses))


def plain_input_grey(bench: Bench, amplitudes: Vector) -> int:
    """The input's level behind which plain layers can be exposed for a whole period of flicker."""
    temper, brightest = bench.temper, int(amplitudes.argmax())
    if temper is None or temper.period_s is None or bench.geometry.beam_path[0].kind == "dmd":
        return brightest
    peak = temper.peak_rate * temper.period_s / 10**bench.optical_density
    share = _DIMMED_PEAK * bench.camera.spec.full_scale / peak
    return int(np.abs(amplitudes**2 - share).argmin()) if share > _DIMMEST_INPUT else brightest


def brightest_levels(calibration: Calibration) -> dict[int, int]:
    return {slm: response.brightest for slm, response in enumerate(calibration.responses)}

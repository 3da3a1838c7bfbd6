"""The calibration steps by name, in the order in which a full calibration takes them."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from calibration.amplitude import calibrate_amplitude
from calibration.phase import calibrate_phase
from calibration.sweeps import Calibrating
from labctl.bench import Bench
from labctl.calibrations import Calibration
from labctl.experiments.deployment import check_geometry
from labctl.runs import RunContext, Runner

Step = Callable[[Bench, Calibrating, RunContext], Calibration]

STEPS: dict[str, Step] = {
    "amplitude": calibrate_amplitude,
    "phase": calibrate_phase,
}
ALL = ("amplitude", "phase")


def calibrate(
    bench: Bench, params: Calibrating, runner: Runner, steps: Sequence[str] = ALL
) -> Calibration:
    """Take the steps in turn, each with a record of its own."""
    check_geometry(bench, params.calibration)
    for name in steps:
        params = replace(params, calibration=runner.run(STEPS[name], bench, params))
    return params.calibration

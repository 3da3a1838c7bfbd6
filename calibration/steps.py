"""The calibration steps by name, in the order in which a full calibration takes them."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from calibration.alignment import align
from calibration.alignment.layouts import check_layout
from calibration.amplitude import calibrate_amplitude
from calibration.angles import search_angles
from calibration.fitting import fit_model
from calibration.in_place import calibrate_in_place, cross_check
from calibration.input_curve import calibrate_input_curve
from calibration.input_phase import calibrate_input_phase
from calibration.phase import calibrate_phase
from calibration.sweeps import CalibrationInputs
from calibration.temper import learn_temper
from calibration.twin import learn_twin
from labctl.bench import Bench, BenchConfig
from labctl.core.errors import InputError
from labctl.models.calibration import KEEPING_THE_TWIN, Calibration
from labctl.runs import RunContext, Runner

Step = Callable[[Bench, CalibrationInputs, RunContext], Calibration]

STEPS: dict[str, Step] = {
    "angles": search_angles,
    "amplitude": calibrate_amplitude,
    "slm0-phase": calibrate_input_phase,
    "phase": calibrate_phase,
    "in-place": calibrate_in_place,
    "cross-check": cross_check,
    "align": align,
    "fit": fit_model,
    "twin": learn_twin,
    "input-curve": calibrate_input_curve,
}
# Enough for a bench that is known to need no alignment.
ALIGNED_STEPS = ("amplitude", "slm0-phase", "phase")
# A full calibration with the meter and the slits. Rearranging undoes an alignment, so it is first.
REARRANGED_STEPS = (*ALIGNED_STEPS, "cross-check", "align", "fit")
# A full calibration with nothing rearranged, and no meter. Every bench allows these.
IN_PLACE_STEPS = ("in-place", "align", "fit")
# The steps that leave the bench as it is, and measure as its temper says.
HANDS_OFF_STEPS = ("in-place", "cross-check", "align", "fit", "twin", "input-curve")
# The steps that take holograms or speckle, which not every layout could give.
_THROUGH_THE_NETWORK = {"phase", "cross-check", "twin", *IN_PLACE_STEPS}


def steps_for(config: BenchConfig, angles: bool | None = None) -> list[str]:
    """The names of a full calibration's steps on that bench, in order.

    The curves come from the meter and the slits if the bench allows that, and are otherwise
    measured in place. By default, the `angles` are searched if a mount has a motor.
    """
    if angles is None:
        angles = bool(config.mounts)
    curves = IN_PLACE_STEPS if why_not("amplitude", config) else REARRANGED_STEPS
    return ["angles", *curves] if angles and not why_not("angles", config) else list(curves)


def why_not(step: str, config: BenchConfig) -> str:
    """What this bench lacks for that step, and what to do instead; or "" if it lacks nothing."""
    geometry = config.geometry
    planes, instead = geometry.beam_path, "The step `in-place` measures the curves without."
    if step == "angles" and not any(plane.has_polarisers for plane in planes):
        return "This bench has no polarisers, so it has no angles to search."
    if step in ("slm0-phase", "input-curve") and not planes[0].has_polarisers:
        return "The input is a DMD, which has no phase to measure."
    if step in ("amplitude", "phase"):
        for plane in planes[step == "phase" :]:
            if not plane.has_polarisers or len(geometry.planes_on(plane.slm)) > 1:
                return (
                    "This needs each plane to be a twisted-nematic panel of its own, and "
                    f"{plane.name} is not. {instead}"
                )
    if config.meter is None and step == "amplitude":
        return f"This needs a power meter, and the bench file has none. {instead}"
    if config.meter is None and step == "angles" and planes[0].has_polarisers:
        return "This needs a power meter, and the bench file has none. Set the angles by hand."
    return ""


def steps_left(done: Collection[str], order: Sequence[str]) -> list[str]:
    """The steps of `order` from the first that is not `done`, or all if none is missing."""
    # The cross-check changes nothing, so an aligned calibration does not go back for it.
    missing = [s for s in order if s not in done and (s != "cross-check" or "align" not in done)]
    return list(order[order.index(missing[0]) :] if missing else order)


def carried_over(known: Calibration, bench: Bench, run: RunContext) -> Calibration:
    """What still holds of `known` on this bench, with the geometry that its file has now."""
    made, ours = known.provenance, {"bench": bench.config.name, "nature": bench.nature}
    if made.bench is None:  # A table's curves stand in for the steps that measure them.
        known = replace(known.for_geometry(bench.geometry), provenance=made.replace(**ours))
        return known.for_camera(bench.camera.spec).with_steps("amplitude", "phase")
    if not known.is_of(bench.config, bench.nature):
        raise InputError(
            f"That calibration is from the {made.nature} bench '{made.bench}', so it cannot be "
            f"continued on the {bench.nature} bench '{bench.config.name}'."
        )
    carried = known.for_geometry(bench.geometry).for_camera(bench.camera.spec)
    if lost := [step for step in made.steps if step not in carried.provenance.steps]:
        run.warn(f"The bench's geometry or camera has changed, which outdates: {', '.join(lost)}.")
    return carried


def calibrate(
    bench: Bench,
    params: CalibrationInputs,
    runner: Runner,
    steps: Sequence[str],
    keep: Callable[[Calibration], None] = lambda _: None,
) -> Calibration:
    """Take the named steps in turn, each with a record of its own, and return the calibration.

    `keep` is given the calibration so far after each step.
    """
    if unknown := [name for name in steps if name not in STEPS]:
        raise InputError(f"There is no step '{unknown[0]}'. The steps are {', '.join(STEPS)}.")
    for name in steps:
        if reason := why_not(name, bench.config):
            raise InputError(f"The step `{name}` cannot be taken. {reason}")
    if _THROUGH_THE_NETWORK.intersection(steps):
        check_layout(bench.geometry, bench.camera.spec)
    known = carried_over(params.calibration, bench, RunContext(runner.sinks))
    for name in steps:
        if known.twin is not None and name not in KEEPING_THE_TWIN:
            RunContext(runner.sinks).warn(f"`{name}` outdates the twin, so learn that again.")
            known = replace(known, twin=None)
        if name not in HANDS_OFF_STEPS:
            known = replace(known, temper=None)  # The light may change, and with it the filter.
        elif known.temper is None:
            known = runner.run(learn_temper, bench, replace(params, calibration=known))
        known = runner.run(STEPS[name], bench, replace(params, calibration=known))
        keep(known)
    return known

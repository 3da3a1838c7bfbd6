"""Calibrating a bench, and checking it for drift."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from calibration import CalibrationInputs, GreyLevelSampling, blank_calibration, drift, steps
from labctl.core import files
from labctl.models.calibration import Calibration
from labctl.workflows.bench_use import place_of, using_bench
from labctl.workflows.lab import Figures, Lab, display_of, resume_as, workflow
from labctl.workflows.specs.base import part_of
from labctl.workflows.specs.benches import Calibrate, CheckDrift


@dataclass(frozen=True)
class StepsChosen:
    """For a display: the steps that the job will take."""

    names: tuple[str, ...]


@dataclass(frozen=True)
class StepFinished:
    """For a display: the calibration so far."""

    calibration: Calibration


@workflow
def calibrate(spec: Calibrate, lab: Lab) -> Figures:
    """Write the `calibration`, and give its `identity` and the `steps` that were taken.

    Hours of rearranging must outlive a fault or a crash, so the finished steps are kept beside the
    last one's record until all are done.
    """
    runner, display = lab.runner, display_of(lab)
    known = None if spec.start is None else Calibration.load(spec.start)
    # A table's curves only stand in for the steps that `all` is there to measure.
    measured = known is not None and known.provenance.bench is not None
    kept: list[Path] = []

    def keep(calibration: Calibration) -> None:
        calibration = replace(calibration, name=spec.name)
        calibration.save(path := runner.written[-1].with_suffix(".calibration"))
        if kept:
            files.discard(kept[-1])
        kept.append(path)
        display.display(StepFinished(calibration))
        if rest := names[len(kept) :]:
            resume_as(lab, spec.replace(steps=rest, start=path))

    with using_bench(lab, spec.bench) as bench:
        known = steps.carried_over(known or blank_calibration(bench), bench, display)
        names = list(spec.steps)
        if names == ["all"]:
            order = steps.steps_for(bench.config, spec.angles)
            if spec.angles and (reason := steps.why_not("angles", bench.config)):
                display.warn(f"The angles are not searched. {reason}")
            names = steps.steps_left(known.provenance.steps if measured else (), order)
            if skipped := [name for name in order if name not in names]:
                display.say(f"Finished already, and not measured again: {', '.join(skipped)}.")
            known = replace(known.with_steps(outdates=names), path=known.path)
        display.display(StepsChosen(tuple(names)))
        inputs = CalibrationInputs(known, part_of(spec, GreyLevelSampling), spec.seed)
        try:
            calibration = steps.calibrate(bench, inputs, runner, names, keep)
        except BaseException:
            if 0 < len(kept) < len(names):
                failed = names[len(kept)]
                display.say(f"The steps before `{failed}` are kept. Go on with --from {kept[-1]}")
            raise
        replace(calibration, name=spec.name).save(spec.out)
        files.discard(kept[-1])
    return {
        "calibration": spec.out,
        "identity": calibration.identity,
        "steps": names,
        "measured_in": place_of(bench),
    }


@workflow
def check_drift(spec: CheckDrift, lab: Lab) -> Figures:
    """Say whether the bench is `steady`, and give `moved_px` for each plane, in its neurons.

    A plane whose pattern the camera does not see at all has None.
    """
    known = Calibration.load(spec.calibration)
    with using_bench(lab, spec.bench, known) as bench:
        for warning in known.warnings_for(bench.config.name, bench.nature):
            display_of(lab).warn(warning)
        found = lab.runner.run(drift.check_drift_under_guard, bench, CalibrationInputs(known))
    moved_px = [None if math.isnan(px) else round(px, 2) for px in found.moved_px.tolist()]
    return {"steady": found.steady, "moved_px": moved_px}

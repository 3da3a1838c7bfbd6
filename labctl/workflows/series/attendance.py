"""What a job needs of the lab, told before it starts: a bench, or a person at it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from labctl.bench import BenchConfig
from labctl.core.errors import LabctlError
from labctl.workflows.bench_use import config_of
from labctl.workflows.lab import Lab
from labctl.workflows.series.bench_variants import is_simulated
from labctl.workflows.series.points import Plan
from labctl.workflows.specs.base import Spec
from labctl.workflows.specs.series import RunSweep

_BY_HAND = {
    "amplitude": "to move the power meter",
    "slm0-phase": "to move the camera",
    "phase": "to set up the slits",
    "angles": "to move the power meter and the slits",
}
_MODEL_FIELDS = ("model", "ensemble", "start")


def jobs_in(spec: Spec) -> list[Spec]:
    """A sweep's points, or the job itself."""
    return Plan(spec).outlines() if isinstance(spec, RunSweep) else [spec]


def needs_bench(spec: Spec) -> bool:
    return any(getattr(job, "bench", None) is not None for job in jobs_in(spec))


def person_needed(spec: Spec) -> str:
    """What a person will have to do, or nothing. Only a filter cannot be foreseen."""
    shaping = {"job", "bench", "steps", "template", "curves", "rearrange", *_MODEL_FIELDS}
    unlike = {str([pair for pair in job if pair[0] in shaping]): job for job in jobs_in(spec)}
    return ", ".join(dict.fromkeys(task for job in unlike.values() for task in _tasks(job)))


@contextmanager
def left_safe(lab: Lab) -> Iterator[None]:
    """Block the beam of the lab's open bench afterwards, however the work ends."""
    try:
        yield
    finally:
        if lab.bench is not None:
            lab.bench.make_safe()


@contextmanager
def lab_for(spec: Spec, lab: Lab) -> Iterator[Lab]:
    """For one job of many. An open bench is lent to it, and is left safe however the job ends."""
    source = getattr(spec, "bench", None)
    if lab.bench is None or source is None:
        yield replace(lab, _unfinished=None)
    elif (config := config_of(source)) != lab.bench.config and is_simulated(config):
        yield replace(lab, bench=None, _unfinished=None)
    else:
        with left_safe(lab):
            yield replace(lab, _unfinished=None)


def _tasks(spec: Spec) -> Iterator[str]:
    if spec.job == "deploy":
        yield "to end it, since it holds the masks until it is cancelled"
    if spec.job == "set_up_bench" and getattr(spec, "template", None) is None:
        yield "to let the light in while the screens are told apart"
    if (source := getattr(spec, "bench", None)) is None:
        return
    try:
        config = config_of(source)
    except LabctlError:
        return  # The job itself says what is wrong, or an earlier one writes the file.
    if config.operator is not None:
        return
    yield from (_BY_HAND[step] for step in _steps(spec, config) if step in _BY_HAND)
    if config.shutter is None:
        yield "to block the beam, since there is no shutter"
    models = (getattr(spec, name, None) for name in _MODEL_FIELDS)
    if any(isinstance(model, Path) and _needs_turning(model, config) for model in models):
        yield "to turn polarisers to the model's angles"


def _steps(spec: Spec, config: BenchConfig) -> list[str]:
    """The calibration steps that it may take."""
    from calibration.steps import steps_for

    if spec.job == "calibrate" and (steps := list(dict(spec)["steps"])) != ["all"]:
        return steps
    whole = spec.job in ("calibrate", "run_demo") or getattr(spec, "rearrange", False)
    if whole or (spec.job == "run_study" and getattr(spec, "curves", None) is None):
        return steps_for(config)
    return []


def _needs_turning(model: Path, config: BenchConfig) -> bool:
    from labctl.models.loading import load_classifier

    with suppress(LabctlError):
        wanted = load_classifier(model).calibration.angles_deg.items()
        return any(o not in config.mounts and config.angles_deg.get(o) != d for o, d in wanted)
    return False

"""What a job needs of the lab, told before it starts: a bench, or a person at it."""

import functools
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from labctl.bench import BenchConfig, load_bench_config
from labctl.core.errors import LabctlError
from labctl.devices.operator import Optic
from labctl.workflows.bench_use import config_of
from labctl.workflows.job import Job
from labctl.workflows.lab import Lab
from labctl.workflows.series.bench_variants import is_simulated

_BY_HAND = {
    "amplitude": "to move the power meter",
    "slm0-phase": "to move the camera",
    "phase": "to set up the slits",
    "angles": "to move the power meter and the slits",
}


def needs_bench(spec: Job) -> bool:
    """Whether it, or any point of it, runs on a bench."""
    return any(job.bench_used is not None for job in spec.outlines())


def person_needed(spec: Job) -> str:
    """What a person will have to do, or nothing. Only a filter cannot be foreseen."""
    # A sweep's many points share a few files.
    load, angles = functools.cache(load_bench_config), functools.cache(_angles_deg)
    tasks: list[str] = []
    for job in spec.outlines():
        tasks += job.handwork()
        # The job itself says what is wrong with a file, or an earlier one writes it.
        with suppress(LabctlError):
            if (source := job.bench_used) is not None:
                config = load(source) if isinstance(source, Path) else source
                tasks += _at_the_bench(job, config, angles)
    return ", ".join(dict.fromkeys(tasks))


@contextmanager
def left_safe(lab: Lab) -> Iterator[None]:
    """Block the beam of the lab's open bench afterwards, however the work ends."""
    try:
        yield
    finally:
        if lab.bench is not None:
            lab.bench.make_safe()


@contextmanager
def lab_for(spec: Job, lab: Lab) -> Iterator[Lab]:
    """For one job of many. An open bench is lent to it, and is left safe however the job ends."""
    source = spec.bench_used
    if lab.bench is None or source is None:
        yield lab
    elif (config := config_of(source)) != lab.bench.config and is_simulated(config):
        yield replace(lab, bench=None)
    else:
        with left_safe(lab):
            yield lab


def _at_the_bench(
    job: Job, config: BenchConfig, angles_deg: Callable[[Path], Mapping[Optic, float]]
) -> Iterator[str]:
    if config.operator is not None:
        return
    yield from (_BY_HAND[step] for step in job.calibration_steps(config) if step in _BY_HAND)
    if config.shutter is None:
        yield "to block the beam, since there is no shutter"
    for model in job.inputs("model", "ensemble"):
        by_hand = {o: deg for o, deg in angles_deg(model).items() if o not in config.mounts}
        if any(config.angles_deg.get(optic) != deg for optic, deg in by_hand.items()):
            yield "to turn polarisers to the model's angles"


def _angles_deg(model: Path) -> Mapping[Optic, float]:
    from labctl.models.loading import load_classifier

    return load_classifier(model).calibration.angles_deg

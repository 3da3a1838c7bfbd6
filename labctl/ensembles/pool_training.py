"""Training a pool. Each member is stored as it finishes, so the same job resumes."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from labctl.core.errors import InputError
from labctl.ensembles.folder import PoolFolder
from labctl.ensembles.pool_context import PoolContext
from labctl.ensembles.workers import locally, on_dask
from labctl.models.ensembles.member import Member
from labctl.runs import Event, RunContext, emits
from labctl.training.feasibility import choose_device


@dataclass(frozen=True)
class PoolTraining:
    """What `train_pool` needs. `context` is the pool with its images.

    Members are stored in `folder`. `workers` of them train at once: by default one for each core,
    or one on a GPU. If `scheduler` is a Dask scheduler's address, they train on its workers.
    """

    context: PoolContext
    folder: Path | str
    workers: int | None = None
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(f"A pool needs at least 1 worker, not {self.workers}.")
        if self.scheduler is None:
            choose_device(self.context.device)
        PoolFolder(self.folder).check()

    def summary(self) -> dict[str, Any]:
        """What the run's record stores about this job."""
        given = {key: getattr(self.context, key) for key in ("pool", "splits", "calibration")}
        return given | {"folder": Path(self.folder).absolute(), "scheduler": self.scheduler}


@dataclass(frozen=True)
class MemberTrained(Event):
    """A finished member of a pool, and the `seconds` that its training took.

    The accuracies and `efficiency`, the share of the light on the detectors, run from 0 to 1.
    """

    name: str
    design: str
    validation_accuracy: float
    test_accuracy: float
    efficiency: float
    seconds: float


@emits(MemberTrained)
def train_pool(bench: None, params: PoolTraining, run: RunContext) -> list[MemberTrained]:
    """Train the members that the folder lacks, and list all of them. It needs no bench."""
    context, folder, found = params.context, PoolFolder(params.folder), []
    folder.begin(context, run.say)

    def announce(name: str, member: Member) -> None:
        validation = member.validation_scores.argmax(1) == context.splits.validation.classes
        test = member.test_scores.argmax(1) == context.splits.test.classes
        figures = (np.mean(validation), np.mean(test), member.efficiency, member.seconds)
        found.append(MemberTrained(name, member.design.name, *map(float, figures)))
        run.emit(found[-1])

    designs = context.pool.designs()
    for name in folder.finished():
        announce(name, Member.load(folder.member_path(name)))
        del designs[name]
    if found:
        run.say(f"{len(found)} members are finished, and {len(designs)} are to train.")
    if params.scheduler is not None:
        members = on_dask(context, designs, run, params.scheduler)
    else:
        usual = torch.get_num_threads() if choose_device(context.device).type == "cpu" else 1
        members = locally(context, designs, run, params.workers or usual)
    with closing(members):
        for _ in run.steps(designs, "Training members"):
            name, member = next(members)
            member.save(folder.member_path(name))
            announce(name, member)
    return sorted(found, key=lambda member: member.name)

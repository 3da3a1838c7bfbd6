"""Past the paper: new members that learn from an ensemble's errors, and tuning all together."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from labctl.core.errors import InputError
from labctl.core.integrity import digest
from labctl.core.options.ensembles import PruningSettings, Schedule
from labctl.data.splits import Splits
from labctl.ensembles.assembly import staged
from labctl.ensembles.learning import Batches
from labctl.ensembles.pruning import warn_of_missing_classes
from labctl.ensembles.teams import BenchTeam, PassiveTeam, Team
from labctl.ensembles.weights import by_class, fit_weights
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers, PassiveNetwork
from labctl.runs import Event, RunContext, emits
from labctl.training.checkpoint import Checkpoint
from labctl.training.descent import Descent
from labctl.training.feasibility import choose_device


@dataclass(frozen=True, eq=False)
class EnsembleTuning:
    """What `boost` and `tune_together` need. `splits` must be those that the ensemble came from.

    Boosting adds `new_members` members. Tuning saves its progress to the file `checkpoint`, and
    resumes from it. `device` is auto, cpu or cuda. Members for the bench see no mirrored or
    shifted images, whatever the schedule says.
    """

    ensemble: Ensemble
    splits: Splits
    schedule: Schedule
    new_members: int = 1
    checkpoint: Path | str | None = None
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.ensemble.is_for_the_bench and not 2 <= self.schedule.components <= 256:
            raise InputError("Members for the bench learn through 2 to 256 components.")
        if self.splits.identity != self.ensemble.history["data"]["identity"]:
            raise InputError("These are not the images that the ensemble was trained on.")
        if self.new_members < 1:
            raise InputError(f"Boosting adds at least 1 member, not {self.new_members}.")
        choose_device(self.device)
        if saved := self.checkpoint_file():
            saved.check()

    def checkpoint_file(self) -> Checkpoint | None:
        """The checkpoint, with all that a resumed job must share with this one."""
        if self.checkpoint is None:
            return None
        optics = (member.optics for member in self.ensemble.members)
        masks = (o.phases_rad if isinstance(o, PassiveLayers) else o.model.levels for o in optics)
        job = {"ensemble": digest(self.ensemble.weights, *masks), "seed": self.seed}
        return Checkpoint(Path(self.checkpoint), job | self.schedule.model_dump())

    def batches(self, seed: int) -> Batches:
        """The training images of each step."""
        images, size_px = self.splits.training, _layers(self.ensemble.members[0]).layout.image_px
        return Batches(images.grey(size_px), images.classes, self.schedule, seed)

    def network(self, member: Member) -> PassiveNetwork:
        """A copy of a member's optics that can be trained."""
        labels = len(self.ensemble.labels)
        return PassiveNetwork(member.design, _layers(member), labels, choose_device(self.device))


@dataclass(frozen=True)
class EnsembleStep(Event):
    """One finished step of boosting or tuning, counted from 1."""

    step: int
    loss: float
    # On the step's own images, and through the bases: a guide, not a result.
    accuracy: float


@emits(EnsembleStep, staged)
def tune_together(bench: None, params: EnsembleTuning, run: RunContext) -> Ensemble:
    """A new ensemble, in which every member was trained further on the weighted sum's loss."""
    members, team = params.ensemble.members, _team(params, run, learning=True)
    _descend(team, params.schedule, run, "Tuning together", params.checkpoint_file())
    pairs = zip(team.settle(run), members, strict=True)
    tuned = [replace(new, seconds=old.seconds) for new, old in pairs]
    return _reweighted(params, tuned, "tuned together", run)


def _team(params: EnsembleTuning, run: RunContext, learning: bool) -> Team:
    ensemble, device = params.ensemble, choose_device(params.device)
    team: Team
    if ensemble.is_for_the_bench:
        team = BenchTeam(params.splits, params.schedule, params.seed, device)
    else:
        team = PassiveTeam(params.splits, params.batches(params.seed), params.network)
    for index, member in enumerate(run.steps(ensemble.members, "Preparing")):
        team.join(member, ensemble.weights[index], learning)
    return team


def _descend(
    team: Team,
    schedule: Schedule,
    run: RunContext,
    task: str,
    checkpoint: Checkpoint | None = None,
    earlier: int = 0,
) -> None:
    """The steps are reported as following `earlier` ones."""

    def take_step(step: int, rate: float) -> float:
        loss, accuracy = team.step(step, rate)
        run.emit(EnsembleStep(earlier + step + 1, loss, accuracy))
        return loss

    descent = Descent(run, team.state, checkpoint)
    descent.stage(task, schedule.steps, schedule.learning_rate, take_step)


def _reweighted(
    params: EnsembleTuning, members: Sequence[Member], stage: str, run: RunContext
) -> Ensemble:
    validation = params.ensemble.validation_labels
    warn_of_missing_classes(validation, len(params.ensemble.labels), run)
    scores = by_class(np.array([member.validation_scores for member in members]))
    weights = fit_weights(scores, validation, PruningSettings().penalty).astype(np.float32)
    ensemble = replace(params.ensemble, members=tuple(members), weights=weights)
    details: dict[str, Any] = {"settings": params.schedule.model_dump() | {"seed": params.seed}}
    return staged(ensemble, stage, run, **details)


def _layers(member: Member) -> PassiveLayers:
    assert isinstance(member.optics, PassiveLayers)
    return member.optics

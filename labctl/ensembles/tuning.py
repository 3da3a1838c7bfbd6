"""Past the paper: training all of an ensemble's members further, on the loss of their sum."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path

import numpy as np

from labctl.core.errors import InputError
from labctl.core.integrity import digest
from labctl.core.options.ensembles import PruningSettings, Schedule
from labctl.data.splits import Splits
from labctl.ensembles.assembly import staged
from labctl.ensembles.pruning import check_every_class
from labctl.ensembles.teams import BenchTeam, PassiveTeam
from labctl.ensembles.weights import by_class, fit_weights
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers
from labctl.runs import Event, RunContext, emits
from labctl.training.checkpoint import Checkpoint
from labctl.training.descent import Descent
from labctl.training.feasibility import choose_device


@dataclass(frozen=True, eq=False)
class EnsembleTuning:
    """What `tune_together` needs. `splits` must be those that the ensemble came from.

    Tuning saves its progress to the file `checkpoint`, and resumes from it. `device` is auto, cpu
    or cuda. Members for the bench see no mirrored or shifted images, whatever the schedule says.
    """

    ensemble: Ensemble
    splits: Splits
    schedule: Schedule
    _: KW_ONLY
    checkpoint: Path | str | None = None
    device: str = "auto"
    seed: int = 0

    def __post_init__(self) -> None:
        if self.ensemble.is_for_the_bench and not 2 <= self.schedule.components <= 256:
            raise InputError("Members for the bench learn through 2 to 256 components.")
        if self.splits.identity != self.ensemble.history["data"]["identity"]:
            raise InputError("These are not the images that the ensemble was trained on.")
        check_every_class(self.ensemble.validation_labels, len(self.ensemble.labels))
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


@dataclass(frozen=True)
class EnsembleStep(Event):
    """One finished step of tuning, counted from 1."""

    step: int
    loss: float
    # On the step's own images, and through the bases: a guide, not a result.
    accuracy: float


@emits(EnsembleStep, staged)
def tune_together(bench: None, params: EnsembleTuning, run: RunContext) -> Ensemble:
    """A new ensemble, in which every member was trained further on the loss of their sum."""
    team, schedule = _team(params, run), params.schedule

    def take_step(step: int, rate: float) -> float:
        loss, accuracy = team.step(step, rate)
        run.emit(EnsembleStep(step + 1, loss, accuracy))
        return loss

    descent = Descent(run, team.state, params.checkpoint_file())
    descent.stage("Tuning together", schedule.steps, schedule.learning_rate, take_step)
    pairs = zip(team.members(run), params.ensemble.members, strict=True)
    return _reweighted(params, [replace(new, seconds=old.seconds) for new, old in pairs], run)


def _team(params: EnsembleTuning, run: RunContext) -> BenchTeam | PassiveTeam:
    ensemble, device = params.ensemble, choose_device(params.device)
    team: BenchTeam | PassiveTeam
    weights = ensemble.weights
    if isinstance(optics := ensemble.members[0].optics, PassiveLayers):
        team = PassiveTeam(optics.layout, params.splits, params.schedule, params.seed, device)
        # Equal weights, since a member can add nothing to a label whose weight is near zero.
        weights = np.full_like(weights, np.abs(weights).mean())
    else:
        team = BenchTeam(params.splits, params.schedule, params.seed, device)
    for index, member in enumerate(run.steps(ensemble.members, "Preparing")):
        team.join(member, weights[index])
    return team


def _reweighted(params: EnsembleTuning, members: Sequence[Member], run: RunContext) -> Ensemble:
    validation = params.ensemble.validation_labels
    scores = by_class(np.array([member.validation_scores for member in members]))
    weights = fit_weights(scores, validation, PruningSettings().penalty).astype(np.float32)
    ensemble = replace(params.ensemble, members=tuple(members), weights=weights)
    settings = params.schedule.model_dump() | {"seed": params.seed}
    return staged(ensemble, "tuned together", run, settings=settings)

"""From members to an ensemble, with an account of it for the record."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.options.ensembles import PruningSettings
from labctl.core.text import now_text
from labctl.ensembles.folder import PoolFolder
from labctl.ensembles.pruning import Pruning, prune
from labctl.measurement.answers import Answered
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.ensembles.member import Member
from labctl.models.scores import Scores
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Vector


@dataclass(frozen=True)
class MemberChosen(Event):
    """One member of an ensemble, with its filter (y, x) and its weight for each class."""

    design: str
    fourier: bool
    filter: Image
    weights: Vector
    # On the test images, alone.
    accuracy: float
    accuracy_per_class: Vector
    efficiency: float


@dataclass(frozen=True)
class EnsembleJudged(Event):
    """One stage of its making, on the test images. Only the first is the paper's method."""

    stage: str
    size: int
    accuracy: float
    # Empty for the earlier stages.
    accuracy_per_class: Vector


@dataclass(frozen=True)
class PoolPruning:
    """What `prune_pool` needs: the folder that `train_pool` filled, and the settings.

    `draws` is as for `Pruning`.
    """

    folder: Path | str
    settings: PruningSettings = PruningSettings()  # noqa: RUF009 - it is frozen
    draws: int = 0

    def __post_init__(self) -> None:
        if not PoolFolder(self.folder).finished():
            raise InputError(f"{self.folder} holds no pool with finished members.")

    def summary(self) -> dict[str, Any]:
        """What the run's record stores about this job."""
        data = PoolFolder(self.folder).data
        return {"folder": Path(self.folder).absolute(), "settings": self.settings, "data": data}


@emits(MemberChosen, EnsembleJudged, Answered)
def staged(ensemble: Ensemble, stage: str, run: RunContext, **details: Any) -> Ensemble:
    """The ensemble with one more stage in its history."""
    entry = {"stage": stage, "at": now_text(), "size": len(ensemble.members), **details}
    for split in ("validation", "test"):
        scores = Scores(
            getattr(ensemble, f"{split}_labels"), _summed(ensemble, split).astype(float)
        )
        run.emit(Answered.of(split, scores))
        entry[f"{split}_accuracy"] = scores.accuracy
    stages = [*ensemble.history.get("stages", []), entry]
    ensemble = replace(ensemble, history=ensemble.history | {"stages": stages}, path=None)
    for event in account_of(ensemble):
        run.emit(event)
    return ensemble


def account_of(ensemble: Ensemble) -> Iterator[MemberChosen | EnsembleJudged]:
    true, (*earlier, last) = ensemble.test_labels, ensemble.history["stages"]

    def judged(scores: NDArray[Any]) -> tuple[float, NDArray[np.float64]]:
        right = scores.argmax(1) == true
        return float(right.mean()), np.bincount(true, right) / np.bincount(true)

    for member, own in zip(ensemble.members, ensemble.weights.astype(float), strict=True):
        shown = (member.design.name, member.design.fourier, member.passed, own)
        yield MemberChosen(*shown, *judged(member.test_scores), member.efficiency)
    for one in earlier:
        yield EnsembleJudged(one["stage"], one["size"], one["test_accuracy"], np.zeros(0))
    yield EnsembleJudged(last["stage"], last["size"], *judged(_summed(ensemble, "test")))


def _summed(ensemble: Ensemble, split: str) -> NDArray[np.float32]:
    scores = np.array([getattr(member, f"{split}_scores") for member in ensemble.members])
    return np.einsum("mic,mc->ic", scores, ensemble.weights)


@emits(prune, staged)
def prune_pool(bench: None, params: PoolPruning, run: RunContext) -> Ensemble:
    """Prune a pool's finished members to an ensemble. It needs no bench, so pass None."""
    folder = PoolFolder(params.folder)
    names = folder.finished()
    table = folder.scores(names)
    found = prune(None, Pruning(table, params.settings, params.draws), run)
    members = tuple(Member.load(folder.member_path(names[index])) for index in found.members)
    classes, history = (table.validation_labels, table.test_labels), {"data": folder.data}
    weights = found.weights.astype("f4")
    ensemble = Ensemble(members, weights, table.names, *classes, history, seen=folder.seen)
    return staged(
        ensemble,
        "pruned",
        run,
        pool_size=len(table),
        members=found.members.tolist(),
        baselines=found.baselines,
        by_pool_size={str(size): share for size, share in found.by_pool_size.items()},
        settings=params.settings.model_dump(),
    )

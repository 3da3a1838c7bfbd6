"""The paper's pruning. Only validation images take part; test images are reported on afterwards."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.options.ensembles import EXPOSED_SHARE, PruningSettings
from labctl.ensembles.score_table import ScoreTable
from labctl.ensembles.weights import by_class, fit_weights
from labctl.runs import Event, RunContext, emits


@dataclass(frozen=True)
class Pruning:
    """What `prune` needs: every network's scores, and the settings.

    `draws` smaller pools of each size are drawn at random and pruned too, which shows what a
    larger pool would buy. Their sizes halve, down to the ensemble's largest, and at least twice.
    """

    scores: ScoreTable
    settings: PruningSettings = PruningSettings()  # noqa: RUF009 - it is frozen
    draws: int = 0


@dataclass(frozen=True)
class PruningRound(Event):
    """The weighted sum of the `size` networks that remain in one round."""

    size: int
    validation_accuracy: float
    test_accuracy: float
    # The members' mean share of the light; NaN if it is unknown.
    efficiency: float


@dataclass(frozen=True)
class PoolSizeTried(Event):
    """The ensemble that pruning finds in a pool of `pool_size` of the networks."""

    pool_size: int
    validation_accuracy: float
    test_accuracy: float


@dataclass(frozen=True)
class PruningResult:
    """The networks that `prune` chose. Accuracies run from 0 to 1.

    `members` are indices into the scores, ascending, and `weights` is (member, class). `baselines`
    are the test accuracies of simpler choices, whose "best" and "top" go by validation accuracy.
    `by_pool_size` is the mean test accuracy for each size of pool that was drawn.
    """

    members: NDArray[np.intp]
    weights: NDArray[np.float64]
    validation_accuracy: float
    test_accuracy: float
    baselines: dict[str, float]
    by_pool_size: dict[int, float] = field(default_factory=dict)


@emits(PruningRound, PoolSizeTried)
def prune(bench: None, params: Pruning, run: RunContext) -> PruningResult:
    """Choose networks and their weights on the validation images. It needs no bench."""
    table, settings = params.scores, params.settings
    check_every_class(table.validation_labels, table.validation_scores.shape[2])
    members, weights = _pruned(table, np.arange(len(table)), settings, run)
    found, baselines = (
        table.accuracies(members, weights),
        _baselines(table, members, settings.penalty),
    )
    tried = _smaller_pools(params, run)
    tried += [PoolSizeTried(len(table), *found)] if tried else []
    by_size: dict[int, list[float]] = {}
    for one in tried:
        run.emit(one)
        by_size.setdefault(one.pool_size, []).append(one.test_accuracy)
    means = {size: float(np.mean(each)) for size, each in by_size.items()}
    return PruningResult(members, weights, *found, baselines, means)


def _smaller_pools(params: Pruning, run: RunContext) -> list[PoolSizeTried]:
    table, settings, found = params.scores, params.settings, []
    halves = (len(table) >> times for times in reversed(range(1, len(table).bit_length())))
    least = min(settings.max_size, len(table) // 4)
    sizes = [size for size in halves if size >= least for _ in range(params.draws)]
    rng, quiet = np.random.default_rng([settings.seed, 1]), RunContext()
    for size in run.steps(sizes, "Pruning smaller pools"):
        drawn = np.sort(rng.choice(len(table), size, replace=False))
        found.append(
            PoolSizeTried(size, *table.accuracies(*_pruned(table, drawn, settings, quiet)))
        )
    return found


def _pruned(
    table: ScoreTable, members: NDArray[np.intp], settings: PruningSettings, run: RunContext
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """Those of the `members` that remain, and their weights."""
    scores, labels = by_class(table.validation_scores), table.validation_labels
    scores = scores if len(members) == len(table) else scores.take(members, axis=1)
    weights, rng, candidates = None, np.random.default_rng(settings.seed), []
    fewest = min(settings.min_size, len(members))
    for leaving, at_random in run.steps(settings.rounds(len(members)), "Pruning"):
        weights = fit_weights(scores, labels, settings.penalty, weights)
        validation, test = table.accuracies(members, weights)
        light = math.nan if table.efficiencies is None else table.efficiencies[members].mean()
        run.emit(PruningRound(len(members), validation, test, float(light)))
        if fewest <= len(members) <= settings.max_size:
            candidates.append((validation, members, weights))
        ranked = np.argsort(np.abs(weights).sum(1), kind="stable")
        if at_random:
            rng.shuffle(ranked[: math.floor(EXPOSED_SHARE * len(ranked))])
        kept = np.sort(ranked[leaving:])
        members, weights, scores = members[kept], weights[kept], scores.take(kept, axis=1)
    # Of equals, the smallest.
    _, members, weights = max(reversed(candidates), key=lambda one: one[0])
    return members, weights


def check_every_class(validation: NDArray[np.int64], classes: int) -> None:
    """Weights that are fitted without a class count against it, whatever the networks say."""
    if (present := len(np.unique(validation))) < classes:
        raise InputError(
            f"The validation images hold only {present} of the {classes} classes, so the weights "
            "would be wrong for the others. Train the pool again, with every class in validation."
        )


def _baselines(table: ScoreTable, members: NDArray[np.intp], penalty: float) -> dict[str, float]:
    labels, ones = table.validation_labels, np.ones(len(members))
    alone = np.array([np.mean(one.argmax(1) == labels) for one in table.validation_scores])
    top = np.argsort(-alone, kind="stable")[: len(members)]
    weights = fit_weights(by_class(table.validation_scores[top]), labels, penalty)
    return {
        "best single network": table.accuracies(top[:1], ones[:1])[1],
        "top networks, weighted": table.accuracies(top, weights)[1],
        "equal weights": table.accuracies(members, ones)[1],
    }

"""Ensembles of feature-engineered networks: a pool is trained, pruned, and perhaps tuned."""

from labctl.core.options.ensembles import PruningSettings, Schedule
from labctl.data.splits import Splits
from labctl.ensembles.assembly import PoolPruning, prune_pool
from labctl.ensembles.evaluation import EnsembleEvaluation, EnsembleScores, evaluate_ensemble
from labctl.ensembles.pool import Pool
from labctl.ensembles.pool_context import PoolContext
from labctl.ensembles.pool_training import MemberTrained, PoolTraining, train_pool
from labctl.ensembles.pruning import Pruning, PruningResult, prune
from labctl.ensembles.score_table import ScoreTable
from labctl.ensembles.tuning import EnsembleTuning, tune_together
from labctl.models.ensembles.ensemble import Ensemble

__all__ = [
    "Ensemble",
    "EnsembleEvaluation",
    "EnsembleScores",
    "EnsembleTuning",
    "MemberTrained",
    "Pool",
    "PoolContext",
    "PoolPruning",
    "PoolTraining",
    "Pruning",
    "PruningResult",
    "PruningSettings",
    "Schedule",
    "ScoreTable",
    "Splits",
    "evaluate_ensemble",
    "prune",
    "prune_pool",
    "train_pool",
    "tune_together",
]

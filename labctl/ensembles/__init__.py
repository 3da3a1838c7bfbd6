"""Ensembles of feature-engineered networks: a pool is trained, pruned, and perhaps improved."""

from labctl.ensembles.assembly import PoolPruning, prune_pool
from labctl.ensembles.diffractive.descent import Schedule
from labctl.ensembles.ensemble import Ensemble
from labctl.ensembles.evaluation import EnsembleEvaluation, evaluate_ensemble
from labctl.ensembles.improving import Improvement, boost, tune_together
from labctl.ensembles.pool import Pool
from labctl.ensembles.pool_training import PoolTraining, train_pool
from labctl.ensembles.pruning import Pruning, PruningSettings, prune
from labctl.ensembles.score_table import ScoreTable
from labctl.ensembles.splits import Splits
from labctl.ensembles.workshop import Workshop

__all__ = [
    "Ensemble",
    "EnsembleEvaluation",
    "Improvement",
    "Pool",
    "PoolPruning",
    "PoolTraining",
    "Pruning",
    "PruningSettings",
    "Schedule",
    "ScoreTable",
    "Splits",
    "Workshop",
    "boost",
    "evaluate_ensemble",
    "prune",
    "prune_pool",
    "train_pool",
    "tune_together",
]

"""Ensembles of feature-engineered networks: a pool is trained, pruned, and perhaps improved."""

from labctl.core.options.ensembles import PruningSettings, Schedule
from labctl.data.splits import Splits
from labctl.ensembles.assembly import PoolPruning, prune_pool
from labctl.ensembles.evaluation import EnsembleEvaluation, EnsembleScores, evaluate_ensemble
from labctl.ensembles.improving import EnsembleTuning, tune_together
from labctl.ensembles.pool import Group, Pool
from labctl.ensembles.pool_context import PoolContext
from labctl.ensembles.pool_training import MemberTrained, PoolTraining, train_pool
from labctl.ensembles.pruning import Pruning, PruningResult, prune
from labctl.ensembles.score_table import ScoreTable
from labctl.models.classifier import WindowedModel
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers
from labctl.optics.passive.layout import Layout

__all__ = [
    "Design",
    "Ensemble",
    "EnsembleEvaluation",
    "EnsembleScores",
    "EnsembleTuning",
    "Group",
    "Layout",
    "Member",
    "MemberTrained",
    "PassiveLayers",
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
    "WindowedModel",
    "evaluate_ensemble",
    "prune",
    "prune_pool",
    "train_pool",
    "tune_together",
]

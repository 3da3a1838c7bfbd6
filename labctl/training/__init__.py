"""Training grey levels on a bench's measured curves."""

from labctl.core.options.training import TrainingSettings
from labctl.training.job import Training
from labctl.training.routine import train
from labctl.training.trainer import MasksUpdated, TrainingStep

__all__ = ["MasksUpdated", "Training", "TrainingSettings", "TrainingStep", "train"]

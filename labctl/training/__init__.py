"""Training grey levels on a bench's measured curves."""

from labctl.training.routine import MasksUpdated, Training, TrainingStep, train
from labctl.training.settings import TrainingSettings

__all__ = ["MasksUpdated", "Training", "TrainingSettings", "TrainingStep", "train"]

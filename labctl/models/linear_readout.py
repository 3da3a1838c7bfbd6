"""One small linear layer between a grid of detectors and the labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.core.errors import InputError
from labctl.models.classifier_base import PowersT, shares

# Scores differ about this many times more than the logarithms of competing detectors' powers do.
_SCORE_PER_LOG_RATIO = 5


@dataclass(frozen=True, eq=False)
class LinearReadout:
    """A label's score is a weighted sum of the detectors' shares of the light. The highest wins.

    `weights` is (label, detector). The shares add up to one, so the weights hold any bias, and the
    laser's power does not matter. `untrained_weights` are those of the same read-out, trained
    behind blank masks: they show how much of the work the computer could do alone.
    """

    weights: NDArray[np.float32]
    untrained_weights: NDArray[np.float32] | None = None

    def __post_init__(self) -> None:
        for one in (self.weights, self.untrained_weights):
            if one is None:
                continue
            if one.ndim != 2 or one.shape != self.weights.shape or not np.isfinite(one).all():
                raise InputError("A read-out needs a finite weight for each label and detector.")

    @property
    def multiply_adds(self) -> int:
        """What the computer does for each image, once it has the detectors' powers."""
        return self.weights.size

    def logits(self, powers: Tensor) -> Tensor:
        """From the detectors' powers (..., detector) to the scores (..., label)."""
        return shares(powers) @ torch.from_numpy(self.weights).to(powers).T

    def per_label(self, powers: PowersT) -> PowersT:
        """The scores as figures (..., label) that add up to one, and compare as powers would."""
        found: Any = figures_of(self.logits(torch.as_tensor(powers)))
        return found if isinstance(powers, Tensor) else found.numpy()


def figures_of(logits: Tensor) -> Tensor:
    """From a read-out's scores (..., label) to the figures that `per_label` gives."""
    return (logits / _SCORE_PER_LOG_RATIO).softmax(-1)

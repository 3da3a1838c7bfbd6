"""Several models for one bench, shown in turn, whose weighted scores are added."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.data.seen import Seen
from labctl.models.classifier_base import ClassifierBase, PowersT
from labctl.models.model import Model, WindowedModel


class BenchEnsemble(ClassifierBase):
    """An ensemble as a `Classifier`. `Ensemble.for_the_bench` makes one.

    Its members share their labels, detectors and calibration. `weights` is (member, label).
    """

    def __init__(
        self,
        members: tuple[WindowedModel, ...],
        weights: NDArray[np.float32],
        history: dict[str, Any],
        path: Path | None = None,
        seen: Seen | None = None,
    ) -> None:
        self.seen = seen
        self.members, self.weights, self.history, self.path = members, weights, history, path
        for name in ("labels", "detectors", "calibration", "propagator", "input_mode"):
            setattr(self, name, getattr(members[0].model, name))

    @property
    def has_readout(self) -> bool:
        return self.members[0].model.has_readout

    def each_members_scores(self, powers: Tensor) -> Tensor:
        """From the powers (..., detector) to the scores before weighting (..., member, label)."""
        return member_scores(self.members[0].model, powers.unflatten(-1, (len(self.members), -1)))

    def logits(self, powers: Tensor) -> Tensor:
        return (self.each_members_scores(powers) * torch.from_numpy(self.weights)).sum(-2)

    def per_label(self, powers: PowersT) -> PowersT:
        """From the powers (..., detector) to the softmax of the logits (..., label)."""
        found: Any = self.logits(torch.as_tensor(powers)).softmax(-1)
        return found if isinstance(powers, Tensor) else found.numpy()

    def summary(self) -> dict[str, Any]:
        return super().summary() | {"members": len(self.members)}


def member_scores(model: Model, powers: Tensor) -> Tensor:
    """The model's logits (..., label), less their mean."""
    found = model.logits(powers)
    return found - found.mean(-1, keepdim=True)

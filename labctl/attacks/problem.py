"""What an attack is given."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.data import LabelledImages
from labctl.models.classifier_base import shares
from labctl.models.input_modes import Inputs
from labctl.models.prediction import Predictor

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class AttackProblem:
    """A batch of images to attack. The attack returns changed copies of them."""

    # (image, y, x), as `Classifier.inputs` makes them, and each one's index into the labels.
    images: Inputs
    classes: NDArray[np.int64]
    # Like `images`: the pixels that may change.
    allowed: NDArray[np.bool_]
    # The most pixels that may change in each image.
    budget: int
    # Like `images`: the lowest and the highest value that each pixel may take. They hold a grey or
    # a phase input to its limit in grey levels or in radians.
    lowest: Inputs
    highest: Inputs
    # The class that should be the answer; None if any wrong one will do.
    target: int | None
    predictor: Predictor
    rng: np.random.Generator
    # Shows a variant of the image with that index, and gives each label's reading: from the
    # camera if there is a bench, and otherwise from the model. It may be called `frames` times
    # for each image.
    read: Callable[[int, Inputs], NDArray[np.float64]]
    frames: int
    # The most that a pixel's phase may change, if the inputs are phases.
    phase_rad: float
    # Images that an attack may learn from.
    training: LabelledImages | None
    # Raises if the user has cancelled. Long work should call it now and then.
    check_cancelled: Callable[[], None]
    # Which pixels of any other images may change.
    allowed_in: Callable[[Inputs], NDArray[np.bool_]]
    _kept: dict[Hashable, Any] = field(default_factory=dict, repr=False)

    def once(self, key: Hashable, make: Callable[[], T]) -> T:
        """Work that all batches share, such as a table or a learnt pattern."""
        if key not in self._kept:
            self._kept[key] = make()
        return self._kept[key]

    def loss(self, detector_powers: Tensor) -> Tensor:
        """What an attack raises: the cross-entropy of the shares, or less that of the target."""
        found = shares(self.predictor.model.per_label(detector_powers)).log()
        if self.target is not None:
            return found[:, self.target].sum()
        return -found[torch.arange(len(found)), torch.from_numpy(self.classes)].sum()

    def best_pixels(self, worth: NDArray[Any]) -> NDArray[np.bool_]:
        """In each image, the allowed pixels of most positive `worth`, within the budget."""
        return best_pixels(np.where(self.allowed, worth, 0), self.budget)


def best_pixels(worth: NDArray[Any], budget: int) -> NDArray[np.bool_]:
    flat = worth.reshape(len(worth), -1)
    chosen = flat > 0
    if budget < flat.shape[1]:
        passed_over = np.argpartition(-flat, budget, axis=1)[:, budget:]
        np.put_along_axis(chosen, passed_over, False, axis=1)
    return chosen.reshape(worth.shape)

"""One image attacked in the model, quickly enough to follow a slider."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.control import flip_at_random
from labctl.attacks.routine import METHODS
from labctl.prediction import Predictor


@dataclass(frozen=True, eq=False)
class AttackPreview:
    true_class: int
    budget: int
    # The clean image, the attacked one and the random control, and the model's powers for each.
    images: NDArray[np.bool_]
    powers: NDArray[np.float64]

    @property
    def flips(self) -> int:
        return int(np.count_nonzero(self.images[0] != self.images[1]))


def preview_attack(
    predictor: Predictor,
    image: NDArray[np.bool_],
    true_class: int,
    method: str,
    budget: int,
    seed: int = 0,
) -> AttackPreview:
    clean = image[None]
    attacked = METHODS[method](predictor, clean, np.array([true_class]), budget)
    counts = (attacked != clean).sum(axis=(1, 2))
    control = flip_at_random(clean, counts, np.random.default_rng(seed))
    images = np.concatenate([clean, attacked, control])
    return AttackPreview(true_class, budget, images, predictor.powers(images))

"""How an ensemble's members are trained and chosen."""

import itertools
import math
from typing import Literal, Self

from pydantic import Field, model_validator

from labctl.core.options.fields import (
    LearningRate,
    Photons,
    Seed,
    Steps,
)
from labctl.core.options.training import WHITENING
from labctl.core.settings import Settings


class Schedule(Settings):
    """How the ensemble paper's networks are trained: alone, or together."""

    steps: Steps = 200
    batch: int = Field(
        default=1024, ge=1, le=65_536, description="The number of images in each step."
    )
    learning_rate: LearningRate = 0.4
    components: int = Field(
        default=112,
        ge=0,
        le=1024,
        description="The number of principal components through which a step sees its images. "
        "With 0, each image is propagated exactly.",
    )
    mirror: bool = Field(
        default=True, description="Mirror half of the images left to right, as the paper does."
    )
    shift_px: int = Field(
        default=0,
        ge=0,
        le=16,
        description="Move each image at random by up to this many pixels. The paper does not.",
    )
    photons: Photons = Field(
        default=None,
        description="Train with the shot noise of so many photons for each image and member, "
        "which rewards light on the detectors.",
    )
    whitening: float = Field(
        default=0,
        ge=0,
        le=1,
        description="How far the steps favour the images' faint components, from 0 to 1.",
    )


TUNING = Schedule(steps=800, learning_rate=0.2, shift_px=2, photons=1e8)
# Members for the bench have ten times as many neurons, and need far fewer steps.
BENCH_TUNING = Schedule(
    steps=60, batch=4000, learning_rate=0.2, components=48, mirror=False, whitening=WHITENING
)

# Random elimination spares all but this share of the members, counted from the least significant.
EXPOSED_SHARE = 2 / 3


class PruningSettings(Settings):
    """How `prune` chooses members. The defaults are those of the paper's best ensemble."""

    max_size: int = Field(default=14, ge=1, description="Keep at most this many members.")
    min_size: int = Field(
        default=1,
        ge=1,
        description="Keep at least this many members, if the pool has them. Tuning together "
        "can use members that add nothing yet.",
    )
    retention: Literal["constant", "exponential", "stepped"] = Field(
        default="stepped",
        description="The share of members that each round keeps follows one of the paper's "
        "schedules: (i) constant, (ii) exponential or (iii) stepped.",
    )
    random_every: int = Field(
        default=10,
        ge=0,
        description="Remove members at random once in this many rounds (the paper's T). "
        "With 0, no round is random.",
    )
    random_ratio: int = Field(
        default=3,
        ge=1,
        description="A random round removes this many times more members (the paper's m).",
    )
    penalty: float = Field(
        default=1e-3, gt=0, description="The penalty on the squared weights (the paper's alpha)."
    )
    seed: Seed = 0

    def rounds(self, size: int) -> list[tuple[int, bool]]:
        """For each round on a pool of `size`: how many members leave, and whether at random."""
        found = []
        for done in itertools.count():
            if size == 1:
                break
            retained = {
                "constant": 0.98,
                "exponential": 0.98 - 0.08 * math.exp(-done / 2),
                "stepped": 0.9 if done < 20 else 0.95 if done < 40 else 0.98,
            }[self.retention]
            leaving = max(round(size * (1 - retained)), 1)
            at_random = self.random_every > 0 and (done + 1) % self.random_every == 0
            if at_random:
                leaving = min(leaving * self.random_ratio, math.floor(EXPOSED_SHARE * size))
            if size > self.min_size:
                leaving = min(leaving, size - self.min_size)
            found.append((leaving, at_random))
            size -= leaving
        return [*found, (0, False)]

    @model_validator(mode="after")
    def _sizes_are_in_order(self) -> Self:
        if self.min_size > self.max_size:
            raise ValueError(f"min_size is above max_size, which is {self.max_size}")
        return self

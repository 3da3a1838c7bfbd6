"""The settings that the attack jobs share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import Field

from labctl.core.options.fields import GreyMove, PhaseMove, Seed, Unset
from labctl.workflows.fields import Reads
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import OnTestImages

if TYPE_CHECKING:
    from labctl.data import LabelledImages
    from labctl.models.classifier import Classifier

Method = Annotated[
    str,
    Field(
        description="For binary inputs, cfgsm, cfgsm-literal, greedy, fewest, robust, universal or "
        "black-box. For the others, grey or phase. With auto, it is the usual one for the model."
    ),
]
TimeLimit = Annotated[
    float,
    Field(
        ge=0,
        description="The seconds to spend, at each budget, on images that neither the quick bound "
        "nor the first attack decides. With 0, only the quick bound certifies.",
    ),
]


class Attacking(OnTestImages):
    """A job that attacks a model's test images."""

    method: Method = "greedy"
    # A record that a script made holds the pixels themselves.
    mask: Annotated[Path | tuple[tuple[bool, ...], ...] | None, Reads("picture")] = Field(
        default=None, description="An image of the input's size, white where pixels may change."
    )
    erase: bool = Field(default=False, description="Bright pixels may be darkened too.")
    frames: int = Field(
        default=300, ge=1, description="The most readings that black-box takes for an image."
    )
    keep_patterns: bool = Field(
        default=False,
        description="Record the camera's pattern for every image, and not only for a few examples.",
    )
    seed: Seed = 0

    def choices(self, model: "Classifier", training: "LabelledImages | None") -> dict[str, Any]:
        """`Attack`'s arguments, less the images and the budget."""
        from labctl.attacks.job import read_mask

        mask = read_mask(self.mask) if isinstance(self.mask, Path) else self.mask
        given = self.model_dump(include={"method", "seed", "erase", "frames", "keep_patterns"})
        allowed = None if mask is None else np.array(mask)
        return given | {"model": model, "training": training, "mask": allowed}

    def arguments(self, lab: Lab) -> dict[str, Any]:
        """`Attack`'s arguments, less the budget."""
        model, dataset, images = self.load(lab)
        return self.choices(model, dataset.training) | {"images": images}


class AttackingFreely(Attacking):
    """With the choices that a certificate does not cover."""

    target: Annotated[str | None, Unset("any wrong one")] = Field(
        default=None, description="The label that should be the answer."
    )
    grey_move: GreyMove = 8
    phase_rad: PhaseMove = 0.2

    def choices(self, model: "Classifier", training: "LabelledImages | None") -> dict[str, Any]:
        """`Attack`'s arguments, less the images and the budget."""
        own = self.model_dump(include={"target", "grey_move", "phase_rad"})
        return super().choices(model, training) | own

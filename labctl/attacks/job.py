"""The choices of an attack. Making one checks them."""

from dataclasses import KW_ONLY, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.methods import attack_names, method_named
from labctl.attacks.reach import check_move
from labctl.core.errors import InputError
from labctl.data import LabelledImages
from labctl.data.pictures import read_picture
from labctl.measurement.classification import Evaluation
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs


@dataclass(frozen=True)
class Attack(Evaluation):
    """The classifier, images and choices for `attack`. Raises InputError if they do not fit."""

    # With "auto", it is `cfgsm` for binary inputs, and otherwise `grey` or `phase`.
    method: str = "auto"
    # The most pixels to change in one image; None for no limit.
    budget: int | None = None
    # Seeds the attack and the random control.
    seed: int = 0
    _: KW_ONLY
    # The label that should be the answer. Images that have it are left alone.
    target: str | None = None
    # (input, input): the pixels that may change.
    mask: NDArray[np.bool_] | None = None
    # Whether bright pixels may be darkened too.
    erase: bool = False
    # The most readings that an attack may take for each image.
    frames: int = 300
    # The most that a pixel's phase may change, if the inputs are phases.
    phase_rad: float = 0.2
    # The most that a pixel's brightness may change, out of 255, if the inputs are grey.
    grey_move: int = 8
    # What the universal attack learns from.
    training: LabelledImages | None = None
    # Whether the record keeps the camera's pattern for every image, which makes it far larger.
    keep_patterns: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        model = self.model
        if self.method == "auto":
            usual = "cfgsm" if model.input_mode == "binary" else model.input_mode
            object.__setattr__(self, "method", usual)
        method = method_named(self.method)
        if method.input_mode != model.input_mode:
            raise InputError(
                f"The {self.method} attack is for models with {method.input_mode} inputs, and "
                f"this one has {model.input_mode} inputs. Choose "
                f"{' or '.join(attack_names(model.input_mode))}."
            )
        self._check_budget()
        if self.target is not None and self.target not in model.labels:
            raise InputError(
                f"The model has no label '{self.target}'. Its labels are {', '.join(model.labels)}."
            )
        if self.mask is not None:
            check_mask(self.mask, model)
        if self.frames < 1:
            raise InputError(f"An attack needs at least 1 frame, not {self.frames}.")
        check_move(self.phase_rad, "phase")
        check_move(self.grey_move, "grey")
        if self.training is not None and self.training.labels != model.labels:
            raise InputError("The training images must have the model's labels.")

    @property
    def move(self) -> float:
        """The most that a pixel may change: `phase_rad` or `grey_move`, as the model needs."""
        return self.phase_rad if self.model.input_mode == "phase" else self.grey_move

    @property
    def target_class(self) -> int | None:
        """The target's index into the labels, or None if any wrong answer will do."""
        return None if self.target is None else self.model.labels.index(self.target)

    def allowed_in(self, images: Inputs) -> NDArray[np.bool_]:
        """By default only dark pixels, so that the digit stays readable."""
        anywhere = self.erase or images.dtype != bool
        allowed = np.ones(images.shape, bool) if anywhere else images == 0
        return allowed if self.mask is None else allowed & self.mask

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps of it: every field, with the mask as lists."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return values | {"mask": None if self.mask is None else self.mask.astype(int).tolist()}

    def _check_budget(self) -> None:
        if self.budget is None and method_named(self.method).needs_budget:
            raise InputError(f"The {self.method} attack needs a budget of flips, such as 200.")
        check_not_negative(self.budget or 0)


def read_mask(path: Path) -> NDArray[np.bool_]:
    """The pixels of an image file that are more than half as bright as its brightest."""
    picture = read_picture(path).astype(float)
    if not picture.max() > 0:
        raise InputError(f"{path} is all black. Make white the pixels that may change.")
    return picture > picture.max() / 2


def check_mask(mask: NDArray[np.bool_], model: Classifier) -> None:
    shape = (model.geometry.input_px,) * 2
    if mask.shape != shape:
        raise InputError(f"The mask must have the inputs' shape, {shape}, and not {mask.shape}.")
    if mask.dtype != bool:
        raise InputError(f"The mask must be an array of bool, and not of {mask.dtype}.")


def check_not_negative(budget: int) -> None:
    if budget < 0:
        raise InputError(f"A budget of flips cannot be negative, as {budget} is.")

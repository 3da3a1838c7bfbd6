"""The specs of the attacks and the defence."""

import math
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, ValidatorFunctionWrapHandler, field_validator

from labctl.core.options.defence import DefenceSettings
from labctl.core.options.fields import Seed
from labctl.workflows.specs import base
from labctl.workflows.specs.base import Spec
from labctl.workflows.specs.models import _OnTestImages

_Method = Annotated[
    str,
    Field(
        description="cfgsm, cfgsm-literal, greedy, fewest, robust, universal, black-box or phase."
    ),
]


_TimeLimit = Annotated[
    float,
    Field(
        ge=0,
        description="The seconds to spend, at each budget, on images that neither the quick bound "
        "nor the first attack decides. With 0, only the quick bound certifies.",
    ),
]


class _Flips(_OnTestImages):
    method: _Method = "cfgsm"
    # A record that a script made holds the pixels themselves.
    mask: Path | tuple[tuple[bool, ...], ...] | None = Field(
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


class _Attack(_Flips):
    target: str | None = Field(default=None, description="The label that should be the answer.")
    phase_rad: float = Field(
        default=0.2, ge=0, le=math.pi, description="The most that the phase attack moves a pixel."
    )


class AttackModel(_Attack):
    """Attack the test images, beside a control with as many random flips."""

    budget: int | None = Field(default=None, description="The most pixels to flip in an image.")


class MeasureRobustness(_Attack):
    """Measure accuracy against the budget of flips, with 95 % intervals."""

    method: _Method = "greedy"
    budgets: Annotated[tuple[int, ...], base.COMMAS] = Field(
        default=(0, 50, 100, 200, 400, 600, 800, 1000),
        description="Budgets of flips, with commas between.",
    )
    certify: bool = Field(default=True, description="Also prove how low the accuracy cannot go.")
    time_limit_s: _TimeLimit = 20

    @field_validator("budgets", mode="wrap")
    @classmethod
    def _as_one_list(cls, value: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(value)
        except ValueError:
            raise ValueError("give budgets such as 0,100,200") from None


class Certify(_Flips):
    """Prove for each test image that no attack within a budget fools the model, or find one."""

    method: _Method = "greedy"
    budget: int = Field(default=100, ge=0, description="The most pixels to flip in an image.")
    time_limit_s: _TimeLimit = 300
    margin_images: int = Field(
        default=100,
        ge=20,
        description="On a bench, the number of attacked validation images that measure how far it "
        "differs from the model.",
    )


class ReplayAttack(Spec):
    """Classify a recorded attack's very images again, in a model or on a bench."""

    record: Path = Field(description="The record of an attack.")
    model: Path | None = Field(default=None, description="By default, the model that was attacked.")
    bench: base.OptionalBench = None
    report: base.Report = None
    check_drift: base.ChecksDrift = True


class Defend(DefenceSettings, Spec):
    """Train a model further on attacked images. Judge the result with `labctl robustness`."""

    model: base.ModelFile
    out: base.NewModel
    data: base.ModelData = None

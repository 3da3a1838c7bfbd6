"""The kinds of setting that recur."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field


@dataclass(frozen=True)
class Flag:
    """Marks a field whose option on the command line is not simply its name."""

    text: str


@dataclass(frozen=True)
class Unset:
    """Marks a field with the `words` that the window shows while it is empty, such as "all"."""

    words: str


@dataclass(frozen=True, eq=False)
class Choices:
    """Marks a field with the values that the window offers, each with its `words`."""

    words: Mapping[Any, str]


PHASE_UNITS = Choices({"rad": "radians", "deg": "degrees", "pi": "units of π", "waves": "waves"})

InputMode = Literal["binary", "grey", "phase"]
# What a pixel's move is measured in, for the inputs that are not binary.
MOVE_UNITS = {"grey": "grey levels", "phase": "rad"}
Propagator = Literal["aperture", "convolutional", "spectral"]

Seed = Annotated[int, Field(ge=0, description="The seed of every random choice.")]
ComputeDevice = Annotated[
    Literal["auto", "cpu", "cuda"],
    Field(description="Where to compute. With auto, a GPU is used if there is one."),
]
Photons = Annotated[float | None, Field(ge=1, le=1e15)]
GreyMove = Annotated[
    int, Field(ge=0, le=255, description="For grey inputs, the most that a pixel may move, of 255.")
]
PhaseMove = Annotated[
    float, Field(ge=0, le=math.pi, description="For phase inputs, the most that a pixel may move.")
]
Steps = Annotated[int, Field(ge=1, description="The number of steps of gradient descent.")]
LearningRate = Annotated[
    float, Field(gt=0, description="Adam's peak rate, in radians for each step.")
]

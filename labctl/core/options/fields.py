"""The kinds of setting that recur."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field


@dataclass(frozen=True)
class Flag:
    """Marks a field whose option on the command line is not simply its name."""

    text: str


InputMode = Literal["binary", "grey", "phase"]
Propagator = Literal["aperture", "convolutional", "spectral"]

Seed = Annotated[int, Field(ge=0, description="The seed of every random choice.")]
ComputeDevice = Annotated[
    Literal["auto", "cpu", "cuda"],
    Field(description="Where to compute. With auto, a GPU is used if there is one."),
]
Photons = Annotated[float | None, Field(ge=1, le=1e15)]
Steps = Annotated[int, Field(ge=1, description="The number of steps of gradient descent.")]
LearningRate = Annotated[
    float, Field(gt=0, description="Adam's peak rate, in radians for each step.")
]

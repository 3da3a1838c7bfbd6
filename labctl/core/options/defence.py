"""How a model is defended."""

from pydantic import Field

from labctl.core.options.fields import GreyMove, InputMode, LearningRate, PhaseMove, Seed, Steps
from labctl.core.settings import Settings


class DefenceSettings(Settings):
    """How `defend` trains a model further on attacked images."""

    budget: int = Field(
        default=200, ge=1, description="For binary inputs, the number of flips to withstand."
    )
    grey_move: GreyMove = 8
    phase_rad: PhaseMove = 0.2
    erase: bool = Field(default=False, description="Let the attack darken bright pixels too.")
    steps: Steps = 120
    batch: int = Field(
        default=384,
        ge=1,
        description="The number of images in each step. Each is shown both clean and attacked.",
    )
    learning_rate: LearningRate = 0.3
    attacked_share: float = Field(
        default=0.7, gt=0, le=1, description="The attacked images' share of the loss."
    )
    seed: Seed = 0
    certified: bool = Field(
        default=False, description="Train for `labctl certify`, and not only against our attacks."
    )

    def move_for(self, mode: InputMode) -> float:
        """`phase_rad` for a phase input, and otherwise `grey_move`."""
        return self.phase_rad if mode == "phase" else self.grey_move

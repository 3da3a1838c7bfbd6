"""The choices of a training run."""

from typing import Literal

from pydantic import Field

from labctl.optics.kernels import Propagator
from labctl.settings import Settings

# Steps on the basis, exact steps, and Adam's peak rate. The paper's rate is 0.5.
_DEFAULTS = {"fast": (45, 6, 0.5), "gumbel": (150, 6, 0.5)}


class TrainingSettings(Settings):
    """None stands for the method's own default."""

    method: Literal["fast", "gumbel"] = "fast"
    propagator: Propagator = "aperture"
    # Steps that see every training image through `components` principal components.
    basis_steps: int | None = Field(default=None, ge=0)
    components: int = Field(default=32, ge=2, le=256)
    # Then steps that propagate `batch` images exactly.
    exact_steps: int | None = Field(default=None, ge=0)
    batch: int = Field(default=48, ge=1)
    learning_rate: float | None = Field(default=None, gt=0)
    # The rms of random panel shifts during training; by default the alignment's uncertainty.
    jitter_px: float | None = Field(default=None, ge=0, le=10)
    seed: int = Field(default=0, ge=0)

    def resolved(self) -> tuple[int, int, float]:
        basis_steps, exact_steps, rate = _DEFAULTS[self.method]
        return (
            basis_steps if self.basis_steps is None else self.basis_steps,
            exact_steps if self.exact_steps is None else self.exact_steps,
            self.learning_rate or rate,
        )

"""Adam, on any slice of a parameter.

PyTorch's own cannot step a slice while it is in the cache, and loads a compiler that takes longer
to start than several training steps.
"""

from torch import Tensor

# The gradients' scale follows the light, so the usual floor would swamp them.
_FLOOR = 1e-12


def adam_step(
    state: Tensor, gradient: Tensor, rate: float, step: int, betas: tuple[float, float]
) -> None:
    """`state` is the parameter and its two moments, stacked. `gradient` is used up."""
    value, mean, square = state
    mean.lerp_(gradient, 1 - betas[0])
    square.lerp_(gradient.square_(), 1 - betas[1])
    scale = (1 - betas[1] ** step) ** 0.5 / (1 - betas[0] ** step)
    value.addcdiv_(mean, gradient.copy_(square).sqrt_().add_(_FLOOR), value=-rate * scale)

"""Losses on the detectors' powers (image, detector)."""

from torch import Tensor
from torch.nn import functional

# How steeply the loss falls with a detector's share. A low figure keeps asking for margin.
_SHARE_GAIN = 10.0
_LIGHT_REWARD = 0.02


def shares(powers: Tensor) -> Tensor:
    return powers / powers.sum(-1, keepdim=True).clamp(min=1e-30)


def margin_and_light(powers: Tensor, classes: Tensor) -> Tensor:
    """Narrow wins, and wins among dim detectors, do not survive a bench's stray light."""
    light = powers.sum(-1).clamp(min=1e-30).log().mean()
    return functional.cross_entropy(_SHARE_GAIN * shares(powers), classes) - _LIGHT_REWARD * light


def squared_error(powers: Tensor, classes: Tensor) -> Tensor:
    """The paper's loss, taken on the shares."""
    wanted = functional.one_hot(classes, powers.shape[-1]).to(powers.dtype)
    return functional.mse_loss(shares(powers), wanted)

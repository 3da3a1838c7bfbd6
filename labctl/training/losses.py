"""Losses on the detectors' powers (image, detector)."""

from collections.abc import Callable
from functools import partial

from torch import Tensor
from torch.nn import functional

from labctl.models.classifier_base import shares
from labctl.models.model import Model, share_logits

Loss = Callable[[Tensor, Tensor], Tensor]

_LIGHT_REWARD = 0.025


def loss_for(model: Model, method: str = "fast") -> Loss:
    if model.readout is not None:
        return partial(_margin_and_light_by_readout, model)
    if method == "gumbel":
        return lambda powers, classes: squared_error(model.per_label(powers), classes)
    return partial(_margin_and_light_in_pairs, model) if model.differential else margin_and_light


def margin_and_light(powers: Tensor, classes: Tensor) -> Tensor:
    """It rewards a wide margin and bright detectors, as stray light overturns close results."""
    return functional.cross_entropy(share_logits(powers), classes) - light_reward(powers.sum(-1))


def squared_error(powers: Tensor, classes: Tensor) -> Tensor:
    """The paper's loss, taken on the shares."""
    wanted = functional.one_hot(classes, powers.shape[-1]).to(powers.dtype)
    return functional.mse_loss(shares(powers), wanted)


def _margin_and_light_in_pairs(model: Model, powers: Tensor, classes: Tensor) -> Tensor:
    """Every pair needs light, since a dim one's balance is only noise."""
    margin = functional.cross_entropy(model.logits(powers), classes)
    return margin - light_reward(powers.unflatten(-1, (2, -1)).sum(-2))


def _margin_and_light_by_readout(model: Model, powers: Tensor, classes: Tensor) -> Tensor:
    return functional.cross_entropy(model.logits(powers), classes) - light_reward(powers.sum(-1))


def light_reward(light: Tensor) -> Tensor:
    return _LIGHT_REWARD * light.clamp(min=1e-30).log().mean()

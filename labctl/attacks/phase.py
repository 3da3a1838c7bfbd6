"""The attack on the inputs' phase that the paper's Discussion proposes."""

import math

import numpy as np
import torch
from torch import Tensor

from labctl.attacks.challenge import Challenge
from labctl.attacks.methods import register_attack
from labctl.input_modes import PHASE_RANGE_RAD, Inputs
from labctl.optics.network import power

_STEPS = 12
_RAD_PER_LEVEL = PHASE_RANGE_RAD / 255


@register_attack("phase", input_mode="phase")
def phase(challenge: Challenge) -> Inputs:
    """Frank–Wolfe ascent. Each pixel moves by `phase_rad` at most, and stays a valid input."""
    clean = torch.from_numpy(challenge.images).float()
    reach = math.floor(challenge.phase_rad / _RAD_PER_LEVEL)
    lowest, highest = (clean - reach).clamp(min=0), (clean + reach).clamp(max=255)
    levels, corner = clean, clean
    for step in range(_STEPS):
        challenge.check_cancelled()
        slopes = _slopes(challenge, levels)
        moves = torch.where(slopes > 0, highest, lowest) - clean
        corner = clean + moves * torch.from_numpy(challenge.best_pixels((slopes * moves).numpy()))
        levels = levels.lerp(corner, 2 / (step + 3))
    return corner.numpy().astype(np.uint8)


def _slopes(challenge: Challenge, levels: Tensor) -> Tensor:
    levels = levels.detach().requires_grad_()
    fields = challenge.predictor.fields_of(torch.exp(1j * _RAD_PER_LEVEL * levels))
    return torch.autograd.grad(challenge.loss(power(fields).sum(-1)), levels)[0]

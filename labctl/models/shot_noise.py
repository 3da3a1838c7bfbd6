"""The noise of counting photons. `photons` is how many are sent in for one image."""

import numpy as np
import torch
from torch import Tensor

from labctl.core.errors import InputError


def check_in_the_model(photons: float | None, bench: object) -> None:
    """Raises InputError if there are both `photons` and a `bench`."""
    if bench is not None and photons is not None:
        raise InputError("A bench has its own noise. Leave out --photons, or the bench.")


def counted(powers: Tensor, photons: float | None, rng: np.random.Generator) -> Tensor:
    """Shares of the light, as detectors that count every photon would measure them."""
    if photons is None:
        return powers
    counts = rng.poisson(photons * powers.detach().cpu().double().clamp(min=0).numpy())
    return torch.from_numpy(counts / photons).to(powers)


def shaken(powers: Tensor, photons: float | None, rng: np.random.Generator) -> Tensor:
    """For training: noise of the same size, whose gradient asks for more light on dim detectors."""
    if photons is None:
        return powers
    noise = torch.from_numpy(rng.standard_normal(powers.shape, np.float32)).to(powers)
    # The root of a count scatters by one half, however large the count is.
    return ((photons * powers.clamp(min=0) + 0.25).sqrt() + noise / 2).square() / photons

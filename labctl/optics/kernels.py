"""The Fresnel kernel along one axis, in each of the three models. It is separable.

Lengths are in the source's neurons, and a distance z enters as `spread` = λz / pitch². A kernel
is a matrix (target, source). Source neuron i lies at i, and target j at `offset + j`. The constant
phase exp(ikz) is left out.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from scipy import special
from torch import Tensor

from labctl.core.options.fields import Propagator as Propagator


class Opening(NamedTuple):
    """What passes light across a neuron: a row of `pixels`, each open over a `share` of itself."""

    share: float
    pixels: int = 1

    def form(self, frequency: Tensor) -> Tensor:
        """The mean over it of a wave of so many cycles to a neuron."""
        centres = (torch.arange(self.pixels) + 0.5) / self.pixels - 0.5
        comb = torch.cos(2 * math.pi * frequency[..., None] * centres).mean(-1)
        return comb * torch.sinc(self.share * frequency / self.pixels)


POINT = Opening(0.0)


def aperture_kernel(
    sources: int,
    targets: Tensor,
    offset: Tensor,
    spread: Tensor,
    source: Opening,
    target: Opening,
    scale: float = 1.0,
) -> Tensor:
    """The integral over the source's opening, averaged over the target's.

    If the target's neurons are `scale` times as wide, target j lies at `offset + scale * j`. Its
    field is then scaled too, so that its square is still a power per neuron.
    """
    if scale == 1:
        steps, lookup = _steps(sources, targets)
        distance = steps + offset
    else:
        places, origins = offset + scale * targets.double(), torch.arange(sources).double()
        distance = places[:, None] - origins
    # Enough nodes for the fastest phase ramp across a neuron.
    count = 5 + math.ceil(2 * max(scale, 1) * float((distance.abs().max() / spread).detach()))
    (from_nodes, from_weights), (to_nodes, to_weights) = _rule(source, count), _rule(target, count)
    within = (from_nodes[:, None] + scale * to_nodes).flatten()
    weights = torch.outer(from_weights, to_weights).flatten()
    factor, rate = source.share * math.sqrt(scale) / torch.sqrt(1j * spread), 1j * math.pi / spread
    if scale == 1:
        mean = (torch.exp(rate * (distance[:, None] + within) ** 2) * weights).sum(dim=1)
        return (factor * mean)[lookup]
    # Every distance differs, but the square splits so that the sum over nodes is a matrix product.
    ahead = torch.exp(rate * within * (within + 2 * places[:, None])) * weights
    behind = torch.exp(-2 * rate * within[:, None] * origins)
    return factor * torch.exp(rate * distance**2) * (ahead @ behind)


def convolutional_kernel(sources: int, targets: Tensor, offset: float, spread: float) -> Tensor:
    """The paper's Eq. 9: Fresnel integrals over whole source pixels, the two end ones halved."""
    edges = np.clip(np.arange(sources + 1) - 0.5, 0, sources - 1)
    sine, cosine = special.fresnel(
        (edges - offset - targets.numpy()[:, None]) * (2 / spread) ** 0.5
    )
    return torch.from_numpy(np.diff(cosine + 1j * sine, axis=1) / np.sqrt(2j))


def spectral_kernel(
    sources: int, targets: Tensor, offset: Tensor, spread: Tensor, period: int
) -> Tensor:
    """The paper's Eq. 5 on an unpadded grid of `period` points, so light wraps round."""
    frequency = torch.fft.fftfreq(period, dtype=torch.float64)
    transfer = torch.exp(1j * math.pi * frequency * (2 * offset - spread * frequency))
    steps, lookup = _steps(sources, targets)
    return torch.fft.ifft(transfer)[steps % period][lookup]


def _steps(sources: int, targets: Tensor) -> tuple[Tensor, Tensor]:
    """A kernel depends on j − i alone: each value of that, and where each entry finds its own."""
    differences = targets[:, None] - torch.arange(sources)
    first = int(differences.min())
    return torch.arange(first, int(differences.max()) + 1), differences - first


@cache
def _rule(opening: Opening, count: int) -> tuple[Tensor, Tensor]:
    """Places in a neuron, and weights for a mean over its opening, as good as `count` Gauss's."""
    legendre = np.polynomial.legendre
    nodes, weights = legendre.leggauss(count if opening.share else 1)
    centres = 2 * (np.arange(opening.pixels) + 0.5) / opening.pixels - 1
    nodes = (centres[:, None] + opening.share * nodes / opening.pixels).ravel()
    weights = np.tile(weights, opening.pixels) / (2 * opening.pixels)
    if len(nodes) > 2 * count:  # Fewer nodes can give every polynomial the same mean.
        means = weights @ legendre.legvander(nodes, 2 * count - 1)
        nodes = legendre.leggauss(2 * count)[0]
        fewer = np.linalg.solve(legendre.legvander(nodes, 2 * count - 1).T, means)
        return torch.from_numpy(nodes / 2), torch.from_numpy(fewer)
    return torch.from_numpy(nodes / 2), torch.from_numpy(weights)

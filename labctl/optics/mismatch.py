"""How far a predicted picture is from a measured one.

The mismatch is one less the correlation of their amplitudes: 0 for a perfect prediction, and 1 for
one that predicts nothing. Amplitudes let faint detail count, and the laser's power drops out.
Every function takes intensities (..., cell).
"""

from torch import Tensor
from torch.nn import functional

# Added under the root, as a share of the mean intensity, so that dark cells' noise stays small.
_PEDESTAL = 0.05


def amplitudes(intensities: Tensor) -> Tensor:
    """The root of each cell's share of the light, less the mean of those roots."""
    lit = intensities.clamp(min=0)
    roots = (lit / lit.sum(-1, keepdim=True).clamp(min=1e-30) + _PEDESTAL / lit.shape[-1]).sqrt()
    return roots - roots.mean(-1, keepdim=True)


def residuals(predicted: Tensor, measured: Tensor) -> Tensor:
    """(..., cell): differences whose squares sum to the mismatch, for a least-squares fit."""
    ours, theirs = (functional.normalize(amplitudes(one), dim=-1) for one in (predicted, measured))
    return (ours - theirs) / 2**0.5


def mismatch(predicted: Tensor, measured: Tensor) -> Tensor:
    """One figure for each picture."""
    return residuals(predicted, measured).square().sum(-1)

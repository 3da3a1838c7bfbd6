"""Gradient descent on the unknowns, made quick by knowing roughly how they trade off."""

import copy
from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy import optimize
from torch import Tensor

from calibration.fitting.residuals import Residuals
from calibration.fitting.unknowns import Unknowns
from labctl.runs import RunContext

# The mismatch, per probe, that is worth moving one unknown by its expected error.
_PRIOR_WEIGHT = 2e-5
_NUDGE = 0.1
_GROUP = 4
# The picture is cut into so many parts each way, to see how far they disagree.
_PARTS = 3
# The changes of the last gap that are tried, in Talbot distances.
_SCAN = np.linspace(-1.5, 1.5, 19).tolist()
# A step that lowers the mismatch by less than this share of it is the last.
_LEAST_GAIN = 2e-3


class AlignmentOptimiser:
    def __init__(
        self, residuals: Residuals, unknowns: Unknowns, sampled: Sequence[int], run: RunContext
    ) -> None:
        """Estimate the Gauss–Newton matrix from the `sampled` probes, and whiten by it."""
        self._residuals, self.unknowns = residuals, unknowns
        nudges = _NUDGE * torch.eye(unknowns.count, dtype=torch.float64)
        start = unknowns.values(0 * nudges[0])

        def levelled(nudge: Tensor, rolled: bool) -> Tensor:
            """Light hops between level planes three times as fast, and trade-offs are the same."""
            values = unknowns.values(nudge)
            values["camera_roll_rad"] = values["camera_roll_rad"] - start["rolls_rad"][-1]
            # The model leaves out a roll as small as a nudge, unless it asks for a gradient.
            values["rolls_rad"] = (values["rolls_rad"] - start["rolls_rad"]).requires_grad_(rolled)
            return residuals(values, sampled).detach().flatten()

        bases, changes = [levelled(0 * nudges[0], rolled) for rolled in (False, True)], []
        for nudge in run.steps(nudges, "Weighing the unknowns"):
            rolled = not unknowns.values(nudge)["rolls_rad"].equal(start["rolls_rad"])
            changes.append((levelled(nudge, rolled) - bases[rolled]) / _NUDGE)
        self._whitening = torch.linalg.inv(_factor_for(changes, len(sampled))).T
        for place, span in unknowns.spans.items():
            ends = [levelled(nudges[place] / _NUDGE * span * way, False) for way in (0.5, -0.5)]
            changes[place] = (ends[0] - ends[1]) / span
        self._wide_factor = _factor_for(changes, len(sampled))

    def starting_at(self, unknowns: Unknowns) -> "AlignmentOptimiser":
        """For another start nearby, where the unknowns trade off in the same way."""
        other = copy.copy(self)
        other.unknowns = unknowns
        return other

    def descend(
        self, vector: Tensor, chosen: Sequence[int], steps: int, report: Callable[[float], None]
    ) -> Tensor:
        """L-BFGS. `report` hears the mismatch after each evaluation, and may raise to stop it."""
        # Scaled so that the optimiser's first step, of length one, is about the Newton step.
        first = self._loss(vector, chosen)
        stride = (self._whitening.T @ first[1]).norm().clamp(min=1e-9)
        directions = self._whitening * stride

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            moved = vector + directions @ torch.from_numpy(point)
            value, gradient = self._loss(moved, chosen) if point.any() else first
            report(value)
            return value / stride.item() ** 2, (directions.T @ gradient / stride**2).numpy()

        options = {"maxfun": steps, "maxls": 5, "ftol": _LEAST_GAIN}
        start = np.zeros(len(vector))
        found = optimize.minimize(loss, start, jac=True, method="L-BFGS-B", options=options)
        return vector + directions @ torch.from_numpy(found.x)

    def in_deepest_ripple(self, vector: Tensor, chosen: Sequence[int]) -> Tensor:
        """With each gap in its best ripple, since the ripples trap a descent.

        The last gap's are the sharpest, so it is scanned. Another may be a whole ripple out.
        """
        *others, last = self.unknowns.gaps
        for place, shares in [(last, _SCAN), *((place, (0, -1, 1)) for place in others)]:
            step = torch.zeros_like(vector).index_fill(0, torch.tensor(place), 1)
            vector = min(
                (vector + step * self.unknowns.spans[place] * share for share in shares),
                key=lambda one: self._residuals.mismatch(self.unknowns.values(one), chosen),
            )
        return vector

    def deviations(self, vector: Tensor, chosen: Sequence[int]) -> Tensor:
        """Each unknown's standard error, from the steps that the parts of the picture ask for.

        Dust and ripple mislead all the probes alike, but each part of the picture differently.
        What the parts agree on is a step that the fit has not taken, and counts too.
        """
        gradients = torch.zeros(_PARTS**2, len(vector), dtype=vector.dtype)
        for start in range(0, len(chosen), _GROUP):
            free = vector.detach().requires_grad_()
            some = chosen[start : start + _GROUP]
            parts = self._residuals.by_part(self.unknowns.values(free), some, _PARTS)
            for total, part in zip(gradients, parts / len(chosen), strict=True):
                total += torch.autograd.grad(part, free, retain_graph=True)[0]
        for place, span in self.unknowns.spans.items():
            half = torch.zeros_like(vector).index_fill(0, torch.tensor(place), span / 2)
            above, below = (
                self._residuals.by_part(self.unknowns.values(end), chosen, _PARTS)
                for end in (vector + half, vector - half)
            )
            gradients[:, place] = (above - below) / len(chosen) / span
        gradients += 2 * _PRIOR_WEIGHT * vector / len(gradients)
        steps = torch.cholesky_solve(gradients.T, self._wide_factor).T
        return (len(steps) * steps.var(0) + steps.sum(0).square()).sqrt()

    def hidden_deviations(self, mismatch: float) -> Tensor:
        """Each unknown's error from faults that the fit has taken for it.

        No frame can show those. They are taken to be as strong as the faults that are left, which
        make up the `mismatch`, and to be shared evenly among the unknowns.
        """
        variances = 2 * torch.cholesky_inverse(self._wide_factor).diag()
        return (variances * mismatch / self.unknowns.count).sqrt()

    def _loss(self, vector: Tensor, chosen: Sequence[int]) -> tuple[float, Tensor]:
        vector = vector.detach().requires_grad_()
        prior = _PRIOR_WEIGHT * vector.square().sum()
        prior.backward()
        total = prior.item()
        for start in range(0, len(chosen), _GROUP):
            residuals = self._residuals(
                self.unknowns.values(vector), chosen[start : start + _GROUP]
            )
            part = residuals.square().sum() / len(chosen)
            part.backward()
            total += part.item()
        assert vector.grad is not None
        return total, vector.grad


def _factor_for(changes: list[Tensor], probes: int) -> Tensor:
    """Cholesky's factor of the Gauss–Newton matrix, from each unknown's slopes of the residuals."""
    slopes = torch.stack(changes).double()
    prior = _PRIOR_WEIGHT * torch.eye(len(slopes), dtype=slopes.dtype)
    return torch.linalg.cholesky(2 * (slopes @ slopes.T / probes + prior))

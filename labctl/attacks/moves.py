"""Attacks on grey and phase inputs, in which each pixel moves a little.

The bench paper's Discussion proposes the one on phases. The fields are linear in SLM0's
transmissions, so a gradient says which end of its allowed range serves each pixel best, whatever
SLM0's curve does in between.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.attacks.methods import register_attack
from labctl.attacks.problem import AttackProblem
from labctl.models.classifier import Classifier
from labctl.models.classifier_base import shares
from labctl.models.input_modes import Inputs
from labctl.optics.bench_optics import power

# The nearest rival is not always the easiest to reach, so each of this many is tried.
_RIVALS = 3
# Each round's choice keeps this share of the last one's reasons, or two choices would take turns.
_INERTIA = 0.5


@register_attack("grey", input_mode="grey")
@register_attack("phase", input_mode="phase")
def move_pixels(problem: AttackProblem) -> Inputs:
    """The widest margin for a wrong answer that moves within each pixel's limits can give."""
    predictor = problem.predictor
    search = MoveSearch(predictor.model, predictor.fields_of, problem.check_cancelled)
    ends = problem.lowest, problem.highest
    return search(problem.images, problem.classes, ends, problem.target, problem.best_pixels)


@dataclass(frozen=True)
class MoveSearch:
    """`fields_of` goes from SLM0's transmissions (image, y, x) to (image, detector, cell)."""

    model: Classifier
    fields_of: Callable[[Tensor], Tensor]
    check_cancelled: Callable[[], None]
    rounds: int = 8
    rivals: int = _RIVALS

    def __call__(
        self,
        images: Inputs,
        classes: NDArray[np.int64],
        ends: tuple[Inputs, Inputs],
        target: int | None = None,
        choose: Callable[[NDArray[np.float32]], NDArray[np.bool_]] = lambda worth: worth > 0,
    ) -> Inputs:
        """The attacked images. Given each move's worth, `choose` says which pixels make it."""
        true = torch.from_numpy(classes)[:, None]
        clean = torch.from_numpy(self.model.input_transmissions(images))
        steps = [torch.from_numpy(self.model.input_transmissions(end)) - clean for end in ends]
        scores = self._scores(clean)
        if target is None:
            count = min(self.rivals, scores.shape[1] - 1)
            rivals = scores.scatter(1, true, -torch.inf).topk(count).indices.split(1, dim=1)
        else:
            rivals = (torch.full_like(true, target),)

        def lead(scores: Tensor, rival: Tensor) -> Tensor:
            """A target has to beat every other class, and any other rival only the true one."""
            if target is None:
                return (scores.gather(1, rival) - scores.gather(1, true))[:, 0]
            return scores[:, target] - scores.scatter(1, rival, -torch.inf).amax(1)

        found, widest = images.copy(), lead(scores, rivals[0])
        for rival in rivals:
            trial, reasons = images, torch.zeros_like(clean)
            for done in range(self.rounds + 1):
                self.check_cancelled()
                shown = torch.from_numpy(self.model.input_transmissions(trial)).requires_grad_()
                margins = lead(self._scores(shown), rival)
                better = (margins > widest).numpy()
                found[better], widest = trial[better], torch.maximum(widest, margins.detach())
                if done < self.rounds:
                    (slopes,) = torch.autograd.grad(margins.sum(), shown)
                    sizes = torch.linalg.vector_norm(slopes, dim=(1, 2), keepdim=True)
                    reasons = _INERTIA * reasons + slopes / sizes.clamp(min=1e-30)
                    down, up = ((reasons.conj() * step).real.numpy() for step in steps)
                    moved = np.where(up > down, ends[1], ends[0])
                    trial = np.where(choose(np.maximum(up, down)), moved, images)
        return found

    def _scores(self, transmissions: Tensor) -> Tensor:
        """(image, label). The largest is the answer."""
        powers = shares(power(self.fields_of(transmissions)).sum(-1))
        if self.model.labels_own_detectors:
            return self.model.per_label(powers).clamp(min=1e-20).log()
        return self.model.logits(powers)

"""The search for the flips that let a rival class win by most."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from labctl.attacks.effects import DetectorEffects, changes_from, fields_of, worth_of_flips

# Each round's choice keeps this share of the last one's reasons, or two sets would take turns.
INERTIA = 0.3
# Fresh starts gain less margin than this, so they are spent only on near misses.
_NEAR_MISS = 0.4


@dataclass(frozen=True)
class Contest:
    """A rival class against the true one."""

    # The rival's detector comes first.
    detectors: Sequence[DetectorEffects]
    # From their powers (image, detector) to a log ratio, which is positive if the rival wins.
    margin: Callable[[Tensor], Tensor]

    def judge(self, fields: Tensor) -> tuple[Tensor, Tensor]:
        """Each image's margin, and its slope with each detector's power."""
        with torch.enable_grad():
            powers = fields.square().sum(-1).clamp(min=1e-20).requires_grad_()
            margins = self.margin(powers)
            return margins.detach(), torch.autograd.grad(margins.sum(), powers)[0]


# From the rival's class and the true one.
Contests = Callable[[int, int], Contest]


def contests_among(detectors: Sequence[DetectorEffects], labels: int) -> Contests:
    def contest(rival: int, true: int) -> Contest:
        chosen = [rival, true, true + labels, rival + labels][: 2 * len(detectors) // labels]
        signs = torch.tensor([1.0, -1.0, 1.0, -1.0][: len(chosen)])
        return Contest([detectors[index] for index in chosen], lambda p: p.log() @ signs)

    return contest


def contests_for_target(
    contests: Contests, labels: int, target: int | None
) -> Callable[[int], list[Contest]]:
    """For each true class, the contests of which the attack must win one."""
    if target is None:
        return lambda true: [contests(rival, true) for rival in range(labels) if rival != true]
    # A target has to beat every other class, so its margin is nearly the least of its margins.
    parts = [contests(target, other) for other in range(labels) if other != target]
    detectors = list(dict.fromkeys(one for part in parts for one in part.detectors))
    columns = [[detectors.index(one) for one in part.detectors] for part in parts]

    def margin(powers: Tensor) -> Tensor:
        each = [part.margin(powers[:, own]) for part, own in zip(parts, columns, strict=True)]
        return soft_least(torch.stack(each, dim=1), sharpness=20)

    return lambda _: [Contest(detectors, margin)]


def soft_least(margins: Tensor, sharpness: float) -> Tensor:
    """Along the last axis. It is never above the least."""
    return -(-sharpness * margins).logsumexp(-1) / sharpness


@dataclass(frozen=True)
class Search:
    contests_of: Callable[[int], list[Contest]]
    rng: np.random.Generator
    # Half of them spend the budget a little at a time, and the rest exchange flips.
    rounds: int = 16
    restarts: int = 8
    check_cancelled: Callable[[], None] = lambda: None

    def __call__(
        self, images: Tensor, classes: Tensor, allowed: Tensor, budgets: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The flips (image, pixel) and the margins that they give. All images are flat."""
        flips, best = torch.zeros_like(images), torch.full((len(images),), -torch.inf)
        signs = allowed * (1 - 2 * images.float())

        def attempt(contest: Contest, rows: Tensor, starts: int) -> Tensor:
            fields, copies = fields_of(contest.detectors, images[rows]), max(starts, 1)
            each = rows.repeat(copies)
            given = (fields.repeat(copies, 1, 1), signs[each], budgets[each])
            found, margins = self._climb(contest, *given, afresh=starts > 0)
            margins, winners = margins.view(copies, -1).max(0)
            found = found.view(copies, len(rows), -1)[winners, torch.arange(len(rows))]
            better = margins > best[rows]
            flips[rows[better]], best[rows[better]] = found[better], margins[better]
            return margins

        for true in classes.unique().tolist():
            rows, contests = (classes == true).nonzero()[:, 0], self.contests_of(true)
            first = [attempt(contest, rows, 0) for contest in contests]
            for contest, margins in zip(contests, first, strict=True):
                near = rows[(best[rows] <= 0) & (margins > -_NEAR_MISS)]
                if len(near) and self.restarts:
                    attempt(contest, near, self.restarts)
        return flips, best

    def _climb(
        self, contest: Contest, clean: Tensor, signs: Tensor, budgets: Tensor, afresh: bool
    ) -> tuple[Tensor, Tensor]:
        """Each round takes the pixels that are worth most, given the last round's flips."""
        detectors, most = contest.detectors, max(int(budgets.max()), 1)
        fields, (best, weights) = clean, contest.judge(clean)
        if afresh:
            # The rival's light can be built up in many patterns. Pretend that it has one.
            pattern = self.rng.standard_normal(clean[:, 0].shape, np.float32)
            fields = clean.clone()
            fields[:, 0] = torch.from_numpy(pattern) * 10 * clean.std(dim=(1, 2))[:, None]
        flipped, forbidden = torch.zeros_like(signs), torch.where(signs == 0, -1e30, 0.0)
        kept_places = torch.zeros(len(signs), most, dtype=torch.long)
        kept_on, worth = kept_places.bool(), torch.zeros_like(signs)
        growing, rounds = (1, 3 * self.rounds // 4) if afresh else (self.rounds // 2, self.rounds)
        for done in range(rounds):
            self.check_cancelled()
            weights = weights / weights.norm(dim=1, keepdim=True)
            now = worth_of_flips(detectors, fields, weights, signs, flipped)
            worth.lerp_(now, 1 - INERTIA if done else 1)
            values, places = torch.add(worth, forbidden, out=now).topk(most)
            spent = budgets * min(done + 1, growing) // growing
            on = (values > 0) & (torch.arange(most) < spent[:, None])
            flipped.zero_().scatter_(1, places, on.float())
            fields = clean + changes_from(detectors, places, signs.gather(1, places) * on)
            margins, weights = contest.judge(fields)
            better = margins > best
            best = torch.maximum(best, margins)
            kept_places[better], kept_on[better] = places[better], on[better]
        return torch.zeros(signs.shape, dtype=torch.bool).scatter_(1, kept_places, kept_on), best

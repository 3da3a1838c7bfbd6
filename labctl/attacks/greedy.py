"""Attacks that use the exact effect of each flip."""

from dataclasses import replace
from itertools import chain

import torch
from torch import Tensor

from labctl.attacks.challenge import Challenge
from labctl.attacks.effects import DetectorEffects
from labctl.attacks.methods import register_attack
from labctl.attacks.search import Contest, Contests, Search, contests_among, contests_for_target
from labctl.bench_ensemble import BenchEnsemble, parts_of
from labctl.input_modes import Inputs
from labctl.model import Model

# A win that rounding cannot undo.
_CLEAR_MARGIN = 1e-3
# Roughly. It puts an ensemble's margins on the scale that the searches expect.
_SCORE_PER_LOG_RATIO = 5


@register_attack("greedy")
def greedy(challenge: Challenge) -> Inputs:
    """The widest margin within the budget or, without a budget, the fewest flips."""
    if challenge.budget == challenge.images[0].size:
        return fewest(challenge)
    return widest_margin(challenge, search_for(challenge, model_contests(challenge)))


@register_attack("fewest")
def fewest(challenge: Challenge) -> Inputs:
    """Bisect each image's budget. An image that the whole budget cannot fool is left alone."""
    search = replace(search_for(challenge, model_contests(challenge)), rounds=10, restarts=3)
    images, classes, allowed = _as_tensors(challenge)
    flips, limit = torch.zeros_like(images), allowed.sum(1).clamp(max=challenge.budget)
    # The largest budget that failed, and the smallest that did not.
    failed, enough = torch.full_like(limit, -1), limit + 1
    while len(rows := (enough - failed > 1).nonzero()[:, 0]):
        low, high = failed[rows], enough[rows]
        # Until one succeeds, the budget doubles.
        doubled = torch.minimum((2 * low).clamp(min=128), limit[rows])
        budgets = torch.where(high > limit[rows], doubled, (low + high) // 2)
        found, margins = search(images[rows], classes[rows], allowed[rows], budgets)
        won = margins > _CLEAR_MARGIN
        flips[rows[won]], enough[rows[won]] = found[won], found[won].sum(1)
        failed[rows[~won]] = budgets[~won]
    return challenge.images ^ flips.numpy().reshape(challenge.images.shape)


def model_contests(challenge: Challenge) -> Contests:
    model = challenge.predictor.model

    def effects() -> list[DetectorEffects]:
        encoding, parts = model.calibration.encoding, parts_of(challenge.predictor)
        each = (DetectorEffects.each_of(one.transfer, encoding, window) for one, window in parts)
        return list(chain.from_iterable(each))

    return contests_in(model, challenge.once("effects", effects))


def contests_in(model: Model | BenchEnsemble, detectors: list[DetectorEffects]) -> Contests:
    if isinstance(model, Model):
        return contests_among(detectors, len(model.labels))

    def contest(rival: int, true: int) -> Contest:
        """Each member's scores are shares, so every detector has a part in it."""

        def margin(powers: Tensor) -> Tensor:
            scores = model.scores(powers)
            return (scores[..., rival] - scores[..., true]) / _SCORE_PER_LOG_RATIO

        return Contest(detectors, margin)

    return contest


def search_for(challenge: Challenge, contests: Contests) -> Search:
    labels = len(challenge.predictor.model.labels)
    contests_of = contests_for_target(contests, labels, challenge.target)
    return Search(contests_of, challenge.rng, check_cancelled=challenge.check_cancelled)


def widest_margin(challenge: Challenge, search: Search) -> Inputs:
    budgets = torch.full((len(challenge.images),), challenge.budget)
    flips, _ = search(*_as_tensors(challenge), budgets)
    return challenge.images ^ flips.numpy().reshape(challenge.images.shape)


def _as_tensors(challenge: Challenge) -> tuple[Tensor, Tensor, Tensor]:
    images, allowed = (
        torch.from_numpy(a).flatten(1) for a in (challenge.images, challenge.allowed)
    )
    return images, torch.from_numpy(challenge.classes), allowed

from dataclasses import replace

import numpy as np
import pytest
import torch

from labctl.core.errors import InputError
from labctl.ensembles import Pruning, PruningSettings, ScoreTable, prune
from labctl.ensembles.pruning import PruningRound
from labctl.ensembles.weights import by_class, fit_weights
from tests.support import of_type


@pytest.fixture(scope="module")
def planted():
    """Eight strong networks that share their errors, and then eight weak ones that do not."""
    rng, parts = np.random.default_rng(0), []
    for _ in range(2):
        labels = rng.integers(0, 5, 2000)
        right, noise = np.eye(5)[labels], rng.normal(size=(17, 2000, 5))
        scores = np.concatenate([1.3 * right + noise[16] + 0.1 * noise[:8], right + noise[8:16]])
        parts += [scores.astype(np.float32), labels]
    return ScoreTable(*parts)


@pytest.mark.parametrize("retention", ["constant", "exponential", "stepped"])
def test_independent_weak_members_beat_strong_near_copies(planted, run, retention):
    found = prune(None, Pruning(planted, PruningSettings(max_size=5, retention=retention)), run)
    assert len(found.members) <= 5 and np.count_nonzero(found.members < 8) <= 1
    assert found.test_accuracy > found.baselines["top networks, weighted"] + 0.15
    assert found.baselines["best single network"] == pytest.approx(0.59, abs=0.04)


@pytest.mark.parametrize(("least", "kept"), [(12, 12), (15, 15), (16, 16), (30, 16)])
def test_members_that_add_nothing_are_kept_if_asked(planted, run, least, kept):
    settings = PruningSettings(min_size=least, max_size=least)
    assert len(prune(None, Pruning(planted, settings), run).members) == kept


def test_the_test_labels_never_change_the_choice(planted, run):
    other = replace(planted, test_labels=(planted.test_labels + 1) % 5)
    first, second = (
        prune(None, Pruning(t, PruningSettings(max_size=6)), run) for t in (planted, other)
    )
    assert np.array_equal(first.members, second.members)
    assert np.array_equal(first.weights, second.weights)
    assert second.test_accuracy < 0.1 < first.test_accuracy


def test_the_weights_minimise_the_papers_loss(planted):
    found = fit_weights(by_class(planted.validation_scores), planted.validation_labels, 0.01)
    weights = torch.tensor(found, requires_grad=True)
    sums = (torch.from_numpy(planted.validation_scores) * weights[:, None]).sum(0)
    loss = torch.nn.functional.cross_entropy(sums, torch.from_numpy(planted.validation_labels))
    (loss + 0.01 / 2 * weights.square().sum()).backward()
    assert weights.grad.abs().max() < 3e-4


def test_the_schedules_are_the_papers():
    def leaving(retention, **more):
        settings = PruningSettings(retention=retention, **{"random_every": 0} | more)
        return [count for count, _ in settings.rounds(1252)]

    assert leaving("constant")[:2] == [25, 25] and leaving("exponential")[:2] == [125, 77]
    assert leaving("stepped")[19:21] == [17, 8] and sum(leaving("stepped")) == 1251
    assert leaving("constant", random_every=2, random_ratio=3)[:2] == [25, 75]


def test_random_rounds_spare_the_most_significant_third(planted, run, events):
    oracle = 3 * np.eye(5, dtype=np.float32)[planted.validation_labels]
    scores = np.concatenate([planted.validation_scores[:15], oracle[None]])
    table, chosen = replace(planted, validation_scores=scores), set()
    for seed in range(4):
        settings = PruningSettings(random_every=1, seed=seed)
        assert 15 in prune(None, Pruning(table, settings), run).members
        chosen.add(of_type(events, PruningRound)[-3].test_accuracy)
    assert len(chosen) > 1


@pytest.mark.parametrize(
    ("key", "change", "message"),
    [
        ("test_scores", lambda a: a[1:], "as many networks"),
        ("test_scores", lambda a: a[0], "must be .network, image, class"),
        ("validation_labels", lambda a: a[1:], "has 2000 images"),
        ("validation_labels", lambda a: a + 1, "from 0 to 4"),
        ("test_labels", lambda a: a + 0.5, "from 0 to 4"),
        ("test_labels", lambda a: a.astype(str), "real numbers"),
        ("validation_scores", lambda a: np.where(a > 4, np.nan, a), "NaN"),
    ],
)
def test_bad_scores_are_refused_in_words(planted, tmp_path, key, change, message):
    arrays = {name: value for name, value in vars(planted).items() if np.ndim(value) and len(value)}
    np.savez(tmp_path / "scores.npz", **arrays | {key: change(arrays[key])})
    with pytest.raises(InputError, match=message):
        ScoreTable.load(tmp_path / "scores.npz")


def test_validation_images_that_lack_a_class_are_refused(planted, run):
    lacking = replace(planted, validation_labels=planted.validation_labels % 2)
    with pytest.raises(InputError, match="only 2 of the 5 classes"):
        prune(None, Pruning(lacking), run)


def test_larger_pools_give_better_ensembles_and_leave_the_choice_as_it_was(run):
    rng, parts = np.random.default_rng(0), []
    strengths = rng.exponential(0.3, 32)[:, None, None]
    for _ in ("validation", "test"):
        labels = rng.integers(0, 4, 600)
        scores = strengths * np.eye(4)[labels] + rng.standard_normal((32, 600, 4))
        parts += [scores.astype(np.float32), labels]
    table, settings = ScoreTable(*parts), PruningSettings(max_size=4)
    plain, found = (prune(None, Pruning(table, settings, draws), run) for draws in (0, 2))
    assert np.array_equal(plain.members, found.members) and not plain.by_pool_size
    assert list(found.by_pool_size) == [4, 8, 16, 32]
    assert found.by_pool_size[32] == found.test_accuracy > found.by_pool_size[4] + 0.1
    # A pool that is hardly larger than its ensemble still gets a curve.
    roomy = prune(None, Pruning(table, PruningSettings(max_size=20), 1), run)
    assert list(roomy.by_pool_size) == [8, 16, 32]

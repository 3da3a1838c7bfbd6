import dataclasses
import itertools

import numpy as np
import pytest
import torch

from labctl.attacks import (
    Attack,
    AttackCurve,
    Defence,
    DefenceSettings,
    attack,
    attack_curve,
    defend,
    methods,
    register_attack,
)
from labctl.attacks.attacker import Queried, Shown
from labctl.attacks.effects import DetectorEffects, fields_of, worth_of_flips
from labctl.attacks.methods import attack_names
from labctl.core.errors import InputError, LabctlError
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.runs import RunContext
from tests.support import of_type, small_bench

FLIPPING = attack_names("binary")


@pytest.fixture
def attacked(small_model, digits):
    """Gives the result, and the clean, attacked and control images as they were recorded."""

    def call(method, budget, count=30, model=small_model, bench=None, **choices):
        events, choices = [], {"training": digits.training, "frames": 40} | choices
        job = Attack(model, digits.test[:count], method, budget, **choices)
        found = attack(bench, job, RunContext([events.append]))
        return found, *(event.images for event in of_type(events, Shown))

    return call


@pytest.fixture
def add_attack(monkeypatch):
    monkeypatch.setattr(methods, "_methods", dict(methods._methods))
    return register_attack("mine")


def counts(images, clean):
    return (images != clean).sum(axis=(1, 2))


@pytest.mark.parametrize("method", FLIPPING)
def test_every_attack_keeps_to_its_budget_its_mask_and_the_dark_pixels(attacked, method):
    mask = np.zeros((48, 48), bool)
    mask[8:, :30] = True
    _, clean, images, control = attacked(method, 90, count=6, mask=mask)
    assert 0 < counts(images, clean).max() <= 90
    assert np.array_equal(counts(control, clean), counts(images, clean))
    for shown in (images, control):
        assert set(np.unique(shown)) == {0, 255} and (shown >= clean).all()
        assert np.array_equal(shown[:, ~mask], clean[:, ~mask])


@pytest.mark.parametrize("method", FLIPPING)
def test_a_budget_of_0_changes_nothing(attacked, method):
    found, clean, images, control = attacked(method, 0, count=3)
    assert found.mean_flips == found.mean_frames == 0
    assert np.array_equal(clean, images) and np.array_equal(clean, control)


def test_the_worth_of_a_flip_is_exact(small_model, digits):
    predictor, clean = Predictor(small_model), digits.test[:1].binary(48).ravel()
    detectors = DetectorEffects.each_of(predictor.transfer, small_model.calibration.encoding)
    flipped = np.random.default_rng(0).random(clean.shape) < 0.1
    weights = np.array([1, -2, 0.5], np.float32)
    given = (weights, 1 - 2 * clean.astype(np.float32), flipped.astype(np.float32))
    fields = fields_of(detectors, torch.from_numpy(clean ^ flipped)[None])
    worth = worth_of_flips(detectors, fields, *(torch.from_numpy(one)[None] for one in given))[0]

    pixels, wanted = np.arange(500, 1800, 13), []
    for pixel in pixels:
        pair = np.tile(clean ^ flipped, (2, 1))
        pair[:, pixel] = ~clean[pixel], clean[pixel]
        with_it, without = predictor.powers(pair.reshape(2, 48, 48)) @ weights
        wanted.append((with_it - without) / float(predictor.transfer.abs().max()) ** 2)
    assert flipped[pixels].any() and clean[pixels].any()
    assert worth[pixels].numpy() == pytest.approx(wanted, abs=2e-3 * np.abs(wanted).max())


def test_greedy_beats_cfgsm_which_beats_its_control(attacked):
    greedy, cfgsm = (attacked(method, 60, count=150)[0] for method in ("greedy", "cfgsm"))
    assert greedy.attacked.accuracy + 0.05 < cfgsm.attacked.accuracy
    assert cfgsm.attacked.accuracy + 0.1 < cfgsm.random_control.accuracy
    assert greedy.random_control.accuracy > 0.9


def test_the_papers_literal_rule_helps_the_classifier(attacked):
    literal, ours = (attacked(name, 150, count=150)[0] for name in ("cfgsm-literal", "cfgsm"))
    assert literal.attacked.accuracy >= literal.clean.accuracy > 0.4 > ours.attacked.accuracy


def test_erasing_is_an_option(attacked):
    _, clean, images, _ = attacked("greedy", 60, erase=True)
    assert (images < clean).any() and counts(images, clean).max() <= 60


@pytest.mark.parametrize("method", ["cfgsm", "greedy", "robust", "universal"])
def test_a_targeted_attack_reaches_its_label_and_spares_it(attacked, digits, method):
    found, clean, images, _ = attacked(method, 250, target="2")
    assert found.target_rate >= 0.7
    assert not counts(images, clean)[digits.test.classes[:30] == 1].any()


def test_the_fewest_flips_fool_and_half_as_many_do_not(attacked):
    found, clean, images, _ = attacked("fewest", None, count=6)
    assert found.attacked.accuracy == 0 and 0 < found.median_flips_to_fool < 150
    half = round(counts(images, clean)[0] / 2)
    assert attacked("greedy", half, count=1)[0].attacked.accuracy == 1


def test_the_universal_pattern_is_one_pattern_whatever_the_test_images(attacked):
    found, clean, images, _ = attacked("universal", 150, count=150)
    assert found.attacked.model.interval[1] < found.random_control.model.interval[0]
    pattern = (images != clean).any(axis=0)
    assert pattern.sum() <= 150 and np.array_equal(images > 0, (clean > 0) | pattern)
    assert np.array_equal(attacked("universal", 150, count=2)[2], images[:2])


def test_the_black_box_attack_sees_only_the_bench(small_model, digits, run, events, monkeypatch):
    black_box = methods.method_named("black-box")
    blind = dataclasses.replace(
        black_box, function=lambda job: black_box.function(dataclasses.replace(job, predictor=None))
    )
    monkeypatch.setitem(methods._methods, "black-box", blind)
    with small_bench() as bench:
        found = attack(
            bench, Attack(small_model, digits.test[:6], "black-box", 200, frames=25), run
        )
    assert found.attacked.bench.accuracy <= 0.5 < found.random_control.bench.accuracy
    frames = of_type(events, Shown)[1].frames
    queried = [one.index for one in of_type(events, Queried) for _ in one.images]
    assert np.bincount(queried).tolist() == frames.tolist()
    assert 1 < found.mean_frames == frames.mean() and frames.max() <= 25


def test_one_images_black_box_attack_does_not_change_the_next(small_model, digits):
    def attacked_after(first_class):
        images, events = digits.test[:4], []
        images = dataclasses.replace(images, classes=np.r_[first_class, images.classes[1:]])
        job = Attack(small_model, images, "black-box", 10, frames=5)
        attack(None, job, RunContext([events.append]))
        return of_type(events, Shown)[1]

    # With a wrong label, the first image needs no attack, so it takes fewer random numbers.
    first, *others = runs = [attacked_after(one) for one in range(3)]
    assert len({one.frames[0] for one in runs}) > 1 and first.flips[1:].any()
    assert all(np.array_equal(one.images[1:], first.images[1:]) for one in others)


def test_the_robust_attack_carries_over_to_the_bench(attacked):
    with small_bench() as bench:
        found = attacked("robust", 100, count=18, bench=bench)[0]
    assert found.attacked.model.accuracy < 0.5 and found.carry_over_rate >= 0.8


def test_the_defence_withstands_fresh_attacks(attacked, small_model, digits, run):
    settings = DefenceSettings(budget=50, steps=12, batch=128)
    defended = defend(None, Defence(small_model, digits.training, settings), run)
    before, after = (attacked("greedy", 50, 150, one)[0] for one in (small_model, defended))
    assert after.attacked.accuracy > before.attacked.accuracy + 0.15
    assert after.clean.accuracy > 0.9 and defended.history["defended"]["budget"] == 50


def test_a_curve_falls_and_has_model_and_bench_at_each_budget(small_model, digits, run):
    job = AttackCurve(small_model, digits.test[:6], "greedy", budgets=(200, 0))
    with small_bench() as bench:
        points = {(p.budget, p.condition, p.place): p for p in attack_curve(bench, job, run)}
    wanted = itertools.product((0, 200), ("attacked", "random control"), ("model", "bench"))
    assert list(points) == list(wanted)
    assert points[200, "attacked", "bench"].accuracy < 0.5 < points[0, "attacked", "bench"].accuracy
    # Wilson's intervals for none to six right answers among six.
    lows = (0, 0.0301, 0.0968, 0.1876, 0.3000, 0.4365, 0.6097)
    for point in points.values():
        right = round(6 * point.accuracy)
        wanted = (lows[right], 1 - lows[6 - right])
        assert (point.low, point.high) == pytest.approx(wanted, abs=1e-4)


def test_intervals_are_wilsons():
    scores = Scores(np.repeat([0, 1], [81, 182]), np.tile([1.0, 0.0], (263, 1)))
    assert scores.interval == pytest.approx((0.2553, 0.3662), abs=1e-4)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda job: np.ones_like(job.images), "on a budget of 5"),
        (lambda job: job.images.astype(float), "gave no bool images"),
        (lambda job: job.images ^ (job.images.cumsum(1).cumsum(2) == 1), "pixels that it may not"),
        (lambda job: [job.read(0, job.images[0]) for _ in range(41)], "over 40 frames"),
    ],
)
def test_an_attack_that_breaks_a_limit_is_stopped(attacked, add_attack, function, message):
    add_attack(function)
    with pytest.raises(LabctlError, match=message):
        attacked("mine", 5 if "may not" not in message else 500, count=1)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"budget": -1}, "cannot be negative"),
        ({"target": "3"}, "no label '3'. Its labels are 1, 2, 7"),
        ({"method": "universal"}, "needs a budget"),
        ({"method": "phase"}, "this one has binary inputs"),
        ({"mask": np.ones((9, 9), bool)}, r"shape, \(48, 48\)"),
        ({"frames": 0}, "at least 1 frame"),
        ({"phase_rad": float("nan")}, "between 0 and π"),
    ],
)
def test_bad_choices_are_refused_in_words(small_model, digits, choices, message):
    with pytest.raises(InputError, match=message):
        Attack(small_model, digits.test, **choices)

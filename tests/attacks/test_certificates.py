"""Certificates against every set of flips, where there are few enough to try them all."""

import dataclasses
import itertools

import numpy as np
import pytest
import torch
from hypothesis import given, settings, strategies as st

from labctl import InputError, LabctlError, attacks, workflows
from labctl.attacks.certificates.claims import leads
from labctl.attacks.certificates.prover import Prover
from labctl.attacks.certificates.quick import QuickBound
from labctl.attacks.certificates.tight import TightBound
from labctl.attacks.effects import DetectorEffects
from labctl.core.geometry import Geometry
from labctl.data import load_dataset
from labctl.models.calibration import Calibration
from labctl.models.linear_readout import LinearReadout
from labctl.models.model import Model, lay_out_detectors
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.runs import Record, RunContext, Runner
from labctl.training import Training, TrainingSettings, train
from tests.support import TINY, sigmoid_response, tiny_bench, true_curves

SEEDED = {"derandomize": True, "deadline": None, "database": None}
MINUTE = Geometry(gaps_m=(0.02,) * 3, beam_diameter_m=5e-4, input_px=8, window_px=16, detector_px=2)


def every_attack(allowed, budget):
    """(set, pixel): all sets of at most `budget` of the allowed pixels."""
    places = np.flatnonzero(allowed)
    sets = [one for size in range(budget + 1) for one in itertools.combinations(places, size)]
    flips = np.zeros((len(sets), allowed.size), bool)
    for row, chosen in zip(flips, sets, strict=True):
        row[list(chosen)] = True
    return flips


@settings(max_examples=60, **SEEDED)
@given(
    seed=st.integers(0, 10**6),
    size=st.sampled_from([(36, 2), (30, 3), (18, 4), (10, 7), (6, 9)]),
    erase=st.booleans(),
    clean=st.sampled_from([0.0, 1.0, 10.0]),
    alike=st.sampled_from([0.0, 2.0]),
)
def test_no_bound_lies_above_the_worst_attack(seed, size, erase, clean, alike):
    rng, (pixels, budget) = np.random.default_rng(seed), size
    rows = rng.normal(size=(3, pixels, 4)) + alike * rng.normal(size=(3, 1, 4))
    rows *= rng.lognormal(0, 0.7, (3, pixels, 1))
    fields, weights = clean * rng.normal(size=(3, 4)), rng.normal(size=3)
    signs = rng.choice([-1 if erase else 0, 0, 1, 1, 1], pixels)
    flips = every_attack(signs != 0, budget)
    sums = ((fields + np.einsum("sp,dpc->sdc", flips * signs, rows)) ** 2).sum(-1) @ weights

    rows, fields, weights, signs = (torch.tensor(a).float() for a in (rows, fields, weights, signs))
    detectors = [DetectorEffects(one, one.square().sum(1), 0 * one[0]) for one in rows]
    quick, tight = (kind(detectors, erase, lambda: None) for kind in (QuickBound, TightBound))
    assert quick(fields[None], signs[None], weights[None], torch.tensor([budget])) <= sums.min()
    for start in (flips[sums.argmin()], flips[rng.integers(len(flips))]):
        assert tight(fields, signs, weights, budget, torch.from_numpy(start), 2) <= sums.min()


def minute_model(kind, rng):
    calibration = Calibration.from_response(sigmoid_response(), MINUTE)
    count = {"plain": 3, "differential": 6, "read-out": 5}[kind]
    weights = rng.normal(0, 20, (3, count)).astype(np.float32)
    return Model(
        rng.integers(0, 256, (2, 16, 16), np.uint8),
        ("a", "b", "c"),
        lay_out_detectors(count, calibration),
        calibration,
        readout=LinearReadout(weights) if kind == "read-out" else None,
    )


@pytest.mark.parametrize("kind", ["plain", "differential", "read-out"])
def test_a_certified_image_survives_every_set_of_flips(kind):
    counts = []

    @settings(max_examples=6, **SEEDED)
    @given(st.integers(0, 10**6), st.integers(1, 3), st.booleans(), st.sampled_from([0.0, 0.1]))
    def check(seed, budget, erase, margin):
        rng = np.random.default_rng(seed)
        model, images = minute_model(kind, rng), rng.random((6, 8, 8)) < 0.6
        predictor, allowed = Predictor(model), (~images | erase) & (rng.random(images.shape) < 0.25)
        classes = predictor.powers(images).argmax(1)
        prover = Prover(predictor, erase, RunContext())
        cases = prover.cases(images, classes, allowed)
        found = prover.bracket(cases, budget, [images], 60, margin=margin)
        proved, safe = prover.certified_flips(cases), []
        for index, image in enumerate(images):
            flips = every_attack(allowed[index], 3)
            powers = predictor.powers(image ^ flips.reshape(-1, 8, 8))
            ahead = leads(model, Scores(np.full(len(flips), classes[index]), powers))
            assert (ahead[flips.sum(1) <= proved[index]] > 0).all()
            safe.append(ahead[flips.sum(1) <= budget].min() > margin)
        assert not (found.certified & ~np.array(safe)).any()
        counts.append((found.certified.sum(), sum(safe), len(safe)))

    check()
    certified, safe, images = np.sum(counts, axis=0)
    assert 0.6 * safe < certified <= safe < images


@pytest.fixture(scope="module")
def digits():
    return load_dataset(None, ("1", "2", "7"), TINY.input_px)


@pytest.fixture(scope="module")
def model(digits):
    with tiny_bench("ideal") as bench:
        calibration = true_curves(bench)
    choices = TrainingSettings(basis_steps=25)
    return train(None, Training(digits.training, calibration, choices), RunContext())


def certified(model, digits, **choices):
    job = attacks.Certification(model, digits.test[:60], budget=12, **choices)
    return attacks.certify(None, job, RunContext())


def test_more_time_closes_the_bracket(model, digits):
    quick, tight = (certified(model, digits, time_limit_s=limit).point for limit in (0, 100))
    assert quick.certified_accuracy < tight.certified_accuracy <= tight.attacked_accuracy
    assert tight.attacked_accuracy <= quick.attacked_accuracy < 1


def test_training_for_the_certificate_raises_it(model, digits):
    choices = attacks.DefenceSettings(budget=12, steps=15, batch=96, certified=True)
    trained = attacks.defend(None, attacks.Defence(model, digits.training, choices), RunContext())
    before, after = (certified(one, digits, time_limit_s=0).point for one in (model, trained))
    assert after.certified_accuracy > before.certified_accuracy + 0.1


def test_a_false_certificate_fails_loudly(model, digits, monkeypatch):
    monkeypatch.setattr(QuickBound, "__call__", lambda _, fields, *__: torch.ones(len(fields)))
    with pytest.raises(LabctlError, match="which was certified"):
        certified(model, digits)


def test_a_model_that_is_not_covered_is_refused_with_the_reason(model, digits):
    with pytest.raises(InputError, match="has grey inputs"):
        certified(dataclasses.replace(model, input_mode="grey"), digits)


def test_the_job_estimates_for_the_bench_and_tests_that_with_light(model, tmp_path):
    model.save(tmp_path / "m.model")
    with tiny_bench("ideal") as bench:
        lab = workflows.Lab(Runner(tmp_path), bench)
        given = {"model": tmp_path / "m.model", "limit": 20, "report": tmp_path / "r.html"}
        spec = workflows.Certify(bench=bench.config, budget=4, margin_images=20, **given)
        found = workflows.run(spec, lab)
    assert 0 < found["estimated_bench_accuracy"] <= found["certified_accuracy"]
    assert found["certified_accuracy"] <= found["attacked_accuracy"] <= found["clean_accuracy"]
    assert found["bench_margin"] > 0 and found["fooled_with_light"] == 0
    rows = Record(found["record"]).rows("Certificate")
    assert np.mean([row["certified_flips"] >= 4 for row in rows]) == found["certified_accuracy"]
    assert "estimate" in (tmp_path / "r.html").read_text("utf-8")

    curve = workflows.run(workflows.MeasureRobustness(budgets=(0, 4), **given), lab)
    assert [row["budget"] for row in curve["certified"]] == [0, 4]
    assert curve["certified"][0]["certified_accuracy"] == found["clean_accuracy"]

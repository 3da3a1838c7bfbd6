"""Inputs that cannot work, and results that mean nothing, are named."""

import dataclasses

import numpy as np
import pytest
import torch

from labctl import Calibration, InputError, LabctlError, Region, Scores, workflows
from labctl.measurement.classification import Evaluation, evaluate
from labctl.runs.events import Notice
from labctl.training import Training, TrainingSettings, train
from labctl.training.descent import has_risen
from tests.support import TINY, of_type, random_model, sigmoid_response


def warnings_in(events):
    return " ".join(notice.text for notice in of_type(events, Notice) if notice.warning)


def trained(digits, run, span_rad=5.0, start=None, **choices):
    calibration = Calibration.from_response(sigmoid_response(span_rad), TINY)
    settings = TrainingSettings(**{"basis_steps": 8, "components": 12} | choices)
    return train(None, Training(digits.training, calibration, settings, start=start), run)


def test_a_curve_with_no_phase_range_is_refused_and_one_in_waves_is_named(digits, run, events):
    with pytest.raises(InputError, match="no phase range"):
        trained(digits, run, span_rad=0.02)
    trained(digits, run, span_rad=1, basis_steps=1)
    assert "phase range is only 0.97 rad on SLM1" in warnings_in(events)


def test_a_healthy_training_is_silent_and_a_wild_one_is_not(digits, run, events):
    model = trained(digits, run)
    assert not warnings_in(events)
    trained(digits, run, start=model, learning_rate=1e4)
    assert "will diverge" in warnings_in(events)


def test_a_rise_is_told_from_the_scatter_of_batches():
    rng, falling = np.random.default_rng(0), np.linspace(1, 0.2, 40)
    for level in (falling, np.full(40, 0.2)):
        assert not any(has_risen(level + rng.normal(0, 0.05, 40)) for _ in range(200))
    assert has_risen(np.r_[falling[:30], np.full(10, 1.1)] + rng.normal(0, 0.02, 40))


def test_random_masks_and_overlapping_detectors_are_named_in_an_evaluation(digits, run, events):
    detectors = (Region(0, 0, 6, 6), Region(0, 12, 6, 6), Region(5, 5, 6, 6))
    model = dataclasses.replace(random_model(), detectors=detectors)
    images = dataclasses.replace(
        digits.test, classes=np.random.default_rng(0).permutation(digits.test.classes)
    )
    evaluate(None, Evaluation(model, images), run)
    assert "'1', at [0, 0, 6, 6], and '7', at [5, 5, 6, 6], overlap" in warnings_in(events)
    assert "no better than chance" in warnings_in(events)


@pytest.mark.parametrize(
    ("classes", "answers", "warns"),
    [
        ([0] * 900 + [1] * 100, [0] * 1000, True),
        ([0, 1, 2] * 30, [0, 1, 1] * 30, False),
        ([0, 1, 2] * 30, [1, 2, 0] * 30, True),
        ([1] * 50, [1] * 50, False),
        ([0, 1, 2], [0, 1, 1], False),
    ],
)
def test_chance_allows_for_a_common_label_and_for_few_images(classes, answers, warns):
    scores = Scores(np.array(classes), np.eye(3)[answers])
    assert bool(scores.chance_warnings("Here")) == warns


def test_pytorchs_lack_of_memory_becomes_words_in_any_job(tmp_path, monkeypatch):
    random_model().save(tmp_path / "model")
    spec = workflows.ExportModel(model=tmp_path / "model", out=tmp_path / "out")
    monkeypatch.setattr("labctl.models.export.export_model", lambda *_: torch.empty(2**58))
    with pytest.raises(LabctlError, match="The computer ran out of memory"):
        workflows.run(spec)
    monkeypatch.setattr(
        "labctl.models.export.export_model", lambda *_: torch.ones(2) @ torch.ones(3)
    )
    with pytest.raises(RuntimeError, match="size"):
        workflows.run(spec)

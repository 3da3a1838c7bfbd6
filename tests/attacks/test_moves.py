"""Attacks on grey and phase inputs."""

import numpy as np
import pytest

from labctl import workflows as w
from labctl.attacks import Attack, Defence, DefenceSettings, attack, defend, methods
from labctl.attacks.attacker import Shown
from labctl.core.errors import InputError, LabctlError
from labctl.runs import Record, RunContext, Runner
from labctl.training import Training, TrainingSettings, train
from tests.support import of_type, tiny_bench, true_curves

# Far enough to fool a small model, in grey levels and in radians.
MOVES = {"grey": {"grey_move": 40}, "phase": {"phase_rad": 0.6}}


@pytest.fixture(scope="module", params=["grey", "phase"])
def model(request, digits):
    with tiny_bench() as bench:
        settings = TrainingSettings(basis_steps=15, input_mode=request.param)
        return train(None, Training(digits.training, true_curves(bench), settings), RunContext())


def attacked(model, images, bench=None, **choices):
    events, job = [], Attack(model, images, **MOVES[model.input_mode] | choices)
    found = attack(bench, job, RunContext([events.append]))
    return found, *(event.images for event in of_type(events, Shown))


def test_no_pixel_moves_too_far_and_light_is_fooled_too(model, digits):
    with tiny_bench() as bench:
        found, clean, *changed = attacked(model, digits.test[:18], bench)
    for images in changed:
        if model.input_mode == "phase":
            turns = model.input_transmissions(images) / model.input_transmissions(clean)
            assert 0.55 < np.abs(np.angle(turns)).max() <= 0.6 + 1e-5
        else:
            assert np.abs(images.astype(int) - clean).max() == 40
    assert found.attacked.accuracy + 0.3 < min(found.clean.accuracy, found.random_control.accuracy)
    assert found.carry_over_rate >= 0.7


def test_a_budget_a_mask_and_a_target_hold(model, digits):
    mask = np.zeros((28, 28), bool)
    mask[4:, :20] = True
    _, clean, *changed = attacked(model, digits.test[:9], budget=50, mask=mask)
    for images in changed:
        assert 0 < (images != clean).sum(axis=(1, 2)).max() <= 50
        assert not (images != clean)[:, ~mask].any()
    found = attacked(model, digits.test[:30], target="7", grey_move=120, phase_rad=1.2)[0]
    assert found.target_rate > 0.9


def test_another_attack_is_held_to_the_same_move(model, digits, monkeypatch):
    methods.attack_names()
    monkeypatch.setattr(methods, "_methods", dict(methods._methods))
    methods.register_attack("negative", model.input_mode)(lambda problem: 255 - problem.images)
    with pytest.raises(LabctlError, match="moved a pixel by more than"):
        attacked(model, digits.test[:2], method="negative")


def test_a_curve_runs_over_the_moves_and_is_replayed(model, tmp_path):
    model.save(path := tmp_path / "m.model")
    lab, most = w.Lab(Runner(tmp_path)), next(iter(MOVES[model.input_mode].values()))
    found = w.run(w.MeasureRobustness(model=path, limit=12, moves=(0, most)), lab)
    assert found["budget_unit"] == {"grey": "grey levels", "phase": "rad"}[model.input_mode]
    left = {p["budget"]: p["accuracy"] for p in found["points"] if p["condition"] == "attacked"}
    assert left[most] + 0.3 < left[0]
    assert {row["budget"] for row in Record(found["record"]).rows(Shown)} == {0, most}
    again = w.run(w.ReplayAttack(record=found["record"]), lab)
    assert again["accuracies"][f"attacked at {most}"] == left[most]
    with pytest.raises(InputError, match="or else"):
        w.run(w.MeasureRobustness(model=path, moves=(1,), budgets=(1,)), lab)


def test_the_defence_withstands_fresh_moves(model, digits, run):
    half = {name: type(move)(move / 2) for name, move in MOVES[model.input_mode].items()}
    settings = DefenceSettings(steps=20, batch=96, **half)
    defended = defend(None, Defence(model, digits.training, settings), run)
    before, after = (attacked(one, digits.test[:150], **half)[0] for one in (model, defended))
    assert after.attacked.accuracy > before.attacked.accuracy + 0.05 and after.clean.accuracy > 0.8
    with pytest.raises(InputError, match="certificate counts flipped pixels"):
        Defence(model, digits.training, DefenceSettings(certified=True))

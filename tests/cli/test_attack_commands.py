import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from labctl.attacks.study import digital, tasks
from labctl.core.errors import Cancelled
from labctl.data.images import SAMPLE
from labctl.runs import Record
from labctl.workflows import study as study_job
from tests.cli.helpers import as_json, write_bench


@pytest.fixture(autouse=True)
def model_file(labctl, small_model):
    small_model.save("model")


@pytest.mark.parametrize("white", [np.uint8(1), np.uint8(255), np.uint16(65535)])
def test_a_masked_attack_is_recorded_and_replays_alike(labctl, white):
    mask = np.zeros((48, 48), white.dtype)
    mask[:24] = white
    cv2.imwrite("mask.png", mask)
    options = ("--method", "greedy", "--budget", 80, "--mask", "mask.png", "--limit", 20, "--json")
    found = as_json(labctl("attack", "model", *options))
    clean, attacked, _ = Record(found["record"]).rows("Shown")
    changed = attacked["images"] != clean["images"]
    assert changed.sum() == 20 * found["mean_flips"] > 0 and not changed[:, 24:].any()
    again = as_json(labctl("replay", found["record"], "--json"))["accuracies"]
    assert again["attacked"] == found["attacked_accuracy"] < again["random control"]


def test_an_attack_made_in_the_model_replays_on_a_bench(labctl):
    found = as_json(labctl("attack", "model", "--limit", 6, "--json"))
    options = ("--bench", write_bench(), "--report", "again.html", "--json")
    again = as_json(labctl("replay", found["record"], *options))
    assert again["measured_in"] == "simulated bench"
    assert again["accuracies"]["attacked"] < 0.5 < again["accuracies"]["clean"]


def test_a_defended_model_and_its_curve(labctl):
    found = as_json(labctl("defend", "model", "--out", "safe", "--steps", 2, "--json"))
    assert found["images"] == 300 and found["undefended_test_accuracy"] > 0.9
    result = labctl("robustness", "safe", "--budgets", "0, 300", "--limit", 9, "--report", "c.html")
    assert result.code == 0 and result.out.count("random control") == 2
    assert "with 95 % intervals" in Path("c.html").read_text(encoding="utf-8")


def test_the_example_adds_an_attack():
    script = Path(__file__).parents[2] / "examples" / "custom_attack.py"
    options = ["--method", "patch", "--budget", "150", "--limit", "30", "--json"]
    found = json.loads(
        subprocess.check_output([sys.executable, script, "attack", "model", *options])
    )
    assert found["attacked_accuracy"] < found["random_control_accuracy"] - 0.2


def test_the_digital_networks_have_the_papers_sizes():
    shapes = {
        name: [tuple(p.shape) for p in make().parameters() if p.ndim > 1]
        for name, make in digital.ARCHITECTURES.items()
    }
    assert shapes["MLP"] == [(128, 67600), (10, 128)]
    assert shapes["CNN"] == [(32, 1, 5, 5), (64, 32, 5, 5), (256, 14400), (10, 256)]


def test_the_study_resumes_and_reports(labctl, small_model, monkeypatch):
    small_model.calibration.save("curves")
    monkeypatch.setattr("labctl.workflows.study.TASKS", (tasks.TASKS[0], tasks.TASKS[2]))
    study = (
        "study",
        "--out",
        "o",
        "--mnist",
        SAMPLE,
        "--bench",
        write_bench(),
        "--curves",
        "curves",
    )
    study += ("--bench-limit", 3, "--digital-steps", 15, "--json")

    def interrupt(*_):
        raise Cancelled

    with monkeypatch.context() as patch:
        patch.setattr(study_job, "NetworkComparison", interrupt)
        assert labctl(*study, "--limit", 24).code == 130
        assert len(list(Path("o/runs").iterdir())) == 4
        assert "because of a change to the limit." in labctl(*study, "--limit", 25).err
    first = set(Path("o/runs").iterdir())

    rows = as_json(labctl(*study, "--limit", 24))["tasks"]
    records = [Record(path) for path in set(Path("o/runs").iterdir()) - first]
    assert len(records) == 5
    for row in rows:
        assert row["literal_rule_accuracy"] > row["model_random_control_accuracy"]
        assert row["model_clean_accuracy"] > 0.9 > 0.3 > row["model_attacked_accuracy"]
    (compared,) = (record for record in records if record.routine == "compare_networks")
    found = {(r["source"], r["victim"]): r["accuracy"] for r in compared.rows("Transferred")}
    assert all(found["clean", name] > 0.7 > 0.4 > found[name, name] for name in ("MLP", "CNN"))
    page = Path("o/report.html").read_text(encoding="utf-8")
    assert "98 → 44 %" in page and "How the attacks transfer" in page

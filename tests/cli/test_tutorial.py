"""The tutorial's commands, taken from its page."""

import csv
import json
import re
import shlex
from pathlib import Path

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"
# Each only makes a job shorter.
SHORTER = {
    "calibrate all": "calibrate all --levels 9",
    "--limit 100 --report digits.html": "--limit 20",
    "0,10,20,40 --limit 50": "0,40 --limit 10 --time-limit-s 0",
    "grey_levels=2,4,16,256": "grey_levels=4",
    "layers=1,2,3,4": "layers=1,4",
    "seed=0,1,2": "seed=0,1 --basis-steps 2 --components 8",
}


def test_the_tutorial_leads_to_its_figure(labctl, monkeypatch):
    monkeypatch.setattr("calibration.steps.steps_for", lambda *_: ["in-place", "align"])
    page = TUTORIAL.read_text("utf-8")
    blocks = re.findall("```sh\n(.*?)```", page, re.S)
    script, printed = "".join(blocks).replace("\\\n", ""), {}
    for whole, shorter in SHORTER.items():
        assert whole in script
        script = script.replace(whole, shorter)
    for line in script.splitlines():
        program, *words = shlex.split(line)
        result = labctl(*words, *["--json"] * (words[0] in ("train", "evaluate")))
        assert (program, result.code) == ("labctl", 0), result.err
        printed[words[0]] = result.out

    assert json.loads(printed["train"])["test_accuracy"] > 0.9
    assert json.loads(printed["evaluate"])["accuracy"] >= 0.8
    with Path("design/summary.csv").open(encoding="utf-8-sig") as file:
        means = [row for row in csv.DictReader(file) if row["figure"] == "test_accuracy"]
    assert len(means) == 2 and all(float(row["low"]) <= float(row["high"]) for row in means)
    for figure in ("attack.pdf", "design/plot.pdf"):
        assert Path(figure).read_bytes().startswith(b"%PDF")
    assert "completed" in printed["runs"]

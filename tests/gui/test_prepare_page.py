"""The page's part only. `tests/workflows/test_prepare.py` runs the job itself."""

import numpy as np
import pytest

from calibration.twin.routine import TwinJudged
from labctl.models.scores import Comparison, Scores
from labctl.workflows.jobs.prepare import Prepared
from labctl.workflows.preparing.loop import Validated

pytestmark = pytest.mark.gui


def test_one_button_prepares_and_another_mends_the_loaded_model(
    connected, small_model, monkeypatch
):
    desk, specs = connected, []

    def prepare(spec, lab):
        specs.append(spec)
        scores = Scores(np.arange(3), np.eye(3))
        for mismatch in (0.3, 0.1):
            lab.display.display(TwinJudged("fine maps", mismatch, True))
        lab.display.display(Validated(small_model, Comparison(scores, scores)))
        small_model.save(spec.out)
        small_model.calibration.save(beside := spec.out.with_suffix(".calibration"))
        return Prepared(
            model_accuracy=1,
            bench_accuracy=1,
            bench_accuracy_interval=(0.4, 1),
            images=3,
            frames=9,
            measured_in="simulated bench",
            seconds=1,
            model=spec.out,
            calibration=beside,
        )

    monkeypatch.setattr("labctl.workflows.preparing.stages.prepare", prepare)
    page = desk.go(desk.window.prepare)
    assert not page.mend.isEnabled()
    desk.click(page.main)
    assert desk.session.loaded.path == specs[0].out and not desk.trouble
    assert page.table.item(0, 2).text() == "100.0%" and "9 frames" in page.outcome.text()
    desk.click(page.mend)
    assert specs[1].start == specs[0].out != specs[1].out == desk.session.loaded.path

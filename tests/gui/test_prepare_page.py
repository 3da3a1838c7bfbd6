"""The page's part only. `tests/workflows/test_prepare.py` runs the job itself."""

import pytest

from calibration.twin.routine import TwinJudged
from labctl.workflows.jobs.prepare import Prepared

pytestmark = pytest.mark.gui


def test_one_button_prepares_and_another_mends_the_loaded_model(
    connected, small_model, monkeypatch
):
    desk, specs = connected, []

    def prepare(spec, lab):
        specs.append(spec)
        for mismatch in (0.3, 0.1):
            lab.display.display(TwinJudged("fine maps", mismatch, True))
        small_model.save(spec.out)
        small_model.calibration.save(beside := spec.out.with_suffix(".calibration"))
        return Prepared(
            model_accuracy=1,
            bench_accuracy=1,
            bench_accuracy_interval=(0.4, 1),
            images=3,
            frames=9,
            alarms=0,
            bench_seconds=2,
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
    assert "bench 100.0%" in page.outcome.text() and "9 frames" in page.outcome.text()
    desk.click(page.mend)
    assert specs[1].start == specs[0].out != specs[1].out == desk.session.loaded.path

import pytest
from typer.testing import CliRunner

from calibration.steps import calibrate
from calibration.sweeps import CalibrationInputs, GreyLevelSampling, blank_calibration
from gui.demo_window import DemoWindow
from gui.display import require_display
from labctl.cli.app import build_app
from labctl.core.errors import Cancelled, LabctlError
from labctl.measurement.classification import Evaluation, evaluate
from labctl.measurement.deployment import deploy
from labctl.runs import Record, Runner
from labctl.training import Training, TrainingSettings, train
from labctl.workflows.jobs.demo import DemoRun
from tests.gui.desk import LEFT, PATIENCE_MS, series_of
from tests.support import small_bench

pytestmark = pytest.mark.gui


def shown(qtbot, job, runner):
    window = DemoWindow(job, runner, "test")
    qtbot.addWidget(window)
    window.show()
    return window


def test_it_shows_frames_detectors_and_curves(qtbot, tmp_path, small_model, digits):
    runner = Runner(tmp_path)

    def job():
        with small_bench() as bench:
            params = CalibrationInputs(
                blank_calibration(bench), GreyLevelSampling(levels=8, readings=2)
            )
            calibrate(bench, params, runner, ["amplitude"])
            settings = TrainingSettings(basis_steps=3, exact_steps=0)
            runner.run(train, None, Training(digits.training, small_model.calibration, settings))
            found = runner.run(evaluate, bench, Evaluation(small_model, digits.test[:2]))
        keys = ("model_accuracy", "bench_accuracy", "attacked_bench_accuracy")
        shares = dict.fromkeys(keys, found.accuracy)
        return DemoRun.model_construct(images=2, measured_in="simulated bench", **shares)

    window = shown(qtbot, job, runner)
    qtbot.waitUntil(window.cancel_button.isHidden, timeout=PATIENCE_MS)
    assert window.status.text().startswith("Done. On 2 images")
    assert window.camera.image.image.any() and len(window.camera.detectors) == 3
    shown_planes = [one for one in window.slms.pictures.values() if one.isVisible()]
    assert len(shown_planes) == 4 and not any(picture.is_empty for picture in shown_planes)
    assert len(series_of(window.curves.plots["amplitude"])["SLM3"].y) == 256
    assert len(window.accuracy.chart.rows()) == 3


@pytest.mark.parametrize("closing", [False, True])
def test_cancelling_or_closing_keeps_the_record(qtbot, tmp_path, small_model, closing):
    runner = Runner(tmp_path)

    def job():
        with small_bench() as bench:
            runner.run(deploy, bench, small_model)

    window = shown(qtbot, job, runner)
    qtbot.waitUntil(lambda: bool(window.camera.detectors), timeout=PATIENCE_MS)
    window.close() if closing else qtbot.mouseClick(window.cancel_button, LEFT)
    qtbot.waitUntil(window.cancel_button.isHidden, timeout=PATIENCE_MS)
    assert isinstance(window.outcome.exception(), Cancelled) and window.isHidden() == closing
    assert Record(runner.written[0]).status == "cancelled"


def test_without_a_display_there_is_a_message(monkeypatch):
    require_display("Unused.")
    monkeypatch.setenv("QT_QPA_PLATFORM", "absent")
    with pytest.raises(LabctlError, match=r"no display.* Add --headless"):
        require_display("Add --headless.")
    assert "There is no display" in str(CliRunner().invoke(build_app(), ["gui"]).exception)

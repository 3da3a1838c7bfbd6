"""Cancelling, failing, asking and closing."""

from dataclasses import replace

import pytest

from gui.dialogs import Confirmation, OperatorDialog
from gui.pages.calibration_steps import DRIFT, ROUTINES
from labctl.bench import save_bench_config
from labctl.devices import DeviceTimeout
from labctl.devices.operator import MeterBehind
from labctl.runs import Progress
from labctl.training import TrainingStep
from tests.gui.desk import SIMULATED
from tests.support import world_of

pytestmark = pytest.mark.gui


def begin(desk, pause, button):
    pause.reached.clear()
    desk.click(button, wait=False)
    desk.wait(lambda: pause.reached.is_set() or desk.trouble)
    assert desk.session.job is not None, desk.trouble


def test_each_job_can_be_cancelled_and_keeps_its_record(with_model, pause, tmp_path):
    desk, window = with_model, with_model.window
    desk.session.calibration.with_steps("align", "fit").save(tmp_path / "aligned")
    desk.session.load_calibration(tmp_path / "aligned")
    jobs = [(window.calibrate, window.calibrate.main, name) for name in ROUTINES]
    jobs += [(window.bench, window.bench.doctor, DRIFT)]
    jobs += [(page, page.main, DRIFT) for page in (window.train, window.deploy, window.robustness)]
    jobs.sort(key=lambda job: job[2] == "angles")  # Cancelled, it leaves the optics turned.
    for count, (page, button, routine) in enumerate(jobs, start=1):
        window.calibrate.routine.choose(routine)
        desk.go(page)
        begin(desk, pause, button)
        on_bench = desk.session.job.on_bench
        desk.click(window.job_bar.cancel)
        assert [record.status for record in desk.records()] == ["cancelled"] * count
        assert not on_bench or world_of(desk.bench).shutter_blocking
        assert button.isEnabled() and not desk.trouble


def test_finished_steps_outlive_a_cancelled_calibration(connected, pause):
    pause.at = lambda update: isinstance(update, Progress) and update.task == "SLM0: phase"
    page = connected.go(connected.window.calibrate)
    connected.type(page.form["levels"], 8)
    begin(connected, pause, page.main)
    connected.click(connected.window.job_bar.cancel)
    connected.click(page.accept)
    assert list(connected.session.calibration.provenance.steps) == ["amplitude"]


def test_live_view_goes_on_in_training_which_can_stop_and_keep_its_best(with_model, pause):
    desk, live = with_model, with_model.window.live
    pause.at = lambda update: isinstance(update, TrainingStep) and update.step == 3
    page = desk.train(5000)
    begin(desk, pause, page.main)
    desk.go(live)
    for _ in range(2):
        before = live.camera.counts
        desk.wait(lambda before=before: live.camera.counts is not before)
    desk.click(desk.window.bench_bar.blank, wait=False)
    desk.click(desk.go(page).stop, wait=False)
    pause.over.set()
    desk.wait()
    assert len(desk.records()[0].rows(TrainingStep)) == 3
    assert desk.session.loaded.model.path.parent == desk.folder / "models"


def test_blanking_cancels_a_job_on_the_bench(with_model, pause):
    desk = with_model
    begin(desk, pause, desk.go(desk.window.deploy).main)
    desk.wait(lambda: desk.window.bench.diagram.frames["SLM2"].any())
    desk.click(desk.window.bench_bar.blank)
    assert desk.records()[-1].status == "cancelled" and world_of(desk.bench).shutter_blocking
    assert not any(frame.any() for frame in desk.window.bench.diagram.frames.values())


def test_a_device_lost_in_a_job_gives_its_remedy_and_loses_nothing(with_model, pause, monkeypatch):
    desk, page = with_model, with_model.go(with_model.window.deploy)
    pause.at = lambda update: isinstance(update, Progress) and update.done == 2
    desk.type(page.count["limit"], 4)
    begin(desk, pause, page.main)

    def silent():
        raise DeviceTimeout("camera", "no frame came", "Check its <b>USB</b> cable.")

    with monkeypatch.context() as patch:
        patch.setattr(desk.bench.camera, "_grab", silent)
        pause.over.set()
        desk.wait()
    assert desk.trouble == "camera: no frame came. Check its <b>USB</b> cable."
    assert "&lt;b&gt;" in desk.window.bench_bar.devices.toolTip()
    record = desk.records()[-1]
    assert record.status == "failed"
    # No check could follow the two readings, so they are kept apart and count for nothing.
    assert len(record.rows("SuspectReading")) == 2
    assert not record.rows("Measured") and not page.confusion.answers
    records = desk.go(desk.window.records)
    desk.click_cell(records.table, 0)
    desk.click(records.resume)
    (resumed,) = desk.records()
    assert (resumed.path, resumed.status) == (record.path, "completed") and not desk.trouble
    assert len(resumed.rows("Measured")) == len(page.confusion.answers) == 4
    assert [check.good for check in desk.window.job_bar.health.checks] == [True, True]


def test_closing_in_a_job_asks_cancels_and_keeps_the_record(connected, pause):
    desk, window = connected, connected.window
    begin(desk, pause, desk.go(window.calibrate).main)
    window.close()
    desk.click(desk.dialog(Confirmation).no, wait=False)
    assert window.isVisible() and not desk.session.job.cancel.is_set()
    window.close()
    desk.click(desk.dialog(Confirmation).yes, wait=False)
    desk.wait(lambda: not window.isVisible())
    assert [record.status for record in desk.records()] == ["cancelled"]
    assert not any(device.is_open for device in desk.bench.devices.values())


def test_closing_while_a_bench_file_opens_does_not_ask(desk, tmp_path):
    save_bench_config(SIMULATED, tmp_path / "bench.toml")
    desk.window.bench.open_file(tmp_path / "bench.toml")
    assert desk.session.job is not None
    desk.window.close()
    desk.wait(lambda: not desk.window.isVisible())


def test_the_operator_is_asked_with_a_drawing(desk):
    desk.connect_to(SIMULATED.replace(operator=None))
    page = desk.go(desk.window.calibrate)
    desk.type(page.form["levels"], 8)
    desk.click(page.main, wait=False)
    dialog = desk.dialog(OperatorDialog)
    assert dialog.drawing.request == MeterBehind(0)
    assert dialog.text.text() == MeterBehind(0).instruction
    world_of(desk.bench).carry_out(MeterBehind(0))
    desk.click(dialog.yes, wait=False)
    dialog = desk.dialog(OperatorDialog)
    assert dialog.drawing.request == MeterBehind(1)
    desk.click(dialog.no)
    assert desk.records()[-1].status == "cancelled"

    desk.click(page.main, wait=False)
    desk.dialog(OperatorDialog)
    desk.window.leave()
    desk.wait(lambda: not desk.window.isVisible())
    assert [record.status for record in desk.records()] == ["cancelled"] * 2


def test_the_top_bar_follows_the_shutter_at_every_moment(with_model, pause):
    desk, bar, world = with_model, with_model.window.bench_bar, world_of(with_model.bench)
    pause.at = lambda update: isinstance(update, Progress) and update.done == 1
    for page in (desk.window.calibrate, desk.window.deploy):
        assert "shutter&nbsp;closed" in bar.devices.text() and "▲" not in bar.devices.text()
        begin(desk, pause, desk.go(page).main)
        desk.session.relay.flush()
        assert not world.shutter_blocking and "▲&nbsp;shutter&nbsp;OPEN" in bar.devices.text()
        desk.click(bar.blank)
    world.shutter_blocking = False  # As from the shutter's own front panel.
    desk.wait(lambda: "OPEN" in bar.devices.text())


def test_a_test_run_checks_for_drift_unless_told_not_to(connected, small_model, tmp_path, pause):
    desk, page = connected, connected.go(connected.window.deploy)
    replace(small_model, calibration=small_model.calibration.with_steps("align")).save(
        tmp_path / "m"
    )
    desk.choose_path(page.load, tmp_path / "m")
    for routine in ("check_drift", "evaluate"):
        begin(desk, pause, page.main)
        desk.click(desk.window.job_bar.cancel)
        assert desk.records()[-1].routine == routine
        desk.click(page.check)


def test_an_edited_bench_stops_training_and_is_calibrated_afresh(with_model, pause):
    desk, calibrate = with_model, with_model.window.calibrate
    desk.connect_to(SIMULATED.replace(geometry=SIMULATED.geometry.replace(wavelength_m=633e-9)))
    assert not desk.go(desk.window.train).main.isEnabled()
    assert "wavelength_m" in desk.window.guide.text()
    begin(desk, pause, desk.go(calibrate).main)
    desk.click(desk.window.job_bar.cancel)
    record = desk.records()[-1]
    assert record.routine == "calibrate_amplitude"
    assert record.header["parameters"]["calibration"]["geometry"]["wavelength_m"] == 633e-9
    desk.click(calibrate.clear)
    assert desk.session.calibration is None

"""A day at the bench, by mouse and keyboard."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from labctl.attacks import methods, register_attack
from labctl.models.calibration import Calibration
from sim_backends.emulators.bench import EmulatedBench
from tests.gui.desk import LEFT, series_of
from tests.support import SMALL, true_responses

pytestmark = pytest.mark.gui


def test_from_a_first_start_to_a_live_attack(desk, qtbot):
    window = desk.window
    assert window.bench_bar.nature.text() == "NO BENCH"
    desk.click(window.bench.simulate)
    assert window.bench_bar.nature.text() == "SIMULATED"

    for step in ("amplitude", "phase"):
        page = desk.calibrate(step)
        assert page.verdicts.lines[-1].subject == {"amplitude": "SLM0", "phase": "SLM3"}[step]
        desk.click(page.accept)
    assert set(series_of(page.step)) == {"Fringes", "Fit"}
    measured = Calibration.load(desk.session.calibration.path).responses[2]
    assert np.std(measured.phase_rad - true_responses(desk.bench)[2].phase_rad) < 0.3

    page = desk.train(30)
    desk.click(page.main)
    assert len(series_of(page.loss)["On the basis"].x) == 30
    model = desk.session.loaded.model
    assert np.array_equal(page.masks.pictures[2].pixels, model.levels[1])

    page = desk.go(window.deploy)
    assert page.measured.is_empty and not page.predicted.is_empty
    desk.click(page.put)
    assert not page.measured.is_empty and set(page.shares.bars.values) == {"Model", "Bench"}
    desk.type(page.count["limit"], 12)
    desk.click(page.main)
    confusion = np.array(desk.records()[-1].detail["bench"]["confusion"])
    table = page.confusion.table
    assert [
        [int(table.item(r, c).text()) for c in range(3)] for r in range(3)
    ] == confusion.tolist()
    assert np.trace(confusion) >= 9
    assert "Images per second" in page.light_cost.text()
    desk.click_cell(table, 0, 0)
    gallery = page.confusion.gallery
    assert gallery.count() == confusion[0, 0]
    qtbot.mouseClick(gallery.viewport(), LEFT, pos=gallery.visualItemRect(gallery.item(0)).center())
    assert page.input.title == f"Test image {gallery.item(0).text()}"

    top, bottom = (page.pad.rect().center() + QPoint(0, step) for step in (-45, 55))
    qtbot.mousePress(page.pad, LEFT, pos=top)
    qtbot.mouseMove(page.pad, bottom)
    qtbot.mouseRelease(page.pad, LEFT, pos=bottom)
    desk.wait()
    assert page.input.title == "Your drawing" and "Bench: 1" in page.verdict.text()
    page.look_again()
    assert page.input.title == "Your drawing"

    page = desk.go(window.stage)
    qtbot.keyClick(page.view.slider, Qt.Key.Key_End)
    desk.wait()
    for light in ("predicted", "measured"):
        rows = page.view.clean, page.view.attacked
        assert [getattr(one, light).shares.title[0] for one in rows] == ["✓", "✗"]

    page = desk.go(window.robustness)
    desk.type(page.count["limit"], 6)
    desk.type(page.points, 2)
    desk.click(page.main)
    accuracy, (band,) = series_of(page.curve)["Attacked, simulated bench"].y, page.curve.chart.bands
    assert len(series_of(page.curve)) == 5 and accuracy[1] < accuracy[0]
    assert len(band.x) == 2 and all(band.low <= band.high)
    assert desk.session.bench.shutter_blocking and not desk.session.deployed
    assert {record.status for record in desk.records()} == {"completed"} and not desk.trouble


def test_an_attack_that_is_added_later_is_offered(start, monkeypatch, small_model, tmp_path):
    methods.attack_names()
    monkeypatch.setattr(methods, "_methods", dict(methods._methods))
    register_attack("rain")(
        lambda job: job.images | job.best_pixels(1 + job.rng.random(job.images.shape))
    )
    desk = start()
    small_model.save(tmp_path / "small.model")
    desk.choose_path(desk.go(desk.window.deploy).load, tmp_path / "small.model")
    page = desk.go(desk.window.stage)
    page.options.kind["method"].choose("rain")
    desk.type(page.view.budget, 77)
    desk.wait()
    assert page.director.scene.flips == 77


def test_a_result_can_be_compared_and_rejected(connected):
    page = connected.calibrate("amplitude")
    connected.click(page.accept)
    first = connected.session.calibration
    connected.calibrate("amplitude")
    assert "Accept or reject" in page.main.toolTip()
    page.earlier.choose(str(first.path))
    connected.wait()
    assert "SLM1, earlier" in series_of(page.curves.plots["amplitude"])
    assert f"Against {first.path.stem}" in page.verdicts.lines[-1].prose
    connected.click(page.reject)
    assert connected.session.calibration is first
    assert list(first.path.parent.iterdir()) == [first.path]


@pytest.mark.emulated
def test_real_drivers_on_the_emulated_bench_and_a_lost_camera(desk, small_model, tmp_path):
    window = desk.window
    with EmulatedBench(geometry=SMALL, slm="holoeye-sdk", speed=10) as emulated:
        desk.connect_to(emulated.config)
        assert window.bench_bar.nature.text() == "EMULATED"
        live = desk.go(window.live)
        desk.wait(lambda: live.camera.counts is not None and live.meter.readings)
        live.tabs.setCurrentIndex(1)
        desk.click(live.beam.shutter)
        assert "shutter&nbsp;OPEN" in window.bench_bar.devices.text()

        emulated.camera.faults.inject("unplugged")
        desk.wait(lambda: desk.trouble)
        assert desk.trouble.startswith("camera: ")
        assert "camera&nbsp;fault" in window.bench_bar.devices.text()
        assert desk.session.station.watched == {"meter"}
        emulated.camera.faults.clear()
        desk.click(desk.go(window.bench).main)
        assert not desk.trouble and not desk.session.bench.faults

        known = small_model.calibration
        made_here = known.provenance.replace(bench=emulated.config.name, nature="emulated")
        model = replace(small_model, calibration=replace(known, provenance=made_here))
        model.save(tmp_path / "small.model")
        page = desk.go(window.deploy)
        desk.choose_path(page.load, tmp_path / "small.model")
        desk.type(page.count["limit"], 6)
        desk.click(page.main)
        record = desk.records()[-1]
        assert record.header["nature"] == "emulated" and record.detail["bench"]["accuracy"] > 0.6

        live = desk.go(window.live)
        live.beam.optic.choose("plate1")
        desk.type(live.beam.angle, 30)
        desk.click(live.beam.turn)
        assert live.beam.position.text() == "At 30.0°, motor"
        desk.click(desk.go(window.bench).release)
        assert not desk.session.bench.connected

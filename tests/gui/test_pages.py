"""The Bench, Live and Records pages, and what holds for all of them."""

import csv
import dataclasses
import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PySide6 import QtWidgets
from PySide6.QtCore import Qt

from gui.pages.bench_editor import BenchEditor
from gui.widgets.beam_path import parts_for
from gui.widgets.fields import Button, Choice, Line, Number, Switch
from labctl.attacks.methods import attack_names
from labctl.bench import load_bench_config
from labctl.bench.templates import TEMPLATES
from labctl.runs.notes import read_note
from tests.gui.desk import SIMULATED, series_of

pytestmark = pytest.mark.gui


def test_a_first_start_fits_and_explains_itself(desk):
    window = desk.window
    assert window.minimumSizeHint().width() <= 1366 and window.minimumSizeHint().height() <= 697
    assert window.navigation.list.count() <= 6
    for page in window.pages:
        desk.go(page)
        assert window.guide.text()
        desk.qtbot.wait(1)  # The layout follows in the next turn.
        if (curtain := page.curtain) is not None:
            assert curtain.promise.isVisible(), page.title
            assert curtain.button.isEnabled() or curtain.lack.text().startswith("Fill in")
        for kind in (Button, Choice, Line, Number, Switch):
            assert all(field.toolTip() for field in page.findChildren(kind))
        for button in page.findChildren(Button):
            assert button.isEnabled() or "Not now: " in button.toolTip()
            assert not button.isVisible() or button.width() >= button.sizeHint().width()
    before = desk.go(window.train).geometry(), window.navigation.stack.geometry()
    window.train.press(window.train.main)
    desk.wait(lambda: "Calibrate the bench" in desk.trouble)
    assert (window.train.geometry(), window.navigation.stack.geometry()) == before
    desk.click(window.train.curtain.button)
    assert window.page is window.calibrate


def test_bad_values_and_bad_files_are_refused(with_model, tmp_path):
    desk, window = with_model, with_model.window
    desk.type(desk.go(window.calibrate).form["levels"], "3")
    assert window.calibrate.form["levels"].whole == 33
    page = desk.go(window.train)
    desk.type(page.images["labels"], "1,1")
    assert not page.main.isEnabled() and "two or more different" in window.guide.text()
    desk.type(page.images["labels"], "1,cat")
    desk.click(page.main)
    assert "There is no label 'cat'" in desk.trouble

    loaded = desk.session.loaded
    for name in ("broken.model", "broken.toml"):
        (tmp_path / name).write_text("[oops")
    desk.choose_path(desk.go(window.deploy).load, tmp_path / "broken.model")
    assert "not a labctl model" in desk.trouble and desk.session.loaded is loaded
    desk.choose_path(desk.go(window.bench).open, tmp_path / "broken.toml")
    assert "not valid TOML" in desk.trouble and desk.session.bench.connected


def test_the_bench_file_is_edited_in_a_form(connected):
    desk, path = connected, connected.session.bench_file
    before = path.read_text()
    desk.click(desk.window.bench.edit)
    editor = desk.dialog(BenchEditor)
    assert editor.value() == SIMULATED
    desk.type(editor.sizes["input_px"], 47)
    assert "input_px" in editor.problem.text() and not editor.save.isEnabled()
    desk.type(editor.sizes["input_px"], 48)
    settle = editor.devices["slm1"].fields["settle_s"]
    desk.type(settle, "-1")
    assert "slm1, settle_s" in editor.problem.text()
    desk.type(settle, "0.25")
    desk.type(editor.planes.forms[0].gap, 150)
    desk.type(editor.name, "<i>mine")
    desk.click(editor.save)
    saved = load_bench_config(path)
    assert saved.slm1.options == {"settle_s": 0.25} and saved.geometry.gaps_m[0] == 0.15
    assert path.with_suffix(".toml.bak").read_text() == before
    assert "&lt;i&gt;mine" in desk.window.bench_bar.devices.text()


def test_planes_are_added_and_removed_in_the_editor(connected):
    desk, bench = connected, connected.window.bench
    desk.click(bench.edit)
    editor = desk.dialog(BenchEditor)
    desk.click(editor.planes.add)
    assert editor.value().slm4.driver == "simulated" and len(editor.value().geometry.gaps_m) == 5
    editor.template.choose("dmd-lcos")
    editor.template.activated.emit(editor.template.currentIndex())
    assert editor.value().geometry == TEMPLATES["dmd-lcos"] and editor.value().slm2 is None
    desk.click(editor.planes.forms[3].remove)
    desk.click(editor.save)
    parts = parts_for(bench.diagram.geometry_shown, bench.diagram.request)
    names = [part.name for part in parts if part.name]
    assert names == ["Laser", "SLM0", "SLM1 pass 1", "SLM1 pass 2", "Camera"]


def test_the_doctor_names_a_remedy(desk):
    desk.connect_to(SIMULATED.replace(simulation={"beam_blocked": True}))
    desk.click(desk.window.bench.doctor)
    findings = desk.window.bench.findings
    assert findings.item(0, 2).text() == "fault" and "laser is on" in findings.item(0, 3).text()
    assert desk.session.bench.shutter_blocking


def test_live_view(connected):
    desk, page = connected, connected.go(connected.window.live)
    page.tabs.setCurrentIndex(1)
    desk.click(page.beam.light)
    page.patterns.slm.choose("SLM2")
    page.patterns.kind.choose("checkerboard")
    desk.click(page.patterns.put)
    assert np.unique(desk.window.bench.diagram.frames["SLM2"]).tolist() == [0, 255]
    page.tabs.setCurrentIndex(0)
    desk.type(page.exposure, 500)
    desk.wait(lambda: "SATURATED" in page.saturation.text())
    assert not page.automatic.isChecked()
    desk.click(page.automatic)
    desk.wait(
        lambda: not (page.saturation.text() or page.profile.is_empty or page.histogram.is_empty)
    )
    desk.click(page.dark)
    desk.wait(lambda: "less the dark frame" in page.status.text())

    desk.click(page.main)
    linear = page.camera.image.image.mean()
    desk.click(page.logarithmic)
    assert page.camera.image.image.mean() > linear
    page.tabs.setCurrentIndex(1)
    page.beam.setup.choose("Meter behind SLM0")
    desk.click(page.beam.arrange)
    desk.wait(
        lambda: page.meter.readout.text().endswith(("µW", "mW")) and not page.meter.plot.is_empty
    )


def test_a_run_is_noted_exported_and_repeated(with_model, tmp_path, qtbot):
    desk, attack = with_model, with_model.go(with_model.window.robustness)
    attack.place.choose("model")
    desk.type(attack.count["limit"], 5)
    desk.type(attack.points, 3)
    desk.click(attack.main)
    (first,) = desk.records()
    content = first.path.read_bytes()
    (desk.session.records / "0-junk.h5").write_text("not a record")
    page = desk.go(desk.window.records)
    assert [entry.cells["status"] for entry in page.table.listed] == ["completed", "unreadable"]
    desk.click_cell(page.table, 0)
    labels = page.views.figures.findChildren(QtWidgets.QLabel)
    assert any(not label.pixmap().isNull() for label in labels)
    qtbot.keyClicks(page.note, "lamp was on")
    desk.wait(lambda: read_note(first.path) == "lamp was on")
    assert first.path.read_bytes() == content
    desk.type(page.search, "lamp")
    assert len(page.table.listed) == 1

    (out := tmp_path / "out").mkdir()
    desk.choose_path(page.export, out)
    assert next(out.glob("*.pdf")).read_bytes().startswith(b"%PDF")
    with next(out.glob("*CurvePoint.csv")).open(encoding="utf-8-sig") as file:
        assert [row["budget"] for row in csv.DictReader(file)][::2] == ["0", "400", "800"]

    (desk.session.records / "0-junk.h5").unlink()
    attack.points.set_si(7)
    desk.click(page.again)
    second = desk.records()[1]
    assert desk.window.page is attack
    assert (second.header, second.detail) == (first.header, first.detail)


def test_theme_and_files_are_remembered(with_model, start, qtbot):
    window = with_model.window
    window.activateWindow()
    with_model.wait(window.isActiveWindow)
    qtbot.keyClick(window, Qt.Key.Key_T, Qt.KeyboardModifier.ControlModifier)
    qtbot.keyClick(window, Qt.Key.Key_4, Qt.KeyboardModifier.ControlModifier)
    assert window.page is window.deploy
    with_model.wait(lambda: window.live.histogram.backgroundBrush().color().lightness() > 200)
    window.close()
    with_model.wait(lambda: not window.isVisible())
    again = start()
    assert again.window.palette().window().color().lightness() > 200
    assert again.session.loaded.model.path == with_model.session.loaded.model.path
    assert again.session.bench.config == SIMULATED and not again.session.bench.connected


_ON_TWO_SCREENS = """
from PySide6.QtWidgets import QApplication, QDialog, QWidget
from gui.screens import keep_off_slms, show_dialog
application, window = QApplication([]), QWidget()
window.setGeometry(1800, 100, 900, 500)
dialog = QDialog(window)
dialog.resize(400, 200)
show_dialog(dialog, None)
keep_off_slms(window, None)
print(dialog.geometry().right(), window.geometry().right())
"""


def test_dialogs_and_the_window_keep_off_an_slm(tmp_path):
    desk = {"name": "desk", "x": 0, "y": 0, "width": 1920, "height": 1080}
    slm = {"name": "slm", "x": 1920, "y": 0, "width": 1024, "height": 768}
    (tmp_path / "screens.json").write_text(json.dumps({"screens": [desk, slm]}))
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen:configfile=screens.json"}
    command = [sys.executable, "-c", _ON_TWO_SCREENS]
    edges = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()
    assert len(edges) == 2 and all(1800 < int(edge) < 1925 for edge in edges)


def test_every_attack_runs_under_the_slider_within_its_mask(with_model, tmp_path):
    desk, page = with_model, with_model.go(with_model.window.stage)
    desk.click(page.options.more.handle)
    for name, side in (("small.png", 9), ("mask.png", 48)):
        cv2.imwrite(str(tmp_path / name), np.tri(side, dtype=np.uint8) * 255)
        desk.choose_path(page.options.restrict, tmp_path / name)
        assert side == 48 or "inputs' shape" in desk.trouble
    page.options.kind["frames"].set_si(20)
    desk.type(page.view.budget, 300)
    for method in attack_names("binary"):
        page.options.kind["method"].choose(method)
        desk.wait()
        flipped = page.director.scene.changed
        assert page.director.scene.job.method == method
        assert 0 < flipped.sum() == np.tril(flipped).sum() <= 300, method


def test_the_defence_loads_the_model_that_it_made(with_model):
    desk, page = with_model, with_model.go(with_model.window.robustness)
    page.tabs.setCurrentIndex(1)
    desk.type(page.defence["steps"], 2)
    desk.click(page.defend)
    assert desk.session.loaded.model.history["defended"]["steps"] == 2


def test_a_phase_model_is_attacked_and_defended_and_offered_nothing_else(
    connected, small_model, tmp_path
):
    desk = connected
    for name, is_ideal in (("ideal", True), ("phase", False)):
        model = dataclasses.replace(small_model, input_mode="phase", ideal_input=is_ideal)
        model.save(tmp_path / name)
        desk.session.load_model(tmp_path / name)
        page = desk.go(desk.window.robustness)
        desk.wait()
        assert page.main.isEnabled() == (not desk.window.stage.put.needs()) == (not is_ideal)
    assert page.options.method == "phase" and not page.certify.isEnabled()
    desk.type(page.options.kind["phase_rad"], "")
    desk.type(page.count["limit"], 3)
    desk.type(page.points, 3)
    desk.click(page.main)
    assert list(series_of(page.curve)["Attacked, simulated bench"].x) == [0, 0.1, 0.2]
    assert "rad" in page.curve.chart.x_label
    page.tabs.setCurrentIndex(1)
    assert page.defence["phase_rad"].isVisible() and not page.defence["certified"].isVisible()
    assert page.defend.isEnabled() and not desk.trouble

"""The first minute, the stage and presentation mode, by mouse and keyboard."""

import dataclasses
import json
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import Qt

from gui.jobs import RunningJob
from labctl.devices import DeviceTimeout
from tests.support import world_of

pytestmark = pytest.mark.gui

SEVEN = (0.25, 0.25), (0.75, 0.25), (0.42, 0.85)


@pytest.fixture
def ready(desk):
    desk.click(desk.window.bench.ready)
    assert desk.window.page is desk.window.stage and desk.session.deployed, desk.trouble
    return desk


def play(desk):
    page = desk.window.stage
    desk.click(page.main, wait=False)
    desk.wait(lambda: not page.player.is_playing)
    desk.wait()
    return page.director.scene


def switch_to(desk, place):
    desk.window.stage.models.setCurrentIndex(place)
    desk.window.stage.models.activated.emit(place)


def test_two_clicks_and_a_stroke_fool_the_light_and_give_the_figure(ready, tmp_path):
    desk, page, view = ready, ready.window.stage, ready.window.stage.view
    desk.stroke(page.pad, *SEVEN)
    assert view.clean.image.title == "Drawing, read as “7”"
    assert view.clean.measured.shares.title == "✓ 7" and not page.animation.isEnabled()

    scene = play(desk)
    turning, proved = page.director.turning, page.director.proved_flips
    assert f"at {turning} flipped pixels" in view.headline.text()
    assert 0 < proved < turning
    assert f"no attack exists with {proved} or fewer flips of dark pixels." in view.proof.text()
    assert view.attacked.measured.shares.title[0] == view.attacked.predicted.shares.title[0] == "✗"
    orange = view.canvas.pixels[..., 0] != view.canvas.pixels[..., 2]
    assert np.array_equal(orange, scene.changed)

    page.player.reel[:-2] = []  # Each frame takes a while to draw.
    desk.choose_path(page.animation, tmp_path / "attack.gif")
    with Image.open(tmp_path / "attack.gif") as animation:
        assert animation.n_frames == 2
    desk.choose_path(page.figure, tmp_path / "attack.svg")
    figure = (tmp_path / "attack.svg").read_text("utf-8")
    assert f"Attacked, {scene.flips} px" in figure and "Simulated bench" in figure

    desk.type(view.budget, turning - 1)
    desk.wait()
    assert "still reads “7”" in view.headline.text() and not page.player.reel


def test_painted_flips_take_the_place_of_the_attack(ready):
    desk, page, canvas = ready, ready.window.stage, ready.window.stage.view.canvas
    desk.type(page.view.budget, 30)
    desk.wait()
    desk.stroke(canvas, (0.02, 0.02), (0.3, 0.02))
    scene = page.director.scene
    assert [sorted(set(axis)) for axis in np.nonzero(scene.changed)] == [[0], list(range(9))]
    assert scene.attacked.measured is not None and canvas.title == "Painted, 9 px"
    assert f"attack needs {page.director.turning}" in page.view.headline.text()

    desk.stroke(canvas, (0.02, 0.02), (0.09, 0.02), button=Qt.MouseButton.RightButton)
    switch_to(desk, 1)
    desk.wait()
    assert page.director.scene.flips == 6 and page.director.scene.is_painted


def test_the_same_attack_fails_on_the_defended_model_even_if_it_comes_in_mid_play(ready, qtbot):
    desk, page = ready, ready.window.stage
    budget = play(desk).job.budget
    switch_to(desk, 1)
    desk.wait()
    scene = page.director.scene
    assert "defended" in scene.model.history and desk.session.bench.deployed is scene.model
    assert scene.flips == budget and not page.player.outcome
    assert scene.attacked.predicted.answer == scene.attacked.measured.answer == scene.true_class

    desk.click(page.main, wait=False)
    desk.wait(lambda: len(page.player.reel) > 1)
    switch_to(desk, 0)
    desk.wait(lambda: not page.player.is_playing)
    desk.wait()
    before = page.director.scene.flips
    qtbot.keyClick(page.view.slider, Qt.Key.Key_PageUp)
    desk.wait()
    assert page.director.scene.flips > before and not page.player.reel and not desk.trouble
    assert page.director.scene.model is desk.session.loaded.model is desk.session.bench.deployed


def test_the_model_stays_while_a_job_runs(ready, qtbot):
    desk, page, before, go_on = ready, ready.window.stage, ready.session.loaded, threading.Event()
    desk.click(page.present)
    desk.session.start(RunningJob("A test run", on_bench=False), lambda _: go_on.wait(60))
    qtbot.keyClick(page.presenter, Qt.Key.Key_M)
    was_offered, note = page.models.isEnabled(), page.presenter.note.text()
    go_on.set()
    desk.wait()
    assert desk.session.loaded is before and "A test run" in note
    assert page.models.isEnabled() and not was_offered


def test_a_pulled_camera_ends_the_play_and_leaves_no_old_light(ready, monkeypatch):
    desk, page, tries = ready, ready.window.stage, []

    def silent():
        tries.append(1)
        raise DeviceTimeout("camera", "no frame came", "Check its cable.")

    desk.click(page.main, wait=False)
    desk.wait(lambda: len(page.player.reel) > 1)
    with monkeypatch.context() as patch:
        patch.setattr(desk.bench.camera, "_grab", silent)
        desk.wait(lambda: desk.trouble)
        desk.wait()
        camera, tried = page.view.attacked.measured.picture, len(tries)
        assert "Check its cable" in desk.trouble and not page.player.is_playing
        assert camera.is_empty and "camera has a fault" in camera.hint
        assert "model's answer changes" in (play(desk) and page.player.outcome)
        assert "bench" not in page.player.outcome and len(tries) == tried

    desk.click(desk.go(desk.window.bench).main)
    desk.click(desk.go(page).put)
    assert not camera.is_empty


def test_a_presentation_is_driven_by_keys_and_keeps_the_red_button(ready, qtbot):
    desk, page, world = ready, ready.window.stage, world_of(ready.bench)
    desk.click(page.present)
    presenter, director = page.presenter, page.director

    def press(*keys):
        for key in keys:
            qtbot.keyClick(presenter, getattr(Qt.Key, f"Key_{key}"))
        desk.wait()

    assert presenter.isFullScreen()
    desk.go(desk.window.records)
    press("Down", "Right", "Right", "D")
    assert (director.index, presenter.view.canvas.title) == (1, "Attacked, 2 px")
    desk.stroke(presenter.pad, *SEVEN)
    assert director.scene.is_drawing

    qtbot.keyClick(presenter, Qt.Key.Key_Space)
    desk.wait(lambda: page.player.reel)
    desk.click(presenter.bar.blank)
    assert world.shutter_blocking and not page.player.is_playing
    assert presenter.view.clean.measured.picture.is_empty
    press("M")
    assert world.shutter_blocking and "defended" in presenter.model_name.text()
    press("L")
    assert not presenter.view.clean.measured.picture.is_empty
    press("B", "Escape")
    desk.wait(lambda: page.presenter is None)
    assert world.shutter_blocking and not desk.trouble


@pytest.mark.parametrize("mode", ["grey", "phase"])
def test_grey_and_phase_inputs_are_drawn_painted_and_moved(with_model, tmp_path, mode):
    desk, page = with_model, with_model.go(with_model.window.stage)
    dataclasses.replace(desk.session.loaded.model, input_mode=mode).save(tmp_path / mode)
    desk.choose_path(page.load, tmp_path / mode)
    desk.click(page.put)
    desk.stroke(page.pad, *SEVEN)
    desk.type(page.view.budget, 900)
    desk.wait()
    scene = page.director.scene
    assert (scene.job.method, scene.flips) == (mode, 900) and scene.attacked.measured
    assert "moved by up to" in page.view.headline.text() and "binary" in page.view.proof.text()
    desk.stroke(page.view.canvas, (0.01, 0.01), (0.2, 0.01))
    painted = page.director.scene
    assert painted.flips == 10 and painted.attacked.image[0, 0] <= scene.attacked.image[0].max()


def test_a_model_of_another_bench_is_not_offered_the_light(ready, small_model, tmp_path):
    small_model.save(tmp_path / "other.model")
    page = ready.window.stage
    ready.choose_path(page.load, tmp_path / "other.model")
    assert not page.put.isEnabled() and "was made for" in page.put.toolTip()
    assert page.view.clean.measured.picture.is_empty and not ready.trouble


_ON_THREE_SCREENS = """
from PySide6.QtWidgets import QApplication
from gui.screens import desk_screens
application = QApplication([])
print(*(screen.name() for screen in desk_screens(None)))
"""


def test_no_slm_is_offered_for_a_presentation(tmp_path):
    sizes = {"desk": (1920, 1080), "slm": (1024, 768), "wall": (1280, 720)}
    screens = [
        {"name": name, "x": 2000 * place, "y": 0, "width": width, "height": height}
        for place, (name, (width, height)) in enumerate(sizes.items())
    ]
    (tmp_path / "screens.json").write_text(json.dumps({"screens": screens}))
    environment = os.environ | {"QT_QPA_PLATFORM": "offscreen:configfile=screens.json"}
    command = [sys.executable, "-c", _ON_THREE_SCREENS]
    offered = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
    assert offered.split() == ["desk", "wall"]

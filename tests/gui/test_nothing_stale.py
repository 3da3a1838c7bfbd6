"""What a page shows follows from the present model, calibration and data."""

from dataclasses import replace

import numpy as np
import pytest
from PySide6.QtWidgets import QLabel, QTableWidget, QWidget

from gui.jobs import RunningJob
from gui.saving import drawing_of
from gui.widgets.curtain import Curtain
from labctl.bench import open_bench
from labctl.models.calibration import Calibration
from tests.support import random_model, sigmoid_response, tiny_config

pytestmark = pytest.mark.gui


def sight_of(desk, page):
    """All the words and numbers that are in view."""
    desk.go(page)
    desk.wait()
    seen = []
    for widget in page.findChildren(QWidget):
        if not widget.isVisible():
            continue
        if drawing := drawing_of(widget):
            seen.append((drawing.title, str(drawing.rows())))
        elif isinstance(widget, QLabel):
            seen.append(widget.text())
        elif isinstance(widget, QTableWidget):
            cells = np.ndindex(widget.rowCount(), widget.columnCount())
            seen.append([item.text() for place in cells if (item := widget.item(*place))])
        elif isinstance(widget, Curtain):
            seen.append(widget.is_closed)
    return seen


@pytest.fixture
def own_data(tmp_path):
    pixels = np.random.default_rng(0).integers(0, 256, (60, 12, 12), np.uint8)
    pets = ["cat", "dog"] * 30
    np.savez(
        tmp_path / "pets.npz",
        x_train=pixels[:40],
        y_train=pets[:40],
        x_test=pixels[40:],
        y_test=pets[40:],
    )
    return tmp_path / "pets.npz"


def test_a_used_window_shows_just_what_a_new_one_shows(start, tmp_path, own_data):
    used = start()
    window = used.window
    used.connect_to(tiny_config())
    for step in ("amplitude", "phase"):
        used.click(used.calibrate(step).accept)
    used.click(used.train(2).main)
    for page in (window.deploy, window.robustness):
        used.type(used.go(page).count["limit"], 2)
        page.place.choose("model")
        used.click(page.main if page is window.deploy else page.once)
    used.click(used.go(window.stage).put)
    used.click(window.bench_bar.blank)
    assert all(not page.is_empty for page in (window.calibrate, window.train, window.robustness))

    model = random_model()
    pets = replace(model, labels=("cat", "dog"), detectors=model.detectors[:2])
    pets.save(tmp_path / "pets.model")
    Calibration.from_response(sigmoid_response(), tiny_config().geometry).save(tmp_path / "other")

    def sights_after_the_change(desk):
        desk.session.load_calibration(tmp_path / "other")
        desk.session.load_model(tmp_path / "pets.model", own_data)
        desk.wait()
        # The live view's frames are noise.
        pages = [page for page in desk.window.pages if page is not desk.window.live]
        return {page.title: sight_of(desk, page) for page in pages}

    sights = sights_after_the_change(used)
    window.leave()
    used.wait(lambda: not window.isVisible())
    new = start()
    new.click(new.window.bench.main)
    assert new.session.bench.connected, new.trouble
    for title, sight in sights_after_the_change(new).items():
        assert sights[title] == sight, title


def test_the_labels_follow_the_data(desk, own_data):
    for form in (
        desk.window.train.images,
        desk.window.prepare.images,
        desk.window.ensemble.members,
    ):
        usual = form["labels"].text()
        for data, labels in ((own_data, "cat,dog"), ("", usual)):
            form["data"].choose(data)
            desk.wait()
            assert form["labels"].text() == labels
    desk.type(form["labels"], "dog,cat")
    form["data"].choose(own_data)
    desk.wait()
    assert form["labels"].text() == "dog,cat"
    form["data"].choose("")
    assert form["labels"].text() == usual


def test_a_job_with_a_bench_of_its_own_does_not_move_the_shutters_sign(connected):
    session, signs = connected.session, set()
    session.changed.connect(lambda: signs.add(session.bench.shutter_blocking))

    def lit(bench, *_):
        bench.shutter.set_blocking(False)
        bench.slms[1].fill(200)

    def work(runner):
        with open_bench(tiny_config().replace(shutter={"driver": "simulated"})) as bench:
            runner.run(lit, bench, None)

    session.start(RunningJob("A study", on_bench=False), work)
    connected.wait()
    assert signs == {True} and not session.slm_frames[1].any() and not connected.trouble

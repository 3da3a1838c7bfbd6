"""What makes the window fit for every day: readings, lasting verdicts, memory, logs and help."""

import json
import zipfile

import numpy as np
import pytest
from PIL import Image
from PySide6.QtCore import QPointF

from gui.manual import ManualViewer
from gui.pages.verdicts import verdicts_of
from labctl.core.errors import InputError
from labctl.core.text import slug
from labctl.measurement.live import LiveFrame, centroid_px, save_frame
from tests.support import tiny_config

pytestmark = pytest.mark.gui


def spot(row, column, peak=600):
    rows, columns = np.mgrid[:240, :256]
    light = peak * np.exp(-((rows - row) ** 2 + (columns - column) ** 2) / 50)
    return np.random.default_rng(0).poisson(light + 80).astype(np.uint16)


def test_the_centroid_is_pulled_by_neither_room_light_nor_a_hot_pixel():
    counts, dark = spot(40.3, 200.6), spot(0, 0, peak=0)
    counts[200, 10] = dark[200, 10] = 4095
    assert centroid_px(counts) == pytest.approx((40.3, 200.6), abs=0.15)
    assert centroid_px(dark) is None


def test_a_saved_frame_keeps_its_counts(tmp_path):
    counts = spot(40, 200)
    for name in ("frame.png", "frame.TIF"):
        with Image.open(save_frame(tmp_path / name, counts, "exposure 1 s")) as saved:
            assert np.array_equal(saved, counts)
        assert b"exposure 1 s" in (tmp_path / name).read_bytes()
    with pytest.raises(InputError, match="must end in"):
        save_frame(tmp_path / "frame.jpg", counts, "")


def test_live_view_reads_out_the_light_and_leaves_the_dark_dark(desk, tmp_path):
    desk.connect_to(tiny_config("typical").replace(shutter={"driver": "simulated"}))
    exposure_s = desk.session.bench.exposure_s
    page, frames = desk.go(desk.window.live), []
    desk.session.relay.arrived.connect(lambda one: type(one) is LiveFrame and frames.append(one))
    desk.wait(lambda: len(frames) > 3)
    assert frames[-1].exposure_s == exposure_s
    assert page.scale.tick_counts[-1] == desk.session.bench.camera.full_scale
    assert page.camera.image.image.mean() < 40

    desk.click(page.main)
    desk.session.command(lambda control: control.set_shutter(False))
    desk.wait()
    counts = spot(40, 200)
    page.draw(LiveFrame(counts, 0.01, 0.0, False))
    assert page.scale.tick_counts[-1] == pytest.approx(680, rel=0.1)
    view = page.camera.plotItem.vb
    page.camera.scene().sigMouseMoved.emit(view.mapViewToScene(QPointF(198.5, 41.5)))
    assert page.readings.pixel.text() == f"Column 198, row 41: {counts[41, 198]} counts"
    view.setRange(xRange=(150, 250), yRange=(10, 80))
    page.readings.find_centroid()
    assert np.ravel(page.readings.cross.getData()) == pytest.approx([200.5, 40.5], abs=0.15)
    desk.choose_path(page.save, tmp_path / "frame.png")
    with Image.open(tmp_path / "frame.png") as saved:
        assert np.array_equal(saved, counts) and "simulated" in saved.info["Description"]


def test_verdicts_settings_and_the_log_are_there_tomorrow(start, tmp_path):
    desk = start()
    desk.connect_to(tiny_config())
    for step in ("amplitude", "phase"):
        desk.click(desk.calibrate(step).accept)
    lines = desk.window.calibrate.verdicts.lines
    assert [line.subject for line in lines] == ["SLM0", "SLM1", "SLM2", "SLM3"]
    desk.type(desk.train(7).images["labels"], "0,3")
    desk.window.sweep.axes[0][0].choose("grey_levels")
    desk.window.robustness.count["limit"].set_si(None)
    desk.session.settings.setValue(desk.window.memory.key("Study"), '{"name": 5, "place": [')
    desk.window.leave()
    desk.wait(lambda: not desk.window.isVisible())

    desk = start()
    window = desk.window
    verdicts = desk.go(window.calibrate).verdicts
    assert verdicts.lines == lines and not verdicts.prose.isVisible()
    desk.click_cell(verdicts.table, 2)
    assert "SLM2 is" in verdicts.prose.toPlainText() and ".h5" in verdicts.prose.toPlainText()
    elsewhere = verdicts_of(desk.session.calibration, tmp_path / "no records", [], [])
    assert [(one.grade, one.figure) for one in elsewhere] == [(o.grade, o.figure) for o in lines]

    values = window.train.form.value()
    assert (values["basis_steps"], values["exact_steps"], values["components"]) == (7, 0, None)
    assert (
        window.train.images["labels"].text() == "0,3"
        and window.robustness.count["limit"].get() is None
    )
    assert window.sweep.axes[0][0].key == "grey_levels"
    for folder, labels in ((tmp_path / "a copy", "1,2,7"), (desk.folder, "0,3")):
        desk.session.remember("work", folder)
        assert window.train.images["labels"].text() == labels
    window.memory.reset(window.train)
    assert window.train.images["labels"].text() == "1,2,7"
    assert window.train.form.value()["basis_steps"] is None

    (desk.session.records / "29990101-junk.h5").write_text("not a record")
    window.help.gather(tmp_path / "bug.zip")
    desk.wait()
    with zipfile.ZipFile(tmp_path / "bug.zip") as archive:
        texts = {name: archive.read(name).decode() for name in archive.namelist()}
    assert "torch==" in texts["packages.txt"] and "simulated" in texts["bench.toml"]
    assert any("Phase: done." in text for name, text in texts.items() if name.endswith(".log"))
    runs = [json.loads(text) for name, text in texts.items() if name.startswith("runs/")]
    assert [run["status"] for run in runs] == ["completed", "completed", "unreadable"]

    for page in window.pages:
        window.help.read(f"gui.md#{slug(page.title)}")
        assert desk.dialog(ManualViewer).pages.textCursor().block().text() == page.title


def test_the_log_shows_its_newest_line_after_a_narrower_window_wraps_the_others(desk):
    log = desk.window.log
    for width, texts in ((1920, ["A long message. " * 14] * 5), (1200, ["The newest."])):
        desk.window.resize(width, 697)
        desk.qtbot.wait(20)
        for text in texts:
            desk.session.say(text)
        desk.qtbot.wait(20)
    newest = log.blockBoundingGeometry(log.document().lastBlock()).translated(log.contentOffset())
    assert log.viewport().rect().contains(newest.center().toPoint())

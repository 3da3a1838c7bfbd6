"""The Import, Sweep and Queue pages."""

import json

import cv2
import numpy as np
import pytest

from gui.relay import Relay
from labctl import workflows as w
from labctl.bench import save_bench_config
from labctl.models.curve_tables import read_curves
from labctl.workflows.series.axes import read_axes
from labctl.workflows.series.sweeping import SweepProgress
from tests.support import tiny_config, world_of

pytestmark = pytest.mark.gui


def test_a_table_is_previewed_and_its_question_answered_before_it_is_imported(desk, tmp_path):
    page = desk.go(desk.window.importing)
    (path := tmp_path / "t.csv").write_text("GL;Power A;Power B;Phase\n0;4;1;0\n255;1;4;180")
    desk.choose_path(page.curtain.button, path)
    tab = page.curves
    assert tab.table.isVisible()
    assert "could be the light" in tab.verdict.text() and not page.main.isEnabled()
    assert [role.key for role in tab.roles] == ["grey", "intensity", "intensity", "phase"]
    tab.roles[1].choose("-")
    tab.form["phase_unit"].choose("deg")
    desk.wait()
    assert tab.amplitude.chart.series[1].y.tolist() == [0.5, 1] and not page.written
    desk.click(page.main)
    desk.click(page.use)
    assert desk.session.calibration.responses[1].transmission[[0, 255]] == pytest.approx([0.5, -1])


def test_a_question_about_frames_leaves_no_older_curve_and_is_answered_as_it_says(desk, tmp_path):
    y, x = np.mgrid[:40, :120]
    (folder := tmp_path / "frames").mkdir()
    for count, grey in enumerate(range(0, 256, 15), start=1):
        frame = 120 + 99 * np.cos(x / 2 + 4 * grey / 255 * (y >= 20))
        cv2.imwrite(str(folder / f"gray{grey:03}_{count:04}.png"), np.uint8(frame))
    page = desk.go(desk.window.importing)
    page.tabs.setCurrentIndex(2)
    desk.choose_path(page.curtain.button, folder)
    assert page.frame.isVisible()
    for name, text in (("reference", "0:20"), ("signal", "20:40"), ("names", '"gray{level}_*"')):
        desk.type(page.fringes[name], text)
    desk.click(page.main)
    assert page.phase.chart.series[0].x.tolist() == list(range(0, 256, 15))
    desk.type(page.fringes["names"], "")
    desk.click(page.main)
    assert '--names "gray{level}_*"' in desk.trouble
    assert page.phase.is_empty and not page.onwards.isEnabled()


def test_fringes_become_curves_and_masks_a_model(desk, tmp_path):
    y, x = np.mgrid[:40, :120]
    frames = [120 + 99 * np.cos(x / 2 + 4 * grey / 255 * (y >= 20)) for grey in range(0, 256, 15)]
    cv2.imwritemulti(str(tmp_path / "sweep.tif"), np.uint8(frames))
    page = desk.go(desk.window.importing)
    page.tabs.setCurrentIndex(2)
    desk.browse(page.fringes["folder"], tmp_path / "sweep.tif", way=1)
    for name, text in (("reference", "0:20"), ("signal", "20:40"), ("levels", "0:256:15")):
        desk.type(page.fringes[name], text)
    desk.click(page.main)
    assert not (page.frame.is_empty or page.phase.is_empty), desk.trouble
    desk.click(page.onwards)
    desk.click(page.curves.form["flat_amplitude"])
    desk.click(page.main)
    curves = next(path for path in page.written.values() if path.stem.endswith("-2"))
    assert np.ptp(read_curves(curves).phase_rad) == pytest.approx(4, abs=0.02)

    page.tabs.setCurrentIndex(1)
    np.save(tmp_path / "masks.npy", np.full((3, 56, 56), read_curves(curves).phase_rad[120]))
    geometry = tiny_config().geometry.model_dump()
    layout = {"labels": [1, 2], "detectors": [[0, -8, 4, 4], [0, 4, 4, 4]], "geometry": geometry}
    (tmp_path / "layout.json").write_text(json.dumps(layout))
    desk.choose_path(page.curtain.button, tmp_path / "masks.npy")
    desk.choose_path(page.masks["layout"].browse, tmp_path / "layout.json")
    desk.choose_path(page.masks["curves"].browse, curves)
    page.masks["phase_unit"].choose("rad")
    desk.click(page.main)
    assert (desk.session.loaded.model.levels == 120).all(), desk.trouble
    assert page.strip.isVisible()
    desk.session.loaded.model.save(tmp_path / "other.model")
    desk.session.load_model(tmp_path / "other.model")
    desk.wait()
    assert not page.strip.isVisible() and not page.notes.text()


def test_a_pages_job_is_swept_and_queued_and_outlives_the_window(start, tmp_path, pause):
    desk = start()
    (tmp_path / "c.csv").write_text("grey,amplitude,phase_rad\n0,1,0\n128,1,3\n255,1,6")
    save_bench_config(tiny_config(), tmp_path / "b.toml")
    desk.window.bench.open_file(tmp_path / "b.toml")
    desk.session.load_calibration(tmp_path / "c.csv")
    desk.wait()
    desk.train(2)
    desk.click(desk.window.later.vary)
    (setting, values), page = desk.window.sweep.axes[0], desk.window.page
    setting.choose("grey_levels")
    desk.type(values, "2,256")
    desk.click(desk.window.later.add)
    desk.click(desk.go(desk.window.queue).main, wait=False)
    desk.wait(pause.reached.is_set)
    # A job is added while the queue runs.
    desk.type(desk.go(page).name, "second")
    desk.click(desk.window.later.add, wait=False)
    desk.wait(lambda: len(desk.window.queue.rows) == 2)
    desk.window.leave()
    desk.wait(lambda: not desk.window.isVisible())

    pause.over.set()
    desk = start()
    queue = desk.go(desk.window.queue)
    assert [row.status for row in queue.rows] == ["waiting"] * 2
    desk.click_cell(queue.table, 1)
    desk.click(queue.up)
    desk.click(queue.cancel)
    desk.click(queue.main)
    assert [(row.number, row.status) for row in queue.rows] == [(2, "cancelled"), (1, "done")]
    assert desk.window.sweep.table.rowCount() == 2 and not desk.window.sweep.plot.is_empty
    assert (desk.folder / "sweeps" / "first" / "plot.pdf").exists()


def test_a_queue_that_never_had_the_bench_still_closes_its_shutter(connected, tmp_path):
    desk, page = connected, connected.go(connected.window.queue)
    page.add(w.WritePoolFile(out=tmp_path / "pool.toml"), "A pool file")
    desk.session.command(lambda control: control.set_shutter(False))
    desk.wait()
    assert not world_of(desk.bench).shutter_blocking
    desk.click(page.main)
    assert page.rows[0].status == "done" and world_of(desk.bench).shutter_blocking


def test_a_queue_with_a_withdrawn_job_is_still_listed(desk, tmp_path):
    queue = desk.window.queue.queue
    queue.add(w.WritePoolFile(out=tmp_path / "pool.toml"))
    queue.path.write_text(queue.path.read_text().replace("write_pool_file", "fine_tune"))
    assert desk.go(desk.window.queue).table.item(0, 1).text() == "Fine tune" and not desk.trouble


def test_a_sweeps_lines_are_kept_as_it_grows_and_none_outlives_it(desk):
    page, axes = desk.window.sweep, read_axes(w.Train, ("learning_rate=0.2,0.4", "seed=0,1"))
    rows = [
        {"learning_rate": rate, "seed": seed, "test_accuracy": rate + seed / 10, "error": None}
        for rate in (0.2, 0.4)
        for seed in (0, 1)
    ]
    page.draw(SweepProgress(axes, rows[:1], 4, ["test_accuracy"], w.Train.result_type()))
    line = page.plot.plotItem.listDataItems()[0]
    page.draw(SweepProgress(axes, rows, 4, ["test_accuracy"], w.Train.result_type()))
    assert line in page.plot.plotItem.listDataItems() and line.yData == pytest.approx([25, 45])
    assert [page.table.item(0, at).text() for at in range(3)] == ["0.2", "0", "20.0%"]
    page.draw(SweepProgress(axes, rows[:1], 4, ["test_accuracy"], w.Train.result_type()))
    assert [item.yData.tolist() for item in page.plot.plotItem.listDataItems()] == [[20], [20]]


def test_a_burst_of_updates_is_delivered_in_order_and_in_turns(qtbot, qapp):
    relay, seen = Relay(qapp), []
    relay.arrived.connect(seen.append)
    for number in range(3):
        relay(number)
    relay.flush(within_s=-1)
    assert seen == [0]
    qtbot.waitUntil(lambda: seen == [0, 1, 2])
    relay.deleteLater()

"""Finding and comparing runs in the window, and saving its plots."""

import csv
import dataclasses
from pathlib import Path

import pytest
from PySide6 import QtWidgets
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QContextMenuEvent

from labctl import Runner, workflows as w
from labctl.core import files
from labctl.runs.notes import read_note
from labctl.training import TrainingStep
from labctl.workflows.records.catalogue import COLUMNS
from tests.support import random_model

pytestmark = pytest.mark.gui


def guess(bench, params, run):
    return {"accuracy": params["seed"] / 10, "images": 50}


def table(path):
    with path.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_runs_are_sorted_named_and_exported_as_one_table(desk, qtbot, tmp_path):
    for seed in (5, 9, 2):
        Runner(desk.session.records).run(guess, None, {"seed": seed})
    page = desk.go(desk.window.records)
    desk.click_cell(page.table, 0)
    header = page.table.horizontalHeader()
    place = QPoint(header.sectionViewportPosition(COLUMNS.index("result")) + 20, 5)
    qtbot.mouseClick(header.viewport(), Qt.MouseButton.LeftButton, pos=place)
    assert [entry.cells["seed"] for entry in page.table.listed] == ["2", "5", "9"]
    (chosen,) = page.table.chosen
    qtbot.keyClicks(page.name, "=best")
    desk.wait(lambda: read_note(chosen.path, "name") == "=best")

    page.table.selectAll()
    desk.wait()
    assert page.views.tables["Run settings"].item(0, 0).text() == "seed"
    desk.choose_path(page.export, tmp_path)
    rows = table(tmp_path / "runs.csv")
    assert [row["value"] for row in rows] == ["0.2", "0.5", "0.9"] and rows[0]["name"] == "'=best"


def test_a_run_opens_its_own_model_after_another_has_taken_the_name(desk, tmp_path):
    (first := random_model()).save(path := tmp_path / "a.model")
    w.run(w.Evaluate(model=path, limit=3), w.Lab(Runner(desk.session.records)))
    with files.keeping_earlier([], print):
        dataclasses.replace(first, levels=255 - first.levels).save(path)
    page = desk.go(desk.window.records)
    desk.click_cell(page.table, 0)
    desk.click(page.openers["model"])
    assert (desk.session.loaded.model.levels == first.levels).all()


def test_two_models_are_compared(desk, tmp_path):
    random_model().save(tmp_path / "a.model")
    dataclasses.replace(random_model(), labels=("a", "b", "c")).save(tmp_path / "b.model")
    page = desk.go(desk.window.records)
    desk.choose_path(page.pair, tmp_path / "a.model")
    desk.answer_dialog(tmp_path / "b.model")
    assert {"Calibrations", "Models", "Model settings"} <= set(page.views.tables)
    page.exporting["figure_format"].choose("svg")
    desk.choose_path(page.export, tmp_path)
    assert table(tmp_path / "model-settings.csv")[-1]["second"] == "a, b, c"
    assert "their labels differ" in (tmp_path / "about.txt").read_text("utf-8")


def test_a_plot_saves_as_a_figure_and_as_data(desk, tmp_path, monkeypatch):
    desk.window.train.has_results = True
    plot = desk.go(desk.window.train).loss
    desk.wait(plot.isVisible)
    for step in (1, 2):
        plot.draw(TrainingStep(step, exact=True, loss=0.5 / step, accuracy=1))
    monkeypatch.setattr(
        "gui.saving.pick_path", lambda _, __, ___, chosen, name="": chosen(tmp_path / name)
    )
    point = plot.viewport().rect().center()
    click = QContextMenuEvent(QContextMenuEvent.Reason.Mouse, point, plot.mapToGlobal(point))
    QtWidgets.QApplication.sendEvent(plot.viewport(), click)
    menu = QtWidgets.QApplication.activePopupWidget()
    for action in menu.actions():
        action.trigger()
    menu.close()
    desk.window.plots.save_all()
    desk.wait()
    for stem in ("loss-against-step", "loss-against-step-2"):
        assert Path(tmp_path, f"{stem}.pdf").read_bytes().startswith(b"%PDF")
        assert table(tmp_path / f"{stem}.csv")[1] == {
            "Series": "Exact",
            "Step": "2.0",
            "Loss": "0.25",
        }

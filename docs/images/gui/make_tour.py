"""Remake the manual's pictures of the window, by working through the tutorial's bench.

python docs/images/gui/make_tour.py [STOP ...]

Naming stops, such as `attack records`, remakes only those, from the files of the last whole tour.
With LABCTL_SHEETS set to a folder, every page is also drawn there, empty and full, in both themes
and at two sizes, on sheets for looking through.
"""

import itertools
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
from PIL import Image
from PySide6.QtCore import QEventLoop, QPointF, QSettings, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QWidget

from gui.application import first_bench, stay_responsive
from gui.dialogs import OperatorDialog, present
from gui.pages.bench_editor import BenchEditor
from gui.station import Question
from gui.theme import apply_theme
from gui.widgets.beam_path import BeamPath
from gui.window import MainWindow
from labctl.attacks.study.tasks import TASKS
from labctl.bench import save_bench_config
from labctl.bench.templates import template_config
from labctl.data.images import SAMPLE
from labctl.devices.operator import DoubleSlit
from labctl.reports.stage_figures import stage_figure
from labctl.reports.sweep_figures import sweep_figure
from labctl.workflows import Prepare, Train
from labctl.workflows.series.results import summarise
from labctl.workflows.series.sweeping import SweepProgress

HERE = Path(__file__).resolve().parent
WORK = Path(tempfile.gettempdir(), "labctl-tour")
STOPS = ("stage", "by_hand", "live", "calibrate", "train", "deploy", "attack", "records")
STOPS += ("importing", "ensemble", "study", "series", "prepare")
SHEETS = os.environ.get("LABCTL_SHEETS")
# What two usual screens leave beside a title bar and a task bar.
SIZES = ((1366, 697), (1920, 1009))
DARK = ("align", "bench", "editor", "live", "calibrate", "request", "deploy", "stage")
DARK += ("presentation",)
POOL = """
network = { neurons = 32, image_px = 16, detector_neurons = 4, detector_step_neurons = 6 }
training = { steps = 12, components = 24 }
[[members]]
count = 8
filters = ["circle", "band", "grating"]
encodings = ["phase-1", "amplitude"]
"""
AXES = {"grey_levels": "2,4,16,256", "layers": "1,2,3,4", "seed": "0,1,2"}


def shrink(path: Path) -> None:
    with Image.open(path) as picture:
        few_colours = picture.convert("RGB").quantize(256, Image.Quantize.FASTOCTREE)
    few_colours.save(path, optimize=True)


class Tour:
    def __init__(self, window: MainWindow) -> None:
        self.window = window

    def wait(self, until: Callable[[], object] | None = None, seconds: float = 0.0) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s or not (until() if until else self.window.session.idle):
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            if self.window.banner.isVisible():
                sys.exit(self.window.banner.text.text())

    def press(self, *buttons: QWidget) -> None:
        for button in buttons:
            assert button.isEnabled(), button.toolTip()
            button.click()
            self.wait()

    def go_to(self, page):
        self.window.go_to(page)
        self.wait()
        return page

    def shoot(self, name: str, widget: QWidget | None = None) -> None:
        if (QApplication.palette().window().color().lightness() < 128) != (name in DARK):
            apply_theme(name in DARK)
        self.wait(lambda: True, seconds=0.5)
        (widget or self.window).grab().save(str(HERE / f"{name}.png"))
        shrink(HERE / f"{name}.png")
        print(f"{name}.png", flush=True)
        if widget is None:
            self.sheet(name, [self.window.page])

    def sheet(self, name: str, pages: list) -> None:
        """A row for each page, with both sizes in both themes."""
        if not SHEETS:
            return
        width, height = 683, 349
        sheet = Image.new("RGB", (4 * width, len(pages) * height))
        for place, (size, dark) in enumerate(itertools.product(SIZES[::-1], (True, False))):
            self.window.resize(*size)
            apply_theme(dark)
            self.window.session.theme_changed.emit()
            for line, page in enumerate(pages):
                self.window.go_to(page)
                self.wait(lambda: not self.window.session.file_worker.pending, seconds=0.1)
                picture = Image.fromqpixmap(self.window.grab()).resize((width, height))
                sheet.paste(picture, (place * width, line * height))
        sheet.save(Path(SHEETS, f"{name}.png"))

    def draw_a_seven(self, pad) -> None:
        area, left = pad.placement()[0], Qt.MouseButton.LeftButton
        first, *rest = (
            (area.topLeft() + QPointF(x, y) * area.width()).toPoint()
            for x, y in ((0.25, 0.25), (0.75, 0.25), (0.42, 0.85))
        )
        QTest.mousePress(pad, left, pos=first)
        for point in rest:
            QTest.mouseMove(pad, point)
        QTest.mouseRelease(pad, left, pos=rest[-1])
        self.wait()

    def stage(self) -> None:
        page, frames = self.window.stage, []
        apply_theme(dark=True)
        self.press(self.window.bench.ready)
        self.draw_a_seven(page.pad)
        page.main.click()
        self.wait(lambda: not page.player.is_playing)
        self.wait()
        self.shoot("stage")
        stage_figure(page.director.scene).save(HERE.parent / "stage-figure.png")
        shrink(HERE.parent / "stage-figure.png")
        apply_theme(dark=True)
        last = 3 * page.director.budget
        for budget in range(0, last + 1, max(last // 14, 1)):
            page.director.set_budget(budget)
            self.wait()
            frames.append(Image.fromqpixmap(page.view.grab()).convert("RGB"))
        times_ms = [1200, *[250] * (len(frames) - 2), 2500]
        frames[0].save(
            HERE / "stage.gif", save_all=True, append_images=frames[1:], duration=times_ms, loop=0
        )
        self.press(page.present)
        page.presenter.showNormal()
        page.presenter.resize(1366, 768)
        self.shoot("presentation", page.presenter)
        page.presenter.close()
        self.window.bench.open_file(WORK / "small.toml")
        self.wait()
        self.press(self.window.bench.main)

    def by_hand(self) -> None:
        drawing = BeamPath()
        drawing.has_dimensions = True
        drawing.resize(900, 180)
        self.shoot("layout", drawing)
        dialog = OperatorDialog(
            self.window, self.window.session, Question(DoubleSlit(2), has_camera=True)
        )
        present(dialog, self.window.session)
        self.shoot("request", dialog)
        dialog.close()
        page = self.go_to(self.window.align)

        def move(up_m: float, right_m: float) -> None:
            page.screws.up.set_si(up_m)
            page.screws.right.set_si(right_m)
            page.screws.turn.click()

        page.part.choose("SLM2")
        move(0.3e-3, -1.2e-3)
        self.wait()
        page.main.click()
        self.wait(lambda: page.seen)
        move(0.3e-3, 0.3e-3)
        page.nudges[True].click()
        self.wait(lambda: page.seen)
        self.shoot("align")
        self.press(page.main)
        move(-0.6e-3, 0.9e-3)
        self.wait()

    def live(self) -> None:
        page = self.go_to(self.window.live)
        self.press(page.main)
        page.beam.setup.choose("Meter behind SLM3")
        self.press(page.beam.light, page.beam.arrange)
        self.wait(seconds=3)
        page.patterns.slm.choose("SLM2")
        page.patterns.kind.choose("checkerboard")
        page.beam.setup.choose("The network")
        self.press(page.read, page.patterns.put, page.beam.arrange, page.main)
        self.wait(seconds=3)
        page.camera.scene().sigMouseMoved.emit(page.camera.sceneRect().center())
        self.shoot("live")
        self.press(page.main)

    def calibrate(self) -> None:
        page = self.go_to(self.window.calibrate)
        page.form["levels"].set_si(13)
        self.press(page.main)
        page.verdicts.table.selectRow(3)
        self.shoot("calibrate")
        self.press(page.accept)

    def train(self) -> None:
        self.press(self.go_to(self.window.train).main)
        self.shoot("train")

    def deploy(self) -> None:
        page = self.go_to(self.window.deploy)
        page.count["limit"].set_si(40)
        self.press(page.main)
        page.confusion.table.setCurrentCell(1, 1)
        self.draw_a_seven(page.pad)
        self.shoot("deploy")
        page = self.go_to(self.window.bench)
        self.shoot("bench")
        self.press(page.edit)
        editor = self.window.findChild(BenchEditor)
        self.shoot("editor", editor)
        editor.close()

    def attack(self) -> None:
        page = self.go_to(self.window.robustness)
        page.options.kind["method"].choose("greedy")
        page.place.choose("model")
        page.banding["time_limit_s"].put(0)
        for field, value in ((page.count["limit"], 50), (page.points, 5), (page.most, 40)):
            field.set_si(value)
        self.press(page.main)
        self.shoot("attack")

    def ensemble(self) -> None:
        page, pool = self.go_to(self.window.ensemble), WORK / "pool.toml"
        pool.write_text(POOL)
        page.members["pool"].put(pool)
        page.pruning["max_size"].set_si(5)
        self.press(page.main, page.prune)
        self.shoot("ensemble")

    def study(self) -> None:
        page = self.go_to(self.window.study)
        shutil.rmtree(WORK / "studies", ignore_errors=True)
        page.images["mnist"].put(SAMPLE)
        page.place.choose("bench")
        for name, images in (("limit", 100), ("bench_limit", 20)):
            page.form[name].set_si(images)
        # These need only the sample of MNIST, so nothing is downloaded.
        with mock.patch("labctl.workflows.study.TASKS", TASKS[2:5]):
            self.press(page.main)
        self.shoot("study")

    def prepare(self) -> None:
        page, known = self.go_to(self.window.prepare), self.window.session.calibration
        # It goes on from the tour's calibration, and judges on fewer images, to save time.
        page.start(Prepare, curves=known.path, validation_images=90)
        self.wait()
        self.shoot("prepare")

    def series(self) -> None:
        window, page, seen = self.window, self.go_to(self.window.sweep), []
        window.session.relay.arrived.connect(
            lambda update: isinstance(update, SweepProgress) and seen.append(update)
        )
        page.name.setText("design")
        for (setting, line), (name, values) in zip(page.axes, AXES.items(), strict=False):
            setting.choose(name)
            line.setText(values)
        self.press(window.queue.clear, window.later.add)
        for other, kind in ((window.deploy, "evaluate"), (window.robustness, "certify")):
            spec = other.spec_for(next(one for one in other.jobs if one.job == kind))
            window.queue.add(spec, kind)
        queue = self.go_to(window.queue)
        queue.main.click()
        self.wait(lambda: page.table.rowCount() > 1)
        self.shoot("queue")
        for waiting in queue.rows[1:]:
            queue.queue.cancel(waiting.number)
        self.wait()
        self.go_to(page)
        self.shoot("sweep")
        rows, axes = seen[-1].rows, seen[-1].axes
        figure = sweep_figure(
            summarise(rows, axes, "test_accuracy", Train.result_type()), rows, True
        )
        (HERE.parent / "sweep-figure.png").write_bytes(figure.png(dpi=150))

    def records(self) -> None:
        page = self.go_to(self.window.records)
        page.table.sortByColumn(0, Qt.SortOrder.AscendingOrder)
        jobs = [entry.summary and entry.summary.routine for entry in page.table.listed]
        page.table.selectRow(jobs.index("evaluate"))
        page.note.setPlainText("First run after calibrating.")
        self.wait(seconds=0.6)
        self.shoot("records")

    def importing(self) -> None:
        page, table = self.go_to(self.window.importing), WORK / "slm2.csv"
        greys = np.arange(0, 256, 5)
        rise = 1 / (1 + np.exp((128 - greys) / 35))
        rows = np.column_stack([greys, 90 + 110 * rise**3, 0.4 + rise / 2, 310 * rise])
        headings = "Gray level;Power (µW);Power stdev;Phase (°)"
        np.savetxt(table, rows, "%.4g", ";", header=headings, comments="", encoding="utf-8")
        page.curves.tables.add(table)
        self.wait()
        self.shoot("import")


def main() -> None:
    if not sys.argv[1:]:
        shutil.rmtree(WORK, ignore_errors=True)
    WORK.mkdir(exist_ok=True)
    save_bench_config(template_config("small"), WORK / "small.toml", overwrite=True)
    application = QApplication(["labctl", "-platform", "offscreen"])
    settings = QSettings(str(WORK / "gui.ini"), QSettings.Format.IniFormat)
    settings.remove("forms")
    window = MainWindow(settings, first_bench())
    window.session.remember("work", WORK)
    collector, tour = stay_responsive(), Tour(window)
    window.resize(*SIZES[0])
    window.show()
    tour.sheet("empty", window.pages)
    window.go_to(window.bench)
    window.resume(WORK / "small.toml")
    tour.wait()
    tour.press(window.bench.main)
    try:
        for stop in sys.argv[1:] or STOPS:
            getattr(tour, stop)()
    finally:
        window.leave()
        application.exec()
        collector.timer.stop()


if __name__ == "__main__":
    main()

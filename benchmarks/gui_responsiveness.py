"""How responsive the operator's window is, on the simulated bench at the paper's geometry.

python benchmarks/gui_responsiveness.py speed     stalls in each job, live view, and the slider
python benchmarks/gui_responsiveness.py stage     the first minute, and the stage's slider
python benchmarks/gui_responsiveness.py queue     stalls while a queue with a sweep runs
python benchmarks/gui_responsiveness.py memory    ten minutes of live view (Linux only)
"""

import argparse
import itertools
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PySide6.QtCore import QEvent, QEventLoop, QObject, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication, QWidget

from gui.application import first_bench, stay_responsive
from gui.pages.page import Page
from gui.widgets.fields import Button
from gui.window import MainWindow
from labctl.core.geometry import Geometry
from labctl.measurement.manual import ManualControl
from labctl.workflows import Evaluate, RunSweep, Train

_CAMERA_HZ = 30
_CURVES = "grey,amplitude,phase_rad\n0,0.6,0\n128,0.5,2.5\n255,1,5.3"


class Paints(QObject):
    """Counts the paints of a widget at which `subject` is not what it was at the one before."""

    def __init__(self, widget: QWidget, subject: Callable[[], object]) -> None:
        super().__init__(widget)
        self.count, self.painted, self._subject = 0, subject(), subject
        widget.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Paint and self._subject() is not self.painted:
            self.count, self.painted = self.count + 1, self._subject()
        return False


class Driver:
    def __init__(self, window: MainWindow) -> None:
        self.window, self.session = window, window.session
        self._beat_s, self._longest_s = time.perf_counter(), 0.0
        # On a busy computer, the processor time that passes in a stall says more than the clock.
        self._beat_cpu_s, self._longest_cpu_s = time.process_time(), 0.0
        heart = QTimer(window, interval=5, timerType=Qt.TimerType.PreciseTimer)
        heart.timeout.connect(self._beat)
        heart.start()
        self.frames = Paints(window.live.camera.viewport(), lambda: window.live.camera.counts)

    def wait(self, until: Callable[[], object] | None = None, seconds: float = 0.0) -> None:
        end_s = time.monotonic() + seconds
        while time.monotonic() < end_s or not (until() if until else self.session.idle):
            QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
            if self.window.banner.isVisible():
                sys.exit(self.window.banner.text.text())

    @contextmanager
    def stalls(self, name: str) -> Iterator[None]:
        started_s = self._beat_s = time.perf_counter()
        self._beat_cpu_s, self._longest_s, self._longest_cpu_s = time.process_time(), 0.0, 0.0
        yield
        self.wait(seconds=0.2)
        took_s = time.perf_counter() - started_s
        print(
            f"{name:<32} longest stall {1e3 * self._longest_s:4.0f} ms in {took_s:.0f} s "
            f"({1e3 * self._longest_cpu_s:.0f} ms of processor time)",
            flush=True,
        )

    def job(self, name: str, page: Page, button: Button, then: Page | None = None) -> None:
        self.window.go_to(page)
        self.wait(seconds=0.3)
        with self.stalls(name):
            page.press(button)
            self.window.go_to(then or page)

    @contextmanager
    def quick_camera(self) -> Iterator[None]:
        """The simulator is slower than a camera, so its own full frames are played back."""

        def play_back(control: ManualControl) -> None:
            camera = control.bench.camera
            for _ in range(8):
                control.live.grab()  # This settles the exposure.
            frames = itertools.cycle([camera.grab() for _ in range(8)])

            def grab() -> np.ndarray:
                time.sleep(1 / _CAMERA_HZ)
                return next(frames).copy()

            camera._grab = grab

        self.session.command(play_back)
        self.window.go_to(self.window.live)
        self.session.station.watch("camera", True)
        self.wait(seconds=1)
        yield
        self.session.station.watched.clear()
        self.session.command(lambda control: delattr(control.bench.camera, "_grab"))
        self.wait()

    @contextmanager
    def frame_rate(self, name: str) -> Iterator[None]:
        before, started_s = self.frames.count, time.perf_counter()
        yield
        rate = (self.frames.count - before) / (time.perf_counter() - started_s)
        rows, columns = self.window.live.camera.counts.shape
        print(f"{name:<32} {rate:.1f} frames/s of {columns} × {rows} px painted", flush=True)

    def slider(self, name: str, seconds: float = 5.0) -> None:
        """A hand drags the slider to and fro, and reports its place a hundred times a second."""
        page = self.window.stage
        self.window.go_to(page)
        self.wait(seconds=0.3)
        cards, slider = page.view.attacked, page.view.slider
        predicted, measured = (
            Paints(one.picture, lambda one=one: one.light)
            for one in (cards.predicted, cards.measured)
        )
        places = itertools.cycle([*range(20, 120), *range(120, 20, -1)])
        hand = QTimer(page, interval=10, timerType=Qt.TimerType.PreciseTimer)
        hand.timeout.connect(lambda: slider.setValue(next(places)))
        with self.stalls(name):
            started_s, started_cpu_s = time.perf_counter(), time.process_time()
            hand.start()
            self.wait(lambda: True, seconds)
            hand.stop()
            took_s, cpu_s = time.perf_counter() - started_s, time.process_time() - started_cpu_s
            counts = predicted.count, measured.count
        print(
            f"{name:<32} {counts[0] / took_s:.1f} predicted and {counts[1] / took_s:.1f} measured "
            f"pictures/s ({counts[0] / cpu_s:.1f} predicted in a second of processor time)"
        )

    def _beat(self) -> None:
        before_s, self._beat_s = self._beat_s, time.perf_counter()
        self._longest_s = max(self._longest_s, self._beat_s - before_s)
        before_s, self._beat_cpu_s = self._beat_cpu_s, time.process_time()
        self._longest_cpu_s = max(self._longest_cpu_s, self._beat_cpu_s - before_s)


def speed(driver: Driver) -> None:
    window = driver.window
    calibrate, train, deploy = window.calibrate, window.train, window.deploy
    attack = window.robustness
    with driver.quick_camera(), driver.stalls("Live view"), driver.frame_rate("Live view"):
        driver.wait(seconds=10)
    driver.job("Doctor", window.bench, window.bench.doctor)
    calibrate.form["levels"].set_si(9)
    driver.job("Full calibration", calibrate, calibrate.main)
    driver.job("Accepting it", calibrate, calibrate.accept)
    train.form["basis_steps"].set_si(12)
    train.form["exact_steps"].set_si(2)
    driver.job("Training", train, train.main)
    driver.job("Finding light", window.live, window.live.beam.light)
    with driver.quick_camera(), driver.frame_rate("Live view, while training"):
        driver.job("Training, on the Live page", train, train.main, then=window.live)
    driver.slider("Slider, model alone")
    driver.job("Drift check and deployment", deploy, deploy.put)
    driver.slider("Slider, bench answering too")
    deploy.count["limit"].set_si(20)
    driver.job("Test run", deploy, deploy.main)
    for field, value in ((attack.count["limit"], 6), (attack.points, 3)):
        field.set_si(value)
    driver.job("Attack batch", attack, attack.main)
    with driver.stalls("Drawing every record"):
        window.go_to(window.records)
        driver.wait()
        for row in range(len(window.records.table.listed)):
            window.records.table.selectRow(row)
            driver.wait()


def stage(driver: Driver) -> None:
    window, session, page = driver.window, driver.session, driver.window.stage
    start_s = time.process_time()  # All of it so far: Python, the libraries and the window.
    window.bench.press(window.bench.ready)
    driver.wait()
    page.pad.painted.emit((112, 40), (112, 190), True)
    page.pad.stroke_ended.emit()
    driver.wait()
    page.director.set_budget(40)
    driver.wait(lambda: page.director.is_settled)
    waited_s = time.process_time() - start_s
    print(
        f"From a new window to a drawing attacked with light: {waited_s:.1f} s of processor time, "
        f"which is {waited_s / start_s:.2f} times the window's start of {start_s:.1f} s"
    )
    curves, model = session.folder / "curves.csv", session.folder / "one.model"
    curves.write_text(_CURVES)
    window.train.run(Train(curves=curves, out=model, basis_steps=4, exact_steps=0))  # Full size.
    driver.wait()
    page.wipe.click()
    driver.slider("Slider, model alone")


def queue(driver: Driver) -> None:
    window, session = driver.window, driver.session
    curves, model = session.folder / "curves.csv", session.folder / "one.model"
    curves.write_text(_CURVES)
    train = Train(curves=curves, out=model, basis_steps=4)
    sweep = RunSweep(base=train, vary=["layers=1,2", "seed=0,1"], out=session.folder / "sweep")
    for spec in (train, Evaluate(model=model, bench=session.bench_file, limit=5), sweep):
        window.queue.add(spec, spec.job)
    driver.wait()
    driver.job("A queue, on the Sweep page", window.queue, window.queue.main, then=window.sweep)
    print("Its jobs ended as", ", ".join(row.status for row in window.queue.rows))


def memory(driver: Driver, minutes: int) -> None:
    with driver.quick_camera():
        before = driver.frames.count
        for minute in range(minutes + 1):
            driver.wait(seconds=60 * bool(minute))
            resident_kb = re.findall(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())[0]
            frames = driver.frames.count - before
            print(f"{minute:2} min: {int(resident_kb) / 1024:.1f} MiB, {frames} frames", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=("speed", "stage", "queue", "memory"))
    parser.add_argument("--minutes", type=int, default=10)
    arguments = parser.parse_args()
    application = QApplication(["labctl"])
    with tempfile.TemporaryDirectory() as folder:
        settings = QSettings(str(Path(folder, "gui.ini")), QSettings.Format.IniFormat)
        window = MainWindow(settings, first_bench(Geometry()))
        window.session.remember("work", Path(folder))
        collector = stay_responsive()
        window.resize(1366, 768)
        window.show()
        driver = Driver(window)
        try:
            if arguments.part != "stage":
                driver.job("Connecting", window.bench, window.bench.simulate)
                driver.job("Finding light", window.live, window.live.beam.light)
            parts = {"speed": speed, "stage": stage, "queue": queue}
            parts.get(arguments.part, lambda one: memory(one, arguments.minutes))(driver)
        finally:
            window.leave()
            application.exec()
            collector.timer.stop()


if __name__ == "__main__":
    main()

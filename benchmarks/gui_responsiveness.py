"""How responsive the operator's window is, on the simulated bench at the paper's geometry.

python benchmarks/gui_responsiveness.py speed     stalls in each job, live view, and the slider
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

    def slider(self, name: str) -> None:
        page, delays_s = self.window.attack, []
        self.window.go_to(page)
        self.wait(seconds=0.3)
        paints = Paints(page.shares[1], lambda: page.preview)
        with self.stalls(name):
            for budget in range(page.budget.whole + 10, page.budget.whole + 510, 10):
                started_s = time.perf_counter()
                page.budget.setValue(budget)
                self.wait(lambda b=budget: paints.painted.budget == b)
                delays_s.append(time.perf_counter() - started_s)
                self.wait(lambda: True, seconds=0.05)
        median_ms, longest_ms = 1e3 * np.median(delays_s), 1e3 * max(delays_s)
        print(f"{name:<32} answer painted in {median_ms:.0f} ms, at worst {longest_ms:.0f} ms")

    def _beat(self) -> None:
        before_s, self._beat_s = self._beat_s, time.perf_counter()
        self._longest_s = max(self._longest_s, self._beat_s - before_s)
        before_s, self._beat_cpu_s = self._beat_cpu_s, time.process_time()
        self._longest_cpu_s = max(self._longest_cpu_s, self._beat_cpu_s - before_s)


def speed(driver: Driver) -> None:
    window = driver.window
    calibrate, train, deploy, attack = window.calibrate, window.train, window.deploy, window.attack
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


def queue(driver: Driver) -> None:
    window, session = driver.window, driver.session
    curves, model = session.folder / "curves.csv", session.folder / "one.model"
    curves.write_text("grey,amplitude,phase_rad\n0,0.6,0\n128,0.5,2.5\n255,1,5.3")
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
    parser.add_argument("part", choices=("speed", "queue", "memory"))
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
            driver.job("Connecting", window.bench, window.bench.simulate)
            driver.job("Finding light", window.live, window.live.beam.light)
            parts = {"speed": speed, "queue": queue}
            parts.get(arguments.part, lambda one: memory(one, arguments.minutes))(driver)
        finally:
            window.leave()
            application.exec()
            collector.timer.stop()


if __name__ == "__main__":
    main()

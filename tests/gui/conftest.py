import gc
import threading

import pytest
from PySide6.QtCore import QEvent, QSettings

from labctl.runs import Progress, Runner
from tests.gui.desk import Desk


@pytest.fixture(autouse=True)
def collect_on_this_thread(qapp):
    """As in the application, no Qt object may be collected on a worker's thread."""
    gc.disable()
    yield
    qapp.sendPostedEvents(None, QEvent.Type.DeferredDelete)
    gc.collect()
    gc.enable()


@pytest.fixture
def start(qtbot, tmp_path):
    """Starts labctl, with settings and a work folder of the test's own."""
    desks = []

    def start():
        settings = QSettings(str(tmp_path / "gui.ini"), QSettings.Format.IniFormat)
        desks.append(Desk(qtbot, settings, tmp_path / "work"))
        return desks[-1]

    yield start
    for desk in desks:
        desk.window.leave()
        desk.wait(lambda desk=desk: not desk.window.isVisible())
        desk.window.deleteLater()


@pytest.fixture
def desk(start):
    return start()


@pytest.fixture
def connected(desk):
    desk.click(desk.window.bench.simulate)
    return desk


@pytest.fixture
def with_model(connected, small_model, tmp_path):
    small_model.save(tmp_path / "small.model")
    small_model.calibration.save(tmp_path / "small.calibration")
    connected.session.load_calibration(tmp_path / "small.calibration")
    connected.session.load_model(tmp_path / "small.model")
    connected.wait()
    return connected


class Pause:
    """Holds a job at its first step, until it is cancelled or the test lets it go."""

    def __init__(self):
        self.reached, self.over = threading.Event(), threading.Event()
        self.at = lambda update: isinstance(update, Progress)

    def runner(self, records, sinks, cancel):
        def hold(update):
            if self.at(update):
                self.reached.set()
                while not (cancel.is_set() or self.over.wait(0.01)):
                    pass

        return Runner(records, [*sinks, hold], cancel)


@pytest.fixture
def pause(monkeypatch):
    pause = Pause()
    monkeypatch.setattr("gui.session.Runner", pause.runner)
    return pause

"""Starting the operator's window."""

import gc
import importlib
import logging
import signal
import sys
from pathlib import Path

from pyqtgraph.util.garbage_collector import GarbageCollector
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from gui.session import Session
from gui.window import MainWindow
from labctl.bench import BenchConfig, simulated_config
from labctl.core.geometry import Geometry
from labctl.core.hang_ups import hang_ups_as_ctrl_c

# What libraries import at their first use. Loading them during a job would hold the window up.
_LATE_IMPORTS = (
    "torch._dynamo",
    "matplotlib.backends.backend_agg",
    "matplotlib.backends.backend_pdf",
    "matplotlib.backends.backend_svg",
    "labctl.reports.canvas",
    "pymatreader",
)


class _ToLog(logging.Handler):
    def __init__(self, session: Session) -> None:
        super().__init__(logging.WARNING)
        self._say = session.say

    def emit(self, record: logging.LogRecord) -> None:
        self._say(self.format(record), warning=True)


def first_bench(geometry: Geometry | None = None, preset: str = "typical") -> BenchConfig:
    """The simulated bench that a first start offers."""
    return simulated_config(preset, 0, geometry).replace(shutter={"driver": "simulated"})


def stay_responsive() -> GarbageCollector:
    """Call it once the window is built, and keep what it returns."""
    for name in _LATE_IMPORTS:
        importlib.import_module(name)
    # Painting hands the interpreter's lock back hundreds of times, and by default waits 5 ms for
    # it each time that a worker is busy.
    sys.setswitchinterval(1e-4)
    # A full collection would go through all of PyTorch's objects.
    gc.collect()
    gc.freeze()
    # A Qt object must not be collected on a worker's thread.
    return GarbageCollector(interval=1.0)


def run(bench: Path | None = None, folder: Path | None = None) -> None:
    """Show the window until it is closed."""
    application = QApplication.instance() or QApplication(["labctl"])
    settings = QSettings(QSettings.Format.IniFormat, QSettings.Scope.UserScope, "labctl", "gui")
    window = MainWindow(settings, first_bench())
    if folder is not None:
        window.session.remember("work", folder)
    logging.getLogger().addHandler(_ToLog(window.session))
    sys.excepthook = lambda _, error, __: window.session.report(error)
    for kind in (signal.SIGINT, signal.SIGTERM):
        signal.signal(kind, lambda *_: window.leave())
    collector = stay_responsive()
    window.show()
    window.resume(bench)
    with hang_ups_as_ctrl_c():
        application.exec()
    collector.timer.stop()

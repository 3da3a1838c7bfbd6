"""The demo, live: it watches one job and can cancel it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from PySide6 import QtWidgets
from PySide6.QtCore import QTimer, QUrl
from PySide6.QtGui import QCloseEvent, QDesktopServices

from gui.relay import Relay
from gui.theme import apply_theme
from gui.widgets.camera import CameraView
from gui.widgets.curves import CurvesView
from gui.widgets.fields import Text
from gui.widgets.layouts import column, row
from gui.widgets.plot import EventPlot
from gui.widgets.slms import SlmStrip
from labctl.core.errors import Cancelled
from labctl.reports.experiment_figures import descent_accuracy
from labctl.runs import Progress, Runner
from labctl.training import TrainingStep
from labctl.workflows.jobs.demo import DemoRun

# It opens, uses and closes its own bench, and returns the demo's result.
Work = Callable[[], DemoRun]


class DemoWindow(QtWidgets.QWidget):
    def __init__(self, job: Work, runner: Runner, bench_name: str) -> None:
        super().__init__()
        self.setWindowTitle(f"labctl demo: {bench_name}")
        self.resize(1180, 700)
        self._runner = runner
        self._closing = self._ended = False
        self.slms, self.camera, self.curves = SlmStrip(), CameraView(), CurvesView(stacked=True)
        self.accuracy = EventPlot(descent_accuracy, "Training has not begun.", TrainingStep)
        self.status = Text("Starting")
        self.progress = QtWidgets.QProgressBar()
        self.cancel_button = QtWidgets.QPushButton("Cancel")
        self.cancel_button.clicked.connect(self._cancel)
        self.report_button = QtWidgets.QPushButton("Open report")
        self.report_button.setEnabled(False)
        self.report_button.clicked.connect(self._open_report)
        self._lay_out()

        self._relay = Relay(self)
        for draw in (self.slms.draw, self.camera.draw, self.curves.draw, self._draw):
            self._relay.arrived.connect(draw)
        runner.sinks.append(self._relay)
        worker = ThreadPoolExecutor(max_workers=1, thread_name_prefix="hardware")
        self.outcome = worker.submit(job)
        worker.shutdown(wait=False)
        timer = QTimer(self)
        timer.timeout.connect(self._check)
        timer.start(100)

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stay until the job has let go of its bench, but never block waiting for it."""
        if not self.outcome.done():
            self._cancel()
            self._closing = True
            event.ignore()

    def _lay_out(self) -> None:
        light = column((self.slms, 1), (self.camera, 2))
        plots = column((self.curves, 2), (self.accuracy, 1))
        bar = row((self.status, 3), (self.progress, 1), self.cancel_button, self.report_button)
        layout = column((row((light, 2), (plots, 1)), 1), bar)
        layout.setContentsMargins(8, 8, 8, 8)
        self.setLayout(layout)

    def _draw(self, update: object) -> None:
        if isinstance(update, Progress) and not self._runner.cancel.is_set():
            self.status.setText(update.task)
            self.progress.setRange(0, update.total)
            self.progress.setValue(update.done)
        elif isinstance(update, TrainingStep):
            if update.step == 1:
                self.accuracy.erase()
            self.accuracy.draw(update)

    def _cancel(self) -> None:
        self._runner.cancel.set()
        self.status.setText("Cancelling")
        self.cancel_button.setEnabled(False)

    def _check(self) -> None:
        if self._ended and self._runner.cancel.is_set() and self.cancel_button.isHidden():
            self.close()  # Ctrl-C in the terminal, after the job has ended.
        if not self.outcome.done() or self._ended:
            return
        self._ended = True
        self._relay.flush()
        by_ctrl_c = self._runner.cancel.is_set() and self.cancel_button.isEnabled()
        self._runner.cancel.clear()
        self.cancel_button.hide()
        self.progress.hide()
        self.status.setText(self._last_word())
        self.report_button.setEnabled(self.outcome.exception() is None)
        if self._closing or by_ctrl_c:
            self.close()

    def _last_word(self) -> str:
        error = self.outcome.exception()
        if isinstance(error, Cancelled):
            return f"Cancelled. The records so far are in {self._runner.records}."
        if error is not None:
            return f"Failed: {error}"
        result = self.outcome.result()
        return (
            f"Done. On {result.images} images the model has {result.model_accuracy:.1%} and "
            f"the {result.measured_in} {result.bench_accuracy:.1%}; under attack, "
            f"{result.attacked_bench_accuracy:.1%}."
        )

    def _open_report(self) -> None:
        report = self.outcome.result().report.resolve()
        QDesktopServices.openUrl(QUrl.fromLocalFile(report))


def watch(job: Work, runner: Runner, bench_name: str) -> DemoRun:
    """Show the job until the window is closed, then return its result or raise its error."""
    application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])
    apply_theme(dark=True)
    window = DemoWindow(job, runner, bench_name)
    window.show()
    application.exec()
    return window.outcome.result()

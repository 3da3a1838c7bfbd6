"""What is always in view: the bench and its devices, trouble, the job and the log."""

import html
import time
from contextlib import suppress
from pathlib import Path

from PySide6 import QtWidgets
from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor

from gui import theme
from gui.jobs import RunningJob
from gui.session import Session
from gui.widgets.fields import Button, Text, explain_with
from gui.widgets.health import HealthStrip
from gui.widgets.layouts import row, scrolling
from gui.widgets.slm_thumbnails import SlmThumbnails
from labctl.core.version import __version__
from labctl.measurement.health import HealthChecked
from labctl.measurement.manual import BenchState
from labctl.runs import Notice, Progress
from labctl.runs.events import BenchChanged, RunStarted

_NATURE_COLOURS = {"real": "#b3261e", "emulated": "#7446c2", "simulated": "#2b6cb0"}
_BEAM_ON = "background-color: #ffb000; color: black"
_LOG_LINES = 2000


class BenchBar(QtWidgets.QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.nature = Text(wrap=False).emphasise()
        explain_with(self.nature, "A bench is real only if every one of its devices is.")
        self.devices = QtWidgets.QLabel(wordWrap=True, textFormat=Qt.TextFormat.RichText)
        self.blank = Button(
            "Blank SLMs, close shutter",
            "Cancels any job on the bench first (Ctrl+B).",
            session.blank,
            lambda: (
                ""
                if session.bench and (session.bench.connected or session.job)
                else "No bench is connected."
            ),
        )
        self.blank.setStyleSheet(
            "QPushButton { background: #b3261e; color: white; font-weight: bold;"
            " border-radius: 3px; padding: 5px 12px } QPushButton:pressed { background: #7d1a15 }"
            " QPushButton:disabled { background: #5b616b; color: #b4b8bf }"
        )
        self.slms = SlmThumbnails(session)
        self.setLayout(row(self.nature, (self.devices, 1), self.slms, self.blank))

    def refresh(self) -> None:
        bench = self._session.bench
        name = bench.nature.upper() if bench else "NO BENCH"
        if name != self.nature.text():
            colour = _NATURE_COLOURS[bench.nature] if bench else "#5b616b"
            self.nature.setText(name)
            self.nature.setStyleSheet(
                f"QLabel {{ background: {colour}; color: white; border-radius: 3px; padding: 5px }}"
            )
        self.devices.setText(" &nbsp; ".join(_device_marks(bench)) if bench else "")
        faults = "\n".join(bench.faults.values()) if bench else ""
        explain_with(
            self.devices, faults or "● ready, ○ not connected, ▲ the beam may be on, ✕ fault"
        )
        self.blank.refresh()
        self.slms.refresh()


def _device_marks(bench: BenchState) -> list[str]:
    marks = [f"&nbsp;<b>{html.escape(bench.config.name[:40])}</b>"]
    for role, name, _ in bench.config.devices():
        colour, mark, word = (theme.GOOD, "●", "") if bench.connected else (theme.MUTED, "○", "")
        if name in bench.faults:
            colour, mark, word = theme.BAD, "✕", "&nbsp;fault"
        elif role == "shutter" and bench.connected:
            if not bench.shutter_blocking:
                # Until it is known to be closed, the beam may be on.
                state = "MOVING" if bench.shutter_blocking is None else "OPEN"
                marks.append(f'<b style="{_BEAM_ON}">&nbsp;▲&nbsp;shutter&nbsp;{state}&nbsp;</b>')
                continue
            word = "&nbsp;closed"
        shown = name.upper() if role == "slm" else name
        marks.append(f'<span style="color: {colour}">{mark}</span>&nbsp;{shown}{word}')
    return marks if bench.connected else [*marks, "not&nbsp;connected"]


class Banner(QtWidgets.QFrame):
    """An error with its remedy. It covers the log, so it moves nothing and hides no control."""

    def __init__(self, log: QtWidgets.QWidget) -> None:
        super().__init__(log)
        self.setStyleSheet(
            "Banner, QScrollArea, QLabel { background: #7a1f17 } QLabel { color: white }"
        )
        self.text = Text().emphasise()
        self.dismiss = Button("Dismiss", "The message stays in the log.", self.hide)
        layout = row((scrolling(self.text), 1), self.dismiss)
        layout.setContentsMargins(8, 2, 8, 2)
        self.setLayout(layout)
        log.setLayout(row(self))
        self.hide()

    def tell(self, text: str) -> None:
        self.text.setText(text)
        self.setVisible(bool(text))


class JobBar(QtWidgets.QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session = session
        self.task, self.time_left = Text(wrap=False), Text(wrap=False)
        self.task.setMinimumWidth(40)
        self.time_left.setFixedWidth(
            self.fontMetrics().horizontalAdvance("88 min 88 s left in step ")
        )
        self.progress = QtWidgets.QProgressBar(textVisible=False)
        self.cancel = Button(
            "Cancel", "Stop the job, and keep its record (Ctrl+K).", session.cancel, self._needs
        )
        self.health = HealthStrip()
        self.setLayout(
            row((self.task, 3), self.health, (self.progress, 2), self.time_left, self.cancel)
        )
        self._job: RunningJob | None = None
        self._step = ""
        # When the present step was first seen, and how far it was then.
        self._since = (0.0, 0)

    def refresh(self) -> None:
        job = self._session.job
        if job is not self._job and job is not None:
            self.health.begin()
        if job is not self._job or job is None:
            self._job, self._step = job, ""
            self.progress.setRange(0, 0 if job else 1)
            self.progress.reset()
            self.time_left.clear()
        if job is None:
            self.task.setText("No job is running.")
        elif job.cancel.is_set():
            self.task.setText(f"{job.title}: cancelling…")
        elif self._session.question is not None:
            self.task.setText(f"{job.title}: waiting for you at the bench")
        else:
            self.task.setText(f"{job.title}: {self._step}" if self._step else job.title)
        self.cancel.refresh()

    def draw(self, update: object) -> None:
        if isinstance(update, HealthChecked):
            self.health.add(update)
        if not isinstance(update, Progress) or self._session.job is None:
            return
        now_s, (since_s, done_then) = time.monotonic(), self._since
        if update.task != self._step or update.done < self.progress.value():
            self._step, self._since = update.task, (now_s, update.done)
            self.time_left.clear()
            self.refresh()
        elif update.done > done_then:
            left_s = (now_s - since_s) / (update.done - done_then) * (update.total - update.done)
            minutes, seconds = divmod(round(left_s), 60)
            left = f"{minutes} min {seconds} s" if minutes else f"{seconds} s"
            self.time_left.setText(f"{left} left in step")
        self.progress.setRange(0, update.total)
        self.progress.setValue(update.done)

    def _needs(self) -> str:
        job = self._session.job
        if job is None:
            return "No job is running."
        return "It is stopping." if job.cancel.is_set() else ""


class Log(QtWidgets.QPlainTextEdit):
    """Each line also goes to that day's file in `folder`, at once, so that a crash loses none."""

    def __init__(self, folder: Path) -> None:
        super().__init__(readOnly=True, maximumBlockCount=_LOG_LINES)
        self._folder = folder
        self._write(f"labctl {__version__} has started.")
        self.setPlaceholderText("The log: what has happened, and any warnings.")
        self.setMinimumHeight(3 * self.fontMetrics().height())

    def draw(self, update: object) -> None:
        if isinstance(update, Notice):
            self._add(f"Warning: {update.text}" if update.warning else update.text)
        elif isinstance(update, BenchChanged):
            self._add(f"Done at the bench: {update.instruction}")
        elif isinstance(update, RunStarted) and update.record is not None:
            self._write(f"Recording to {update.record}.")

    def _add(self, text: str) -> None:
        self.appendPlainText(f"{time.strftime('%H:%M:%S')}  {text}")
        # Qt's own following ends once a resize wraps a line. A reader holds the log still.
        if not (self.underMouse() or self.textCursor().hasSelection()):
            self.moveCursor(QTextCursor.MoveOperation.End)
        self._write(text)

    def _write(self, text: str) -> None:
        with suppress(OSError):  # The window still has the line, and the work must go on.
            self._folder.mkdir(parents=True, exist_ok=True)
            path = self._folder / time.strftime("%Y-%m-%d.log")
            with path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                print(time.strftime("%H:%M:%S "), text, file=file)

"""The operator's window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6 import QtWidgets
from PySide6.QtCore import QByteArray, QSettings, QSize, Qt, QTimer, QUrl
from PySide6.QtGui import QAction, QCloseEvent, QDesktopServices, QMoveEvent

from gui.bars import Banner, BenchBar, JobBar, Log
from gui.dialogs import Confirmation, FileKind, OperatorDialog, pick_path, present
from gui.help import Help
from gui.later import LaterBar
from gui.memory import FormMemory
from gui.navigation import Navigation
from gui.pages.align import AlignPage
from gui.pages.bench import BenchPage
from gui.pages.calibrate import CalibratePage
from gui.pages.deploy import DeployPage
from gui.pages.ensemble import EnsemblePage
from gui.pages.first_day import FirstDayPage
from gui.pages.first_day_steps import Step
from gui.pages.importing import ImportPage
from gui.pages.live import LivePage
from gui.pages.other_jobs import OtherJobsPage
from gui.pages.page import Page
from gui.pages.prepare import PreparePage
from gui.pages.queue import QueuePage
from gui.pages.records import RecordsPage
from gui.pages.robustness import RobustnessPage
from gui.pages.stage import StagePage
from gui.pages.study import StudyPage
from gui.pages.sweep import SweepPage
from gui.pages.train import TrainPage
from gui.saving import PlotSaver
from gui.screens import keep_off_slms
from gui.session import NO_BENCH, NO_CALIBRATION, NO_MODEL, Session
from gui.station import Question
from gui.theme import apply_theme
from gui.widgets.curtain import Way
from gui.widgets.fields import Line, Text
from gui.widgets.layouts import column, holder, row
from labctl import workflows
from labctl.bench import BenchConfig
from labctl.core.errors import LabctlError
from labctl.measurement.deployment import Deployed
from labctl.runs import Record
from labctl.runs.events import FrameGrabbed, PowerRead

_WORK_FOLDER = FileKind("Choose where records, calibrations and models go", "folder", "")
_SETTLING_MS = 300


class MainWindow(QtWidgets.QMainWindow):
    def __init__(self, settings: QSettings, simulated: BenchConfig) -> None:
        """`simulated` is the bench that a first start offers."""
        super().__init__()
        apply_theme(settings.value("theme", "dark") == "dark")
        self.setWindowTitle("labctl")
        self.session = session = Session(settings, self)
        self.bench = BenchPage(session, simulated, lambda: self.go_to(self.stage))
        self.first_day, self.align = FirstDayPage(session, self._go_to_step), AlignPage(session)
        self.live, self.prepare = LivePage(session), PreparePage(session)
        self.calibrate, self.importing = CalibratePage(session), ImportPage(session)
        self.train, self.deploy = TrainPage(session), DeployPage(session)
        self.ensemble = EnsemblePage(session, lambda: self.go_to(self.stage))
        self.stage, self.robustness = StagePage(session), RobustnessPage(session)
        self.study, self.records = StudyPage(session), RecordsPage(session)
        self.queue = QueuePage(session)
        places: dict[str, list[Page]] = {
            "Set up": [self.bench, self.first_day, self.align, self.live],
            "Calibrate": [self.prepare, self.calibrate, self.importing],
            "Train": [self.train, self.ensemble],
            "Classify": [self.deploy],
            "Attack": [self.stage, self.robustness, self.study],
            "Runs": [self.records],
        }
        self.pages = [page for pages in places.values() for page in pages]
        self.other = OtherJobsPage(session, [*map(type, self.pages), SweepPage, QueuePage])
        self.sweep = SweepPage(session, [*self.pages, self.other], self.go_to)
        places["Runs"] += [self.sweep, self.queue, self.other]
        self.pages += places["Runs"][1:]
        self.navigation = Navigation(self, places)
        for page in self.pages:
            page.remedy = self._remedy
        self.later = LaterBar(self.queue, self.sweep, self.go_to)
        self.bench_bar, self.job_bar = BenchBar(session), JobBar(session)
        self.job_name = Line(
            "A name for the runs that you start, and for the models and calibrations they make.",
            hint="Next run's name",
        )
        self.job_name.textChanged.connect(lambda text: setattr(session, "job_name", text.strip()))
        self.plots = PlotSaver(self, session)
        self.log, self.guide = Log(session.logs), Text().emphasise().reserve(2)
        self.banner = Banner(self.log)
        self.help = Help(self, session, lambda: self.page.title)
        self._question: tuple[Question, OperatorDialog] | None = None
        self._farewell: Confirmation | None = None
        self._leaving = self._released = self._may_close = False
        self._moved = QTimer(self, singleShot=True, interval=_SETTLING_MS)
        self._moved.timeout.connect(self._leave_slms)
        self._lay_out()
        self._add_menus()
        session.relay.arrived.connect(self._draw)
        session.changed.connect(self._refresh)
        session.troubled.connect(self.banner.tell)
        self.records.job_wanted.connect(self._run_again)
        self.memory = FormMemory(session, self.pages)
        self._restore_layout()
        self._refresh()

    @property
    def page(self) -> Page:
        return self.navigation.page

    def go_to(self, page: Page) -> None:
        self.navigation.go_to(page)

    def resume(self, bench: Path | None = None) -> None:
        """Open the files of last time. Nothing is connected until the operator says so."""
        session = self.session
        for kind, load in (
            ("calibration", session.load_calibration),
            ("model", session.load_model),
        ):
            if (path := session.recall(kind)) and path.is_file():
                load(path)
        last = session.recall("bench")
        if path := bench or (last if last and last.is_file() else None):
            self.bench.open_file(path)

    def moveEvent(self, event: QMoveEvent) -> None:
        self._moved.start()

    def closeEvent(self, event: QCloseEvent) -> None:
        """Stay until the bench is released, but never block waiting for that."""
        if self._may_close:
            return
        event.ignore()
        if self._leaving or self._farewell is not None:
            return
        if (job := self.session.job) is not None and not job.is_slight:
            text = f"“{job.title}” is running. Cancel it and close? Its record is kept."
            self._confirm_closing(text, "Cancel it and close")
        elif self.calibrate.candidate is not None:
            text = "The new calibration has not been accepted. It is kept beside its record."
            self._confirm_closing(text, "Close")
        else:
            self.leave()

    def leave(self) -> None:
        """Close without asking."""
        if self._leaving:
            return
        self._leaving = True
        self.records.save_notes()
        self.memory.save()
        self.session.station.watched.clear()
        if self.stage.presenter is not None:
            self.stage.presenter.close()
        self.stage.director.watch(False)
        self.navigation.stack.setEnabled(False)
        self.menuBar().setEnabled(False)
        timer = QTimer(self, interval=20)
        timer.timeout.connect(self._close_when_free)
        timer.start()
        self.session.cancel()

    def _remedy(self, lack: str) -> Way | None:
        """What an empty page offers, if its own task lacks that. A sweep names the page first."""
        session, bench = self.session, self.bench
        if lack.endswith(NO_CALIBRATION):
            return Way("Go to Calibrate", partial(self.go_to, self.calibrate))
        if lack.endswith(NO_BENCH):
            return Way("Connect a bench", partial(self.go_to, bench))
        if not lack.endswith(NO_MODEL):
            return None
        if session.bench is None:
            return bench.way_by(bench.ready, "Try a ready model")
        return self.deploy.way_by(self.deploy.load, "Load a model…")

    def _present(self) -> None:
        self.go_to(self.stage)
        self.stage.press(self.stage.present)

    def _go_to_step(self, step: Step) -> None:
        self.go_to({"bench": self.bench, "align": self.align, "prepare": self.prepare}[step.place])
        if step.part:
            self.align.part.choose(step.part)

    def _confirm_closing(self, text: str, yes: str) -> None:
        self._farewell = Confirmation(self, "Close labctl?", text, (yes, "Stay"))
        self._farewell.finished.connect(lambda: setattr(self, "_farewell", None))
        self._farewell.accepted.connect(self.leave)
        present(self._farewell, self.session)

    def _close_when_free(self) -> None:
        session = self.session
        if self._may_close:
            return
        if not session.idle:
            session.cancel()  # The end of one job may have begun another.
        elif not self._released:
            self._released = True
            session.station.worker.submit(session.station.release)
        else:
            session.settings.setValue("layout/window", self.saveGeometry())
            session.settings.setValue("layout/log", self._splitter.saveState())
            session.stop()
            self._may_close = True
            for dialog in self.findChildren(QtWidgets.QDialog):
                dialog.close()
            self.close()

    def _lay_out(self) -> None:
        navigation, line = self.navigation, self.fontMetrics().height()
        navigation.stack.currentChanged.connect(self._refresh)
        self.guide.setContentsMargins(10, 0, 2, 0)
        above = row(navigation.tabs, (self.guide, 1), self.later)
        work = row(navigation.list, (column(above, (navigation.stack, 1)), 1))
        self._splitter = QtWidgets.QSplitter(Qt.Orientation.Vertical, childrenCollapsible=False)
        self._splitter.addWidget(holder(column((work, 1), row(self.job_name, (self.job_bar, 1)))))
        self._splitter.addWidget(self.log)
        self._splitter.setStretchFactor(0, 1)
        self._splitter.setSizes([1000, 4 * line])
        layout = column(self.bench_bar, (self._splitter, 1))
        layout.setContentsMargins(6, 4, 6, 6)
        self.setCentralWidget(holder(layout))

    def _add_menus(self) -> None:
        session = self.session
        self._add_menu(
            "&File",
            ("&Open bench file…", "Ctrl+O", lambda: self.bench.press(self.bench.open)),
            ("Load &model…", "Ctrl+M", lambda: self.deploy.press(self.deploy.load)),
            ("Save this page's &plots…", "Ctrl+Shift+S", self.plots.save_all),
            ("Choose the &work folder…", "", self._ask_for_folder),
            ("&Show the work folder", "", self._show_folder),
            ("&Quit", "Ctrl+Q", self.close),
        )
        self._add_menu(
            "&Run",
            ("&Start this page's task", "F5", lambda: self.page.press(self.page.main)),
            ("&Live view on or off", "F6", lambda: self.live.press(self.live.main)),
            ("&Cancel the job", "Ctrl+K", session.cancel),
            ("&Blank the SLMs and close the shutter", "Ctrl+B", session.blank),
        )
        places = [
            (name, f"Ctrl+{place + 1}", partial(self.navigation.go_to_place, place))
            for place, name in enumerate(self.navigation.places)
        ]
        self._add_menu(
            "&View",
            *places,
            ("&Present the stage", "F11", self._present),
            ("&Reset this page's settings", "", lambda: self.memory.reset(self.page)),
            ("Light or dark &theme", "Ctrl+T", self._change_theme),
        )
        self._add_menu("&Help", *self.help.entries)

    def _add_menu(self, title: str, *entries: tuple[str, str, Callable[[], object]]) -> None:
        menu = self.menuBar().addMenu(title)
        for text, keys, act in entries:
            action = QAction(text, self)
            action.setShortcut(keys)
            # So that the beam can be blanked while a dialog has the keyboard.
            if keys in ("Ctrl+B", "Ctrl+K"):
                action.setShortcutContext(Qt.ShortcutContext.ApplicationShortcut)
            action.triggered.connect(lambda _=False, act=act: act())
            menu.addAction(action)

    def _restore_layout(self) -> None:
        self.resize(QSize(1366, 768).boundedTo(self.screen().availableSize() - QSize(16, 40)))
        for key, restore in (
            ("window", self.restoreGeometry),
            ("log", self._splitter.restoreState),
        ):
            if isinstance(saved := self.session.settings.value(f"layout/{key}"), QByteArray):
                restore(saved)
        self._leave_slms()

    def _leave_slms(self) -> None:
        keep_off_slms(self, self.session.bench.config if self.session.bench else None)

    def _change_theme(self) -> None:
        dark = self.session.settings.value("theme", "dark") != "dark"
        self.session.settings.setValue("theme", "dark" if dark else "light")
        apply_theme(dark)
        self.session.theme_changed.emit()

    def _ask_for_folder(self) -> None:
        def chosen(folder: Path) -> None:
            self.session.remember("work", folder)
            self.session.say(f"Records, calibrations and models now go to {folder}.")
            self.session.changed.emit()

        pick_path(self, self.session, _WORK_FOLDER, chosen)

    def _show_folder(self) -> None:
        self.session.folder.mkdir(parents=True, exist_ok=True)
        QDesktopServices.openUrl(QUrl.fromLocalFile(self.session.folder))

    def _draw(self, update: object) -> None:
        self.job_bar.draw(update)
        self.log.draw(update)
        self.bench_bar.slms.draw(update)
        job = self.session.job
        pages = (
            (self.bench, self.live, self.sweep, self.queue) if job and job.is_series else self.pages
        )
        # A job that is not on the window's bench may have a simulated camera of its own.
        is_foreign = (
            job and not job.on_bench and isinstance(update, FrameGrabbed | PowerRead | Deployed)
        )
        for page in pages:
            if not (is_foreign and page is self.live):
                page.draw(update)

    def _refresh(self) -> None:
        self.bench_bar.refresh()
        self.job_bar.refresh()
        self.page.refresh()  # The others catch up when they are turned to.
        self.later.follow(self.page)
        self.guide.setText("Releasing the bench…" if self._leaving else self.page.guide())
        self._follow_question()

    def _follow_question(self) -> None:
        question = self.session.question
        if self._question is not None and self._question[0] is not question:
            (_, dialog), self._question = self._question, None
            dialog.close()
        if question is not None and self._question is None:

            def answered(code: int) -> None:
                if self.session.question is question:
                    self._question = None
                    self.session.answer(carried_out=bool(code))

            self._question = (
                question,
                OperatorDialog(self, self.session, question),
            )
            self._question[1].finished.connect(answered)
            present(self._question[1], self.session)

    def _run_again(self, record: Record, resuming: bool) -> None:
        try:
            spec = workflows.spec_of(record, resuming)
            page = next(page for page in self.pages if type(spec) in page.jobs)
            self.go_to(page)
            page.run(spec, record.path if resuming else None)
        except LabctlError as error:
            self.session.report(error)

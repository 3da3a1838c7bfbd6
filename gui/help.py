"""The Help menu: the manual, the log files, and what a bug report needs."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QWidget

from gui.dialogs import FileKind, pick_path, present
from gui.manual import CONTENTS, ManualViewer
from gui.session import Session
from labctl.core.errors import InputError
from labctl.core.text import slug
from labctl.runs import Notice, Record
from labctl.runs.record import to_json
from labctl.workflows.bundle import Bundle

_REPORT = FileKind("Save what a bug report needs", "save", "exports", ("Archives (*.zip)",), "zip")
_RECORDS = 5


class Help:
    def __init__(self, window: QWidget, session: Session, page_title: Callable[[], str]) -> None:
        self._window, self._session = window, session
        self.entries: list[tuple[str, str, Callable[[], object]]] = [
            (
                "Help on this &page",
                "F1",
                lambda: self.read(f"gui.md#{slug(page_title())}"),
            ),
            ("The &tutorial", "", partial(self.read, "tutorial.md")),
            ("The &manual", "", partial(self.read, CONTENTS)),
            ("Show the &log files", "", self._show_logs),
            ("Gather a &bug report…", "", self._ask_where),
        ]

    def read(self, link: str) -> None:
        try:
            viewer = self._window.findChild(ManualViewer) or ManualViewer(self._window)
        except InputError as error:
            self._session.report(error)
            return
        present(viewer, self._session)
        viewer.turn_to(link)

    def gather(self, path: Path) -> None:
        """Write one archive for the user to look through and pass on. Nothing is sent."""
        session, state = self._session, self._state()
        session.settings.sync()
        bench, logs, records = session.bench_file, session.logs, session.records
        settings = Path(session.settings.fileName())

        def work() -> Path:
            bundle = Bundle(bench, logs)
            bundle.texts["about.txt"] += "\n" + "\n".join(state)
            bundle.copy("gui.ini", settings)
            for record in sorted(records.glob("[!.]*.h5"))[-_RECORDS:]:
                bundle.texts[f"runs/{record.stem}.json"] = _described(record)
            return bundle.write(path)

        def done(written: Path) -> None:
            session.say(
                f"Wrote {written}. It holds no user name, home path or image. "
                "Attach it to your report, and say what you did and what you expected."
            )

        session.file_worker.submit(work, done)

    def _state(self) -> list[str]:
        session = self._session
        lines = [
            f"Screen {screen.name()}: {screen.geometry().getRect()}, "
            f"scaled by {screen.devicePixelRatio():g}"
            for screen in QGuiApplication.screens()
        ]
        if (bench := session.bench) is not None:
            connection = "connected" if bench.connected else "not connected"
            lines += [f"Bench: {bench.config.name}, {bench.nature}, {connection}"]
            lines += [f"Fault: {fault}" for fault in bench.faults.values()]
        return [
            *lines,
            f"Calibration: {to_json(session.calibration)}",
            f"Model: {session.loaded and session.loaded.path}",
            f"Job: {session.job and session.job.title}",
        ]

    def _ask_where(self) -> None:
        name = time.strftime("labctl-bug-%Y%m%d-%H%M%S.zip")
        pick_path(self._window, self._session, _REPORT, self.gather, name)

    def _show_logs(self) -> None:
        self._session.logs.mkdir(parents=True, exist_ok=True)
        QDesktopServices.openUrl(QUrl.fromLocalFile(self._session.logs))


def _described(path: Path) -> str:
    try:
        record = Record(path)
        outcome = {"status": record.status, "result": record.detail}
        return to_json(outcome | {"notices": record.rows(Notice), **record.header})
    except (InputError, OSError) as error:
        return to_json({"status": "unreadable", "problem": str(error)})

"""The Study page: the bench paper's attack study, from calibration to one report."""

from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from gui.forms.paths import FolderName
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.camera import CameraView
from gui.widgets.fields import Button, Choice
from gui.widgets.layouts import Fold, Group, column, row, side_panel
from gui.widgets.tables import Table
from labctl.workflows import Job, RunStudy


class StudyPage(Page):
    title = "Study"
    remembered = ("images", "name", "place", "form")
    jobs = (RunStudy,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._report: Path | None = None
        self.images = self.form_for(RunStudy, "mnist", "fashion")
        self.name = FolderName(session, "studies")
        self.place = Choice(
            "The connected bench uses the calibration in use, or else is calibrated first.",
            {"ideal": "ideal, simulated", "bench": "the connected one"},
        )
        self.place.currentIndexChanged.connect(session.changed)
        self.form = self.form_for(RunStudy, "limit", "bench_limit", "digital_steps", "seed")
        self.main = self.starter(RunStudy, "Run the study", self._needs)
        self.report = Button(
            "Open the report",
            "Show it in a web browser.",
            lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(str(self._report))),
            lambda: "" if self._report else "Run the study first.",
        )
        self.camera = CameraView()
        self.table = Table("Accuracies before and after C-FGSM appear here, for each task.", "Task")
        controls = side_panel(
            Group("Data", *self.images.lines()),
            Group("Study", ("Name", self.name), ("Bench", self.place)),
            *(self.main, self.report, Fold(*self.form.lines(), self.drift_switch())),
        )
        views = column((self.camera, 1), (self.table, 1))
        promise = "The accuracies of the paper's seven tasks, clean and attacked, appear here."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))

    def guide(self) -> str:
        if self.job is not None:
            return "The study is running. If you cancel it, the same name resumes it."
        return self.main.needs() or "Train and attack the bench paper's seven tasks, in one run."

    def draw(self, update: object) -> None:
        if self.job is not None:
            self.camera.draw(update)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session = self.session
        curves = session.calibration and session.calibration.path
        bench = {"bench": session.bench_file, "curves": curves} if self.place.key == "bench" else {}
        return {"out": self.name.path, **bench}

    def begin(self, spec: Any, job: RunningJob) -> None:
        self.place.choose("bench" if job.on_bench else "ideal")
        self.name.setText(spec.out.name)
        self.table.setRowCount(0)

    def finish(self, spec: Any, result: Any) -> None:
        self.table.show_rows([task.brief(result.measured_in) for task in result.tasks])
        self._report = result.report
        self.session.say(f"The study's report is {self._report}.")

    def _needs(self) -> str:
        free = self.session.needs_bench if self.place.key == "bench" else self.session.needs_no_job
        return free() or self.name.problem

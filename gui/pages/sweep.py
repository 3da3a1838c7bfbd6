"""The Sweep page: any other page's job, for every combination of some settings."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices

from gui.forms.paths import FolderName
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.fields import Button, Choice, Line, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.plot import Plot
from gui.widgets.tables import Table
from labctl.core.errors import InputError
from labctl.reports.charts import Chart
from labctl.reports.sweep_figures import sweep_figure
from labctl.workflows import Job, RunSweep, Train
from labctl.workflows.result import as_text
from labctl.workflows.series.axes import read_axes, variable_names
from labctl.workflows.series.needs import needs_bench
from labctl.workflows.series.results import plotted
from labctl.workflows.series.sweeping import SweepProgress

_AXES, _SHOWN_ROWS = 4, 200
_VALUES = (
    "Its values with commas between, or START:STOP:STEP. "
    "If each value is a list, as labels are, put semicolons between them."
)


class SweepPage(Page):
    title = "Sweep"
    remembered = ("swept", "axes", "name", "form")
    jobs = (RunSweep,)

    def __init__(self, session: Session, pages: list[Page], go_to: Callable[[Page], None]) -> None:
        """`pages` are those whose jobs can be swept."""
        super().__init__(session)
        self._jobs = {k.job: (page, k) for page in pages for k in page.jobs if page.sweeps(k)}
        self._progress: SweepProgress | None = None
        # A sweep from the queue may be of another job, which has other figures.
        self._is_own = False
        titles = {job: kind.title for job, (page, kind) in self._jobs.items()}
        self.swept = Choice("The job to run at each point.", titles)
        self.swept.choose(Train.job)
        self.settings = Button(
            "Its other settings…",
            "Go to the page whose form gives all that is not varied.",
            lambda: go_to(self._jobs[self.swept.key][0]),
        )
        self.axes = [
            (Choice("A setting to vary."), Line(_VALUES, hint="values")) for _ in range(_AXES)
        ]
        self.name = FolderName(session, "sweeps")
        self.form = self.form_for(RunSweep, "scheduler")
        self.figure = Choice("The figure to plot, here and in the sweep's PDF.")
        self.main = self.starter(RunSweep, "Run the sweep", self._needs)
        self.folder = Button(
            "Show the results",
            "Open the folder with results.csv, summary.csv and plot.pdf.",
            lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(self.name.path)),
            lambda: "" if self.name.path.is_dir() else "Run the sweep first.",
        )
        self.outcome = Text().emphasise().reserve(1)
        self.plot = Plot(
            Chart("", "", ""), "The means over seeds appear here, with their 95 % intervals."
        )
        self.table = Table("Each point appears here when it ends.", "Point")
        # Measuring every row of a long sweep would hold the window up.
        self.table.horizontalHeader().setResizeContentsPrecision(0)
        self._offer_settings()
        self.swept.currentIndexChanged.connect(self._offer_settings)
        self.figure.currentIndexChanged.connect(self._show_plot)
        for choice, line in self.axes:
            choice.currentIndexChanged.connect(session.changed)
            line.textChanged.connect(session.changed)
        controls = side_panel(
            Group("Job", self.swept, self.settings),
            Group("Vary", *(row((choice, 5), (line, 4)) for choice, line in self.axes)),
            Group("Sweep", ("Name", self.name), ("Plot", self.figure), *self.form.lines()),
            *(self.main, self.folder),
        )
        views = column(self.outcome, (self.plot, 3), (self.table, 2))
        promise = "A job's result against the settings that you vary appears here, with error bars."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))

    def guide(self) -> str:
        if self.job is not None:
            return "The sweep is running. If you cancel it, the same name and settings resume it."
        return self._needs() or "Run the sweep now, or add it to the queue."

    def draw(self, update: object) -> None:
        if isinstance(update, SweepProgress):
            self._progress, self._is_own = update, self.job is not None
            if not self.has_results:  # The queue has begun it.
                self.has_results = True
                self.refresh()
            failed = sum(bool(one["error"]) for one in update.rows)
            ended = f"{len(update.rows)} of {update.points} points have ended"
            self.outcome.setText(f"{ended}, and {failed} failed." if failed else f"{ended}.")
            if update.rows:
                self.figure.offer(update.figure_names)
            self._show_rows(update)
            self._show_plot()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        page, swept = self._jobs[self.swept.key]
        return {
            "base": page.spec_for(swept),
            "vary": self._vary(),
            "out": self.name.path,
            "plot": self.figure.key or None if self._is_own else None,
        }

    def run(self, spec: Job, resumes: Path | None = None) -> None:
        self.job = RunningJob(RunSweep.title, needs_bench(spec), ended=self._ended, is_series=True)
        self.session.run(self.job, spec, partial(self.finish, spec))

    def finish(self, spec: Any, result: Any) -> None:
        self.session.say(f"The sweep's table and plot are in {spec.out}.")

    def _vary(self) -> tuple[str, ...]:
        return tuple(f"{choice.key}={line.text()}" for choice, line in self.axes if choice.key)

    def _needs(self) -> str:
        page, kind = self._jobs[self.swept.key]
        if lack := self.session.needs_no_job() or self.name.problem:
            return lack
        if (button := page.later_jobs().get(kind)) is None:
            return f"Choose that job on the {page.title} page."
        if lack := button.needs():
            return f"On the {page.title} page: {lack}"
        if not self._vary():
            return "Choose a setting to vary, and give its values."
        try:
            read_axes(kind, self._vary())
        except InputError as error:
            return str(error).replace("--vary ", "")
        return ""

    def _offer_settings(self) -> None:
        names = sorted(variable_names(self._jobs[self.swept.key][1]))
        for choice, _ in self.axes:
            choice.offer({"": "nothing"} | {name: name.replace("_", " ") for name in names})
        self.figure.offer([])
        self.session.changed.emit()

    def _show_rows(self, progress: SweepProgress) -> None:
        is_share, shown = progress.result_type.is_share, [*progress.figure_names, "error"]
        varied = [axis.name for axis in progress.axes]
        # A setting such as learning_rate is shown as it was typed, and is not rounded.
        self.table.show_rows(
            [
                {key: "default" if cells[key] is None else str(cells[key]) for key in varied}
                | {key: as_text(cells[key], is_share(key)) for key in shown}
                for cells in progress.rows[-_SHOWN_ROWS:]
            ]
        )

    def _show_plot(self) -> None:
        progress, name = self._progress, self.figure.key
        if progress and (
            means := plotted(progress.rows, progress.axes, name, progress.result_type)
        ):
            self.plot.display(
                sweep_figure(means, progress.rows, progress.result_type.is_share(name))
            )
        else:
            self.plot.erase()

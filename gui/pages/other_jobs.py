"""The Other page: every job that has no page of its own, made from its declaration alone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtGui import QImage
from PySide6.QtWidgets import QStackedWidget, QWidget

from gui.forms.spec_form import SpecForm
from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.pages.run_views import Look, figure_widgets
from gui.session import Session
from gui.widgets.fields import Button, Choice, Switch, Text
from gui.widgets.layouts import Group, column, holder, row, scrolling, side_panel
from gui.widgets.tables import Table
from labctl.workflows import Job, Result
from labctl.workflows.fields import Writes
from labctl.workflows.job import all_jobs


class OtherJobsPage(Page):
    title = "Other"
    remembered = ("chosen", "form", "on_bench")

    def __init__(self, session: Session, pages: Sequence[type[Page]]) -> None:
        """It takes the jobs that `pages` leave."""
        super().__init__(session)
        taken = {kind for page in pages for kind in page.jobs}
        self.jobs = tuple(kind for kind in all_jobs().values() if kind not in taken)
        self.chosen = Choice("The job to run.", {kind.job: kind.title for kind in self.jobs})
        # By the job's name. Only a job that can do without the bench has a switch.
        self.form: dict[str, SpecForm] = {}
        self.on_bench: dict[str, Switch] = {}
        self._groups, self.outcome = QStackedWidget(), scrolling(QWidget())
        for kind in self.jobs:
            self._groups.addWidget(holder(column(self._group_for(kind), None)))
        self._found: tuple[Job, Result] | None = None
        self.chosen.on_edit(self._turn)
        session.theme_changed.connect(lambda: self._found and self.finish(*self._found))
        controls = side_panel(Group("Job", self.chosen), self._groups)
        promise = "What the chosen job finds appears here, with its figures."
        self.setLayout(row(controls, (self.once_filled(self.outcome, promise), 1)))
        self._turn()

    def guide(self) -> str:
        if self.job is not None:
            return "The job is running."
        return self.main.needs() or "Choose a job, fill in its form, and run it."

    def later_jobs(self) -> dict[type[Job], Button]:
        return {kind: one for kind, one in super().later_jobs().items() if one is self.main}

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        """The open bench, and the work folder for any output that is named without a folder."""
        typed, session = self.form[kind.job].value(), self.session
        outputs = {name: typed[name] for name in kind.marked(Writes) if typed.get(name)}
        bench = session.bench_file if self._uses_bench(kind) else None
        return {
            **{name: session.folder / path for name, path in outputs.items()},
            **dict.fromkeys(kind.fields_reading("bench"), bench),
        }

    def begin(self, spec: Any, job: RunningJob) -> None:
        self.chosen.choose(spec.job)
        if spec.job in self.on_bench:
            self.on_bench[spec.job].setChecked(job.on_bench)
        self._clear()

    def finish(self, spec: Any, result: Result) -> None:
        parts: list[Any] = [Text(spec.title).emphasise()]
        for said in result.in_words():
            if isinstance(said, str):
                parts.append(Text(said))
            else:
                parts.append((table := Table("", "Result"), 100))
                table.show_rows(said)
                table.setMinimumHeight(8 * table.fontMetrics().height())
        found = self._found = spec, result
        layout = column(*parts, None)
        self.outcome.setWidget(holder(layout))
        look = Look.of(self.outcome)

        def add(figures: list[tuple[QImage, str]]) -> None:
            for widget in figure_widgets(figures) if found is self._found else ():
                layout.insertWidget(layout.count() - 1, widget)

        self.session.file_worker.submit(lambda: look.drawn(result.charts()), add)

    def _group_for(self, kind: type[Job]) -> Group:
        fields, benches = kind.model_fields, kind.fields_reading("bench")
        names = [name for name in fields if name not in ("name", *benches)]
        names.sort(key=lambda name: not fields[name].is_required())
        self.form[kind.job] = self.form_for(kind, *names)
        group = Group("", Text((kind.__doc__ or "").partition("\n")[0]))
        group.add(*self.form[kind.job].lines())
        if benches and not fields[benches[0]].is_required():
            switch = Switch("On the connected bench", fields[benches[0]].description or "")
            switch.on_edit(self.session.changed.emit)
            self.on_bench[kind.job] = switch
            group.add(switch)
        group.add(self.starter(kind, "Run", partial(self._needs, kind)))
        return group

    def _uses_bench(self, kind: type[Job]) -> bool:
        if kind.job in self.on_bench:
            return self.on_bench[kind.job].isChecked()
        return bool(kind.fields_reading("bench"))

    def _needs(self, kind: type[Job]) -> str:
        return self.session.needs_bench() if self._uses_bench(kind) else self.session.needs_no_job()

    def _turn(self) -> None:
        self._groups.setCurrentIndex(self.chosen.currentIndex())
        self.main = self.starters[self.jobs[self.chosen.currentIndex()]]
        self.has_results = self.job is not None
        self._clear()
        self.session.changed.emit()

    def _clear(self) -> None:
        self._found = None
        hint = Text("What the job finds appears here.")
        hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.outcome.setWidget(hint)

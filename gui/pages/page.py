"""What every page has."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, ClassVar

from PySide6.QtWidgets import QWidget

from gui.dialogs import FileKind, pick_path
from gui.forms.labels import let_labels_follow
from gui.forms.spec_form import SpecForm
from gui.jobs import RunningJob
from gui.session import Session
from gui.widgets.curtain import Curtain, Way
from gui.widgets.fields import Button, Switch
from gui.widgets.layouts import Part, holder
from labctl.core.errors import LabctlError
from labctl.workflows import Job
from labctl.workflows.model_tests import InModelOrOnBench


class Page(QWidget):
    """A page turns its form into a spec, and draws what happens while that runs."""

    title: str
    # What F5 presses.
    main: Button
    # The jobs that it runs. Any that no page names goes to the Other page.
    jobs: tuple[type[Job], ...] = ()
    # The attributes, each a field, a form or a collection of them, that keep their last values.
    remembered: ClassVar[tuple[str, ...]] = ()

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.job: RunningJob | None = None
        # The button that starts each kind of job.
        self.starters: dict[type[Job], Button] = {}
        # The forms that fill each kind of job in.
        self._forms: dict[type[Job], list[SpecForm]] = defaultdict(list)
        self.curtain: Curtain | None = None
        # Whether its views hold anything from a job. `forget_model` may take that back.
        self.has_results = False
        # The way to mend a lack, such as that of a bench. The window knows, and sets this.
        self.remedy: Callable[[str], Way | None] = lambda _: None
        session.model_changed.connect(self.forget_model)
        session.calibration_changed.connect(self.forget_calibration)

    @property
    def is_empty(self) -> bool:
        """Whether its curtain is closed."""
        return not self.has_results

    def guide(self) -> str:
        """What to do next."""
        raise NotImplementedError

    def refresh(self) -> None:
        """Follow a change in the session."""
        if self.curtain is not None:
            self.curtain.close_if(self.is_empty)
        for button in self.findChildren(Button):
            button.refresh()

    def forget_model(self) -> None:
        """Another model or other data are loaded. Clear all that came from those before."""

    def forget_calibration(self) -> None:
        """Another calibration is in use, or none. Clear all that came from the one before."""

    def once_filled(self, views: Part, promise: str) -> Curtain:
        """The `views`, which give way to the `promise` and one button while the page is empty."""
        self.curtain = Curtain(
            views if isinstance(views, QWidget) else holder(views), promise, self.way
        )
        return self.curtain

    def draw(self, update: object) -> None:
        """Take any update, and use what concerns this page."""

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        """The fields that come from the page and not from a form, such as the open bench."""
        return {}

    def show_spec(self, spec: Any) -> None:
        """Put a spec, which may come from a record, into the forms."""
        for form in self._forms[type(spec)]:
            form.set_value(spec)

    def begin(self, spec: Any, job: RunningJob) -> None:
        """Clear the views for the job that is about to start."""

    def finish(self, spec: Any, result: Any) -> None:
        """Show what the job found."""

    def later_jobs(self) -> dict[type[Job], Button]:
        """The jobs that can be queued from this page as it stands, each with its button."""
        return {kind: one for kind, one in self.starters.items() if not kind.is_interactive}

    def sweeps(self, kind: type[Job]) -> bool:
        """Whether the Sweep page offers that job."""
        return kind in self.starters and not (kind.is_interactive or kind.is_series)

    def spec_for(self, kind: type[Job]) -> Job:
        """The job that the form describes."""
        values = {"name": self.session.job_name, "check_drift": self.session.check_drift}
        for form in self._forms[kind]:
            values |= form.value()
        own = {name: value for name, value in values.items() if name in kind.model_fields}
        return kind.parse(own | self.supplied(kind), kind.title)

    def start(self, kind: type[Job], **changes: Any) -> None:
        """Run the job that the form describes, with any `changes`."""
        try:
            self.run(self.spec_for(kind).replace(**changes))
        except LabctlError as error:
            self.session.report(error)

    def run(self, spec: Job, resumes: Path | None = None) -> None:
        """Run a spec from the form or from a record. Its bench is the one that the window has."""
        session, on_bench = self.session, spec.bench_used is not None
        job = RunningJob(spec.title, on_bench, ended=self._ended)
        if lack := self.needs_to_run(spec):
            session.troubled.emit(f"“{job.title}” is not possible now. {lack}")
            return
        self.job, spec = job, spec.on_bench(session.bench_file) if on_bench else spec
        self.has_results = True
        self.show_spec(spec)
        self.begin(spec, job)
        session.run(job, spec, partial(self.finish, spec), resumes)

    def needs_to_run(self, spec: Job) -> str:
        on_bench = spec.bench_used is not None
        return self.session.needs_bench() if on_bench else self.session.needs_no_job()

    def form_for(
        self, kind: type[Job], *names: str, also: Sequence[type[Job]] = (), **options: Any
    ) -> SpecForm:
        """A form with those fields of a job. It `also` fills in other jobs that have them."""
        form = SpecForm(self.session, kind, *names, **options)
        for one in (kind, *also):
            self._forms[one].append(form)
        if {"data", "labels"} <= set(names):
            let_labels_follow(self.session, form)
        return form

    def problem_in_forms(self, kind: type[Job]) -> str:
        """What is wrong or missing in the forms of that job, or nothing."""
        return next(filter(None, (form.problem for form in self._forms[kind])), "")

    def starter(self, kind: type[Job], text: str, needs: Callable[[], str]) -> Button:
        """A button that starts that job, once it lacks nothing and its forms are right."""
        self.starters[kind] = Button(
            text,
            kind.__doc__ or kind.title,
            partial(self.start, kind),
            lambda: needs() or self.problem_in_forms(kind),
        )
        return self.starters[kind]

    def drift_switch(self) -> Switch:
        """Each page that measures has one, and all show the same choice."""
        session = self.session
        switch = SpecForm(session, InModelOrOnBench, "check_drift")["check_drift"]

        def choose(on: bool) -> None:
            session.check_drift = on
            session.changed.emit()

        switch.clicked.connect(choose)
        session.changed.connect(lambda: switch.setChecked(session.check_drift))
        return switch

    def press(self, button: Button) -> None:
        """As a click would, but saying why if the button is disabled."""
        self.refresh()
        if lack := button.needs():
            self.session.troubled.emit(f"“{button.text()}” is not possible now. {lack}")
        else:
            button.click()

    def pick(self, kind: FileKind, chosen: Callable[[Path], None], name: str = "") -> None:
        pick_path(self, self.session, kind, chosen, name)

    def way(self) -> Way:
        """The one button of the page while it is empty."""
        return self.remedy(self.main.needs()) or self.way_by(self.main)

    def way_by(self, button: Button, text: str = "") -> Way:
        """The way that presses one of the page's own buttons."""
        return Way(text or button.text(), partial(self.press, button), button.needs())

    def _ended(self) -> None:
        self.job = None

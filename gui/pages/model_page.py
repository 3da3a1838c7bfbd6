"""What the Deploy and Attack pages share: a loaded model, its test images, and a bench for it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import LoadedModel, Session
from gui.widgets.fields import Choice, Number, explain_with
from labctl.measurement.manual import ManualControl
from labctl.models.classifier import Classifier
from labctl.models.feasibility import why_not_on_a_bench
from labctl.models.input_modes import Inputs
from labctl.workflows import Deploy, Job
from labctl.workflows.model_tests import OnTestImages


class ModelPage(Page):
    def __init__(self, session: Session, images: int) -> None:
        super().__init__(session)
        self.index = Number("Which of the test images to show.", (1, 1), 1)
        self.index.edited.connect(self.look)
        tests = [kind for kind in self.jobs if issubclass(kind, OnTestImages)]
        self.count = self.form_for(OnTestImages, "limit", also=tests, starts={"limit": images})
        self.place = Choice(
            "Whether light or arithmetic classifies them.",
            {"bench": "on the bench", "model": "in the model"},
        )
        self.place.currentIndexChanged.connect(session.changed)
        self.put = self.starter(
            Deploy, "Put on the SLMs", lambda: session.needs_model() or self._needs_light()
        )
        self.check = self.drift_switch()
        self._loaded: LoadedModel | None = None
        # The model and whether it was on the bench, when the page last looked.
        self._seen: tuple[LoadedModel | None, bool] = (None, False)

    def look(self) -> None:
        """Show the answers to the present image."""
        raise NotImplementedError

    def look_again(self) -> None:
        """The model, or whether the bench can answer, has changed."""
        self.look()

    def forget_model(self) -> None:
        """Clear all that came from the model before."""
        raise NotImplementedError

    def refresh(self) -> None:
        loaded = self.session.loaded
        if loaded is not self._loaded:
            self._loaded = loaded
            self.index.blockSignals(True)
            self.index.setMaximum(len(loaded.test) if loaded and loaded.test else 1)
            self.index.blockSignals(False)
            explain_with(
                self.index, f"Which of the {self.index.maximum():.0f} test images to show."
            )
            self.forget_model()
        now = (loaded, self.session.deployed)
        if self.isVisible() and self.job is None and now != self._seen:
            self._seen = now
            self.look_again()
        super().refresh()

    def test_image(self) -> tuple[Inputs, int] | None:
        """The chosen one, and its class."""
        loaded = self.session.loaded
        if loaded is None or loaded.test is None:
            return None
        one = loaded.test[self.index.whole - 1 : self.index.whole]
        return loaded.model.inputs(one)[0], int(one.classes[0])

    def needs_for_batch(self) -> str:
        session = self.session
        free = self._needs_light if self.place.key == "bench" else session.needs_no_job
        return session.needs_test_images() or free()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, loaded = self.session, self.session.loaded
        assert loaded is not None
        if kind is Deploy:
            return {"model": loaded.path, "bench": session.bench_file}
        bench = session.bench_file if self.place.key == "bench" else None
        return {"model": loaded.path, "bench": bench, "data": loaded.data}

    def run(self, spec: Job, resumes: Path | None = None) -> None:
        """A job from a record may be about another model, which is then loaded first."""
        loaded, path = self.session.loaded, next(spec.inputs("model"))
        data = next(spec.inputs("data"), None)
        if loaded and loaded.path == path and not spec.fields_reading("data"):
            data = loaded.data
        if loaded and (loaded.path, loaded.data) == (path, data):
            self.refresh()
            super().run(spec, resumes)
        else:
            self.session.load_model(path, data, partial(self.run, spec, resumes))

    def begin(self, spec: Any, job: RunningJob) -> None:
        if isinstance(spec, OnTestImages):
            self.place.choose("bench" if job.on_bench else "model")
        if self.session.loaded is not None:
            job.around = partial(_leaving_up, self.session.loaded.model)

    def _needs_light(self) -> str:
        loaded = self.session.loaded
        return (why_not_on_a_bench(loaded.model) if loaded else "") or self.session.needs_bench()

    def _ended(self) -> None:
        if self.job is not None and self.job.title != Deploy.title:
            self._seen = (self.session.loaded, self.session.deployed)
        super()._ended()


def _leaving_up(model: Classifier, control: ManualControl, work: Callable[[], Any]) -> Any:
    """After a job on the bench its model stays up, to answer single images."""
    result = work()
    control.deploy(model)
    return result

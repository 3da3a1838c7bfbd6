"""What the pages that use the loaded model share: putting it on the SLMs, and testing it."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gui.jobs import RunningJob
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.fields import Choice
from labctl.measurement.manual import ManualControl
from labctl.models.classifier import Classifier
from labctl.models.feasibility import why_not_on_a_bench
from labctl.workflows import Deploy, Job
from labctl.workflows.model_tests import OnTestImages


class ModelPage(Page):
    """Its jobs are about the loaded model."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        if Deploy in self.jobs:
            self.put = self.starter(Deploy, "Put on the SLMs", self.needs_light)

    def needs_light(self) -> str:
        session, bench = self.session, self.session.bench
        if session.loaded is None:
            return session.needs_model()
        calibration = session.loaded.model.calibration
        made_for = calibration.provenance.bench
        if made_for and bench and not calibration.is_of(bench.config, bench.nature):
            return (
                f"This model was made for the {calibration.provenance.nature} bench “{made_for}”. "
                "Connect that bench, or make a model for this one on the Prepare page."
            )
        return why_not_on_a_bench(session.loaded.model) or session.needs_bench()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        assert self.session.loaded is not None
        return {"model": self.session.loaded.path, "bench": self.session.bench_file}

    def run(self, spec: Job, resumes: Path | None = None) -> None:
        """A job from a record may be about another model, which is then loaded first."""
        loaded, path = self.session.loaded, next(spec.inputs("model"))
        data = next(spec.inputs("data"), None)
        if loaded and loaded.path == path and not spec.fields_reading("data"):
            data = loaded.data
        if loaded and (loaded.path, loaded.data) == (path, data):
            super().run(spec, resumes)
        else:
            self.session.load_model(path, data, partial(self.run, spec, resumes))

    def begin(self, spec: Any, job: RunningJob) -> None:
        if Deploy in self.jobs and self.session.loaded is not None:
            job.around = partial(_leaving_up, self.session.loaded.model)


class BatchPage(ModelPage):
    """It shows the model many test images, in the model or on the bench."""

    def __init__(self, session: Session, images: int) -> None:
        super().__init__(session)
        tests = [kind for kind in self.jobs if issubclass(kind, OnTestImages)]
        self.count = self.form_for(OnTestImages, "limit", also=tests, starts={"limit": images})
        self.place = Choice(
            "Whether light or arithmetic classifies them.",
            {"bench": "on the bench", "model": "in the model"},
        )
        self.place.currentIndexChanged.connect(session.changed)
        self.check = self.drift_switch()

    def needs_for_batch(self) -> str:
        session = self.session
        free = self.needs_light if self.place.key == "bench" else session.needs_no_job
        return session.needs_test_images() or free()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, values = self.session, super().supplied(kind)
        assert session.loaded is not None
        if kind is Deploy:
            return values
        bench = session.bench_file if self.place.key == "bench" else None
        return values | {"bench": bench, "data": session.loaded.data}

    def begin(self, spec: Any, job: RunningJob) -> None:
        if isinstance(spec, OnTestImages):
            self.place.choose("bench" if job.on_bench else "model")
        super().begin(spec, job)


def _leaving_up(model: Classifier, control: ManualControl, work: Callable[[], Any]) -> Any:
    """On a page that shows single images, the model stays up after a job, to answer them."""
    result = work()
    control.deploy(model)
    return result

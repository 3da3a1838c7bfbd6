"""The Ensemble page."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from gui.dialogs import REPORT_FILE
from gui.forms.file_kinds import ENSEMBLE_FILE
from gui.forms.paths import FolderName
from gui.forms.spec_form import SpecForm
from gui.jobs import RunningJob
from gui.pages.ensemble_views import EnsembleViews
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.fields import Button, Text
from gui.widgets.layouts import Fold, Group, column, row, side_panel
from labctl.ensembles import Ensemble, Pool
from labctl.ensembles.pool import PRESETS
from labctl.workflows import (
    EvaluateEnsemble,
    Job,
    PruneEnsemble,
    TrainPool,
    TuneEnsemble,
)
from labctl.workflows.records.report import write_report


class EnsemblePage(Page):
    title = "Ensemble"
    remembered = ("members", "name", "pruning", "tuning", "noise", "testing")
    jobs = (TrainPool, PruneEnsemble, TuneEnsemble, EvaluateEnsemble)

    def __init__(self, session: Session, show_attacks: Callable[[], None]) -> None:
        super().__init__(session)
        self._show_attacks = show_attacks
        self.ensemble: Ensemble | None = None
        self._written: list[Path] = []
        self.views, self.outcome = EnsembleViews(), Text().emphasise().reserve(2)
        self.members = self.form_for(
            TrainPool, "pool", "data", "labels", starts={"pool": PRESETS[0]}
        )
        self.name = FolderName(session, "pools")
        self.pruning = self.form_for(PruneEnsemble, "max_size", "min_size", "retention")
        self.tuning = self.form_for(TuneEnsemble, "steps")
        self.testing = self.form_for(EvaluateEnsemble, "limit", starts={"limit": 50})
        # For the test in the model, which takes all the images.
        self.noise = SpecForm(session, EvaluateEnsemble, "photons")
        self._lay_out()

    def guide(self) -> str:
        if self.ensemble is None:
            return "Train a pool of networks, and prune it to an ensemble."
        if self.ensemble.is_for_the_bench:
            return "Tune the ensemble, test it on the bench, or attack it."
        return "Go past the paper, and tune the members all together."

    def draw(self, update: object) -> None:
        self.views.draw(update)

    def _lay_out(self) -> None:
        session = self.session
        on_slms = self._needs_members_for_the_bench
        self.main = self.starter(TrainPool, "Train the pool", self._needs_name)
        self.prune = self.starter(PruneEnsemble, "Prune", self._needs_name)
        self.tune = self.starter(TuneEnsemble, "Tune together", self._needs_ensemble)
        self.test = self.starter(
            EvaluateEnsemble, "Test on the bench", lambda: on_slms() or session.needs_bench()
        )
        self.test_in_model = Button(
            "Test in the model",
            "Classify all the test images by exact propagation, with any shot noise.",
            self._test_in_the_model,
            lambda: self._needs_ensemble() or self.noise.problem,
        )
        self.attack = Button("Attack…", "Load it, and go to the stage.", self._attack, on_slms)
        load = partial(self.pick, ENSEMBLE_FILE, self._open)
        self.open = Button("Open…", "Open an ensemble.", load, session.needs_no_job)
        self.report = Button(
            "Report…",
            "Write one HTML page of the runs made here.",
            partial(self.pick, REPORT_FILE, self._report, "ensemble.html"),
            lambda: session.needs_no_job() or ("" if self._written else "Run something first."),
        )
        pool = Group("Pool", *self.members.lines(), ("Name", self.name), self.main)
        more = Fold(*self.pruning.lines("min_size", "retention"))
        pruning = Group("Pruning", *self.pruning.lines("max_size"), self.prune, more)
        then = Group("Then", *self.tuning.lines(), self.tune)
        then.add(*self.noise.lines(), self.test_in_model)
        then.add(*self.testing.lines(), self.drift_switch(), row(self.test, self.attack))
        top = row((self.outcome, 1), self.open, self.report)
        promise = "The members of a pool appear here as they are trained, and then as it is pruned."
        views = column(top, (self.once_filled(self.views, promise), 1))
        self.setLayout(row(side_panel(pool, pruning, then), (views, 1)))

    def _needs_name(self) -> str:
        return self.session.needs_no_job() or self.name.problem

    def _needs_ensemble(self) -> str:
        if self.ensemble is None:
            return "Prune a pool, or open an ensemble."
        return self.session.needs_no_job()

    def _needs_members_for_the_bench(self) -> str:
        if self.ensemble is not None and not self.ensemble.is_for_the_bench:
            return "This is for members made for the bench."
        return self._needs_ensemble()

    def _test_in_the_model(self) -> None:
        self.start(EvaluateEnsemble, bench=None, limit=None, **self.noise.value())

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        session, out = self.session, {"out": self.session.new_file("ensemble")}
        if kind is TrainPool:
            values: dict[str, Any] = {"out": self.name.path}
            if session.calibration is not None and Pool.load(self.members["pool"].get()).bench:
                values |= {"curves": session.calibration.path, "geometry": session.bench_file}
            return values
        if kind is PruneEnsemble:
            return {"scores": self.name.path} | out
        ensemble = {"ensemble": self.ensemble and self.ensemble.path}
        return ensemble | ({"bench": session.bench_file} if kind is EvaluateEnsemble else out)

    def show_spec(self, spec: Any) -> None:
        if isinstance(spec, EvaluateEnsemble) and spec.bench is None:
            self.noise.set_value(spec)
        else:
            super().show_spec(spec)

    def begin(self, spec: Any, job: RunningJob) -> None:
        views = self.views
        if not isinstance(spec, EvaluateEnsemble):
            plots = {
                TrainPool.job: [views.pool, views.light],
                PruneEnsemble.job: [views.pruning, views.sizes],
            }
            for plot in plots.get(spec.job, [views.descent]):
                plot.erase()
            views.setCurrentIndex(0)

    def finish(self, spec: Any, result: Any) -> None:
        self._written += self.job.records if self.job else []
        if isinstance(spec, TrainPool):
            self._say(f"The pool has {result.members} members.")
        elif isinstance(spec, EvaluateEnsemble):
            place = "In the" if spec.bench is None else "On the"
            noise = f", with {spec.photons:.3g} photons" if spec.photons else ""
            self._say(
                f"{place} {result.measured_in}{noise}: {result.accuracy:.1%} of "
                f"{result.images} images, and {max(result.alone.values()):.1%} "
                "by the best member alone."
            )
        elif spec.out is not None:
            self._open(spec.out)

    def _attack(self) -> None:
        assert self.ensemble is not None and self.ensemble.path is not None
        self.session.load_model(self.ensemble.path, then=self._show_attacks)

    def _open(self, path: Path) -> None:
        def done(ensemble: Ensemble) -> None:
            self.ensemble, stage = ensemble, ensemble.history["stages"][-1]
            self.has_results = True
            self.views.show_ensemble(ensemble)
            self._say(
                f"{path.name}: {len(ensemble.members)} members, {stage['stage']}; "
                f"{stage['test_accuracy']:.1%} of the test images in the model."
            )

        self.session.file_worker.submit(partial(Ensemble.load, path), done)

    def _report(self, path: Path) -> None:
        work = partial(write_report, path, list(self._written), {"Outcome": self.outcome.text()})
        self.session.file_worker.submit(work, lambda _: self.session.say(f"Wrote {path}."))

    def _say(self, text: str) -> None:
        self.outcome.setText(text)
        self.session.say(text)
        self.session.changed.emit()

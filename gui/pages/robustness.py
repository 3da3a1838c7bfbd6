"""The Robustness page: attacks on many images, their proofs, and the defence."""

from typing import Any

import numpy as np
from PySide6.QtWidgets import QTabWidget

from gui.jobs import RunningJob
from gui.pages.attack_options import AttackOptions
from gui.pages.model_page import BatchPage
from gui.session import Session
from gui.widgets.fields import Number, Text
from gui.widgets.layouts import Fold, Group, column, holder, row, side_panel
from gui.widgets.plot import EventPlot
from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.certificates.routine import CertifiedPoint
from labctl.attacks.curve import CurvePoint
from labctl.models.model import Model
from labctl.reports.attack_figures import budget_unit, robustness
from labctl.workflows import AttackModel, Certify, Defend, Job, MeasureRobustness
from labctl.workflows.attack_settings import Attacking
from labctl.workflows.jobs.certify import Certified

# The defence's options, each with the kind of input that it is for if it is not for all.
_DEFENCE = {
    "budget": "binary",
    "grey_move": "grey",
    "phase_rad": "phase",
    "steps": "",
    "batch": "",
    "seed": "",
    "erase": "binary",
    "certified": "binary",
}


class RobustnessPage(BatchPage):
    title = "Robustness"
    remembered = (
        "count",
        "place",
        "budget",
        "most",
        "points",
        "options.kind",
        "options.limits",
        "defence",
        "recording",
        "banding",
        "proving",
    )
    jobs = (MeasureRobustness, AttackModel, Certify, Defend)

    def __init__(self, session: Session) -> None:
        super().__init__(session, images=30)
        self.options = AttackOptions(self)
        self.defence = self.form_for(Defend, *_DEFENCE)
        self.defend = self.starter(Defend, "Defend the model", self._needs_to_defend)
        self.recording = self.form_for(
            AttackModel, "keep_patterns", also=[MeasureRobustness, Certify]
        )
        self.banding = self.form_for(MeasureRobustness, "certify", "time_limit_s")
        self.proving = self.form_for(Certify, "time_limit_s", "margin_images")
        self.budget = Number("The most pixels that one attack may change.", (0, 2**24), 200, "px")
        self.outcome = Text().emphasise().reserve(2)
        self.certify = self.starter(Certify, "Certify", self._needs_to_certify)
        self.most = Number("The curve's largest budget.", (1, 2**24), 800, "px")
        self.points = Number("Budgets on the curve, from none upwards.", (2, 50), 5)
        self.main, self.once = (
            self.starter(kind, text, lambda: self._needs_attack() or self.needs_for_batch())
            for kind, text in (
                (MeasureRobustness, "Run the curve"),
                (AttackModel, "Attack"),
            )
        )
        hint = "Run the curve to draw accuracy against the budget."
        self._unit, self._place = "flips", ""
        self.curve = EventPlot(
            lambda points, proved: robustness(points, proved, self._place, self._unit),
            hint,
            CurvePoint,
            CertifiedPoint,
        )
        self._drawing_a_curve = False
        batch = self._batch = Group(
            "",
            *self.count.lines(),
            ("Where", self.place),
            *(("Up to", self.most), ("Points", self.points), self.main),
            *(("Budget", self.budget), row(self.once, self.certify)),
            Fold(self.check, *self.recording.lines()),
        )
        self.tabs = QTabWidget(documentMode=True)
        defence = self._defence = Group("", *self.defence.lines(), self.defend)
        proofs = (
            Group("With the curve", *self.banding.lines()),
            Group("At one budget", *self.proving.lines()),
        )
        for title, groups in (("Batch", [batch]), ("Defence", [defence]), ("Proofs", proofs)):
            self.tabs.addTab(holder(column(*groups)), title)
        controls = side_panel(self.options, self.tabs)
        views = column(self.outcome, (self.curve, 1))
        promise = "The accuracy against the attack's budget appears here, beside what is proved."
        self.setLayout(row(controls, (self.once_filled(views, promise), 1)))

    def guide(self) -> str:
        return self.main.needs() or "Attack many test images: at several budgets, or at one."

    def forget_model(self) -> None:
        loaded = self.session.loaded
        assert loaded is not None
        self.has_results = False
        self.curve.erase()
        self.outcome.clear()
        self.options.suit(loaded)
        self._suit(loaded.model.input_mode)

    def draw(self, update: object) -> None:
        if self.job is not None and self._drawing_a_curve:
            self.curve.draw(update)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        values = super().supplied(kind)
        if kind is Defend:
            del values["bench"]
            only_binary = {} if self.options.input_mode == "binary" else {"certified": False}
            return values | only_binary | {"out": self.session.new_file("model")}
        values["mask"] = self.options.mask_used
        if kind is MeasureRobustness and self.options.input_mode != "binary":
            moves = np.linspace(0, self.options.largest_move, self.points.whole)
            return values | {
                "moves": moves.round(3 if self.options.input_mode == "phase" else 0).tolist()
            }
        if kind is MeasureRobustness:
            budgets = np.linspace(0, self.most.whole, self.points.whole).astype(int)
            return values | {"budgets": budgets.tolist()}
        return values | {"budget": self.budget.whole}

    def begin(self, spec: Any, job: RunningJob) -> None:
        super().begin(spec, job)
        self._drawing_a_curve = isinstance(spec, MeasureRobustness)
        if isinstance(spec, Defend):
            self.tabs.setCurrentIndex(1)
        elif isinstance(spec, AttackModel | MeasureRobustness):
            self.tabs.setCurrentIndex(0)
        if isinstance(spec, Attacking):
            self.options.use_mask(spec.mask)
        if isinstance(spec, AttackModel | Certify) and spec.budget is not None:
            self.budget.set_si(spec.budget)
            self.outcome.clear()
        if isinstance(spec, MeasureRobustness):
            self._place = self.session.place
            if spec.budgets:
                self.most.set_si(max(spec.budgets))
            self.points.set_si(len(spec.budgets or spec.moves) or self.points.whole)
            self._unit = budget_unit(self.options.input_mode, by_moves=not spec.budgets)
            self.curve.erase()

    def finish(self, spec: Any, result: Any) -> None:
        if isinstance(spec, Defend):
            self.session.load_model(spec.out, spec.data)
        elif isinstance(spec, AttackModel):
            self._say(
                f"Of {result.images} images in the {result.measured_in}, "
                f"{result.clean_accuracy:.1%} were right when clean, "
                f"{result.attacked_accuracy:.1%} when attacked, and "
                f"{result.random_control_accuracy:.1%} with as many random changes."
            )
        elif isinstance(spec, Certify):
            self._say(_in_words(result))

    def _say(self, text: str) -> None:
        self.outcome.setText(text)
        self.session.say(text)

    def _needs_to_certify(self) -> str:
        loaded = self.session.loaded
        return (why_not_covered(loaded.model) if loaded else "") or self.needs_for_batch()

    def _needs_to_defend(self) -> str:
        loaded = self.session.loaded
        if loaded is not None and not isinstance(loaded.model, Model):
            return "Only a single model can be defended, and this is an ensemble."
        return self.session.needs_test_images() or self.session.needs_no_job()

    def _needs_attack(self) -> str:
        return self.session.needs_test_images() or self.options.kind.problem

    def _suit(self, mode: str) -> None:
        """Show only what applies to this kind of input."""
        for name, only in _DEFENCE.items():
            self._defence.form.setRowVisible(self.defence[name], only in ("", mode))
        self._batch.form.setRowVisible(self.most, mode == "binary")
        self.tabs.setTabEnabled(2, mode == "binary")


def _in_words(result: Certified) -> str:
    words = (
        f"Of {result.images} images, {result.certified_accuracy:.1%} are proved safe from "
        f"{result.budget} flips in the model. The best attack leaves "
        f"{result.attacked_accuracy:.1%}."
    )
    if result.estimated_bench_accuracy is None:
        return words
    return (
        f"{words} For the {result.measured_in}, the estimate is "
        f"{result.estimated_bench_accuracy:.1%}, and light fooled "
        f"{result.fooled_with_light} of those {result.attacked_with_light} images."
    )

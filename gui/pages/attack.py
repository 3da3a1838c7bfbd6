"""The Attack page: one image under a slider, and a batch with its accuracy curve."""

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QTabWidget

from gui import theme
from gui.jobs import RunningJob
from gui.pages.attack_options import AttackOptions
from gui.pages.model_page import ModelPage
from gui.session import LoadedModel, Session
from gui.widgets.fields import Number, Text, explain_with
from gui.widgets.layouts import Group, column, holder, row, side_panel
from gui.widgets.pictures import Picture, Shares, marked
from gui.widgets.plot import EventPlot
from labctl.attacks import Attack
from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.certificates.routine import CertifiedPoint
from labctl.attacks.curve import CurvePoint
from labctl.attacks.preview import AttackPreview, Previewer
from labctl.measurement.deployment import Reading
from labctl.reports.attack_figures import budget_unit, robustness
from labctl.workflows import AttackModel, Certify, Defend, Deploy, Job, MeasureRobustness
from labctl.workflows.attack_settings import Attacking
from labctl.workflows.jobs.certify import Certified

_TITLES = ("Clean", "Attacked", "Random control")
_CLEAN, _ATTACKED, _CONTROL = range(3)
# The budget grows with the cube of the slider's place, since accuracy changes most at few flips.
_SLIDER_STEPS, _SLIDER_POWER = 200, 3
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


class AttackPage(ModelPage):
    title = "Attack"
    remembered = (
        "count",
        "place",
        "most",
        "points",
        "options.kind",
        "options.limits",
        "defence",
        "recording",
        "banding",
        "proving",
    )
    jobs = (Deploy, MeasureRobustness, AttackModel, Certify, Defend)

    def __init__(self, session: Session) -> None:
        super().__init__(session, images=30)
        self.options = AttackOptions(self, self.look)
        self.defence = self.form_for(Defend, *_DEFENCE)
        self.defend = self.starter(Defend, "Defend the model", self._needs_to_defend)
        self.recording = self.form_for(
            AttackModel, "keep_patterns", also=[MeasureRobustness, Certify]
        )
        self.banding = self.form_for(MeasureRobustness, "certify", "time_limit_s")
        self.proving = self.form_for(Certify, "time_limit_s", "margin_images")
        self._previewer: Previewer | None = None
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.budget = Number("The most pixels that the attack may change.", (0, 1), 0, "px")
        explain_with(self.slider, "The most pixels that the attack may change. Arrow keys step it.")
        self.slider.setRange(0, _SLIDER_STEPS)
        self.slider.setPageStep(_SLIDER_STEPS // 8)
        self.slider.valueChanged.connect(self._slid)
        self.budget.edited.connect(self._typed)
        self.proof = Text().emphasise()
        self.certify = self.starter(Certify, "Certify this budget", self._needs_to_certify)
        self.most = Number("The curve's largest budget.", (1, 2**24), 800, "px")
        self.points = Number("Budgets on the curve, from none upwards.", (2, 50), 5)
        self.main, self.once = (
            self.starter(kind, text, lambda: self._needs_attack() or self.needs_for_batch())
            for kind, text in (
                (MeasureRobustness, "Run the curve"),
                (AttackModel, "At this budget"),
            )
        )
        self.pictures = [Picture(title, "Load a model.") for title in _TITLES]
        self.shares = [Shares("Share of each label (%)", "Load a model.") for _ in _TITLES]
        self.answers = {
            place: [Text().emphasise() for _ in _TITLES] for place in ("Model", "Bench")
        }
        hint = "Run the curve to draw accuracy against the budget."
        self._unit = "flips"
        self.curve = EventPlot(
            lambda *rows: robustness(*rows, unit=self._unit), hint, CurvePoint, CertifiedPoint
        )
        self._drawing_a_curve = False
        self.preview: AttackPreview | None = None
        self.bench_powers: dict[int, NDArray[Any]] = {}
        batch = self._batch = Group(
            "",
            *self.count.lines(),
            *(("Up to", self.most), ("Points", self.points)),
            ("Where", self.place),
            self.check,
            *self.recording.lines(),
            *(row(self.main, self.once), self.certify),
        )
        self.tabs = QTabWidget(documentMode=True)
        defence = self._defence = Group("", *self.defence.lines(), self.defend)
        proofs = (
            Group("With the curve", *self.banding.lines()),
            Group("Certify this budget", *self.proving.lines()),
        )
        for title, groups in (("Batch", [batch]), ("Defence", [defence]), ("Proofs", proofs)):
            self.tabs.addTab(holder(column(*groups)), title)
        controls = side_panel(self.options, self.tabs)
        cases = [
            column((picture, 1), row(model, bench), (shares, 1))
            for picture, model, bench, shares in zip(
                self.pictures, *self.answers.values(), self.shares, strict=True
            )
        ]
        slider = row(
            *(Text("Image", wrap=False), self.index, Text("  Budget", wrap=False)),
            *((self.slider, 1), self.budget, self.put),
        )
        views = row(*((case, 3) for case in cases), (self.curve, 5))
        self.setLayout(row(controls, (column(slider, self.proof, (views, 1)), 1)))

    def guide(self) -> str:
        if lack := self._needs_attack():
            return lack
        more = "" if self.session.deployed else " Put the model on the SLMs for the bench's answer."
        if self.options.input_mode != "binary":
            return f"Move the slider to let more pixels move, each as far as you allow.{more}"
        return f"Move the slider. Flipped pixels are orange.{more}"

    def refresh(self) -> None:
        for control in (self.slider, self.budget):
            control.setEnabled(not self._needs_attack())
        super().refresh()

    def forget_model(self) -> None:
        self.preview, self.bench_powers = None, {}
        self.curve.erase()
        self.proof.setText("")
        for picture, shares in zip(self.pictures, self.shares, strict=True):
            picture.display(None)
            shares.display((), {})
        if (loaded := self.session.loaded) is not None:
            self.options.suit(loaded)
            self._suit(loaded.model.input_mode)
            self._previewer = Previewer(loaded.predictor)
            # Only the pixels on one side of the gradient are ever worth flipping.
            most = loaded.model.geometry.input_px**2 // (1 + (loaded.model.input_mode == "binary"))
            with QSignalBlocker(self.budget):
                self.budget.setRange(0, most)
                self._place_slider()
            explain_with(self.budget, f"The most pixels that the attack may change, up to {most}.")

    def look(self) -> None:
        loaded = self.session.loaded
        if loaded is None or loaded.test is None or not self._previewer or self._needs_attack():
            return
        image, budget = loaded.test[self.index.whole - 1 :][:1], self.budget.whole
        spec, previewer = self.options.spec(loaded), self._previewer
        worker = self.session.model_worker

        def work() -> tuple[Attack, AttackPreview]:
            choices = spec.choices(loaded.model, loaded.training)
            job = Attack(images=image, budget=budget, **choices)
            return job, previewer(job)

        def done(found: tuple[Attack, AttackPreview]) -> None:
            self._show(loaded, found[1])
            if worker.pending == 0:  # A proof must not hold up a slider that is still moving.
                proving = partial(previewer.proves, *found)
                worker.submit(proving, partial(self._show_proof, found[1]), replaces="attack")

        self.proof.setText("")
        worker.submit(work, done, replaces="attack")

    def draw(self, update: object) -> None:
        if isinstance(update, CurvePoint) or self._drawing_a_curve:
            self.curve.draw(update)

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        values = super().supplied(kind)
        if kind is Deploy:
            return values
        if kind is Defend:
            del values["bench"]
            only_binary = {} if self.options.input_mode == "binary" else {"certified": False}
            return values | only_binary | {"out": self.session.new_file("model")}
        values["mask"] = self.options.mask_used
        if kind is MeasureRobustness and self.options.input_mode != "binary":
            moves = np.linspace(0, self.options.move, self.points.whole)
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
        if isinstance(spec, MeasureRobustness):
            if spec.budgets:
                self.most.set_si(max(spec.budgets))
            self.points.set_si(len(spec.budgets or spec.moves) or self.points.whole)
            self._unit = budget_unit(self.options.input_mode, by_moves=not spec.budgets)
            self.curve.erase()

    def finish(self, spec: Any, result: Any) -> None:
        if isinstance(spec, Defend):
            self.session.load_model(spec.out, spec.data)
        elif isinstance(spec, AttackModel):
            self.session.say(
                f"Of {result.images} images in the {result.measured_in}, "
                f"{result.clean_accuracy:.1%} were right when clean, "
                f"{result.attacked_accuracy:.1%} when attacked, and "
                f"{result.random_control_accuracy:.1%} with as many random changes."
            )
        elif isinstance(spec, Certify):
            self.session.say(_in_words(result))

    def _needs_to_certify(self) -> str:
        loaded = self.session.loaded
        return (why_not_covered(loaded.model) if loaded else "") or self.needs_for_batch()

    def _needs_to_defend(self) -> str:
        return self.session.needs_test_images() or self.session.needs_no_job()

    def _needs_attack(self) -> str:
        return self.session.needs_test_images() or self.options.kind.problem

    def _suit(self, mode: str) -> None:
        """Show only what applies to this kind of input."""
        for name, only in _DEFENCE.items():
            self._defence.form.setRowVisible(self.defence[name], only in ("", mode))
        self._batch.form.setRowVisible(self.most, mode == "binary")
        self.tabs.setTabEnabled(2, mode == "binary")

    def _slid(self, place: int) -> None:
        share = (place / _SLIDER_STEPS) ** _SLIDER_POWER
        self.budget.set_si(math.ceil(share * self.budget.maximum()))
        self.look()

    def _typed(self) -> None:
        self._place_slider()
        self.look()

    def _place_slider(self) -> None:
        share = self.budget.whole / self.budget.maximum()
        with QSignalBlocker(self.slider):
            self.slider.setValue(round(_SLIDER_STEPS * share ** (1 / _SLIDER_POWER)))

    def _show_proof(self, preview: AttackPreview, proved: bool) -> None:
        if proved and preview is self.preview and preview.budget == self.budget.whole:
            self.proof.setText(
                f"Proved: in the model, no attack exists with {preview.budget} flips."
            )
            self.proof.tint(theme.GOOD)

    def _show(self, loaded: LoadedModel, preview: AttackPreview) -> None:
        if loaded is not self.session.loaded:
            return
        before, self.preview = self.preview, preview
        same_image = before is not None and np.array_equal(before.images[0], preview.images[0])
        known = self.bench_powers.get(_CLEAN) if same_image and self.session.deployed else None
        self.bench_powers = {} if known is None else {_CLEAN: known}
        label = loaded.model.labels[preview.true_class]
        titles = (
            f"Clean “{label}”",
            f"Attacked, {preview.flips} px",
            f"Random, {preview.flips} px",
        )
        for picture, title, image in zip(self.pictures, titles, preview.images, strict=True):
            picture.title = title
            picture.display(marked(image, preview.images[_CLEAN]))
        self._show_answers(loaded, preview)
        self._measure_next(loaded, preview)

    def _measure_next(self, loaded: LoadedModel, preview: AttackPreview) -> None:
        """One at a time, so that the bench never works through budgets that are long past."""
        missing = [case for case in (_ATTACKED, _CONTROL, _CLEAN) if case not in self.bench_powers]
        if not missing or not self.session.deployed:
            return

        def done(reading: Reading | None) -> None:
            if reading is not None and preview is self.preview:
                self.bench_powers[missing[0]] = reading.powers
                self._show_answers(loaded, preview)
                self._measure_next(loaded, preview)

        image = preview.images[missing[0]]
        self.session.command(lambda control: control.read(loaded.model, image), done, "attack")

    def _show_answers(self, loaded: LoadedModel, preview: AttackPreview) -> None:
        labels = loaded.model.labels
        for case, shares in enumerate(self.shares):
            powers = {"Model": preview.powers[case], "Bench": self.bench_powers.get(case)}
            shares.display(labels, powers)
            for place, found in powers.items():
                text = self.answers[place][case]
                if found is None:
                    text.setText(f"{place}: {'…' if self.session.deployed else 'off'}")
                    text.tint(theme.MUTED)
                    continue
                right = found.argmax() == preview.true_class
                text.setText(f"{place}: {labels[int(found.argmax())]} {'✓' if right else '✗'}")
                text.tint(theme.GOOD if right else theme.BAD)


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

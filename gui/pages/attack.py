"""The Attack page: one image under a slider, and a batch with its accuracy curve."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider

from gui import theme
from gui.pages.model_page import ModelPage
from gui.pages.page import seed_field
from gui.session import LoadedModel, Session
from gui.widgets.fields import Button, Choice, Number, Text, explain_with
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.pictures import Picture, Shares, marked
from gui.widgets.plot import Plot
from labctl.attacks import METHODS, Attack, attack
from labctl.attacks.curve import AttackCurve, CurvePoint, attack_curve
from labctl.attacks.preview import AttackPreview, preview_attack
from labctl.errors import InputError
from labctl.experiments.deployment import Reading
from labctl.runs import Record

_TITLES = ("Clean", "Attacked", "Random control")
_CLEAN, _ATTACKED, _CONTROL = range(3)


class AttackPage(ModelPage):
    title = "Attack"
    repeats = (attack_curve.__name__, attack.__name__)

    def __init__(self, session: Session) -> None:
        super().__init__(session, images=30)
        self.method = Choice("The attack, which is computed on the model.", list(METHODS))
        self.seed = seed_field("Seeds the random control.")
        self.slider = QSlider(Qt.Orientation.Horizontal)
        self.budget = Number("The most pixels that the attack may flip.", (0, 1), 0, "px")
        explain_with(self.slider, "The most pixels that the attack may flip. Arrow keys step it.")
        self.slider.valueChanged.connect(self._slid)
        self.budget.edited.connect(lambda: self.slider.setValue(self.budget.whole))
        self.method.currentIndexChanged.connect(self.look)
        self.seed.edited.connect(self.look)
        self.most = Number("The curve's largest budget.", (1, 2**24), 800, "px")
        self.points = Number("Budgets on the curve, from none upwards.", (2, 50), 5)
        self.main = Button(
            "Run the batch",
            "Attack the test images at each budget (F5).",
            self._run,
            self.needs_for_batch,
        )
        self.pictures = [Picture(title, "Load a model.") for title in _TITLES]
        self.shares = [Shares("Detector shares (%)", "Load a model.") for _ in _TITLES]
        self.answers = {
            place: [Text().emphasise() for _ in _TITLES] for place in ("Model", "Bench")
        }
        self.curve = Plot(
            "Budget (px)", "Accuracy (%)", "Run the batch to draw its accuracy curve."
        )
        self.curve.setYRange(0, 100)
        self.preview: AttackPreview | None = None
        self.bench_powers: dict[int, NDArray[Any]] = {}
        controls = side_panel(
            Group("One image", ("Attack", self.method), ("Image", self.index), ("Seed", self.seed)),
            Group("Bench", self.put),
            Group(
                "Batch",
                *(("Test on", self.count), ("Up to", self.most), ("Points", self.points)),
                *(("Where", self.place), self.main),
            ),
        )
        cases = [
            column((picture, 1), row(model, bench), (shares, 1))
            for picture, model, bench, shares in zip(
                self.pictures, *self.answers.values(), self.shares, strict=True
            )
        ]
        slider = row(Text("Flip budget", wrap=False), (self.slider, 1), self.budget)
        views = row(*((case, 3) for case in cases), (self.curve, 5))
        self.setLayout(row(controls, (column(slider, (views, 1)), 1)))

    def guide(self) -> str:
        if lack := self.session.needs_test_images():
            return lack
        more = "" if self.session.deployed else " Put the model on the SLMs for the bench's answer."
        return f"Move the slider. Flipped pixels are orange.{more}"

    def refresh(self) -> None:
        for control in (self.slider, self.budget):
            control.setEnabled(not self.session.needs_test_images())
        super().refresh()

    def forget_model(self) -> None:
        self.preview, self.bench_powers = None, {}
        self.curve.erase()
        for picture, shares in zip(self.pictures, self.shares, strict=True):
            picture.display(None)
            shares.display((), {})
        if (loaded := self.session.loaded) is not None:
            # Only the dark pixels on one side of the gradient are ever worth flipping.
            most = loaded.model.geometry.input_px**2 // 2
            with QSignalBlocker(self.slider), QSignalBlocker(self.budget):
                self.slider.setRange(0, most)
                self.slider.setSingleStep(max(most // 500, 1))
                self.slider.setPageStep(max(most // 25, 1))
                self.budget.setRange(0, most)
            explain_with(self.budget, f"The most pixels that the attack may flip, up to {most}.")

    def look(self) -> None:
        loaded, chosen = self.session.loaded, self.test_image()
        if loaded is None or chosen is None:
            return
        choices = (self.method.key, self.slider.value(), self.seed.whole)
        work = partial(preview_attack, loaded.predictor, chosen[0], chosen[1], *choices)
        self.session.model_worker.submit(work, partial(self._show, loaded), replaces="attack")

    def draw(self, update: object) -> None:
        if isinstance(update, CurvePoint):
            attacked, on_bench = update.condition == "attacked", update.place == "bench"
            name = f"{'Attacked' if attacked else 'Random'}, {update.place}"
            look = (theme.BAD if attacked else theme.GOOD, "o-" if on_bench else ":", name)
            self.curve.extend(name, update.budget, 100 * update.accuracy, *look)

    def repeat(self, record: Record) -> None:
        parameters = record.header["parameters"]
        if parameters["method"] not in METHODS:
            raise InputError(f"This labctl has no attack “{parameters['method']}”. Update it.")
        self.method.choose(parameters["method"])
        self.seed.set_si(parameters["seed"])
        if record.routine == attack.__name__:
            self.repeat_batch(record, partial(self._attack_once, parameters["budget"]))
            return
        self.most.set_si(parameters["budget"] or self.most.maximum())
        self.points.set_si(parameters["points"])
        self.repeat_batch(record, lambda: self.press(self.main))

    def _slid(self, budget: int) -> None:
        self.budget.set_si(budget)
        self.look()

    def _run(self) -> None:
        assert self.session.loaded is not None
        choices = (self.method.key, self.most.whole, self.seed.whole, self.points.whole)
        params = AttackCurve(self.session.loaded.model, self.batch_images(), *choices)
        self.curve.erase()
        self.run_batch("Attack batch", attack_curve, params)

    def _attack_once(self, budget: int | None) -> None:
        """As the command line attacks: at one budget, with its figures in the record."""
        assert self.session.loaded is not None
        if lack := self.needs_for_batch():
            raise InputError(f"That attack cannot be repeated now. {lack}")
        model, images = self.session.loaded.model, self.batch_images()
        self.run_batch(
            "Attack", attack, Attack(model, images, self.method.key, budget, self.seed.whole)
        )
        self.session.say("The attack's figures will be on the Records page.")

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

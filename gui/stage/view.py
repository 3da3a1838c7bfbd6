"""The stage's pictures: a row for the clean input and one for the attacked, over the slider."""

import math

import numpy as np
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtWidgets import QSlider, QWidget

from gui import theme
from gui.stage.director import Director, Seen
from gui.stage.player import Player
from gui.widgets.fields import Button, Number, Text, explain_with
from gui.widgets.layouts import column, row
from gui.widgets.pad import PaintablePicture
from gui.widgets.pictures import Picture, Shares, glowing
from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.scene import Case, Light, Scene
from labctl.reports.charts import BLUE, ORANGE
from labctl.reports.stage_figures import close_up, input_colours, input_titles

# The budget grows with the square of the slider's place, since most happens at few flips.
_SLIDER_STEPS, _SLIDER_POWER = 200, 2
_BUDGET = "The most pixels that the attack may change."


class LightCards:
    """One pattern, and its shares under the answer."""

    def __init__(self, colour: int) -> None:
        self.picture, self.shares, self._colour = Picture("", ""), Shares("", ""), colour
        self.light: Light | None = None
        self._true_class = -1

    def display(self, title: str, scene: Scene | None, light: Light | None, hint: str) -> None:
        self.picture.title, self.picture.hint = title, hint
        self.picture.update()
        if scene is None or light is None:
            self.light, self.shares.title = None, ""
            self.picture.display(None)
            self.shares.display((), {})
        elif light is not self.light or scene.true_class != self._true_class:
            self.light, self._true_class = light, scene.true_class
            pattern, boxes = close_up(scene.model, light)
            self.picture.display(glowing((255 * pattern).astype(np.uint8)), boxes)
            is_right, labels = light.answer == scene.true_class, scene.model.labels
            self.shares.title = f"{'✓' if is_right else '✗'} {labels[light.answer]}"
            self.shares.title_colour = theme.GOOD if is_right else theme.BAD
            self.shares.display(labels, {"Share (%)": light.powers}, self._colour)


class CaseRow:
    """An input, the model's light and the camera's."""

    def __init__(self, image: Picture) -> None:
        self.image, self.predicted, self.measured = image, LightCards(BLUE), LightCards(ORANGE)
        self.layout = row((image, 6))
        for cards in (self.predicted, self.measured):
            self.layout.addWidget(cards.picture, 7)
            self.layout.addWidget(cards.shares, 4)

    def display(
        self, title: str, scene: Scene | None, case: Case | None, seen: Seen | None, hint: str
    ) -> None:
        self.image.title = title
        self.image.display(input_colours(scene, case) if scene and case else None)
        self.predicted.display("Model's prediction", scene, case.predicted if case else None, "")
        camera = scene.bench.capitalize() if scene and seen else "Camera"
        if case and seen and case.measured is None:  # The bench has yet to catch up.
            camera = f"Earlier, at {seen.flips} px"
        self.measured.display(camera, scene, seen.light if seen else None, hint)


class StageView(QWidget):
    def __init__(self, director: Director, player: Player) -> None:
        super().__init__()
        self._director, self._player = director, player
        self.canvas = PaintablePicture("Attacked", "")
        explain_with(self.canvas, "Paint your own changes here. The right button takes them back.")
        self.canvas.painted.connect(director.paint)
        self.canvas.stroke_ended.connect(director.find_turning)
        self.clean, self.attacked = CaseRow(Picture("Clean", "")), CaseRow(self.canvas)
        self.headline = Text().emphasise(1.15).reserve(2)
        self.proof, self.control = Text().emphasise().reserve(2), Text().reserve(2)
        self.proof.setAlignment(Qt.AlignmentFlag.AlignLeft)
        self.control.setAlignment(Qt.AlignmentFlag.AlignRight)
        self.slider = QSlider(Qt.Orientation.Horizontal)
        explain_with(self.slider, f"{_BUDGET} Arrow keys step it.")
        self.slider.setRange(0, _SLIDER_STEPS)
        self.slider.setPageStep(_SLIDER_STEPS // 10)
        self.slider.valueChanged.connect(lambda place: director.set_budget(self._budget_at(place)))
        self.budget = Number(_BUDGET, (0, 1), 0, "px")
        self.budget.edited.connect(lambda: director.set_budget(self.budget.whole))
        self.play = Button(
            "Play", "Raise the budget until the answer changes (F5).", player.toggle, player.needs
        )
        slider = row(self.play, Text(" Budget", wrap=False), (self.slider, 1), self.budget)
        rows = (self.clean.layout, 1), (self.attacked.layout, 1)
        self.setLayout(
            column(self.headline, *rows, slider, row((self.proof, 3), (self.control, 2)))
        )
        director.changed.connect(self.refresh)
        director.budget_changed.connect(self._show_budget)
        player.changed.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        director, scene = self._director, self._director.scene
        hint = "Measuring…" if director.is_lit else "Put the model on the SLMs to see its light."
        if director.fault:
            hint = f"The {director.fault} has a fault. Mend it, and reconnect."
        titles = input_titles(scene) if scene else ("Clean", "Attacked")
        clean, attacked = (scene.clean, scene.attacked) if scene else (None, None)
        self.clean.display(titles[0], scene, clean, director.seen_clean, hint)
        self.attacked.display(titles[1], scene, attacked, director.seen_attacked, hint)
        self.headline.setText(self._player.outcome or self._headline(scene))
        self.proof.setText(self._proof(scene))
        self.proof.tint(theme.GOOD if (director.proved_flips or 0) > 0 else theme.MUTED)
        control = scene.model.labels[scene.control_answer] if scene and scene.flips else ""
        self.control.setText(
            f"With as many at random, the model reads “{control}”." if control else ""
        )
        self.play.setText("Stop" if self._player.is_playing else "Play")
        self.play.refresh()
        self._show_budget()

    def _budget_at(self, place: int) -> int:
        return math.ceil((place / _SLIDER_STEPS) ** _SLIDER_POWER * self._director.most)

    def _show_budget(self) -> None:
        director = self._director
        with QSignalBlocker(self.slider), QSignalBlocker(self.budget):
            if self._budget_at(self.slider.value()) != director.budget:
                share = (director.budget / director.most) ** (1 / _SLIDER_POWER)
                self.slider.setValue(round(_SLIDER_STEPS * share))
            # Setting the same again would wipe a number that is being typed.
            if (self.budget.whole, self.budget.maximum()) != (director.budget, director.most):
                self.budget.count_to(director.most)
                self.budget.set_si(director.budget)
        for control in (self.slider, self.budget):
            control.setEnabled(not director.needs())

    def _headline(self, scene: Scene | None) -> str:
        if scene is None:
            return self._director.needs() or "Working out the light…"
        light, labels = scene.attacked.predicted, scene.model.labels
        reads = f"reads “{labels[light.answer]}”"
        if not scene.flips:
            wrongly = "" if light.answer == scene.true_class else ", which is wrong already"
            return f"With no attack, the model {reads}{wrongly}."
        still = " still" if light.answer == scene.true_class else ""
        words = f"With {scene.change}, the model{still} {reads}."
        if scene.is_painted and self._director.knows_turning:
            turning = self._director.turning
            needs = "never wins here" if turning is None else f"needs {turning}"
            words += f" The {scene.job.method} attack {needs}."
        return words

    def _proof(self, scene: Scene | None) -> str:
        flips = self._director.proved_flips
        if scene is None:
            return ""
        if why_not_covered(scene.model):
            return "Proofs cover only a single model with binary inputs."
        if flips is None:
            return "Seeking a proof…"
        if flips <= 0:
            return "There is no proof for this input."
        pixels = "" if scene.job.erase else " of dark pixels"
        place = "" if scene.job.mask is None else " inside the mask"
        return f"Proved: in the model, no attack exists with {flips} or fewer flips{pixels}{place}."

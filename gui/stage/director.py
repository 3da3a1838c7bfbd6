"""What is on the stage. It asks the model, the prover and the bench, and never waits for them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QObject, Signal

from gui.session import LoadedModel, Session
from labctl.attacks import Attack
from labctl.attacks.scene import Light, Scene
from labctl.attacks.stage import StageProver, Stager, most_pixels
from labctl.measurement.deployment import Reading
from labctl.models.input_modes import Inputs
from labctl.workflows import AttackModel

# The brush is as wide as this share of the input, and at least one pixel.
_BRUSH = 1 / 40


@dataclass(frozen=True, eq=False)
class Seen:
    """The bench's light for an input that had so many pixels changed."""

    image: Inputs
    flips: int
    light: Light


class Director(QObject):
    changed = Signal()
    # The pictures stay until the answer comes, so a moving slider need not paint them again.
    budget_changed = Signal()
    # The user has changed something, which ends a play.
    interrupted = Signal()

    def __init__(
        self,
        session: Session,
        spec: Callable[[LoadedModel], AttackModel],
        problem: Callable[[], str],
    ) -> None:
        """`spec` gives the attack's choices, unless they have a `problem`."""
        super().__init__(session)
        self.session, self._spec, self._problem = session, spec, problem
        self.index = self.budget = 0
        # A drawing takes the place of the test image, and paint that of the attack.
        self.strokes: NDArray[np.uint8] | None = None
        self.painted: NDArray[np.bool_] | None = None
        self.scene: Scene | None = None
        # The newest measurements. That of the attacked input may be of an earlier budget.
        self.seen_clean: Seen | None = None
        self.seen_attacked: Seen | None = None
        # The most flips that are proved harmless, or None until the prover has answered.
        self.proved_flips: int | None = None
        # The budget at which the algorithm wins, if that has been sought for this subject.
        self.turning: int | None = None
        self.knows_turning = False
        self.is_watched = False
        self._helpers: tuple[LoadedModel, Stager, StageProver] | None = None
        # A new object for each model, input and choice of attack, so that late answers are known.
        self._subject = object()
        self._asked = self._answered = 0
        self._is_due = True
        self._measuring = self._was_lit = self._has_failed = False
        session.model_changed.connect(self._take_model)
        session.changed.connect(self._follow_session)

    @property
    def most(self) -> int:
        return most_pixels(self.session.loaded.model) if self.session.loaded else 1

    @property
    def image_count(self) -> int:
        loaded = self.session.loaded
        return len(loaded.test) if loaded and loaded.test else 1

    @property
    def is_lit(self) -> bool:
        """Whether the bench can be asked now."""
        return self.session.deployed and not self.fault

    @property
    def fault(self) -> str:
        """The name of a device that has failed, if the light needs it."""
        faults = self.session.bench.faults if self.session.bench else {}
        return next((name for name in faults if name != "meter"), "")

    @property
    def is_settled(self) -> bool:
        """Whether the scene is the one last asked for, with all the light that it will get."""
        if self.scene is None or self._answered != self._asked or self._measuring:
            return False
        return self._unmeasured() is None

    def needs(self) -> str:
        session = self.session
        lack = session.needs_test_images() if self.strokes is None else session.needs_model()
        return lack or self._problem()

    def watch(self, is_watched: bool) -> None:
        """Nothing is worked out while nobody looks."""
        self.is_watched = is_watched
        if not is_watched:
            self.interrupted.emit()
        self._follow_session()

    def show_image(self, index: int) -> None:
        self.index, self.strokes, self.painted = index % self.image_count, None, None
        self.start_afresh()

    def show_drawing(self, strokes: NDArray[np.uint8]) -> None:
        self.strokes, self.painted = strokes.copy(), None
        self.start_afresh()

    def set_budget(self, budget: int) -> None:
        self.interrupted.emit()
        self.step_to(budget)

    def step_to(self, budget: int) -> None:
        """As `set_budget`, for a play."""
        self.budget, self.painted = min(max(budget, 0), self.most), None
        self._look()

    def paint(self, start: tuple[int, int], end: tuple[int, int], adding: bool) -> None:
        """Along a line between two pixels, each given as (x, y)."""
        if self.scene is None or (self.painted is None and not adding):
            return
        self.interrupted.emit()
        shape = self.scene.changed.shape
        canvas = np.zeros(shape, np.uint8) if self.painted is None else self.painted.astype("u1")
        cv2.line(canvas, start, end, (int(adding),), max(round(_BRUSH * len(canvas)), 1))
        self.painted = canvas > 0
        self._look()

    def start_afresh(self) -> None:
        """The model, the input or the choice of attack has changed."""
        self._subject = object()
        self.scene = self.seen_clean = self.seen_attacked = self.proved_flips = self.turning = None
        self.knows_turning = False
        self.interrupted.emit()
        self._look()

    def find_turning(self, then: Callable[[], None] = lambda: None) -> None:
        """Seek the budget at which the algorithm wins, unless that is known."""
        if self.scene is None or self._helpers is None or self.knows_turning:
            then()
            return
        subject, work = self._subject, partial(self._helpers[1].turning_budget, self.scene.job)

        def done(turning: int | None) -> None:
            if subject is self._subject:
                self.turning, self.knows_turning = turning, True
                self.changed.emit()
                then()

        self.session.model_worker.submit(work, done, self._failed, replaces="turning")

    def _take_model(self) -> None:
        """The input, the budget and any paint stay, so that two models meet the same attack."""
        loaded = self.session.loaded
        assert loaded is not None
        self._helpers = loaded, Stager(loaded.predictor), StageProver(loaded.predictor)
        self.index, self.budget = min(self.index, self.image_count - 1), min(self.budget, self.most)
        if self.painted is not None and len(self.painted) != loaded.model.geometry.input_px:
            self.painted = None
        self.start_afresh()

    def _follow_session(self) -> None:
        # A reading may itself close the shutter for a moment.
        if not self._measuring and self.is_lit != self._was_lit:
            self._was_lit, self._has_failed = self.is_lit, False
            self.seen_clean = self.seen_attacked = None
            self.interrupted.emit()
            self._publish()
        if self._is_due:
            self._look()
        self._measure()

    def _look(self) -> None:
        self._is_due, self._has_failed = True, False
        if self.is_watched and self._helpers is not None and not self.needs():
            self._is_due = False
            self._ask_model(*self._helpers[:2])
        (self.changed if self.scene is None else self.budget_changed).emit()

    def _ask_model(self, loaded: LoadedModel, stager: Stager) -> None:
        self._asked = number = self._asked + 1
        spec, subject, strokes, painted = (
            self._spec(loaded),
            self._subject,
            self.strokes,
            self.painted,
        )
        index, budget = self.index, self.budget

        def work() -> Scene:
            if strokes is None:
                assert loaded.test is not None
                image = loaded.test[index : index + 1]
            else:
                image = stager.drawn(strokes)
            choices = spec.choices(loaded.model, loaded.training)
            return stager.scene(Attack(images=image, budget=budget, **choices), painted)

        def done(scene: Scene) -> None:
            if subject is self._subject:
                self.scene, self._answered = scene, number
                self._publish()
                self._measure()
                if number == self._asked:
                    self._prove(scene)

        def failed(error: Exception) -> None:
            if subject is self._subject:
                self.scene = None
                self._failed(error)

        self.session.model_worker.submit(work, done, failed, replaces="stage")

    def _prove(self, scene: Scene) -> None:
        assert self._helpers is not None
        subject, prover = self._subject, self._helpers[2]

        def work() -> int:
            return prover.proved_flips(
                scene, self.proved_flips if subject is self._subject else None
            )

        def done(flips: int) -> None:
            if subject is self._subject:
                self.proved_flips = max(flips, self.proved_flips or flips)
                self.changed.emit()

        self.session.proof_worker.submit(work, done, replaces="proof")

    def _unmeasured(self) -> Inputs | None:
        """The next input for the bench, if it can take one."""
        if self.scene is None or self._has_failed or not (self.is_watched and self.is_lit):
            return None
        cases = (self.scene.clean, self.scene.attacked)
        return next((case.image for case in cases if case.measured is None), None)

    def _measure(self) -> None:
        """One at a time, so that the bench never works through budgets that are long past."""
        if self._measuring or self.scene is None or (image := self._unmeasured()) is None:
            return
        subject, model, clean = self._subject, self.scene.model, self.scene.clean.image

        def done(reading: Reading | None) -> None:
            self._measuring = False
            if reading is not None and subject is self._subject:
                flips = int(np.count_nonzero(image != clean))
                seen = Seen(image, flips, Light(reading.pattern, reading.powers))
                if flips:
                    self.seen_attacked = seen
                else:
                    self.seen_clean = seen
            self._publish()
            self._follow_session()

        def failed(error: Exception) -> None:
            self._measuring, self._has_failed = False, True
            self.seen_clean = self.seen_attacked = None
            self._failed(error)

        self._measuring = True
        self.session.command(lambda control: control.read(model, image), done, failed=failed)

    def _publish(self) -> None:
        """Give the scene the measurements that are of its very inputs."""
        if (scene := self.scene) is not None:
            if not scene.flips:
                self.seen_attacked = self.seen_clean
            lights = [
                seen.light if seen and np.array_equal(seen.image, case.image) else None
                for seen, case in (
                    (self.seen_clean, scene.clean),
                    (self.seen_attacked, scene.attacked),
                )
            ]
            self.scene = scene.measured_on(self.session.place, *lights)
        self.changed.emit()

    def _failed(self, error: Exception) -> None:
        self.interrupted.emit()
        self._publish()
        self.session.report(error)

"""One image attacked in the model, quickly enough to follow a slider."""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.attacker import Attacker
from labctl.attacks.certificates.claims import why_not_covered
from labctl.attacks.certificates.prover import Prover
from labctl.attacks.control import random_control
from labctl.attacks.job import Attack
from labctl.attacks.reach import ends_within
from labctl.attacks.scene import Case, Light, Scene, attack_wins
from labctl.data import LabelledImages
from labctl.data.drawings import drawing_as_image
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.models.prediction import Predictor
from labctl.runs import RunContext

# What the slider can wait for a proof that the quick bound does not give.
_PROOF_S = 0.3
# A play takes so many steps to the turn of the answer. Beyond it, each adds this share.
_PLAY_STEPS, _GROWTH = 20, 0.1


def most_pixels(model: Classifier) -> int:
    """The largest useful budget. Only the pixels on one side of a gradient are worth flipping."""
    pixels = model.geometry.input_px**2
    return pixels // 2 if model.input_mode == "binary" else pixels


def next_budget(budget: int, turning: int | None, most: int) -> int:
    """The step of a play that follows `budget`. Even steps land on `turning`, if there is one."""
    end = most if turning is None else turning
    if budget < end:
        return min(budget + -(-end // _PLAY_STEPS), end)
    return min(budget + max(round(_GROWTH * budget), 1), most)


class Stager:
    """It keeps what an attack has prepared, for as long as only the image or budget changes."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._choices: object = None
        self._kept: dict[Hashable, Any] = {}
        self._clean: Case | None = None

    def drawn(self, strokes: NDArray[np.uint8]) -> LabelledImages:
        """A drawing, labelled as the model reads it."""
        model = self._predictor.model
        image = replace(drawing_as_image(strokes), labels=model.labels)
        return replace(image, classes=self._predictor.powers(model.inputs(image)).argmax(1))

    def scene(self, job: Attack, painted: NDArray[np.bool_] | None = None) -> Scene:
        """Of the job's one image. `painted` pixels change in the place of the attack's own."""
        images = self._attacked(job) if painted is None else _painted(job, painted)
        powers = self._predictor.powers(images)

        def case(place: int) -> Case:
            return Case(images[place], Light(self._predictor.pattern(images[place]), powers[place]))

        if self._clean is None or not np.array_equal(self._clean.image, images[0]):
            self._clean = case(0)
        return Scene(job, self._clean, case(1), int(powers[2].argmax()), painted is not None)

    def turning_budget(self, job: Attack) -> int | None:
        """One at which the attack wins in the model, and with a pixel fewer does not.

        It is None if the attack wins at no budget that was tried, up to `most_pixels`.
        """

        def wins(budget: int) -> bool:
            images = self._attacked(replace(job, budget=budget))
            return attack_wins(job, int(self._predictor.powers(images[1:2]).argmax()))

        low, high, most = -1, 0, most_pixels(job.model)
        while not wins(high):
            if high == most:
                return None
            low, high = high, min(max(2 * high, 1), most)
        while high - low > 1:
            middle = (low + high) // 2
            low, high = (low, middle) if wins(middle) else (middle, high)
        return high

    def _attacked(self, job: Attack) -> Inputs:
        """The clean image, the attacked one and the random control."""
        mask = None if job.mask is None else job.mask.tobytes()
        choices = (job.method, job.target, job.erase, job.seed, job.training, mask)
        if choices != self._choices:
            self._choices, self._kept = choices, {}
        attacker = Attacker(job, self._predictor, RunContext(), kept=self._kept)
        made = attacker.attack(job.budget)
        return np.array([attacker.clean[0], made.images[0], made.control[0]])


class StageProver:
    """Proofs for the stage's image. It can work on another thread than the `Stager`."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._provers: dict[bool, Prover] = {}

    def proved_flips(self, scene: Scene, known: int | None = None) -> int:
        """The most flips with which, provably, no attack fools the model. It is −1 with no proof.

        `known` is the last answer for this image and these limits.
        """
        job, clean = scene.job, scene.clean.image[None]
        if why_not_covered(job.model) or scene.clean.predicted.answer != scene.true_class:
            return -1
        if job.erase not in self._provers:
            self._provers[job.erase] = Prover(self._predictor, job.erase, RunContext())
        prover = self._provers[job.erase]
        cases = prover.cases(clean, job.images.classes[:1], job.allowed_in(clean))
        if known is None:
            known = int(prover.certified_flips(cases)[0])
        if scene.flips <= known or scene.attacked.predicted.answer != scene.true_class:
            return known
        found = prover.bracket(cases, scene.flips, [scene.attacked.image[None]], _PROOF_S)
        return scene.flips if found.certified[0] else known


def _painted(job: Attack, painted: NDArray[np.bool_]) -> Inputs:
    """As `Stager._attacked`. A hand has the attack's limits, and moves a pixel as far as it may."""
    clean = job.model.inputs(job.images[:1])
    allowed, ends = job.allowed_in(clean), ends_within(job.model, clean, job.move)
    up, down = (np.abs(end.astype(int) - clean) for end in reversed(ends))
    attacked = np.where(painted & allowed, np.where(up >= down, ends[1], ends[0]), clean)
    control = random_control(clean, attacked, allowed, ends, np.random.default_rng(job.seed))
    return np.array([clean[0], attacked[0], control[0]])

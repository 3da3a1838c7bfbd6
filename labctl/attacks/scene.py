"""One input, clean and attacked, with the light that each gives: what the stage shows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.attacker import Shown
from labctl.attacks.job import Attack
from labctl.attacks.reach import move_in_words
from labctl.measurement.classification import Example, Measured, Predicted
from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.runs import Record


@dataclass(frozen=True, eq=False)
class Light:
    """The pattern in each cell of the model's view, and a figure for each label."""

    pattern: NDArray[Any]
    powers: NDArray[Any]

    @property
    def answer(self) -> int:
        """An index into the labels."""
        return int(self.powers.argmax())


@dataclass(frozen=True, eq=False)
class Case:
    """An input, with its light in the model and, once that has been measured, on a bench."""

    image: Inputs
    predicted: Light
    measured: Light | None = None


@dataclass(frozen=True, eq=False)
class Scene:
    """The window, a saved figure and an animation are all drawn from this."""

    # It has the one image, the model and the attack's choices.
    job: Attack
    clean: Case
    attacked: Case
    # The model's answer if as many pixels change at random.
    control_answer: int
    is_painted: bool = False
    # Such as "simulated bench", once any light has been measured.
    bench: str = ""

    @property
    def model(self) -> Classifier:
        """The classifier under attack."""
        return self.job.model

    @property
    def true_class(self) -> int:
        """A drawing has no label, so what the model reads in it stands for one."""
        return int(self.job.images.classes[0])

    @property
    def is_drawing(self) -> bool:
        """Whether the input comes from no data set."""
        return not self.job.images.split

    @property
    def changed(self) -> NDArray[np.bool_]:
        """The pixels that the attack has changed."""
        return self.clean.image != self.attacked.image

    @property
    def flips(self) -> int:
        """How many pixels the attack has changed."""
        return int(np.count_nonzero(self.changed))

    @property
    def change(self) -> str:
        """Such as "12 flipped pixels", or "900 pixels moved by up to 0.2 rad"."""
        pixels, mode = "pixel" if self.flips == 1 else "pixels", self.model.input_mode
        if mode == "binary":
            return f"{self.flips} flipped {pixels}"
        return f"{self.flips} {pixels} moved by up to {move_in_words(self.job.move, mode)}"

    def is_won_by(self, light: Light) -> bool:
        """Whether that is an answer that the attack wants."""
        return attack_wins(self.job, light.answer)

    def measured_on(self, bench: str, clean: Light | None, attacked: Light | None) -> Self:
        """A copy with that bench's light."""
        return replace(
            self,
            clean=replace(self.clean, measured=clean),
            attacked=replace(self.attacked, measured=attacked),
            bench=bench,
        )


def attack_wins(job: Attack, answer: int) -> bool:
    """Whether that answer to the first image is wrong, and is the target if there is one."""
    return answer != job.images.classes[0] and job.target_class in (None, answer)


def first_scene(record: Record, job: Attack) -> Scene:
    """The first image of a recorded attack, with the very light that the run measured."""

    def first(kind: Any) -> dict[str, dict[str, Any]]:
        return {row["condition"]: row for row in record.rows(kind) if not row.get("index")}

    shown, predicted, examples, measured = map(first, (Shown, Predicted, Example, Measured))

    def case(condition: str) -> Case:
        levels, row = shown[condition]["images"][0], measured.get(condition)
        return Case(
            levels > 0 if job.model.input_mode == "binary" else levels,
            Light(examples[condition]["pattern"], predicted[condition]["powers"][0]),
            Light(row["pattern"], row["powers"]) if row else None,
        )

    control_answer = int(predicted["random control"]["powers"][0].argmax())
    bench = f"{record.header['nature']} bench" if measured else ""
    one = replace(job, images=job.images[:1])
    return Scene(one, case("clean"), case("attacked"), control_answer, bench=bench)

"""How a set of images was classified."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from labctl.core.notebooks import DrawsItself

# A result that guessing would reach more often than this is not told from it.
_LUCK = 0.01


@dataclass(frozen=True, eq=False)
class Scores(DrawsItself):
    """How a set of images was classified. Slicing it gives the scores of those images.

    `classes` (image,) holds each image's true index into the labels. `powers` (image, label) is as
    `Classifier.per_label` makes it.
    """

    classes: NDArray[np.int64]
    powers: NDArray[np.float64]

    @property
    def answers(self) -> NDArray[np.int64]:
        """(image,): the index of the label with the most power."""
        return self.powers.argmax(axis=1)

    @property
    def right(self) -> NDArray[np.bool_]:
        """(image,): whether the answer is the true class."""
        return self.answers == self.classes

    @property
    def accuracy(self) -> float:
        """The share of right answers, from 0 to 1."""
        return float(np.mean(self.right))

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95 % interval for the accuracy."""
        # Imported here, because scipy.stats is slow to import and training does not need it.
        from scipy.stats import binomtest

        test = binomtest(int(self.right.sum()), len(self.classes))
        low, high = test.proportion_ci(method="wilson")
        return float(low), float(high)

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts, with a row for each true class and a column for each answer."""
        count = self.powers.shape[1]
        pairs = self.classes * count + self.answers
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

    def chance_warnings(self, where: str) -> list[str]:
        """A warning if the answers are right no more often than guesses would be.

        `where` begins its sentence, as in "On the bench". There is none for so few images that even
        a good score could be luck.
        """
        counts, images = self.confusion, len(self.classes)
        chance = 1 / len(counts)
        if np.count_nonzero(counts.sum(1)) > 1:  # Favouring a common label is guessing too.
            chance = max(chance, counts.sum(0) @ counts.sum(1) / images**2)
        good = round(images * (3 + chance) / 4)
        as_right, as_good = special.bdtrc([self.right.sum() - 1, good - 1], images, chance)
        if as_right < _LUCK or as_good > _LUCK:
            return []
        return [
            f"{where}, {self.accuracy:.1%} of {images} images are right. That is no better than "
            f"chance, which gives {chance:.1%}."
        ]

    def __getitem__(self, chosen: slice | NDArray[np.int64]) -> "Scores":
        return Scores(self.classes[chosen], self.powers[chosen])

    def __repr__(self) -> str:
        return f"<Scores: {self.right.sum()} of {len(self.classes)} images right>"

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps: the accuracy, the number of images and the confusion."""
        return {"accuracy": self.accuracy, "images": len(self.classes), "confusion": self.confusion}


@dataclass(frozen=True)
class Comparison(DrawsItself):
    """One set of images, in the model and on the bench."""

    model: Scores
    bench: Scores | None
    labels: tuple[str, ...] = ()

    def __repr__(self) -> str:
        on_bench = f", and {self.bench.accuracy:.1%} on the bench" if self.bench else ""
        return (
            f"<Comparison of {len(self.model.classes)} images: "
            f"{self.model.accuracy:.1%} right in the model{on_bench}>"
        )

    @property
    def measured(self) -> Scores:
        """The bench's scores if there was a bench, and otherwise the model's."""
        return self.bench or self.model

    @property
    def accuracy(self) -> float:
        """The share of right answers, from 0 to 1: on the bench, or else in the model."""
        return self.measured.accuracy

    def chance_warnings(self) -> list[str]:
        """A warning, with what to check, if the model or the bench is no better than chance."""
        if warnings := self.model.chance_warnings("In the model"):
            return [f"{warnings[0]} Check that the images are like those that it was trained on."]
        warnings = self.bench.chance_warnings("On the bench") if self.bench else []
        return [f"{one} Check the bench's calibration and its alignment." for one in warnings]

    def __getitem__(self, chosen: slice | NDArray[np.int64]) -> "Comparison":
        return Comparison(self.model[chosen], self.bench and self.bench[chosen], self.labels)

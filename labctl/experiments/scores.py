"""How a set of images was classified."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Scores:
    classes: NDArray[np.int64]
    # (image, detector)
    powers: NDArray[np.float64]

    @property
    def answers(self) -> NDArray[np.int64]:
        return self.powers.argmax(axis=1)

    @property
    def accuracy(self) -> float:
        return float(np.mean(self.answers == self.classes))

    @property
    def confusion(self) -> NDArray[np.int64]:
        """Counts, with a row for each true class and a column for each answer."""
        count = self.powers.shape[1]
        pairs = self.classes * count + self.answers
        return np.bincount(pairs, minlength=count**2).reshape(count, count)

    def __getitem__(self, chosen: slice) -> "Scores":
        return Scores(self.classes[chosen], self.powers[chosen])

    def summary(self) -> dict[str, Any]:
        return {"accuracy": self.accuracy, "images": len(self.classes), "confusion": self.confusion}


@dataclass(frozen=True)
class Comparison:
    """One set of images, in the model and on the bench."""

    model: Scores
    bench: Scores | None

    @property
    def accuracy(self) -> float:
        """The bench's if there was one."""
        return (self.bench or self.model).accuracy

    def __getitem__(self, chosen: slice) -> "Comparison":
        return Comparison(self.model[chosen], self.bench and self.bench[chosen])

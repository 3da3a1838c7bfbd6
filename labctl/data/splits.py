"""Keeping images back for validation, with every class in about its share."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.integrity import digest
from labctl.data import Dataset, LabelledImages

_VALIDATION_SHARE = 0.1
# Among shuffled images, a class's count strays this far less than once in ten thousand times.
_CHANCE_SIGMAS = 4.0


@dataclass(frozen=True, eq=False)
class Splits:
    """An ensemble's three sets of images.

    Members learn from `training`. Their choice and their weights come from `validation`. The
    `test` images are only reported on.
    """

    training: LabelledImages
    validation: LabelledImages
    test: LabelledImages

    @classmethod
    def of(cls, dataset: Dataset) -> Self:
        """Keep the last tenth of the training images for validation, as the paper does.

        If that tenth is not a fair sample, as in data sorted by class, it is made of the last
        images of each class instead.
        """
        images = dataset.training
        if len(images) < 10:
            raise InputError(f"An ensemble needs at least 10 training images, not {len(images)}.")
        held = held_back(images.classes[::-1], _looks_shuffled(images.classes))[::-1]
        return cls(images[np.flatnonzero(~held)], images[np.flatnonzero(held)], dataset.test)

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the classes."""
        return self.training.labels

    @property
    def identity(self) -> str:
        """A digest of all three sets, which changes with any image, class or order."""
        parts = (self.training, self.validation, self.test)
        return digest(*(array for part in parts for array in (part.pixels, part.classes)))

    def summary(self) -> dict[str, Any]:
        """The source, the labels and the size of each set, as a record stores them."""
        counts = {name: len(getattr(self, name)) for name in ("training", "validation", "test")}
        return {"source": self.training.source, "labels": self.labels, **counts}


def splits_as_stored(dataset: Dataset, identity: str | None) -> Splits:
    """A stored ensemble's splits. Some were made on the last tenth although it was unfair."""
    images, held = dataset.training, math.ceil(_VALIDATION_SHARE * len(dataset.training))
    last_tenth = Splits(images[:-held], images[-held:], dataset.test)
    return last_tenth if last_tenth.identity == identity else Splits.of(dataset)


def held_back(classes: NDArray[np.int64], shuffled: bool = True) -> NDArray[np.bool_]:
    """Which images are for validation: a tenth, or one of each class if that is more.

    A class with a single image keeps it for training.
    """
    count, sizes = math.ceil(_VALIDATION_SHARE * len(classes)), np.bincount(classes)
    held, spare = np.zeros(len(classes), bool), sizes[classes] > 1
    if not spare.any():
        return np.arange(len(classes)) < count
    count = max(min(count, int(spare.sum()) // 2), int((sizes > 1).sum()))
    held[spare] = fair_choice(classes[spare], count, shuffled)
    return held


def fair_choice(classes: NDArray[np.int64], count: int, shuffled: bool = True) -> NDArray[np.bool_]:
    """Which `count` images to take: the first ones, or else the first of each class in its share.

    The first ones serve if they hold some of every class but not all of it, and if each class's
    count is within one image of its share or, for `shuffled` images, within chance.
    """
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    count = min(count, len(classes))
    found, shares = np.bincount(classes[:count], minlength=len(sizes)), sizes / len(classes)
    slack = 1 + shuffled * _CHANCE_SIGMAS * np.sqrt(count * shares * (1 - shares))
    places = np.arange(len(classes))
    if not ((found > 0) & (found < sizes) & (np.abs(found - count * shares) <= slack)).all():
        places = np.argsort(_turns(classes) / sizes[classes], kind="stable").argsort()
    return places < count


def _looks_shuffled(classes: NDArray[np.int64]) -> bool:
    """Neither in long runs of one class, nor dealt out in turn, as sorted data are on loading."""
    changes_by_chance = len(classes) - (np.bincount(classes) ** 2).sum() / len(classes)
    in_runs = np.count_nonzero(np.diff(classes)) < changes_by_chance / 2
    return not (in_runs or (np.diff(_turns(classes)) >= 0).all())


def _turns(classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each image, how many of its class come before it."""
    order = np.argsort(classes, kind="stable")
    return order.argsort() - np.searchsorted(classes[order], classes)

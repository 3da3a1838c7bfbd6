"""Keeping images back for validation, with every class in about its share."""

import math
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.integrity import digest
from labctl.data import Dataset, LabelledImages
from labctl.data.hashes import Hashes
from labctl.data.sampling import fair_choice, looks_shuffled
from labctl.data.seen import Seen

_VALIDATION_SHARE = 0.1


@dataclass(frozen=True, eq=False)
class Splits:
    """An ensemble's three sets of images.

    Members learn from `training`. Their choice and their weights come from `validation`. The
    `test` images are only reported on.
    """

    training: LabelledImages
    validation: LabelledImages
    test: LabelledImages
    # What the ensemble had seen before, if it is a stored one.
    earlier: Seen = field(default_factory=Seen)

    @classmethod
    def of(cls, dataset: Dataset, seen: Seen | None = None) -> Self:
        """Keep the last tenth of the training images for validation, as the paper does.

        If that tenth is not a fair sample, as in data sorted by class, it is made of the last
        images of each class instead. A set's own validation images serve if it has some. No image
        is in two of the three. `seen` is a stored ensemble's, whose images keep their sides.
        """
        dataset, seen = dataset.apart(), seen or Seen()
        images = dataset.training
        classes, hashes = images.classes, images.hashes
        if len(images) < 10:
            raise InputError(f"An ensemble needs at least 10 training images, not {len(images)}.")
        if images.for_validation is not None and images.for_validation.any():
            held = _sets_own(images.for_validation, hashes)
        else:
            held = _held_back_with_copies(classes[::-1], hashes[::-1], looks_shuffled(classes))[
                ::-1
            ]
        held = np.where(np.isin(hashes, seen.used), np.isin(hashes, seen.held_back), held)
        validation, training = _parted(images, held)
        return cls(training, validation, dataset.test, seen)

    @property
    def seen(self) -> Seen:
        """What an ensemble has seen once it is made from these images."""
        return self.earlier.adding(self.training.hashes, self.validation.hashes)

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


def splits_as_stored(dataset: Dataset, identity: str) -> Splits | None:
    """The splits with that identity, of those that labctl 0.1 could have made of these images."""
    images, classes = dataset.training, dataset.training.classes
    last_tenth = np.arange(len(images))[::-1] < math.ceil(_VALIDATION_SHARE * len(images))
    for held in (last_tenth, held_back(classes[::-1], looks_shuffled(classes))[::-1]):
        splits = Splits(images[np.flatnonzero(~held)], images[np.flatnonzero(held)], dataset.test)
        if splits.identity == identity:
            return splits
    return None


def split_for_validation(
    images: LabelledImages, seed: int, seen: Seen | None = None
) -> tuple[LabelledImages, LabelledImages]:
    """Those kept back, and those to train on, both shuffled.

    An image that a model has `seen` stays on the side where it was, whatever the seed. Only if it
    has learned from them all are some of those kept back, and they then give no fair figure.
    """
    seen, order = seen or Seen(), shuffled_order(len(images), seed)
    hashes, images = images.hashes[order], images[order]
    held, new = np.isin(hashes, seen.held_back), ~np.isin(hashes, seen.used)
    if images.for_validation is not None and images.for_validation.any():
        held[new] = _sets_own(images.for_validation, hashes)[new]
    else:
        held[new] = _held_back_with_copies(images.classes[new], hashes[new])
    if not held.any():
        held = _held_back_with_copies(images.classes, hashes)
    return _parted(images, held)


def shuffled_order(count: int, seed: int) -> NDArray[np.int64]:
    """The order in which a training takes its images."""
    return np.random.default_rng([seed, 1]).permutation(count)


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


def _held_back_with_copies(
    classes: NDArray[np.int64], hashes: Hashes, shuffled: bool = True
) -> NDArray[np.bool_]:
    """As `held_back`, but all copies of an image are on the side of the first."""
    if not len(classes):
        return np.zeros(0, bool)
    firsts = np.sort(np.unique(hashes, return_index=True)[1])
    return np.isin(hashes, hashes[firsts[held_back(classes[firsts], shuffled)]])


def _sets_own(marks: NDArray[np.bool_], hashes: Hashes) -> NDArray[np.bool_]:
    """The set's own validation images, less any that it has for training too."""
    return marks & ~np.isin(hashes, hashes[~marks])


def _parted(
    images: LabelledImages, held: NDArray[np.bool_]
) -> tuple[LabelledImages, LabelledImages]:
    if held.all() or not held.any():
        raise InputError(
            "There are too few different images to train on some and validate on others."
        )
    return images[np.flatnonzero(held)], images[np.flatnonzero(~held)]

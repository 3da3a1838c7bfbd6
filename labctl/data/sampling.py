"""Taking a few images, with every class in about its share."""

import numpy as np
from numpy.typing import NDArray

# Among shuffled images, a class's count strays this far less than once in ten thousand times.
_CHANCE_SIGMAS = 4.0
# A class that is missing from the first images is put down to chance if that is at least so likely.
_LEAST_CHANCE = 0.001
# The order of fewer images than this does not tell whether they were shuffled.
_FEWEST_TO_TELL = 50


def fair_sample(classes: NDArray[np.int64], count: int) -> NDArray[np.int64]:
    """The places of the first `count` images or, if those are skewed, of the first of each class.

    Chance may explain some of the skew, but only in a set that looks shuffled.
    """
    _, classes, sizes = np.unique(classes, return_inverse=True, return_counts=True)
    count, shares = min(count, len(classes)), sizes / len(classes)
    found = np.bincount(classes[:count], minlength=len(sizes))
    if len(classes) >= _FEWEST_TO_TELL and looks_shuffled(classes):
        slack = 1 + _CHANCE_SIGMAS * np.sqrt(count * shares * (1 - shares))
        missing = (found == 0) & ((1 - shares) ** count < _LEAST_CHANCE)
    else:
        slack, missing = np.ones(len(sizes)), np.False_
    if (np.abs(found - count * shares) < slack).all() and not missing.any():
        return np.arange(count)
    return np.sort(np.argsort(turns(classes) / sizes[classes], kind="stable")[:count])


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
        places = np.argsort(turns(classes) / sizes[classes], kind="stable").argsort()
    return places < count


def looks_shuffled(classes: NDArray[np.int64]) -> bool:
    """Neither in long runs of one class, nor dealt out in turn, as sorted data are on loading."""
    changes_by_chance = len(classes) - (np.bincount(classes) ** 2).sum() / len(classes)
    in_runs = np.count_nonzero(np.diff(classes)) < changes_by_chance / 2
    return not (in_runs or (np.diff(turns(classes)) >= 0).all())


def turns(classes: NDArray[np.int64]) -> NDArray[np.int64]:
    """For each image, how many of its class come before it."""
    order = np.argsort(classes, kind="stable")
    return order.argsort() - np.searchsorted(classes[order], classes)

"""Knowing an image by its content, whatever its file is called and wherever it lies."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

# One for each image. Stored models hold them, so the way they are made must never change.
Hashes = NDArray[np.uint64]
NO_HASHES: Hashes = np.zeros(0, np.uint64)

_TEST_EVERY = 5


def hashes_of(images: Iterable[NDArray[Any]]) -> Hashes:
    """Eight bytes for each image's pixels."""
    each = (hashlib.blake2b(image.tobytes(), digest_size=8).digest() for image in images)
    return np.frombuffer(b"".join(each), "<u8")


def for_test_by_content(hashes: Hashes, labels: NDArray[Any]) -> NDArray[np.bool_]:
    """Which are test images: about a fifth, each by its own hash, so that other files do not count.

    Only a class so small that it would be missing from one side gives that side its nearest image.
    """
    for_test = hashes < np.uint64(2**64 // _TEST_EVERY)
    for label in np.unique(labels):
        own, sides = hashes[labels == label], for_test[labels == label]
        if own.min() == own.max():
            # Copies of one picture can be looked at. Their test image never counts in a figure.
            for_test[labels == label] = np.arange(len(own)) == max(len(own) - 1, 1)
        elif sides.all():
            for_test[hashes == own.max()] = False
        elif not sides.any():
            for_test[hashes == own.min()] = True
    return for_test


def for_test_by_name(labels: NDArray[np.str_]) -> NDArray[np.bool_]:
    """How labctl 0.1 split class folders: every fifth of a class, in the order of their names."""
    starts = {label: np.argmax(labels == label) for label in set(labels)}
    position = np.arange(len(labels)) - [starts[label] for label in labels]
    return position % _TEST_EVERY == _TEST_EVERY - 1

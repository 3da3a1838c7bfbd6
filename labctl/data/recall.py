"""Finding out which images went into a model or an ensemble that labctl 0.1 stored.

Those files hold one digest of all their images. If data match it, the split that was made then is
made again.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from labctl.core.errors import InputError, LabctlError
from labctl.data.hashes import for_test_by_name
from labctl.data.images import ImageSource, LabelledImages
from labctl.data.named import NAMED, needs_fetching
from labctl.data.seen import Seen
from labctl.data.splits import held_back, shuffled_order, splits_as_stored


def recalled(history: Mapping[str, Any], at_hand: ImageSource) -> Seen:
    """From the data `at_hand`, or else from its own. It is empty if neither matches.

    Raises InputError if that would leave it unknown which of the images at hand may test it.
    """
    data = history.get("data", {})
    if "identity" not in data:
        return Seen()
    if seen := _in_source(history, at_hand):
        return seen
    source, own = data.get("source"), None
    if source == at_hand.origin:
        own = at_hand
    elif not needs_fetching(source):
        with suppress(LabctlError, OSError):
            own = ImageSource.read(source, at_hand.labels, at_hand.size_px)
        if own and (seen := _in_source(history, own)):
            return seen
    was_split = own.has_own_split if own else _names_a_split_set(source)
    if not (was_split or at_hand.has_own_split):
        raise InputError(
            f"This model is from labctl 0.1, and {source} no longer holds just the images that it "
            "was trained with, so labctl cannot tell which ones it has learned. Give --data that "
            "folder as it was, or a folder with `train` and `test` whose test images it has never "
            "seen. Or train a new model, which will know its images."
        )
    return Seen()


def recalled_from_training(history: Mapping[str, Any], images: LabelledImages) -> Seen | None:
    """If these are just the images that a model's training was given."""
    if images.summary()["identity"] != history.get("data", {}).get("identity"):
        return None
    order = shuffled_order(len(images), history.get("settings", {}).get("seed", 0))
    held = held_back(images.classes[order])
    return Seen().adding(images.hashes[order[~held]], images.hashes[order[held]])


def _in_source(history: Mapping[str, Any], source: ImageSource) -> Seen | None:
    by_name = None if source.has_own_split else for_test_by_name(source.parts.training.labels)
    try:
        dataset = source.dataset(by_name)
    except InputError:
        return None
    if "validation" not in history["data"]:
        seen = recalled_from_training(history, dataset.training)
    elif splits := splits_as_stored(dataset, history["data"]["identity"]):
        seen = splits.seen
    else:
        return None
    if seen is None or by_name is None:
        return seen
    return replace(seen, kept_for_test=np.unique(dataset.test.hashes))


def _names_a_split_set(source: str | None) -> bool:
    return source is None or source in NAMED or Path(source).name.endswith((".npz", ".tar.gz"))

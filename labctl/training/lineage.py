"""What a model that comes from a user's own training knows of its past."""

from dataclasses import replace
from typing import Any

import numpy as np

from labctl.core.text import now_text
from labctl.data import LabelledImages
from labctl.data.hashes import NO_HASHES, Hashes
from labctl.data.input_checks import looks_of
from labctl.data.seen import Seen
from labctl.models.model import Model


class Lineage:
    """It begins with the model that a network was made from."""

    def __init__(self, start: Model) -> None:
        self._start, self._seen = start, start.seen
        self._images: LabelledImages | None = None
        self.learned: Hashes = NO_HASHES
        self.was_on_a_bench = False

    def note(self, images: LabelledImages) -> None:
        """The network may learn from any images that it is given, except test images."""
        if images.split == "test":
            return
        self._seen = self._seen or self._start.seen_with(images)
        self.learned = np.union1d(self.learned, images.hashes)
        # The most images at once stand for the data set, from which commands take test images.
        if images.labels == self._start.labels and len(images) > len(self._images or ()):
            self._images = images

    def descendant(self, **changes: Any) -> Model:
        """How well the first model did no longer holds, but what it learned from does."""
        before, seen = self._start.history, self._seen
        history: dict[str, Any] = {
            key: before[key] for key in ("data", "settings") if key in before
        }
        source = history.get("data", {}).get("source", "")
        if (images := self._images) is not None and images.source != source:
            history["data"] = images.summary() | {"looks": looks_of(images)}
        if "trained" in before:
            history["started_from"] = before["trained"]
        if (path := self._start.calibration.path) is not None:
            history["calibration_file"] = str(path)
        by = "OpticalNetwork, with light" if self.was_on_a_bench else "OpticalNetwork"
        history |= {"trained": now_text(), "trained_by": by}
        if len(self.learned):
            seen = (seen or Seen()).adding(self.learned)
        return replace(self._start, history=history, seen=seen, path=None, name="", **changes)

"""What a model and an ensemble know of the images that they were trained with."""

import warnings
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Any

from labctl.data import Dataset, LabelledImages
from labctl.data.images import ImageSource
from labctl.data.recall import recalled, recalled_from_training
from labctl.data.seen import Seen


class KnowsItsImages(ABC):
    """A model or an ensemble. No image that it has `seen` is ever used to test it."""

    labels: tuple[str, ...]
    history: dict[str, Any]
    # None if labctl 0.1 stored it, until its data have been read.
    seen: Seen | None

    @property
    @abstractmethod
    def input_px(self) -> int:
        """The side of the images that it is shown."""

    def dataset(self, path: Path | str | None = None) -> Dataset:
        """The images with the model's labels; by default, from the data that it was trained on.

        Test images that it was trained with are left out, and `test.left_out` counts them.
        """
        return self.dataset_in(self._read(path or self.history.get("data", {}).get("source")))

    def dataset_in(self, source: ImageSource) -> Dataset:
        """The same, from data that have been read."""
        return source.dataset_for(self.seen or self._keep(recalled(self.history, source)))

    def seen_with(self, images: LabelledImages) -> Seen:
        """`seen`. If labctl 0.1 stored the model, that is worked out with these images' help."""
        # Images that a script has made may come from no file.
        if self.seen is None and not images.source:
            self._keep(recalled_from_training(self.history, images) or Seen())
        return self.seen_in(images.source)

    def seen_in(self, path: Path | str | None) -> Seen:
        """As `seen_with`, for the images of these data."""
        if self.seen is not None:
            return self.seen
        if "identity" not in self.history.get("data", {}):
            return Seen()
        return self._keep(recalled(self.history, self._read(path)))

    def fair_test(self, images: LabelledImages) -> LabelledImages:
        """Test images less those that it was trained with, of which a script is warned.

        Images of any other split are left as they are, since whoever gives those means them.
        """
        if images.split != "test":
            return images
        unseen = images.without(self.seen_with(images).used)
        if unseen is not images:
            warnings.warn(unseen.left_out_remarks()[0], stacklevel=4)
        return unseen

    def _read(self, path: Path | str | None) -> ImageSource:
        return ImageSource.read(path, self.labels, self.input_px)

    def _keep(self, seen: Seen) -> Seen:
        # What it has seen is a fact that was only unknown, so even a frozen model may note it.
        if len(seen.learned):
            object.__setattr__(self, "seen", seen)
        return seen

"""Labelled images, and their encoding for SLM0."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.core import integrity
from labctl.core.errors import InputError
from labctl.data.named import data_name, fetch
from labctl.data.sources import Split, read_splits

SAMPLE = Path(__file__).with_name("mnist_sample.npz")


@dataclass(frozen=True, eq=False)
class LabelledImages:
    """Images (image, y, x) of brightness 0 to 255, with their classes. It can be sliced."""

    pixels: NDArray[np.uint8]
    # Each image's index into `labels`.
    classes: NDArray[np.int64]
    labels: tuple[str, ...]
    # Where they came from: a path, a name, or None for the MNIST sample; and "training" or "test".
    source: str | None = None
    split: str = ""
    # If given, the resized images are dark outside it.
    window: NDArray[np.bool_] | None = None

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: slice | NDArray[np.int64]) -> Self:
        return replace(self, pixels=self.pixels[chosen], classes=self.classes[chosen])

    def binary(self, size_px: int) -> NDArray[np.bool_]:
        """As the paper does: resized bilinearly, and bright where above half of white."""
        result = np.empty((len(self), size_px, size_px), bool)
        for bright, image in zip(result, self.pixels, strict=True):
            np.greater(cv2.resize(image.astype(np.float32), (size_px, size_px)), 127.5, out=bright)
        return result if self.window is None else result & self.window

    def grey(self, size_px: int) -> NDArray[np.uint8]:
        """Resized bilinearly."""
        result = np.empty((len(self), size_px, size_px), np.uint8)
        for resized, image in zip(result, self.pixels, strict=True):
            resized[:] = cv2.resize(image, (size_px, size_px))
        return result if self.window is None else result * self.window

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps: their source, labels, number and a digest."""
        return {
            "source": self.source,
            "split": self.split,
            "labels": self.labels,
            "images": len(self),
            "identity": integrity.digest(self.pixels, self.classes),
        }


@dataclass(frozen=True)
class Dataset:
    """The training images and the test images of one data set, with the same labels."""

    training: LabelledImages
    test: LabelledImages


def load_dataset(
    path: Path | str | None, labels: Sequence[str | int], size_px: int = 100
) -> Dataset:
    """The images with these labels, from a path or a name such as "mnist"; or from the sample.

    Image files, whose sizes may differ, are brought to `size_px` as they are read.
    """
    wanted = label_names(labels)
    source = "the MNIST sample" if path is None else str(path)
    named = data_name(path) if path else None
    training, test = read_splits(fetch(named) if named else Path(path or SAMPLE), size_px)
    known = sorted({*training[1].tolist(), *test[1].tolist()}, key=lambda name: (len(name), name))
    if unknown := [label for label in wanted if label not in known]:
        listed = ", ".join(known[:30]) + (", …" if len(known) > 30 else "")
        raise InputError(f"There is no label '{unknown[0]}' in {source}. Its labels are {listed}.")
    origin = None if path is None else named or str(Path(path).absolute())
    splits = ((training, "training"), (test, "test"))
    return Dataset(
        *(replace(_select(s, wanted, source, name), source=origin) for s, name in splits)
    )


def label_names(labels: Sequence[str | int]) -> tuple[str, ...]:
    """Labels as text. Raises InputError unless they are two or more, and all different."""
    wanted = tuple(unicodedata.normalize("NFC", str(label).strip()) for label in labels)
    if len(wanted) < 2 or "" in wanted or len(set(wanted)) < len(wanted):
        raise InputError(
            f"Give two or more different labels, such as 1,2,7, not '{','.join(wanted)}'."
        )
    return wanted


def _select(split: Split, wanted: tuple[str, ...], source: str, name: str) -> LabelledImages:
    images, labels = split
    matches = labels[:, None] == np.array(wanted)
    if not matches.any(axis=0).all():
        absent = wanted[int(matches.any(axis=0).argmin())]
        raise InputError(f"{source} has no {name} images with the label '{absent}'.")
    chosen = np.flatnonzero(matches.any(axis=1))
    classes = matches[chosen].argmax(axis=1)
    if np.count_nonzero(np.diff(classes)) < len(wanted):
        # Sorted by class. Deal them out in turn, so that the first few are a fair sample.
        turn = matches[chosen].cumsum(axis=0)[np.arange(len(chosen)), classes]
        order = np.argsort(turn, kind="stable")
        chosen, classes = chosen[order], classes[order]
    return LabelledImages(images[chosen], classes, wanted, split=name)

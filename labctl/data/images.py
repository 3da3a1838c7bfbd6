"""Labelled images, and their encoding for SLM0."""

import io
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.core import files, integrity
from labctl.core.errors import InputError
from labctl.core.notebooks import DrawsItself
from labctl.core.text import in_short
from labctl.data.brightness import read_image
from labctl.data.hashes import Hashes, for_test_by_content, hashes_of
from labctl.data.in_memory import IN_MEMORY, NPZ_KEYS, Arrays, as_array, as_images, parts_of
from labctl.data.named import data_name, fetch
from labctl.data.sampling import fair_sample, turns
from labctl.data.seen import Seen
from labctl.data.sources import Parts, Split, checked_parts, read_splits, resized

SAMPLE = Path(__file__).with_name("mnist_sample.npz")
_THE_SAMPLE = "the MNIST sample"


@dataclass(frozen=True, eq=False)
class LabelledImages(DrawsItself):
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
    _: KW_ONLY
    # The hashes of their files' own pixels, if they were resized as they were read.
    file_hashes: Hashes | None = None
    # Which of them their set keeps for validation, if it says so.
    for_validation: NDArray[np.bool_] | None = None
    # How many more test images there were, which the model had been trained with.
    left_out: int = 0

    def __repr__(self) -> str:
        height, width = self.pixels.shape[1:]
        kind = f"{self.split} images".strip()
        return f"<{len(self)} {kind} of {width} × {height} px; labels {in_short(self.labels)}>"

    def __len__(self) -> int:
        return len(self.classes)

    def __getitem__(self, chosen: slice | NDArray[np.int64]) -> Self:
        names = ("pixels", "classes", "file_hashes", "for_validation")
        arrays = {name: getattr(self, name) for name in names}
        some = replace(self, **{k: one[chosen] for k, one in arrays.items() if one is not None})
        if "hashes" in vars(self):  # They have been worked out, and need not be again.
            vars(some)["hashes"] = self.hashes[chosen]
        return some

    @cached_property
    def hashes(self) -> Hashes:
        """Eight bytes for each image, by which a model knows it."""
        return hashes_of(self.pixels) if self.file_hashes is None else self.file_hashes

    def first(self, count: int | None) -> Self:
        """A fair sample, as `--limit` takes: the first ones, unless that would skew the classes."""
        if count is None or count >= len(self):
            return self
        return self[fair_sample(self.classes, count)]

    def without(self, used: Hashes) -> Self:
        """Less those that a model was trained with. Raises InputError if none is left."""
        if not (known := np.isin(self.hashes, used)).any():
            return self
        if known.all():
            raise InputError(
                f"The model was trained with all {len(self)} of these test images, so they cannot "
                "test it. Give it images that it has never seen."
            )
        return replace(self[np.flatnonzero(~known)], left_out=self.left_out + int(known.sum()))

    def left_out_remarks(self) -> list[str]:
        """A sentence on `left_out`, unless that is 0."""
        if not self.left_out:
            return []
        return [f"Test images that are left out, because training used them: {self.left_out}."]

    def binary(self, size_px: int) -> NDArray[np.bool_]:
        """As the paper does: resized bilinearly, and bright where above half of white."""
        result = np.empty((len(self), size_px, size_px), bool)
        for bright, image in zip(result, self.pixels, strict=True):
            np.greater(cv2.resize(image.astype(np.float32), (size_px, size_px)), 127.5, out=bright)
        return result if self.window is None else result & self.window

    def grey(self, size_px: int) -> NDArray[np.uint8]:
        """Resized bilinearly."""
        result = np.empty((len(self), size_px, size_px), np.uint8)
        for scaled, image in zip(result, self.pixels, strict=True):
            scaled[:] = cv2.resize(image, (size_px, size_px))
        return result if self.window is None else result * self.window

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps: their source, labels, number and a digest."""
        return {
            "source": self.source,
            "split": self.split,
            "labels": self.labels,
            "images": len(self),
            "identity": integrity.digest(self.pixels, self.classes),
        } | ({"left_out": self.left_out} if self.left_out else {})


@dataclass(frozen=True)
class Dataset(DrawsItself):
    """The training images and the test images of one data set, with the same labels."""

    training: LabelledImages
    test: LabelledImages

    def __repr__(self) -> str:
        return (
            f"<Dataset of {len(self.training)} training and {len(self.test)} test images; labels "
            f"{in_short(self.training.labels)}; from {self.training.source or _THE_SAMPLE}>"
        )

    def save(self, path: Path | str) -> None:
        """Write an .npz file with this split, which every command's `--data` takes."""
        parts = [
            (one.pixels, np.take(one.labels, one.classes)) for one in (self.training, self.test)
        ]
        arrays: dict[str, Any] = dict(zip(NPZ_KEYS, (*parts[0], *parts[1]), strict=True))
        np.savez_compressed(content := io.BytesIO(), **arrays)
        files.write_export(Path(path), content.getvalue())

    def apart(self) -> Self:
        """For training: with no image on both sides. Such an image is left out of the test.

        A set whose test images only repeat its training images has no split of its own, so it is
        split by content.
        """
        training = self.training
        if np.isin(self.test.hashes, training.hashes).all():
            for_test = for_test_by_content(training.hashes, training.classes)
            training = training[np.flatnonzero(~for_test)]
            if np.isin(self.test.hashes, training.hashes).all():
                raise InputError("Every test image is a copy of a training image. Add others.")
        return replace(self, training=training, test=self.test.without(training.hashes))


def load_dataset(
    path: Path | str | Arrays | None, labels: Sequence[str | int], size_px: int = 100
) -> Dataset:
    """The images with these labels, from a path or a name such as "mnist"; or from the sample.

    Image files, whose sizes may differ, are brought to `size_px` as they are read. If the set has
    no split of its own, each image's side follows from its content.

    In the place of a path, it takes arrays or tensors: `(images, labels)`, or
    `((x_train, y_train), (x_test, y_test))`, or a dictionary with those four names.
    """
    return ImageSource.read(path, labels, size_px).dataset()


def labels_in(path: Path) -> list[str]:
    """All those of a data set. Its images are read, but kept only as small as they can be."""
    return _labels_of(read_splits(path, 8))


def _labels_of(parts: Parts) -> list[str]:
    found = {label for part in parts if part for label in part.labels.tolist()}
    return sorted(found, key=lambda name: (len(name), name))


def one_image(image: Any, size_px: int) -> LabelledImages:
    """From a file, an array or a tensor, read as a data set's images are. It has no label."""
    is_file = isinstance(image, str | os.PathLike)
    values = read_image(Path(image)) if is_file else as_array(image)
    if values.ndim not in (2, 3):
        raise InputError(f"One image is (y, x), perhaps with colours, and not {values.shape}.")
    if (values := as_images(values[None])).ndim == 4 and values.shape[-1] > 4:
        raise InputError(f"Give one image, and not a batch of shape {values.shape[1:]}.")
    pixels = checked_parts(
        {str(image) if is_file else "The image": (values, np.zeros(1))}
    ).training.pixels
    pixels = resized(pixels[0], size_px)[None] if is_file else pixels
    return LabelledImages(pixels, np.zeros(1, np.int64), ("",))


def label_names(labels: Sequence[str | int]) -> tuple[str, ...]:
    """Labels as text. Raises InputError unless they are two or more, and all different."""
    wanted = tuple(unicodedata.normalize("NFC", str(label).strip()) for label in labels)
    if len(wanted) < 2 or "" in wanted or len(set(wanted)) < len(wanted):
        raise InputError(
            f"Give two or more different labels, such as 1,2,7, not '{','.join(wanted)}'."
        )
    return wanted


@dataclass(frozen=True, eq=False)
class ImageSource:
    """A data set as it was read, before the wanted `labels` are picked out and given sides."""

    parts: Parts
    labels: tuple[str, ...]
    size_px: int
    # As `LabelledImages.source`.
    origin: str | None

    @classmethod
    def read(
        cls, path: Path | str | Arrays | None, labels: Sequence[str | int], size_px: int
    ) -> Self:
        """It takes what `load_dataset` takes."""
        wanted = label_names(labels)
        if isinstance(path, str | Path) and str(path) == IN_MEMORY:
            raise InputError(
                "The model was trained on arrays in memory, so no file has its images. Write them "
                "with `dataset.save('images.npz')`, and give that file as the data."
            )
        if path is None or isinstance(path, str | os.PathLike):
            named = data_name(path) if path else None
            parts = read_splits(fetch(named) if named else Path(path or SAMPLE), size_px)
            origin = None if path is None else named or str(Path(path).absolute())
        else:
            parts, path, origin = parts_of(path), IN_MEMORY, IN_MEMORY
        known = _labels_of(parts)
        if unknown := [label for label in wanted if label not in known]:
            listed = ", ".join(known[:30]) + (", …" if len(known) > 30 else "")
            raise InputError(
                f"There is no label '{unknown[0]}' in {path or _THE_SAMPLE}. "
                f"Its labels are {listed}."
            )
        return cls(parts, wanted, size_px, origin)

    @property
    def has_own_split(self) -> bool:
        """Whether the set itself says which images are for testing."""
        return self.parts.test is not None

    def dataset(self, for_test: NDArray[np.bool_] | None = None) -> Dataset:
        """A set with no split of its own is split by content, unless `for_test` gives the sides."""
        training, test, validation = self.parts
        if test is None:
            for_test = self._by_content() if for_test is None else for_test
            training, test = training.only(~for_test), training.only(for_test)
        marks = None
        if validation is not None:
            marks = np.repeat([False, True], [len(training.labels), len(validation.labels)])
            training = training.followed_by(validation)
        return Dataset(self._select(training, "training", marks), self._select(test, "test"))

    def dataset_for(self, seen: Seen) -> Dataset:
        """With the split that a model was trained with, and no test image that it has seen."""
        for_test = None
        if not self.has_own_split and len(seen.kept_for_test):
            new = self._by_content() & ~np.isin(self._hashes, seen.used)
            for_test = new | np.isin(self._hashes, seen.kept_for_test)
        dataset = self.dataset(for_test)
        return replace(dataset, test=dataset.test.without(seen.used))

    @cached_property
    def _hashes(self) -> Hashes:
        pixels, _, hashes = self.parts.training
        return hashes_of(pixels) if hashes is None else hashes

    def _by_content(self) -> NDArray[np.bool_]:
        return for_test_by_content(self._hashes, self.parts.training.labels)

    def _select(
        self, split: Split, name: str, for_validation: NDArray[np.bool_] | None = None
    ) -> LabelledImages:
        matches = split.labels[:, None] == np.array(self.labels)
        if not matches.any(axis=0).all():
            absent = self.labels[int(matches.any(axis=0).argmin())]
            advice = "" if self.has_own_split else " Each class needs two or more images."
            raise InputError(
                f"{self.origin or _THE_SAMPLE} has no {name} images with the label "
                f"'{absent}'.{advice}"
            )
        chosen, classes = np.flatnonzero(matches.any(axis=1)), matches.argmax(axis=1)
        if np.count_nonzero(np.diff(classes[chosen])) < len(self.labels):
            # Sorted by class. Deal them out in turn, so that the first few show every class.
            chosen = chosen[np.argsort(turns(classes[chosen]), kind="stable")]
        images = LabelledImages(split.pixels, classes, self.labels, self.origin, name)
        return replace(images, file_hashes=split.hashes, for_validation=for_validation)[chosen]

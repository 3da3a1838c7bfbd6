"""The layouts that `--data` may have. Each reader gives the splits that the set itself has."""

import tarfile
import unicodedata
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.data.brightness import as_bytes, grey_of, read_image, white_of
from labctl.data.hashes import Hashes, hashes_of
from labctl.data.idx_files import idx_folders, idx_pairs, is_idx, read_idx, several_sets
from labctl.data.image_rows import read_rows, row_files
from labctl.data.named import NAMED
from labctl.data.pictures import check_no_other_format, list_pictures

_USE_BINARY_CIFAR = "Give --data cifar10, or the path of cifar-10-binary.tar.gz."
_UNREADABLE = (OSError, EOFError, ValueError, zlib.error, zipfile.BadZipFile, tarfile.TarError)


class Split(NamedTuple):
    """Grey images (count, height, width), and each one's label as text."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.str_]
    # Those of the files' own pixels, if the images were resized as they were read.
    hashes: Hashes | None = None

    def only(self, chosen: NDArray[np.bool_]) -> "Split":
        """Some of its images."""
        hashes = None if self.hashes is None else self.hashes[chosen]
        return Split(self.pixels[chosen], self.labels[chosen], hashes)

    def followed_by(self, other: "Split") -> "Split":
        """Its images, and then the other's."""
        hashes = None
        if self.hashes is not None and other.hashes is not None:
            hashes = np.concatenate([self.hashes, other.hashes])
        pixels = np.concatenate([self.pixels, other.pixels])
        return Split(pixels, np.concatenate([self.labels, other.labels]), hashes)


class Parts(NamedTuple):
    """A set's own splits. If it has none, all its images are in `training`."""

    training: Split
    test: Split | None = None
    validation: Split | None = None


def read_splits(path: Path, size_px: int) -> Parts:
    if path.is_file():
        return _read_file(path)
    if not path.is_dir():
        raise InputError(
            f"There is no data at {path}. The names that labctl knows are {', '.join(NAMED)}."
        )
    if any(map(is_idx, path.iterdir())):
        return _read_idx_set(path)
    folders = {folder.name.lower(): folder for folder in _visible(path) if folder.is_dir()}
    if {"train", "test"} <= folders.keys():
        return Parts(*_read_classes([folders["train"], folders["test"]], size_px))
    if sets := idx_folders(path):
        if len(sets) > 1:
            raise several_sets(path, sets)
        return _read_idx_set(sets[0])
    if not any(map(list_pictures, folders.values())):
        if tables := row_files(path):
            splits = [tables[name] for name in ("train", "test", "val") if name in tables]
            return checked_parts({str(table): read_rows(table) for table in splits})
        _check_known_layouts(path, folders)
    return Parts(*_read_classes([path], size_px))


def _read_file(path: Path) -> Parts:
    if is_idx(path):
        return _read_idx_set(path)
    if path.suffix.lower() == ".csv":
        return checked_parts({str(path): read_rows(path)})
    return _read_cifar(path) if path.name.endswith(".tar.gz") else _read_npz(path)


def _check_known_layouts(path: Path, folders: dict[str, Path]) -> None:
    """Name what a folder is, if it is a usual layout that cannot be read as it stands."""
    if "cifar-10-batches-py" in (*folders, path.name):
        raise InputError(f"{path} holds CIFAR-10 as Python pickles. {_USE_BINARY_CIFAR}")
    if "train" in folders:
        others = [folder for name, folder in folders.items() if name.startswith("val")]
        rename = f"To test on {others[0].name}, rename it to test. " if others else ""
        raise InputError(
            f"{path} has a folder train, but none called test. {rename}To split the training "
            f'images by their content, give --data "{folders["train"]}".'
        )


def checked_parts(arrays: dict[str, tuple[NDArray[Any], NDArray[Any]]]) -> Parts:
    """From each split's images and labels, under its name for messages. One white serves all."""
    white = max(white_of(images, where) for where, (images, _) in arrays.items())
    return Parts(*(_checked(*pair, where, white) for where, pair in arrays.items()))


def _visible(folder: Path) -> list[Path]:
    entries = (entry for entry in folder.iterdir() if not entry.name.startswith((".", "__")))
    return sorted(entries, key=lambda entry: entry.name)


def _read_idx_set(path: Path) -> Parts:
    training, test = (
        _checked(read_idx(images), read_idx(labels), f"{images} and {labels.name}")
        for images, labels in idx_pairs(path)
    )
    return Parts(training, test)


def read_arrays(path: Path, keys: Sequence[str]) -> dict[str, NDArray[Any]]:
    if not zipfile.is_zipfile(path):
        raise InputError(f"There is no whole .npz file at {path}.")
    try:
        with np.load(path, allow_pickle=False) as file:
            limits.check_arrays(sum(entry.file_size for entry in file.zip.infolist()), path)
            arrays = {key: np.asarray(file[key]) for key in keys if key in file}
    except InputError:
        raise
    except (*_UNREADABLE, MemoryError, RuntimeError, TokenError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    if missing := [key for key in keys if key not in arrays]:
        raise InputError(f"{path} lacks {', '.join(missing)}.")
    return arrays


def _read_npz(path: Path) -> Parts:
    if not zipfile.is_zipfile(path):
        raise InputError(
            f"{path} is not a whole .npz file. labctl also takes a .csv file, an IDX file under "
            "its usual name, or a folder of images."
        )
    try:
        with zipfile.ZipFile(path) as archive:
            held = [name.removesuffix(".npy") for name in archive.namelist()]
    except (*_UNREADABLE, RuntimeError) as error:
        raise InputError(f"{path} cannot be read: {error}.") from error
    if "train_images" in held:  # MedMNIST's names.
        splits = ("train", "test", "val") if "val_images" in held else ("train", "test")
        pairs = [(f"{split}_images", f"{split}_labels") for split in splits]
    elif "x_train" in held:
        pairs = [("x_train", "y_train"), ("x_test", "y_test")]
    else:
        raise InputError(
            f"{path} holds {', '.join(held[:12])}, and lacks x_train. Save the images and labels "
            "with numpy.savez, as x_train, y_train, x_test and y_test."
        )
    arrays = read_arrays(path, [key for pair in pairs for key in pair])
    return checked_parts({f"{path}, {x} and {y}": (arrays[x], arrays[y]) for x, y in pairs})


def _read_cifar(path: Path) -> Parts:
    """Its binary version: each row is a label, then 32 × 32 of red, of green and of blue."""
    batches, size_bytes = {}, 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                limits.check_arrays(size_bytes := size_bytes + member.size, path)
                if member.name.endswith(".bin") and (file := archive.extractfile(member)):
                    rows = np.frombuffer(file.read(), np.uint8).reshape(-1, 3073)
                    colours = rows[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
                    batches[Path(member.name).stem] = _checked(colours, rows[:, 0], str(path))
    except InputError:
        raise
    except _UNREADABLE as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from error
    training = [batches[name] for name in sorted(batches) if name.startswith("data_batch")]
    if not training or "test_batch" not in batches:
        raise InputError(f"{path} is not the binary version of CIFAR-10. {_USE_BINARY_CIFAR}")
    images = np.concatenate([batch.pixels for batch in training])
    labels = np.concatenate([batch.labels for batch in training])
    return Parts(Split(images, labels), batches["test_batch"])


def _read_classes(folders: Sequence[Path], size_px: int) -> list[Split]:
    listed = [
        [
            (path, one.name)
            for one in _visible(folder)
            if one.is_dir()
            for path in list_pictures(one)
        ]
        for folder in folders
    ]
    for folder, found in zip(folders, listed, strict=True):
        if not found:
            check_no_other_format(folder, folder.glob("*/*"))
            raise InputError(
                f"{folder} holds neither IDX files nor folders of images. Put the images of each "
                "class into a folder there, named by its label."
            )
    paths = [path for found in listed for path, _ in found]
    limits.check_arrays(len(paths) * size_px**2, folders[0])
    images = np.empty((len(paths), size_px, size_px), np.uint8)
    hashes = np.empty(len(paths), np.uint64)

    def load(at: int, least_white: int) -> int:
        """Return the white that a file of more than 8 bits was given."""
        raw = read_image(paths[at])
        hashes[at] = hashes_of([raw])[0]
        white = white_of(raw, str(paths[at]), least_white if raw.dtype != np.uint8 else 1)
        images[at] = resized(as_bytes(raw, white), size_px)
        return white if raw.dtype != np.uint8 else 0

    # One white serves the whole set, so that a dim image stays dim.
    white, whites = 1, []
    for at in range(len(paths)):
        whites.append(load(at, white))
        white = max(white, whites[-1])
    for at in (at for at, used in enumerate(whites) if 0 < used < white):
        load(at, white)
    ends = np.cumsum([len(found) for found in listed])[:-1]
    labels = (np.array([unicodedata.normalize("NFC", name) for _, name in one]) for one in listed)
    return list(map(Split, np.split(images, ends), labels, np.split(hashes, ends)))


def resized(image: NDArray[np.uint8], size_px: int) -> NDArray[Any]:
    """As an image file is brought to the input's size."""
    method = cv2.INTER_AREA if min(image.shape) > size_px else cv2.INTER_LINEAR
    return cv2.resize(image, (size_px, size_px), interpolation=method)


def _checked(
    images: NDArray[Any], labels: NDArray[Any], where: str, white: int | None = None
) -> Split:
    white = white or white_of(images, where)
    if images.ndim == 4 and images.shape[-1] in (1, 3, 4) and images.size:
        images = _grey(images, white) if images.shape[-1] > 1 else images[..., 0]
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if images.ndim != 3 or labels.shape != images.shape[:1] or 0 in images.shape[1:]:
        raise InputError(
            f"{where} must be (count, height, width) and (count,), "
            f"not {images.shape} and {labels.shape}."
        )
    if labels.dtype.kind == "f" and np.isfinite(labels).all() and not (labels % 1).any():
        labels = labels.astype(int)
    return Split(as_bytes(images, white), labels.astype(str))


def _grey(colours: NDArray[Any], white: int) -> NDArray[Any]:
    """An image at a time, which spares a copy of them all in floating point."""
    greys = np.empty(colours.shape[:3], colours.dtype)
    for grey, image in zip(greys, colours, strict=True):
        grey[:] = grey_of(image, white)
    return greys

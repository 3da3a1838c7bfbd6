"""Data sets in MNIST's IDX files, of which a folder may hold several."""

import gzip
import math
import os
import re
import zlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError

_NAME = re.compile(
    r"(?P<set>.*?)(?P<split>train|t10k|test)[-_](?P<kind>images|labels)[-_.]idx\d[-_]ubyte(\.gz)?",
    re.I,
)


def is_idx(path: Path) -> bool:
    """Whether it is a file with the name of one."""
    return not path.name.startswith(".") and bool(_NAME.fullmatch(path.name)) and path.is_file()


def files_meant_by(path: Path) -> list[Path]:
    """An IDX file stands for all the files of its set. Any other path stands for itself."""
    if not is_idx(path):
        return [path]
    return sorted(one for one in path.parent.iterdir() if is_idx(one) and _set(one) == _set(path))


def _set(path: Path) -> str:
    return os.path.normcase(_NAME.sub(r"\g<set>", path.name))


def idx_folders(folder: Path) -> list[Path]:
    """Those with IDX files among torchvision's places under `folder`: raw, and NAME/raw."""
    places = [folder / "raw", *sorted(folder.glob("*/raw"))]
    return [place for place in places if place.is_dir() and any(map(is_idx, place.iterdir()))]


def idx_pairs(path: Path) -> list[tuple[Path, Path]]:
    """The files of images and of labels, for training and then for testing.

    `path` is a folder that holds one set, or any file of the set that is wanted.
    """
    folder = path if path.is_dir() else path.parent
    files = sorted(filter(is_idx, path.iterdir())) if path.is_dir() else files_meant_by(path)
    named = {file: _NAME.fullmatch(file.name) for file in files}
    parts = {file: match.groupdict() for file, match in named.items() if match}
    roles: dict[tuple[bool, str], Path] = {}
    for file, part in parts.items():
        first = roles.setdefault((part["split"].lower() == "train", part["kind"].lower()), file)
        if parts[first]["set"] != part["set"]:
            # Each set is shown by its training images, if it has them.
            order = sorted(parts, key=lambda one: (parts[one]["split"], "images" in one.name))
            sets = {parts[one]["set"]: one for one in order}
            raise several_sets(folder, sorted(sets.values()))
        # A file may lie there both packed and unpacked.
        if parts[first]["split"].lower() != part["split"].lower():
            raise InputError(f"{folder} has both {first.name} and {file.name}. Move one away.")
    for training in (True, False):
        for kind, rank in (("images", 3), ("labels", 1)):
            if (training, kind) not in roles:
                start = next(iter(parts.values()))["set"]
                name = f"{start}{'train' if training else 't10k'}-{kind}-idx{rank}-ubyte"
                raise InputError(f"{folder} lacks {name} (or {name}.gz).")
    return [(roles[training, "images"], roles[training, "labels"]) for training in (True, False)]


def several_sets(folder: Path, choices: Iterable[Path]) -> InputError:
    """The refusal of a folder in which each of these paths stands for a data set."""
    options = " or ".join(f'--data "{choice}"' for choice in choices)
    return InputError(f"{folder} holds several data sets. Choose one with {options}.")


def read_idx(path: Path) -> NDArray[np.uint8]:
    """The array in one file, which may be gzipped."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            if (start := file.read(4))[:3] != b"\0\0\x08" or len(start) < 4:
                raise ValueError("it does not begin as an IDX file of bytes does")
            shape = np.frombuffer(file.read(4 * start[3]), ">u4", start[3]).tolist()
            limits.check_arrays(count := math.prod(shape), path)
            values = np.frombuffer(file.read(count + 1), np.uint8)
        if values.size != count:
            held = "more" if values.size > count else values.size
            raise ValueError(f"it should hold {count} values, and holds {held}")
        return values.reshape(shape)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is truncated or damaged: {error}.") from error

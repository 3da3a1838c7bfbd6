"""Data sets in CSV files, where each row is a label and the pixels of a square image."""

import math
import re
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.data.numbers import is_number

_SPLIT = re.compile(r"(?<![a-z])(train|test|val)(ing|id|idation)?(?![a-z])", re.I)
_LABEL = re.compile(r"labels?|class(es)?|targets?|category|digit|y", re.I)


def row_files(folder: Path) -> dict[str, Path]:
    """Its CSV files by the split that their names give: "train", "test" or "val"."""
    tables = [path for path in sorted(folder.iterdir()) if path.suffix.lower() == ".csv"]
    tables = [path for path in tables if not path.name.startswith(".")]
    found: dict[str, Path] = {}
    for path in tables:
        if not (word := _SPLIT.search(path.stem)):
            continue
        if (first := found.setdefault(split := word[1].lower(), path)) != path:
            raise InputError(
                f"{folder} has two files for '{split}': {first.name} and {path.name}. Give each "
                "data set a folder of its own."
            )
    if tables and not {"train", "test"} <= found.keys():
        raise InputError(
            f"{folder} has no pair of CSV files with 'train' and 'test' in their names. To split "
            f'one file by its content, name it, as in --data "{found.get("train", tables[0])}".'
        )
    return found


def read_rows(path: Path) -> tuple[NDArray[np.float32], NDArray[Any]]:
    """The images (count, height, width) and their labels, which stand first unless headed last."""
    limits.check_arrays(2 * path.stat().st_size, path)
    try:
        lines = _lines_of(path)
        separator = max(",;\t", key=lines[-1].count)
        first = [cell.strip(' "') for cell in re.split("[,;\t]", lines[0])]
        counted = [str(at) for at in range(len(first))]
        is_headed = first == counted or not any(map(is_number, first[1:]))
        read: Callable[..., NDArray[Any]] = partial(
            np.loadtxt, lines[is_headed:], delimiter=separator, quotechar='"', comments=None
        )
        count, width = len(lines) - is_headed, lines[-1].count(separator) + 1
        side = _side_of(path, count, width)
        headed = [at for at in (0, -1) if is_headed and _LABEL.fullmatch(first[at])]
        label_at = headed[0] % width if headed else 0
        labels = np.char.strip(read(dtype=str, usecols=label_at, ndmin=1))
        pixels = read(dtype=np.float32, converters={label_at: lambda _: 0}, ndmin=2)
    except InputError:
        raise
    except (OSError, ValueError) as error:
        said = str(error).partition(";")[0].rstrip(".")
        raise InputError(f"{path} is not a label and pixels in every row: {said}.") from error
    are_numbers = all(map(is_number, np.unique(labels).tolist()))
    if are_numbers and not headed and _may_stand_last(labels, pixels[:, -1]):
        raise InputError(
            f"The labels in {path} may be its first column or its last. Give it the first line "
            '"label,pixels" or "pixels,label", to say which.'
        )
    images = np.delete(pixels, label_at, axis=1).reshape(count, side, side)
    return images, labels.astype(float) if are_numbers else labels


def _lines_of(path: Path) -> list[str]:
    text = limits.read_text(path, path, int(limits.ARRAY_BYTES // 2))
    if not (lines := [line for line in text.splitlines() if line.strip(" ,;\t")]):
        raise InputError(f"{path} is empty.")
    return lines


def _side_of(path: Path, count: int, width: int) -> int:
    if count and (side := math.isqrt(width - 1)) > 1 and side**2 == width - 1:
        return side
    if width > 1 and math.isqrt(width) ** 2 == width:
        raise InputError(
            f"The rows of {path} have {width} values, which is a square image with no label. "
            "Give --data a single file that has labels, and labctl splits it by its content."
        )
    raise InputError(
        f"{path} has {count} rows of {width} values. Each row must be a label and then the pixels "
        "of a square, grey image. Save other images as an .npz file, or as pictures."
    )


def _may_stand_last(first: NDArray[np.str_], last: NDArray[np.float32]) -> bool:
    """Labels take a few values. A corner's pixel takes more, or nearly always the same one."""
    firsts, lasts = Counter(first.tolist()), Counter(last.tolist())
    first_is_like_a_corner = len(firsts) >= len(lasts) or max(firsts.values()) >= 0.9 * len(first)
    return len(lasts) > 1 and first_is_like_a_corner

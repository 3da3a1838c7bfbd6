"""Image files. They pass through bytes, since OpenCV cannot open non-ASCII paths on Windows."""

import math
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence

from labctl.core import limits
from labctl.core.errors import InputError

_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".pgm", ".webp"}
_CONVERT = "Save the images as PNG or TIFF, with 16 bits if they have more than 8."


def list_pictures(folder: Path) -> list[Path]:
    """In order of name. Hidden files, such as the `._` twins that macOS leaves, are passed over."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)
    visible = (path for path in found if path.is_file() and not path.name.startswith("."))
    return sorted(visible, key=lambda path: path.name)


def check_no_other_format(folder: Path, files: Iterable[Path]) -> None:
    """For a folder with too few pictures: say so if its `files` are in another format."""
    suffixes = Counter(path.suffix.lower() for path in files if path.is_file() and path.suffix)
    for suffix, count in suffixes.most_common(1):
        if suffix not in _SUFFIXES and count > 2:
            raise InputError(
                f"{folder} holds {count} {suffix} files, and labctl does not read images in that "
                f"format. {_CONVERT}"
            )


def read_picture(path: Path, must_be_grey: bool = False) -> NDArray[Any]:
    """Grey values, at the file's own depth."""
    unreadable = _unreadable(path)
    # Pillow tells the size from the header alone.
    with path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            pixels = math.prod(Image.open(file).size)
        except Image.DecompressionBombError:
            pixels = limits.IMAGE_PIXELS + 1
        except (OSError, ValueError) as error:
            raise unreadable from error
    if pixels > limits.IMAGE_PIXELS:
        raise InputError(f"{path} is over the limit of {limits.IMAGE_PIXELS // 10**6} megapixels.")
    limits.check_arrays(path.stat().st_size, path)
    flags = cv2.IMREAD_ANYDEPTH | (cv2.IMREAD_COLOR if must_be_grey else 0)
    if (picture := cv2.imdecode(np.fromfile(path, np.uint8), flags)) is None:
        raise unreadable
    if must_be_grey and np.ptp(picture, axis=2).any():
        raise InputError(f"{path} is in colour, so it does not say which grey levels it means.")
    return picture[..., 0] if must_be_grey else picture


def read_pages(path: Path) -> Iterator[NDArray[np.float32]]:
    """The grey values of each page of a multi-page TIFF, one at a time."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path) as stack:
            if stack.format == "FITS":  # Pillow reads only its first frame, and without its offset.
                raise _unreadable(path)
            for page in ImageSequence.Iterator(stack):
                if math.prod(page.size) > limits.IMAGE_PIXELS:
                    raise Image.DecompressionBombError
                yield np.asarray(page.convert("F"))
    except Image.DecompressionBombError as error:
        megapixels = limits.IMAGE_PIXELS // 10**6
        raise InputError(f"{path} is over the limit of {megapixels} megapixels.") from error
    except (OSError, ValueError, TypeError, SyntaxError) as error:
        raise _unreadable(path) from error


def _unreadable(path: Path) -> InputError:
    if path.suffix.lower() in _SUFFIXES:
        return InputError(f"{path} cannot be read as an image. It may be truncated.")
    return InputError(f"{path} is in a format that labctl does not read. {_CONVERT}")


def png_bytes(picture: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()

"""Image files. They pass through bytes, since OpenCV cannot open non-ASCII paths on Windows."""

from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.errors import InputError

_SUFFIXES = {".png", ".tif", ".tiff", ".bmp", ".jpg", ".jpeg", ".pgm", ".webp"}


def list_pictures(folder: Path) -> list[Path]:
    """In order of name. Hidden files, such as the `._` twins that macOS leaves, are passed over."""
    found = (path for path in folder.iterdir() if path.suffix.lower() in _SUFFIXES)
    visible = (path for path in found if path.is_file() and not path.name.startswith("."))
    return sorted(visible, key=lambda path: path.name)


def read_picture(path: Path) -> NDArray[np.generic]:
    """Grey values, at the file's own depth."""
    data = np.fromfile(path, np.uint8)
    picture = cv2.imdecode(data, cv2.IMREAD_ANYDEPTH) if data.size else None
    if picture is None:
        raise InputError(f"{path} cannot be read as an image. It may be truncated.")
    return picture


def png_bytes(picture: NDArray[np.uint8]) -> bytes:
    return cv2.imencode(".png", picture)[1].tobytes()

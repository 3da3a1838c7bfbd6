"""Whether a job may write where it is told to, asked before the work begins."""

import os
from pathlib import Path

from labctl.core.errors import InputError
from labctl.core.stamped import kind_of


def check_output_file(path: Path, overwrite: bool = True, replaces: str | None = None) -> None:
    """Refuse now what would otherwise fail, or destroy something, after the work is done.

    With `replaces`, only a labctl file of that kind, or an empty one, may be overwritten.
    """
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and path.stat().st_size:
        if not overwrite:
            raise InputError(f"{path} exists already. Choose another name.")
        if replaces and kind_of(path) != replaces:
            raise InputError(f"{path} exists and is not a labctl {replaces}. Choose another name.")
    check_output_folder(path.parent)


def check_output_folder(path: Path) -> None:
    """Refuse a folder that could not be made or written to."""
    nearest = next(folder for folder in (path, *path.absolute().parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is a file, so nothing can be written under it.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest} is not writable.")

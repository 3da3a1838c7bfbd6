"""Knowing a file or a folder by its content."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path


def files_in(path: Path, without: Collection[Path] = ()) -> dict[str, Path]:
    """A folder's files by their names within it, a file under "", or nothing.

    `without` are paths that do not count if they lie inside the folder.
    """
    if path.is_dir():
        # `rglob` would pass over a class folder that is a link, which the readers follow.
        skipped, found = {path.resolve(), *(one.resolve() for one in without)}, []
        for folder, inner, names in os.walk(path, followlinks=True):
            real = Path(folder).resolve()
            skipped.add(real)
            inner[:] = [name for name in inner if (real / name).resolve() not in skipped]
            found += [Path(folder, name) for name in names if real / name not in skipped]
        found = sorted(one for one in found if one.is_file())
        return {one.relative_to(path).as_posix(): one for one in found}
    return {"": path} if path.is_file() else {}


def fingerprint(path: Path, without: Collection[Path] = ()) -> str:
    """It changes with the content, and not with the place. It is empty if nothing is there."""
    total, found = hashlib.sha256(), files_in(path, without)
    for name, file in found.items():
        with file.open("rb") as opened:
            total.update(name.encode(errors="replace"))
            total.update(hashlib.file_digest(opened, "sha256").digest())
    return total.hexdigest()[:16] if found else ""

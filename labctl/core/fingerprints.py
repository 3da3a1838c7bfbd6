"""Knowing a file or a folder by its content."""

import hashlib
from pathlib import Path


def files_in(path: Path) -> dict[str, Path]:
    """A folder's files by their names within it, a file under "", or nothing."""
    if path.is_dir():
        found = sorted(one for one in path.rglob("*") if one.is_file())
        return {one.relative_to(path).as_posix(): one for one in found}
    return {"": path} if path.is_file() else {}


def fingerprint(path: Path) -> str:
    """It changes with the content, and not with the place. It is empty if nothing is there."""
    total, found = hashlib.sha256(), files_in(path)
    for name, file in found.items():
        with file.open("rb") as opened:
            total.update(name.encode(errors="replace"))
            total.update(hashlib.file_digest(opened, "sha256").digest())
    return total.hexdigest()[:16] if found else ""

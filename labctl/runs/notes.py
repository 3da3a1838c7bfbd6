"""A user's note on a run, and a name given to it afterwards.

Each is a text file beside the record, which is never opened to write.
"""

from pathlib import Path

from labctl.core import files


def read_note(record: Path, kind: str = "note") -> str:
    """`kind` is "note" or "name"."""
    path = note_path(record, kind)
    return path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""


def write_note(record: Path, text: str, kind: str = "note") -> None:
    """An empty note removes the file."""
    if not text.strip():
        files.retry_while_locked(note_path(record, kind).unlink, True)
        return
    with files.replacing(note_path(record, kind)) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def note_path(record: Path, kind: str) -> Path:
    return record.with_suffix(f".{kind}.txt")

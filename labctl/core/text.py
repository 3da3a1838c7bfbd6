"""Times and names as they are written into files and messages."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime


def now_text() -> str:
    """The time in UTC, to the second, as ISO 8601 writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def slug(text: str) -> str:
    """The text's first words, as part of a file's name on any system."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:40].rstrip("-")


def change_to(names: Sequence[str]) -> str:
    """For settings and inputs, by their names: "a change to the seed and the basis steps"."""
    *others, last = (f"the {name.replace('_', ' ')}" for name in names)
    return f"a change to {', '.join(others)} and {last}" if others else f"a change to {last}"

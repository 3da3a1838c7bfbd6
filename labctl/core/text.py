"""Times and names as they are written into files and messages."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

_MOST_NAMES = 10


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


def in_short(names: Sequence[str]) -> str:
    """The first few, with commas between, and how many more there are."""
    more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
    return ", ".join(names[:_MOST_NAMES]) + more

"""Times and names as they are written into files."""

import re
from datetime import UTC, datetime


def now_text() -> str:
    """The time in UTC, to the second, as ISO 8601 writes it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def slug(text: str) -> str:
    """The text's first words, as part of a file's name on any system."""
    return "-".join(re.findall(r"[^\W_]+", text.lower()))[:40].rstrip("-")

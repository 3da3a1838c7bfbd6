"""Figures as files, and as pictures for a screen."""

from collections.abc import Iterable
from pathlib import Path

from labctl.core.text import slug
from labctl.reports.canvas import CaptionedFigure


def rendered(
    plates: Iterable[CaptionedFigure], width_px: int, most_dpi: float
) -> list[tuple[bytes, str]]:
    """Each as a PNG no wider than `width_px`, with its caption."""
    return [
        (plate.render("png", min(width_px / plate.figure.get_figwidth(), most_dpi)), plate.notes)
        for plate in plates
    ]


def save_figures(
    plates: Iterable[CaptionedFigure], folder: Path, prefix: str, form: str, sources: str
) -> dict[Path, str]:
    """Each file, named for what it shows, with its caption."""
    saved: dict[Path, str] = {}
    names: list[str] = []
    for plate in plates:
        names.append(name := slug(plate.name or plate.caption))
        number = f"-{names.count(name)}" if names.count(name) > 1 else ""
        saved[plate.save(folder / f"{prefix}{name}{number}.{form}", sources)] = plate.notes
    return saved

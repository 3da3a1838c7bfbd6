"""Figures as files, and as pictures for a screen."""

from collections.abc import Iterable
from pathlib import Path

from labctl.core import files
from labctl.core.text import slug
from labctl.reports.charts import Drawing, Inks


def rendered(
    figures: Iterable[Drawing], width_px: int, most_dpi: float, inks: Inks | None = None
) -> list[tuple[bytes, str]]:
    """Each as a PNG no wider than `width_px`, with its caption."""
    return [(one.png(most_dpi, width_px, inks), one.notes) for one in figures]


def save_figures(
    figures: Iterable[Drawing], folder: Path, prefix: str, form: str, sources: str
) -> dict[Path, str]:
    """Each file, named for what it shows, with its caption."""
    saved: dict[Path, str] = {}
    names: list[str] = []
    for figure in figures:
        names.append(name := slug(figure.title))
        number = f"-{names.count(name)}" if names.count(name) > 1 else ""
        saved[figure.save(folder / f"{prefix}{name}{number}.{form}", sources)] = figure.notes
    return saved


def set_export_aside(about: Path) -> None:
    """Clear an earlier export away. Its text `about` has a line "name: caption" for each file."""
    if about.is_file():
        names = {
            line.partition(": ")[0] for line in about.read_text("utf-8", "replace").split("\n")
        }
        for path in list(about.parent.iterdir()):
            if path.name in names:
                files.set_aside(path)

"""What all figures share: a journal's style, safe labels, intervals, and saving."""

import io
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cycler import cycler
from matplotlib import font_manager, rc_context
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.typing import ArrayLike, NDArray

from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.intervals import wilson

FORMATS = ("pdf", "svg", "png")
# Okabe and Ito's colours, which stay distinct with colour blindness. Their yellow is too faint.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#000000", "#999999")
STYLE: dict[Any, Any] = {
    # A label such as "$5" is a user's text, not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    # Text stays text, which an editor can change and a journal accepts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
# The first comes with Matplotlib. The others have the scripts that it lacks.
_FONTS = (
    "DejaVu Sans",
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Hiragino Sans", "PingFang SC"),
    *("WenQuanYi Micro Hei", "Droid Sans Fallback", "Noto Sans CJK JP", "Noto Sans CJK SC"),
)
_LINE_WIDTH, _CHARACTER_IN = 22, 0.075
# Matplotlib's settings are global, and the window draws on several threads.
_styling = threading.RLock()


@contextmanager
def styled() -> Iterator[None]:
    """Make and save every figure inside this."""
    with _styling, rc_context(STYLE | {"font.family": _fonts()}), warnings.catch_warnings():
        # `CaptionedFigure.notes` says this once, in plain words.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


@dataclass(frozen=True)
class CaptionedFigure:
    figure: Figure
    caption: str
    # What it shows, in a few words for its file's name.
    name: str = ""

    @property
    def notes(self) -> str:
        """The caption, and any letters that this computer cannot draw."""
        with styled():
            letters = {one for text in self.figure.findobj(Text) for one in text.get_text()}
            missing = "".join(sorted(one for one in letters if not _can_draw(one)))
        lack = f" No font on this computer has {missing}, so only an SVG file shows that text."
        return self.caption + lack * bool(missing)

    def render(self, form: str, dpi: float, sources: str = "") -> bytes:
        """The file's content. Its properties hold the caption, and the `sources` of its data."""
        buffer, about = io.BytesIO(), "Subject" if form == "pdf" else "Description"
        metadata = {"Title": self.caption} | ({about: sources} if sources else {})
        with styled():
            self.figure.savefig(buffer, format=form, dpi=dpi, metadata=metadata)
        return buffer.getvalue()

    def png(self) -> bytes:
        return self.render("png", 110)

    def save(self, path: Path, sources: str = "") -> Path:
        """As PNG, PDF or SVG, by the path's suffix. It returns where the file is."""
        return files.write_export(path, self.render(figure_format(path.suffix), 300, sources))


def figure_format(given: str) -> str:
    if (form := given.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"There is no format '{given}'. Choose pdf, svg or png.")
    return form


def grid(rows: int, columns: int, cell_in: tuple[float, float]) -> tuple[Figure, NDArray[Any]]:
    figure = Figure((columns * cell_in[0], rows * cell_in[1]), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False)


def picture(axes: Axes, image: NDArray[Any], title: str, **options: Any) -> None:
    axes.imshow(np.asarray(image), **{"cmap": "gray", **options})
    axes.set_title(title)
    axes.set_axis_off()


def cells(axes: Axes, values: NDArray[Any], texts: Any = None, **options: Any) -> QuadMesh:
    """A table of coloured cells, as shapes and not as pixels, each with one of the `texts`."""
    rows, columns = values.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    mesh = axes.pcolormesh(*edges, values, **{"cmap": "Blues", "vmin": 0, **options})
    axes.set_ylim(rows - 0.5, -0.5)
    for (row, column), text in np.ndenumerate(np.array([[]] if texts is None else texts)):
        colour = "white" if np.asarray(mesh.norm(values[row, column])) > 0.55 else "black"
        axes.text(column, row, str(text), ha="center", va="center", color=colour)
    return mesh


def fitted(label: object) -> str:
    """A user's text in three short lines at most. It loses its middle if it must."""
    text = " ".join(str(label).split())
    width = max(round(_LINE_WIDTH * len(text) / max(_width(text), 1)), 1)
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) <= 3 else [lines[0], f"{lines[1]}…", text[-width:]])


def room_in(labels: Sequence[object]) -> float:
    """The inches that the widest of these labels takes, beyond a short one's."""
    widths = (_width(line) for label in labels for line in fitted(label).splitlines())
    return _CHARACTER_IN * max(max(widths, default=0) - 3, 0)


def name_ticks(axes: Axes, side: str, labels: Sequence[object]) -> None:
    """Put users' labels at 0, 1, 2 and so on. Leave `room_in` for them."""
    upright = {"rotation": 90} if side == "x" and room_in(labels) else {}
    getattr(axes, f"set_{side}ticks")(range(len(labels)), list(map(fitted, labels)), **upright)


def whiskers(shares: ArrayLike, images: ArrayLike) -> NDArray[np.float64]:
    """The 95 % intervals of accuracies, as the per cent below and above for an error bar."""
    return 100 * np.abs(np.array(wilson(shares, images)) - shares)


def accuracy_line(
    axes: Axes, x: ArrayLike, shares: ArrayLike, images: int | None, style: str = "-", **look: Any
) -> None:
    """Accuracies in per cent, in their 95 % band if the number of `images` is known."""
    (line,) = axes.plot(x, 100 * np.asarray(shares), style, **look)
    if images:
        low, high = 100 * np.array(wilson(shares, images))
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.15, linewidth=0)


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(one) in "WF") for one in text)


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _FONTS if name in installed]


@cache
def _can_draw(letter: str) -> bool:
    fonts = (font_manager.get_font(font_manager.findfont(name)) for name in _fonts())
    return letter.isspace() or any(font.get_char_index(ord(letter)) for font in fonts)

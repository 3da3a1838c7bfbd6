"""Draws any `Drawing` with Matplotlib, in a journal's style."""

import io
import math
import textwrap
import threading
import unicodedata
import warnings
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

import numpy as np
from matplotlib import font_manager, rc_context, rcParams
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle

from labctl.core.errors import InputError
from labctl.reports.charts import COLOURS, Bars, Cells, Chart, Drawing, Inks, Panels, Picture

FORMATS = ("pdf", "svg", "png")
_STYLE: dict[Any, Any] = {
    # A label such as "$5" is a user's text, not mathematics.
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    # Text stays text, which an editor can change and a journal accepts.
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
}
_IN_INK = ("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color")
_IN_PAPER = ("figure.facecolor", "axes.facecolor")
# The first comes with Matplotlib. The others have the scripts that it lacks.
_FONTS = (
    "DejaVu Sans",
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("Arial Unicode MS", "Hiragino Sans", "PingFang SC"),
    *("WenQuanYi Micro Hei", "Droid Sans Fallback", "Noto Sans CJK JP", "Noto Sans CJK SC"),
)
_LINE_WIDTH, _CHARACTER_IN, _LINE_IN = 22, 0.075, 0.16
_WIDTH_IN, _MOST_TICKS = 4.6, 12
# Matplotlib's settings are global, and the window draws on several threads.
_styling = threading.Lock()

# What stands for each name in the legend.
_Legend = dict[str, Any]


def figure_format(given: str) -> str:
    """One of `FORMATS`, from a user's word or a file's suffix."""
    if (form := given.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"There is no format '{given}'. Choose pdf, svg or png.")
    return form


def render(
    drawing: Drawing,
    form: str,
    dpi: float,
    sources: str = "",
    most_width_px: float = math.inf,
    inks: Inks | None = None,
) -> bytes:
    """The content of a file. Its properties hold the caption, and the `sources` of its data."""
    form, buffer = figure_format(form), io.BytesIO()
    metadata = {"Title": drawing.caption or drawing.title}
    if sources:
        metadata["Subject" if form == "pdf" else "Description"] = sources
    style: Any = _STYLE | {"font.family": _fonts()}
    if inks is not None:
        style |= dict.fromkeys(_IN_INK, inks[0]) | dict.fromkeys(_IN_PAPER, inks[1])
    with _styling, rc_context(style), warnings.catch_warnings():
        # `Drawing.notes` says this once, in plain words.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = figure_of(drawing)
        dpi = min(dpi, most_width_px / figure.get_figwidth())
        figure.savefig(buffer, format=form, dpi=dpi, metadata=metadata)
    return buffer.getvalue()


def letters_without_a_font(text: str) -> str:
    """Those of the text's letters that this computer cannot draw."""
    with _styling:
        return "".join(sorted(one for one in set(text) if not _can_draw(one)))


def figure_of(drawing: Drawing) -> Figure:
    """Matplotlib's figure. It has the journal's style only within `render`."""
    grid: Any = [[drawing]]
    width_in = _WIDTH_IN
    if isinstance(drawing, Panels):
        grid, width_in = drawing.grid, drawing.width_in
    panels = {(y, x): one for y, line in enumerate(grid) for x, one in enumerate(line) if one}
    widths, heights = np.zeros(max(map(len, grid))), np.zeros(len(grid))
    titles = {}
    for (y, x), one in panels.items():
        width, height = _size_in(one, width_in)
        lines = one.title.splitlines() if one is not drawing else []
        titles[y, x] = "\n".join(_fitted(line, int(width / _CHARACTER_IN)) for line in lines)
        height += _LINE_IN * len(titles[y, x].splitlines())
        widths[x], heights[y] = max(widths[x], width), max(heights[y], height)

    figure = Figure(layout="constrained")
    places = figure.add_gridspec(
        len(heights), len(widths), width_ratios=widths, height_ratios=heights
    )
    legend: _Legend = {}
    for place, one in panels.items():
        axes = figure.add_subplot(places[place], title=titles[place])
        legend = _DRAW[type(one)](axes, one) | legend
    names = [_fitted(name) for name in legend if name]
    if names:
        beside: Any = "outside right upper"  # Matplotlib's types lack this place.
        figure.legend([legend[name] for name in legend if name], names, loc=beside)
    legend_lines = sum(name.count("\n") + 1.4 for name in names)
    legend_width_in = 0.8 + _room_in(names) if names else 0
    figure.set_size_inches(
        widths.sum() + legend_width_in, max(heights.sum(), _LINE_IN * legend_lines)
    )
    return figure


def _size_in(drawing: Drawing, width_in: float) -> tuple[float, float]:
    """Its width and height, which grow to hold its labels."""
    match drawing:
        case Picture():
            rows, columns = drawing.values.shape[:2]
            if drawing.extent or drawing.value_label:
                return width_in, 0.75 * width_in
            return width_in, 0.15 + width_in * rows / columns
        case Cells():
            rows, columns = drawing.values.shape
            beside, below = _room_in(drawing.row_names), _room_in(drawing.column_names)
            if drawing.texts is None:
                return width_in + beside, 0.8 + 0.2 * max(rows, 8)
            texts = [str(text) for line in drawing.texts for text in line]
            cell_in = 0.36 + _room_in(texts)
            row_in = 0.14 + _LINE_IN * max(text.count("\n") + 1 for text in texts)
            below = 0 if _names_fit_across(drawing) else below
            return max(0.8 + cell_in * columns, 2.6) + beside, max(0.7 + row_in * rows, 2) + below
        case Bars(upright=False):
            lines = max(len(drawing.values), *(_fitted(x).count("\n") + 1 for x in drawing.labels))
            height_in = 0.9 + (0.1 + _LINE_IN * lines) * len(drawing.labels)
            return width_in + _room_in(drawing.labels), height_in
        case Bars():
            return width_in, 0.75 * width_in + _room_in(drawing.labels)
    assert isinstance(drawing, Chart)
    return width_in, 0.72 * width_in + _room_in(_words(drawing.x_ticks.values()))


def _draw_chart(axes: Axes, chart: Chart) -> _Legend:
    legend: _Legend = {}
    for one, colour in chart.drawn_series():
        look: Any = {"marker": one.marker, "linestyle": one.line, "markersize": 4, "linewidth": 1.2}
        (line,) = axes.plot(one.x, one.y, color=colour, **look)
        if one.in_legend:
            legend[one.name] = line
        if one.interval is not None and one.error_bars:
            axes.vlines(one.x, *one.interval, color=colour, linewidth=0.8)
        elif one.interval is not None:
            axes.fill_between(one.x, *one.interval, color=colour, alpha=0.18, linewidth=0)
    for band in chart.bands:
        look = {"facecolor": "none", "edgecolor": COLOURS[band.colour], "linewidth": 0}
        legend[band.name] = axes.fill_between(band.x, band.low, band.high, hatch="///", **look)
    axes.set(xlabel=chart.x_label, ylabel=chart.y_label, ylim=chart.y_range)
    if ticks := chart.drawn_ticks():
        if chart.log_x:
            axes.set_xscale("log")
            axes.minorticks_off()
        _name_x_ticks(axes, ticks if _words(ticks.values()) else _thinned(ticks))
    elif all(float(x).is_integer() for one in chart.series for x in one.x):
        axes.locator_params("x", integer=True)
    return legend


def _draw_bars(axes: Axes, bars: Bars) -> _Legend:
    legend, places, width = {}, np.arange(len(bars.labels)), 0.8 / len(bars.values)
    for slot, (name, values) in enumerate(bars.values.items()):
        ends, middles = bars.intervals.get(name), places - 0.4 + (slot + 0.5) * width
        errors = None if ends is None else np.abs(np.array(ends) - values)
        look: Any = {"color": COLOURS[bars.first_colour + slot], "capsize": 2}
        look["ecolor"] = rcParams["text.color"]
        if bars.upright:
            legend[name] = axes.bar(middles, values, width, yerr=errors, **look)
        else:
            legend[name] = axes.barh(middles, values, width, xerr=errors, **look)
            axes.bar_label(legend[name], fmt="%.3g", padding=3)
    if bars.upright:
        _name_x_ticks(axes, dict(enumerate(bars.labels)))
        axes.set(ylabel=bars.value_label, ylim=(0, bars.most))
    else:
        axes.set_yticks(places, list(map(_fitted, bars.labels)))
        axes.invert_yaxis()
        axes.margins(x=0.12)
        axes.set(xlabel=bars.value_label, xlim=(None, bars.most))
    return legend


def _draw_picture(axes: Axes, picture: Picture) -> _Legend:
    rows, columns = picture.values.shape[:2]
    shown = axes.imshow(
        picture.values,
        cmap=picture.colours,
        clim=picture.limits,
        extent=picture.extent or (0, columns, rows, 0),
        aspect="auto" if picture.extent else "equal",
    )
    for y, x, height, width in picture.boxes:
        axes.add_artist(Rectangle((x, y), width, height, fill=False, color="cyan", linewidth=0.8))
    for name, (y, x, _, width) in zip(picture.box_names, picture.boxes, strict=False):
        look: Any = {"color": "cyan", "ha": "center", "va": "bottom", "fontsize": 7}
        axes.text(x + width / 2, y, name if len(name) <= 8 else f"{name[:7]}…", **look)
    if picture.value_label:
        axes.figure.colorbar(shown, label=picture.value_label)
    # Without a frame, a picture that is all white would vanish into the page.
    axes.spines[:].set_visible(True)
    if picture.axis_labels:
        axes.set(xlabel=picture.axis_labels[0], ylabel=picture.axis_labels[1])
    else:
        axes.set(xticks=[], yticks=[])
    return {}


def _draw_cells(axes: Axes, cells: Cells) -> _Legend:
    """As shapes and not as pixels, so that a vector file stays sharp."""
    rows, columns = cells.values.shape
    edges = np.arange(columns + 1) - 0.5, np.arange(rows + 1) - 0.5
    low, high = cells.limits
    mesh = axes.pcolormesh(*edges, cells.values, cmap=cells.colours, vmin=low, vmax=high)
    names: Mapping[Any, str] = dict(enumerate(cells.column_names))
    if cells.texts is None:
        axes.figure.colorbar(mesh, label=cells.value_label)
        names = _thinned(names)
    for y, line in enumerate(cells.texts or ()):
        for x, text in enumerate(line):
            colour = "white" if np.asarray(mesh.norm(cells.values[y, x])) > 0.55 else "black"
            axes.text(x, y, str(text), ha="center", va="center", color=colour)
    _name_x_ticks(axes, names, across=_names_fit_across(cells))
    axes.set_yticks(range(len(cells.row_names)), list(map(_fitted, cells.row_names)))
    axes.set(xlabel=cells.x_label, ylabel=cells.y_label, ylim=(rows - 0.5, -0.5))
    return {}


_DRAW: dict[type, Any] = {
    Chart: _draw_chart,
    Bars: _draw_bars,
    Picture: _draw_picture,
    Cells: _draw_cells,
}


def _name_x_ticks(axes: Axes, names: Mapping[Any, str], across: bool = False) -> None:
    """Long words are turned on end, unless they are known to fit `across`."""
    rotation = 90 if not across and _room_in(_words(names.values())) else 0
    axes.set_xticks(list(names), list(map(_fitted, names.values())), rotation=rotation)


def _names_fit_across(cells: Cells) -> bool:
    texts = (str(text) for line in cells.texts or () for text in line)
    return _room_in(cells.column_names) <= _room_in(texts)


def _thinned(ticks: Mapping[Any, str]) -> Mapping[Any, str]:
    return dict(list(ticks.items())[:: math.ceil(len(ticks) / _MOST_TICKS)])


def _words(texts: Iterable[str]) -> list[str]:
    """Those that are not numbers."""
    return [text for text in texts if text.strip("0123456789.+-e")]


def _fitted(label: str, width: int = _LINE_WIDTH) -> str:
    """A user's text in three short lines at most. It loses its middle if it must."""
    text = " ".join(label.split())
    width = max(round(width * len(text) / max(_width(text), 1)), 1)
    lines = textwrap.wrap(text, width)
    return "\n".join(lines if len(lines) <= 3 else [lines[0], f"{lines[1]}…", text[-width:]])


def _room_in(labels: Iterable[str]) -> float:
    """The inches that the widest of these labels takes, beyond a short one's."""
    widths = (min(_width(line), _LINE_WIDTH) for label in labels for line in label.splitlines())
    return _CHARACTER_IN * max(max(widths, default=0) - 3, 0)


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

"""What the Records page shows of one run, or of a comparison."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import Qt
from PySide6.QtGui import QImage, QPixmap

from gui import theme
from gui.widgets.fields import Text
from gui.widgets.layouts import column, holder, scrolling
from gui.widgets.tables import Table
from labctl.reports.charts import Drawing, Inks
from labctl.reports.contrast import Contrast
from labctl.reports.saving import rendered
from labctl.runs import Notice, Record
from labctl.workflows.records.exporting import bench_file_of
from labctl.workflows.records.figures import charts_of
from labctl.workflows.records.summaries import Source, sources_of

_MOST_ROWS, _MOST_COLUMNS = 200, 13
_DPI = 90


@dataclass(frozen=True)
class Look:
    """How figures are drawn for a widget: within its width, and in the theme's colours."""

    width_px: int
    ratio: float
    inks: Inks

    @classmethod
    def of(cls, widget: QtWidgets.QWidget) -> "Look":
        return cls(widget.width() - 40, widget.devicePixelRatioF(), theme.figure_inks())

    def drawn(self, drawings: Iterable[Drawing]) -> list[tuple[QImage, str]]:
        """Each with its caption. It is slow, and so is for a worker's thread."""
        pictures = rendered(
            drawings, round(self.width_px * self.ratio), _DPI * self.ratio, self.inks
        )
        figures = [(QImage.fromData(png), caption) for png, caption in pictures]
        for image, _ in figures:
            image.setDevicePixelRatio(self.ratio)
        return figures


@dataclass(frozen=True)
class Sight:
    """All that the tabs show. It is made on a worker's thread."""

    figures: list[tuple[QImage, str]] = field(default_factory=list)
    # Each table's headings and rows, by its title.
    tables: dict[str, list[list[str]]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)

    @classmethod
    def of_run(cls, record: Record, look: Look) -> "Sight":
        texts = {"Parameters and result": _details(record)}
        if "bench" in record.header:
            texts["Bench file"] = bench_file_of(record).decode()
        return cls(look.drawn(charts_of(record)), {}, texts, sources_of(record))

    @classmethod
    def of_contrast(cls, found: Contrast, look: Look) -> "Sight":
        tables = {
            _title(name): [
                [_title(key) for key in rows[0]][:_MOST_COLUMNS],
                *([_text(v) for v in row.values()][:_MOST_COLUMNS] for row in rows[:_MOST_ROWS]),
            ]
            for name, rows in found.tables.items()
            if rows
        }
        cut = any(len(rows) > _MOST_ROWS for rows in found.tables.values())
        remarks = list(found.remarks)
        if cut:
            remarks.append("The export has the rows that are left out here.")
        texts = {"Files and remarks": "\n".join([*remarks, *found.sources[:_MOST_ROWS]])}
        return cls(look.drawn(found.drawings), tables, texts)


class RunViews(QtWidgets.QTabWidget):
    def __init__(self) -> None:
        super().__init__(documentMode=True)
        self.figures = scrolling(QtWidgets.QWidget())
        self.addTab(self.figures, "Figures")
        self.tables: dict[str, Table] = {}

    def display(self, sight: Sight, otherwise: str) -> None:
        """`otherwise` stands in the place of the figures if there are none."""
        while self.count() > 1:
            if (old := self.widget(1)) is not None:
                old.deleteLater()
            self.removeTab(1)
        self.tables = {title: _table(*lines) for title, lines in sight.tables.items()}
        for title, table in self.tables.items():
            self.addTab(table, title)
        for title, text in sight.texts.items():
            view = QtWidgets.QPlainTextEdit(readOnly=True)
            view.setPlainText(text)
            self.addTab(view, title)

        parts = figure_widgets(sight.figures)
        hint = Text(otherwise)
        hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = column(*parts, None) if parts else column(hint)
        layout.setContentsMargins(6, 6, 6, 6)
        self.figures.setWidget(holder(layout))


def figure_widgets(figures: Iterable[tuple[QImage, str]]) -> list[QtWidgets.QWidget]:
    """Each picture, and then its caption."""
    parts: list[QtWidgets.QWidget] = []
    for image, caption in figures:
        parts += [QtWidgets.QLabel(pixmap=QPixmap.fromImage(image)), Text(caption)]
    return parts


def _table(headings: list[str], *rows: list[str]) -> Table:
    table = Table("", *headings)
    table.setWordWrap(False)
    table.verticalHeader().setDefaultSectionSize(table.fontMetrics().height() + 6)
    table.setRowCount(len(rows))
    for place, cells in enumerate(rows):
        table.put_row(place, *cells)
    header = table.horizontalHeader()
    header.setResizeContentsPrecision(20)
    header.setMaximumSectionSize(22 * table.fontMetrics().height())
    table.resizeColumnsToContents()
    return table


def _title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _text(value: Any) -> str:
    return "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)


def _details(record: Record) -> str:
    def shown(value: Any) -> str:
        return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)

    sections = {
        record.path.name: "\n".join(row["text"] for row in record.rows(Notice)),
        "Parameters": shown(record.header["parameters"]),
        f"Result: {record.status}": shown(record.detail),
        "Devices": shown(record.header.get("devices", "none")),
    }
    return "\n\n".join(f"{title}\n{text}".strip() for title, text in sections.items())

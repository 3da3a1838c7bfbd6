"""Lists and tables that say what will appear in them while they are empty."""

from collections.abc import Mapping, Sequence

from PySide6 import QtWidgets
from PySide6.QtCore import Qt
from PySide6.QtGui import QPainter, QPaintEvent

from gui.widgets.pictures import CENTRED
from labctl.workflows.result import as_text, heading_of


class Table(QtWidgets.QTableWidget):
    def __init__(self, hint: str, *headings: str) -> None:
        super().__init__(0, len(headings))
        self.hint = hint
        self.setEditTriggers(self.EditTrigger.NoEditTriggers)
        self.setSelectionMode(self.SelectionMode.SingleSelection)
        if headings:
            self.setHorizontalHeaderLabels(headings)
            self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
            self.setShowGrid(False)
            self.setAlternatingRowColors(True)
            self.verticalHeader().hide()
            self.horizontalHeader().setStretchLastSection(True)
            self.horizontalHeader().setHighlightSections(False)
            # The last column is wide, and its heading must stay over its text.
            self.horizontalHeader().setDefaultAlignment(Qt.AlignmentFlag.AlignLeft)

    def put_row(self, row: int, *texts: str) -> list[QtWidgets.QTableWidgetItem]:
        items = [QtWidgets.QTableWidgetItem(text) for text in texts]
        for column, item in enumerate(items):
            self.setItem(row, column, item)
        return items

    def show_rows(self, rows: Sequence[Mapping[str, object]]) -> None:
        """Replace all that it has with these rows of cells, each by its heading."""
        keys = list(dict.fromkeys(key for cells in rows for key in cells))
        self.setColumnCount(len(keys))
        self.setHorizontalHeaderLabels([heading_of(key) for key in keys])
        self.setRowCount(len(rows))
        for place, cells in enumerate(rows):
            self.put_row(place, *(as_text(cells.get(key)) for key in keys))
        self.resizeColumnsToContents()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.rowCount():
            paint_hint(self, self.hint)


class Gallery(QtWidgets.QListWidget):
    def __init__(self, hint: str) -> None:
        super().__init__()
        self.hint = hint
        self.setViewMode(self.ViewMode.IconMode)
        self.setMovement(self.Movement.Static)
        self.setResizeMode(self.ResizeMode.Adjust)
        self.setUniformItemSizes(True)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.count():
            paint_hint(self, self.hint)


def paint_hint(view: QtWidgets.QAbstractItemView, hint: str) -> None:
    with QPainter(view.viewport()) as painter:
        painter.setPen(view.palette().placeholderText().color())
        painter.drawText(view.viewport().rect().adjusted(8, 4, -8, -4), CENTRED, hint)

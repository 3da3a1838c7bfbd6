"""The list of runs. It draws only the rows in sight, so thousands cost no more than ten."""

from itertools import groupby
from pathlib import Path
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QPersistentModelIndex,
    Qt,
    Signal,
)
from PySide6.QtGui import QColor, QPaintEvent

from gui import theme
from gui.widgets.tables import paint_hint
from labctl.workflows.records.catalogue import COLUMNS, Entry, matching, ordered

_Index = QModelIndex | QPersistentModelIndex
_ROOT = QModelIndex()
_TEXT, _INK = Qt.ItemDataRole.DisplayRole.value, Qt.ItemDataRole.ForegroundRole.value
_COLOURS = {"completed": theme.GOOD, "failed": theme.BAD, "unreadable": theme.BAD}
# Each column is as wide as such a text. Measuring every row would hold the window up.
_WIDEST = {
    "started": "2026-12-27 10:15",
    "job": "Curves measured in place",
    "status": "interrupted",
    "name": "Monday's baseline",
    "model": "20261227-101500",
    "labels": "0, 1, 2, 3",
    "seed": "Seed ▾",
    "result": "Attacked accuracy 100.0% (96.3–100.0)",
    "bench": "simulated",
}


class _Lines(QAbstractTableModel):
    def __init__(self, parent: QtWidgets.QWidget) -> None:
        super().__init__(parent)
        self.entries: list[Entry] = []

    def rowCount(self, parent: _Index = _ROOT) -> int:
        return len(self.entries)

    def columnCount(self, parent: _Index = _ROOT) -> int:
        return len(COLUMNS)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = 0) -> Any:
        across = orientation == Qt.Orientation.Horizontal
        return COLUMNS[section].capitalize() if across and role == _TEXT else None

    def data(self, index: _Index, role: int = 0) -> Any:
        if role == _TEXT:
            return self.entries[index.row()].cells[COLUMNS[index.column()]]
        if role == _INK and COLUMNS[index.column()] == "status":
            return QColor(_COLOURS.get(self.entries[index.row()].status, theme.WARNING))
        return None


class RunList(QtWidgets.QTableView):
    """Click a heading to sort. With Ctrl or Shift, several runs can be chosen."""

    chosen_changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._lines = _Lines(self)
        self.entries: list[Entry] = []
        self._query, self._filling = "", False
        self.setModel(self._lines)
        self.setSelectionBehavior(self.SelectionBehavior.SelectRows)
        self.setSelectionMode(self.SelectionMode.ExtendedSelection)
        self.setShowGrid(False)
        self.setAlternatingRowColors(True)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(self.fontMetrics().height() + 6)
        header = self.horizontalHeader()
        header.setStretchLastSection(True)
        header.setHighlightSections(False)
        # A header asks its selection about every row of each column that it paints.
        header.setSelectionModel(QItemSelectionModel(self._lines, self))
        header.sectionPressed.disconnect()
        header.setSectionsClickable(True)
        header.setSortIndicatorShown(True)
        header.setSortIndicator(0, Qt.SortOrder.DescendingOrder)
        header.sortIndicatorChanged.connect(self._fill)
        for column, text in _WIDEST.items():
            header.resizeSection(
                COLUMNS.index(column), self.fontMetrics().horizontalAdvance(text) + 12
            )
        self.selectionModel().selectionChanged.connect(self._announce)

    @property
    def listed(self) -> list[Entry]:
        return self._lines.entries

    @property
    def chosen(self) -> list[Entry]:
        ranges: Any = self.selectionModel().selection()  # Qt's types do not say that it iterates.
        spans = (range(one.top(), one.bottom() + 1) for one in ranges)
        return [self.listed[row] for row in sorted({row for span in spans for row in span})]

    def display(self, entries: list[Entry]) -> None:
        """They come newest first. Whatever was chosen stays so."""
        self.entries = entries
        self._fill()

    def search(self, query: str) -> None:
        self._query = query
        self._fill()

    def change(self, entry: Entry) -> None:
        """Put it in the place of the one with its path, even if it now sorts elsewhere."""
        for entries in (self.entries, self.listed):
            entries[:] = [entry if one.path == entry.path else one for one in entries]
        self.viewport().update()

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        if not self.listed:
            paint_hint(self, "No run has those words.")

    def _fill(self) -> None:
        header, top = self.horizontalHeader(), self.verticalScrollBar().value()
        descending = header.sortIndicatorOrder() == Qt.SortOrder.DescendingOrder
        column, before = COLUMNS[header.sortIndicatorSection()], {e.path for e in self.chosen}
        self._filling = True
        self._lines.beginResetModel()
        self._lines.entries = ordered(matching(self.entries, self._query), column, descending)
        self._lines.endResetModel()
        self._choose(before)
        self.verticalScrollBar().setValue(top)
        self._filling = False
        self._announce()

    def _choose(self, paths: set[Path]) -> None:
        selection, index = QItemSelection(), self._lines.index
        marks = (paths and entry.path in paths for entry in self.listed)
        top = 0
        for chosen, run in groupby(marks, bool):
            count = len(list(run))
            if chosen:
                selection.select(index(top, 0), index(top + count - 1, len(COLUMNS) - 1))
            top += count
        self.selectionModel().select(selection, QItemSelectionModel.SelectionFlag.ClearAndSelect)

    def _announce(self) -> None:
        if not self._filling:
            self.chosen_changed.emit()

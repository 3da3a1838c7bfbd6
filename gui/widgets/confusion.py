"""A confusion matrix that fills as images are classified, and the images behind each cell."""

import numpy as np
from PySide6 import QtWidgets
from PySide6.QtCore import QSize, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QIcon, QPixmap

from gui import theme
from gui.widgets.fields import Text, explain_with
from gui.widgets.layouts import column, row
from gui.widgets.pictures import as_image
from gui.widgets.tables import Gallery, Table
from labctl.data import LabelledImages
from labctl.reports.charts import Cells
from labctl.reports.experiment_figures import confusion

_ICON_PX = 42
# Making thousands of thumbnails at once would hold the window up.
_ICONS_AT_ONCE = 100


class ConfusionView(QtWidgets.QWidget):
    # The index of an image that was clicked.
    picked = Signal(int)

    def __init__(self) -> None:
        super().__init__()
        self.table = Table("Run the test images to fill the confusion matrix.")
        for header in (self.table.horizontalHeader(), self.table.verticalHeader()):
            header.setSectionResizeMode(header.ResizeMode.Stretch)
            header.setMinimumSectionSize(self.fontMetrics().height() + 2)
        explain_with(self.table, "A row for each true label, and a column for each answer.")
        self.gallery = Gallery("Click a cell of the matrix to see its images.")
        self.gallery.setIconSize(QSize(_ICON_PX, _ICON_PX))
        self.summary, self._caption = Text("Confusion matrix"), Text("Images")
        matrix = column(self.summary, (self.table, 1))
        self.setLayout(row((matrix, 4), (column(self._caption, (self.gallery, 1)), 3)))
        self.answers: dict[int, int] = {}
        self._cells: dict[tuple[int, int], list[int]] = {}
        self._images: LabelledImages | None = None
        self._place = ""
        self._more = QTimer(self, singleShot=True, interval=0)
        self._more.timeout.connect(self._add_icons)
        self.table.currentCellChanged.connect(self._show_cell)
        self.gallery.currentItemChanged.connect(self._pick)

    def begin(self, images: LabelledImages | None, place: str = "") -> None:
        self._images, self._place, self.answers, self._cells = images, place, {}, {}
        labels = images.labels if images else ()
        self.table.clear()
        self.gallery.clear()
        self.table.setRowCount(len(labels))
        self.table.setColumnCount(len(labels))
        few = len(labels) <= 4
        self.table.setHorizontalHeaderLabels(
            [f"Answer {label}" if few else label for label in labels]
        )
        self.table.setVerticalHeaderLabels([f"True {label}" for label in labels])
        for truth in range(len(labels)):
            for item in self.table.put_row(truth, *["0"] * len(labels)):
                item.setTextAlignment(Qt.AlignmentFlag.AlignCenter)
        self.summary.setText("Confusion matrix")
        self._caption.setText("Images")

    def add(self, answers: dict[int, int]) -> None:
        """The answer to each of some images, by index."""
        assert self._images is not None
        self.answers |= answers
        for index, answer in answers.items():
            self._cells.setdefault((int(self._images.classes[index]), answer), []).append(index)
        self._count()

    def remove(self, index: int) -> None:
        """Take back the answer to one image."""
        if self._images is not None and index in self.answers:
            self._cells[int(self._images.classes[index]), self.answers.pop(index)].remove(index)
            self.gallery.clear()
            self._count()

    def _count(self) -> None:
        most = max(1, *map(len, self._cells.values()))
        for (truth, answer), indices in self._cells.items():
            shade = QColor(theme.GOOD if truth == answer else theme.BAD)
            shade.setAlphaF(0.15 * bool(indices) + 0.5 * float(np.sqrt(len(indices) / most)))
            if item := self.table.item(truth, answer):
                item.setText(str(len(indices)))
                item.setBackground(shade)
        right = sum(len(found) for (truth, answer), found in self._cells.items() if truth == answer)
        count = len(self.answers)
        self.summary.setText(
            f"{right / count:.1%} of {count} images right, {self._place}"
            if count
            else "Confusion matrix"
        )
        self._more.start()

    def drawing(self) -> Cells:
        """The matrix as it is shown."""
        labels = self._images.labels if self._images else ()
        counts = np.zeros((len(labels), len(labels)), np.int64)
        for cell, indices in self._cells.items():
            counts[cell] = len(indices)
        return confusion("Confusion matrix", counts, labels)

    def _show_cell(self, truth: int, answer: int) -> None:
        self.gallery.clear()
        if self._images is not None and min(truth, answer) >= 0:
            labels = self._images.labels
            self._caption.setText(f"“{labels[truth]}” taken for “{labels[answer]}”")
            self._add_icons()

    def _add_icons(self) -> None:
        indices = self._cells.get((self.table.currentRow(), self.table.currentColumn()), [])
        waiting = indices[self.gallery.count() :]
        for index in waiting[:_ICONS_AT_ONCE]:
            assert self._images is not None
            image = as_image(self._images.pixels[index]).scaled(2 * _ICON_PX, 2 * _ICON_PX)
            item = QtWidgets.QListWidgetItem(QIcon(QPixmap.fromImage(image)), f"{index + 1}")
            item.setData(Qt.ItemDataRole.UserRole, index)
            self.gallery.addItem(item)
        if len(waiting) > _ICONS_AT_ONCE:
            self._more.start()

    def _pick(self, item: QtWidgets.QListWidgetItem | None) -> None:
        if item is not None:
            self.picked.emit(item.data(Qt.ItemDataRole.UserRole))

"""Saving any plot of the window, as a figure and as data."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, Qt
from PySide6.QtGui import QContextMenuEvent
from PySide6.QtWidgets import QMenu, QWidget

from gui.dialogs import FIGURE_FILE, FileKind, pick_path
from gui.session import Session
from gui.widgets.camera import CameraView
from gui.widgets.confusion import ConfusionView
from gui.widgets.pictures import Picture, Shares
from gui.widgets.plot import Plot
from labctl.core import files
from labctl.core.text import slug
from labctl.reports import charts
from labctl.reports.charts import Drawing
from labctl.runs.csv_export import write_table

_DATA = FileKind("Save the data", "save", "exports", ("Tables (*.csv)",), suffix="csv")
_FOLDER = FileKind("Choose a folder for the plots", "folder", "exports")


class PlotSaver(QObject):
    """A right click on a plot reaches the window, and this answers it there."""

    def __init__(self, window: QWidget, session: Session) -> None:
        super().__init__(window)
        self._window, self._session = window, session
        window.installEventFilter(self)

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if not isinstance(event, QContextMenuEvent):
            return False
        widget = self._window.childAt(event.pos())
        while widget is not None and (drawing := drawing_of(widget)) is None:
            widget = widget.parentWidget()
        if widget is not None and drawing is not None:
            self._menu_for(drawing).popup(event.globalPos())
        return widget is not None

    def save_all(self) -> None:
        """Every plot in sight, as it is now, as a PDF and a CSV file that overwrite nothing."""
        visible = (one for one in self._window.findChildren(QWidget) if one.isVisible())
        drawings = [drawing for one in visible if (drawing := drawing_of(one))]

        def write(folder: Path) -> Iterator[Path]:
            for drawing in drawings:
                for suffix in (".pdf", ".csv"):
                    path = files.unused_path(folder / f"{slug(drawing.title)}{suffix}")
                    yield _write(drawing, path)

        if drawings:
            pick_path(self._window, self._session, _FOLDER, partial(self._submit, write))
        else:
            self._session.troubled.emit("There is no plot with anything in it on this page.")

    def _menu_for(self, drawing: Drawing) -> QMenu:
        menu = QMenu(self._window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        save = partial(self._submit, lambda path: iter([_write(drawing, path)]))
        for text, kind in (("Save as a &figure…", FIGURE_FILE), ("Save as &data…", _DATA)):
            name = f"{slug(drawing.title)}.{kind.suffix}"
            menu.addAction(text, partial(pick_path, self._window, self._session, kind, save, name))
        return menu

    def _submit(self, write: Callable[[Path], Iterator[Path]], target: Path) -> None:
        def work() -> list[Path]:
            with files.warning_through(partial(self._session.say, warning=True)):
                return list(write(target))

        def done(paths: list[Path]) -> None:
            self._session.say(f"Saved in {paths[0].parent}: {', '.join(p.name for p in paths)}.")

        self._session.file_worker.submit(work, done)


def drawing_of(widget: QWidget) -> Drawing | None:
    """What it shows now. None if it is empty, or no plot."""
    match widget:
        case CameraView(counts=counts, chart=axes) if counts is not None:
            labels = axes.x_label, axes.y_label
            return charts.Picture(axes.title, counts.copy(), "Counts", axis_labels=labels)
        case Plot(is_empty=False):
            return widget.chart
        case Picture(pixels=pixels) if pixels is not None:
            boxes = [box for _, box in widget.boxes]
            return replace(charts.grey_picture(widget.title, pixels.copy()), boxes=boxes)
        case Shares(is_empty=False):
            return widget.bars
        case ConfusionView() if widget.answers:
            return widget.drawing()
    return None


def _write(drawing: Drawing, path: Path) -> Path:
    is_table = path.suffix.lower() == ".csv"
    return write_table(path, drawing.rows()) if is_table else drawing.save(path)

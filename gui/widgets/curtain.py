"""What a page shows until it has results: what will appear, and the one button that gets there."""

from collections.abc import Callable
from dataclasses import dataclass

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QStackedWidget, QWidget

from gui.widgets.fields import Button, Text
from gui.widgets.layouts import column, holder, row


@dataclass(frozen=True)
class Way:
    """A button's words and its action, and what even that still lacks."""

    text: str
    act: Callable[[], object]
    lack: str = ""


class Curtain(QStackedWidget):
    def __init__(self, views: QWidget, promise: str, way: Callable[[], Way]) -> None:
        super().__init__()
        self._way = way
        self.promise, self.lack = Text(promise).emphasise(1.2), Text().reserve(3)
        self.button = Button("", promise, lambda: way().act(), lambda: way().lack)
        self.button.setStyleSheet("QPushButton { padding: 8px 24px; font-weight: bold }")
        for text in (self.promise, self.lack):
            text.setAlignment(Qt.AlignmentFlag.AlignCenter)
        layout = column(None, self.promise, row(None, self.button, None), self.lack, None)
        layout.setSpacing(14)
        layout.setContentsMargins(60, 0, 60, 0)
        self.addWidget(holder(layout))
        self.addWidget(views)

    @property
    def is_closed(self) -> bool:
        return self.currentIndex() == 0

    def close_if(self, is_empty: bool) -> None:
        self.setCurrentIndex(0 if is_empty else 1)
        way = self._way()
        self.button.setText(way.text)
        self.lack.setText(way.lack)

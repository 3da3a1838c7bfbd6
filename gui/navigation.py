"""The window's few places, in the order of the work, each with its pages as tabs."""

from collections.abc import Mapping, Sequence

from PySide6.QtCore import QObject, QSignalBlocker, QSize
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QStackedWidget, QTabBar

from gui.pages.page import Page
from gui.widgets.fields import explain_with


class Navigation(QObject):
    """A place opens at the page that was last used in it."""

    def __init__(self, parent: QObject, places: Mapping[str, Sequence[Page]]) -> None:
        super().__init__(parent)
        self.places = places
        self.list, self.tabs, self.stack = QListWidget(), QTabBar(), QStackedWidget()
        self._last = [pages[0] for pages in places.values()]
        metrics = self.list.fontMetrics()
        for number, (name, pages) in enumerate(places.items(), start=1):
            item = QListWidgetItem(f" {number}  {name}", self.list)
            item.setSizeHint(QSize(0, 3 * metrics.height()))
            for page in pages:
                self.stack.addWidget(page)
        widest = max(metrics.horizontalAdvance(f" 8  {name}") for name in places)
        self.list.setFixedWidth(widest + 24)
        explain_with(
            self.list, f"The places, in the order of the work (Ctrl+1 to Ctrl+{len(places)})."
        )
        self.tabs.setDrawBase(False)
        self.tabs.setExpanding(False)
        self.tabs.setUsesScrollButtons(False)
        self.go_to(self._last[0])
        self.list.currentRowChanged.connect(self.go_to_place)
        self.tabs.currentChanged.connect(lambda tab: self.go_to(self._beside(self.page)[tab]))

    @property
    def page(self) -> Page:
        page = self.stack.currentWidget()
        assert isinstance(page, Page)
        return page

    def place_of(self, page: Page) -> int:
        return next(place for place, pages in enumerate(self.places.values()) if page in pages)

    def go_to_place(self, place: int) -> None:
        self.go_to(self._last[place])

    def go_to(self, page: Page) -> None:
        place, pages = self.place_of(page), self._beside(page)
        self._last[place] = page
        with QSignalBlocker(self.list), QSignalBlocker(self.tabs):
            self.list.setCurrentRow(place)
            if [self.tabs.tabText(tab) for tab in range(self.tabs.count())] != [
                one.title for one in pages
            ]:
                while self.tabs.count():
                    self.tabs.removeTab(0)
                for one in pages:
                    self.tabs.addTab(one.title)
            self.tabs.setCurrentIndex(pages.index(page))
        self.stack.setCurrentWidget(page)

    def _beside(self, page: Page) -> Sequence[Page]:
        return list(self.places.values())[self.place_of(page)]

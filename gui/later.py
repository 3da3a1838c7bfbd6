"""The two buttons with which any page's job is queued or swept."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QMenu, QWidget

from gui.pages.page import Page
from gui.pages.queue import QueuePage
from gui.pages.sweep import SweepPage
from gui.widgets.fields import Button
from gui.widgets.layouts import row
from labctl.core.errors import LabctlError
from labctl.workflows import Job


class LaterBar(QWidget):
    def __init__(self, queue: QueuePage, sweep: SweepPage, go_to: Callable[[Page], None]) -> None:
        super().__init__()
        self._queue, self._sweep, self._go_to = queue, sweep, go_to
        self._page: Page = queue
        self.menu = QMenu(self)
        self.add = Button(
            "Add to queue",
            "Run this page's job later, with the settings that it has now.",
            lambda: self._choose(self.add, list(self._page.later_jobs()), self._add),
        )
        self.vary = Button(
            "Sweep…",
            "Run this page's job for several values of its settings.",
            lambda: self._choose(self.vary, self._swept(), self._vary),
        )
        self.setLayout(row(self.add, self.vary))

    def follow(self, page: Page) -> None:
        self._page = page
        self.add.setVisible(bool(page.later_jobs()))
        self.vary.setVisible(bool(self._swept()))

    def _swept(self) -> list[type[Job]]:
        return [kind for kind in self._page.later_jobs() if self._page.sweeps(kind)]

    def _choose(
        self, button: Button, kinds: list[type[Job]], act: Callable[[type[Job]], None]
    ) -> None:
        if len(kinds) == 1:
            act(kinds[0])
            return
        self.menu.clear()
        for kind in kinds:
            self.menu.addAction(kind.title, partial(act, kind))
        self.menu.popup(button.mapToGlobal(button.rect().bottomLeft()))

    def _add(self, kind: type[Job]) -> None:
        page, session = self._page, self._page.session
        with session.planning():
            lack = page.later_jobs()[kind].needs()
        if lack:
            session.troubled.emit(f"“{kind.title}” cannot be queued yet. {lack}")
            return
        try:
            self._queue.add(page.spec_for(kind), kind.title)
        except LabctlError as error:
            session.report(error)

    def _vary(self, kind: type[Job]) -> None:
        self._sweep.swept.choose(kind.job)
        self._go_to(self._sweep)

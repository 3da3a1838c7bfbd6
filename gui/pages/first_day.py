"""The First day page: the steps of building a bench, in order. It remembers which are done."""

import json
from collections.abc import Callable

from PySide6.QtWidgets import QListWidget

from gui import theme
from gui.pages.first_day_steps import SAFETY, Step, steps_for
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.beam_path import BeamPath
from gui.widgets.fields import Button, Text, explain_with
from gui.widgets.layouts import column, row


class FirstDayPage(Page):
    title = "First day"

    def __init__(self, session: Session, go_to_step: Callable[[Step], None]) -> None:
        """`go_to_step` turns to the page on which a step is done."""
        super().__init__(session)
        self.steps, self.list = steps_for(session.geometry), QListWidget()
        explain_with(self.list, "The steps. You can take any of them again.")
        self.list.setFixedWidth(self.fontMetrics().horizontalAdvance("✓ 88 " + "n" * 28))
        self.list.setSpacing(4)
        self.drawing = BeamPath()
        self.drawing.has_dimensions = True
        self.drawing.setMinimumHeight(10 * self.fontMetrics().height())
        self.heading, self.task, self.expected = Text().emphasise(1.5), Text(), Text()
        self.task.setMinimumHeight(3 * self.fontMetrics().lineSpacing())
        safety = Text(SAFETY)
        safety.tint(theme.WARNING)
        self.main = Button(
            "Take me there",
            "Turn to the page for this step. The shutter stays closed (F5).",
            lambda: go_to_step(self.step),
            self._needs_bench,
        )
        self.done = Button("Done", "Tick this step, and go on.", self._tick, self._needs_file)
        self.restart = Button("Start again", "Clear the ticks.", lambda: self._keep(set()))
        words = column(
            self.heading,
            self.task,
            Text("What you should see").emphasise(),
            self.expected,
            row(self.main, self.done, None, self.restart),
            None,
            Text("Laser safety").emphasise(),
            safety,
        )
        words.setSpacing(10)
        self.setLayout(column(self.drawing, (row(self.list, (words, 1)), 1)))
        self._listed: object = None
        self.list.currentRowChanged.connect(self._show_step)
        self.refresh()

    @property
    def step(self) -> Step:
        return self.steps[max(self.list.currentRow(), 0)]

    def guide(self) -> str:
        if self._ticked() >= {step.title for step in self.steps}:
            return "Every step is done."
        return "Build the bench step by step. You can leave at any time, and go on later."

    def refresh(self) -> None:
        geometry, ticked = self.session.geometry, self._ticked()
        if (geometry, ticked) != self._listed:
            self._listed, self.drawing.geometry_shown = (geometry, ticked), geometry
            self.list.clear()
            self.steps = steps_for(geometry)
            for number, step in enumerate(self.steps, start=1):
                self.list.addItem(f"{'✓' if step.title in ticked else '○'}  {number}  {step.title}")
            left = (place for place, step in enumerate(self.steps) if step.title not in ticked)
            self.list.setCurrentRow(next(left, len(self.steps) - 1))
        super().refresh()

    def _show_step(self) -> None:
        self.heading.setText(self.step.title)
        self.task.setText(self.step.task)
        self.expected.setText(self.step.expected)
        self.drawing.marked = self.step.marked
        self.drawing.update()
        self.main.refresh()

    def _needs_bench(self) -> str:
        return "" if self.step.place == "bench" else self.session.needs_controls()

    def _needs_file(self) -> str:
        return "" if self.session.bench else "Open or make a bench file first."

    def _progress(self) -> dict[str, list[str]]:
        """By the bench's name, so that practice does not tick the real bench's steps."""
        try:
            return dict(json.loads(str(self.session.settings.value("first day", "{}"))))
        except (ValueError, TypeError):
            return {}

    def _ticked(self) -> set[str]:
        bench = self.session.bench
        return set(self._progress().get(bench.config.name, ())) if bench else set()

    def _tick(self) -> None:
        self._keep(self._ticked() | {self.step.title})

    def _keep(self, ticked: set[str]) -> None:
        if (bench := self.session.bench) is not None:
            progress = self._progress() | {bench.config.name: sorted(ticked)}
            self.session.settings.setValue("first day", json.dumps(progress))
            self.session.changed.emit()

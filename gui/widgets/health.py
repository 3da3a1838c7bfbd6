"""The watchdog's checks in the present job, or in the last one."""

from PySide6 import QtWidgets
from PySide6.QtCore import Qt

from gui import theme
from gui.widgets.fields import explain_with
from labctl.measurement.health import HealthChecked

_MOST_MARKS = 12


class HealthStrip(QtWidgets.QLabel):
    """A mark for each of the latest checks. It is hidden until there is one."""

    def __init__(self) -> None:
        super().__init__(textFormat=Qt.TextFormat.RichText)
        self.begin()

    def begin(self) -> None:
        self.checks: list[HealthChecked] = []
        explain_with(self, "The watchdog's checks of the bench.")
        self.hide()

    def add(self, check: HealthChecked) -> None:
        self.checks.append(check)
        good, bad = (
            f'<span style="color: {colour}">{mark}</span>'
            for colour, mark in ((theme.GOOD, "●"), (theme.BAD, "✕"))
        )
        marks = "".join(good if one.good else bad for one in self.checks[-_MOST_MARKS:])
        faults = [one for one in self.checks if not one.good]
        failed = f" {len(faults)} failed" if faults else ""
        self.setText(f"Bench checks {marks}{failed}")
        tally = f"{len(self.checks) - len(faults)} of the watchdog's {len(self.checks)} checks"
        last = f" After {faults[-1].readings} readings: {faults[-1].cause}" if faults else ""
        explain_with(self, f"{tally} were good.{last}")
        self.show()

"""Labels, buttons and fields. Users' text stays text, and SI units are converted only here."""

import html
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from PySide6 import QtWidgets
from PySide6.QtCore import QSignalBlocker, Qt, Signal
from PySide6.QtGui import QWheelEvent

DEGREE = math.pi / 180


def explain_with(widget: QtWidgets.QWidget, text: str) -> None:
    """Set a tooltip, which Qt would otherwise read as HTML."""
    lines = "<br>".join(map(html.escape, text.splitlines()))
    widget.setToolTip(f"<p>{lines}</p>" if text else "")


class Text(QtWidgets.QLabel):
    def __init__(self, text: str = "", wrap: bool = True) -> None:
        super().__init__()
        self._lines = 0
        self.setTextFormat(Qt.TextFormat.PlainText)
        self.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.setWordWrap(wrap)
        if wrap:
            self.setMinimumWidth(40)  # A long path must not widen the window.
        self.setText(text)

    def emphasise(self, scale: float = 1.0) -> "Text":
        font = self.font()
        font.setBold(True)
        font.setPointSizeF(font.pointSizeF() * scale)
        self.setFont(font)
        return self

    def reserve(self, lines: int) -> "Text":
        """Keep the room of so many lines, so that a new message moves nothing."""
        self._lines = lines
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + 2)
        return self

    def set_letters(self, size_px: int) -> None:
        font = self.font()
        font.setPixelSize(size_px)
        self.setFont(font)
        if self._lines:
            self.reserve(self._lines)

    def tint(self, colour: str | None) -> None:
        sheet = f"QLabel {{ color: {colour} }}" if colour else ""
        if sheet != self.styleSheet():
            self.setStyleSheet(sheet)


class Button(QtWidgets.QPushButton):
    """`needs` says what the action lacks. While it says anything, the button is disabled."""

    def __init__(
        self, text: str, tip: str, act: Callable[[], object], needs: Callable[[], str] = str
    ) -> None:
        super().__init__(text)
        self._tip, self.needs = tip, needs
        self.setAutoDefault(False)
        explain_with(self, tip)
        self.clicked.connect(lambda: None if needs() else act())

    def refresh(self) -> None:
        lack = self.needs()
        self.setEnabled(not lack)
        explain_with(self, f"{self._tip}\n\nNot now: {lack}" if lack else self._tip)


class Number(QtWidgets.QDoubleSpinBox):
    """It takes no keystroke that would leave its range. `scale` is the SI size of its unit."""

    # By the user, and not by `set_si`.
    edited = Signal()
    problem = ""

    def __init__(
        self,
        tip: str,
        limits: tuple[float, float],
        start: float | None,
        unit: str = "",
        scale: float = 1.0,
        decimals: int = 0,
        unset: str = "",
    ) -> None:
        """`limits` are in the unit shown. With `unset`, one step below them stands for None."""
        super().__init__()
        self._scale, self._unset = scale, unset
        self._tip = tip
        self.setDecimals(decimals)
        self.setRange(limits[0] - (10**-decimals if unset else 0), limits[1])
        if decimals:
            self.setStepType(self.StepType.AdaptiveDecimalStepType)
        self.setSpecialValueText(unset)
        suffix = unit if unit in ("", "°") else f" {unit}"
        self.setSuffix(suffix)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumWidth(70)
        explain_with(self, f"{tip}\nFrom {limits[0]:.10g} to {limits[1]:.10g}{suffix}.")
        self.set_si(None if start is None else start * scale)
        self.valueChanged.connect(self.edited)

    @property
    def si(self) -> float:
        # A value that was set and not touched comes back without the field's rounding.
        exact, shown = self._set
        return exact if exact is not None and shown == self.value() else self.value() * self._scale

    @property
    def whole(self) -> int:
        return round(self.value())

    def get(self) -> float | None:
        if self._unset and self.value() == self.minimum():
            return None
        return self.si if self.decimals() else self.whole

    def put(self, value: Any) -> None:
        self.set_si(value)

    def on_edit(self, act: Callable[[], object]) -> None:
        self.edited.connect(act)

    def count_to(self, most: int) -> None:
        """Change the top of its range, without `edited`."""
        with QSignalBlocker(self):
            self.setMaximum(most)
        explain_with(self, f"{self._tip}\nFrom {self.minimum():.0f} to {most}{self.suffix()}.")

    def set_si(self, value: float | None) -> None:
        shown = self.minimum() if value is None else value / self._scale
        with QSignalBlocker(self):
            self.setValue(shown)
        self._set = (value if self.minimum() <= shown <= self.maximum() else None, self.value())

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling past a field must not change it."""
        super().wheelEvent(event) if self.hasFocus() else event.ignore()


class Choice(QtWidgets.QComboBox):
    problem = ""

    def __init__(self, tip: str, options: Iterable[str] | Mapping[str, str] = ()) -> None:
        """`options` are keys, or keys with the words to show for them."""
        super().__init__()
        explain_with(self, tip)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setSizeAdjustPolicy(self.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(7)
        self.offer(options)

    @property
    def key(self) -> str:
        return self.currentData() or ""

    @property
    def keys(self) -> list[str]:
        return [self.itemData(index) for index in range(self.count())]

    def choose(self, key: str) -> None:
        self.setCurrentIndex(max(self.findData(key), 0))

    def get(self) -> Any:
        return self.key

    def put(self, value: Any) -> None:
        """A value that is not on offer changes nothing."""
        if self.findData(value) >= 0:
            self.choose(value)

    def on_edit(self, act: Callable[[], object]) -> None:
        self.currentIndexChanged.connect(lambda _: act())

    def offer(self, options: Iterable[str] | Mapping[str, str]) -> None:
        before = self.key
        # Offering the same again must not close a list that is open.
        words = dict(options) if isinstance(options, Mapping) else {key: key for key in options}
        shown = [(key, self.itemText(index)) for index, key in enumerate(self.keys)]
        if list(words.items()) == shown:
            return
        with QSignalBlocker(self):
            self.clear()
            for key, text in words.items():
                self.addItem(text, key)
            self.choose(before)

    def wheelEvent(self, event: QWheelEvent) -> None:
        super().wheelEvent(event) if self.hasFocus() else event.ignore()


class Switch(QtWidgets.QCheckBox):
    """Connect to `clicked`, which `setChecked` does not emit."""

    problem = ""

    def __init__(self, text: str, tip: str, on: bool = False) -> None:
        super().__init__(text)
        self._tip = tip
        self.setChecked(on)
        explain_with(self, tip)

    def get(self) -> bool:
        return self.isChecked()

    def put(self, value: Any) -> None:
        self.setChecked(bool(value))

    def on_edit(self, act: Callable[[], object]) -> None:
        self.clicked.connect(lambda: act())

    def lacks(self, lack: str) -> None:
        self.setEnabled(not lack)
        explain_with(self, f"{self._tip}\n\nNot now: {lack}" if lack else self._tip)


class Line(QtWidgets.QLineEdit):
    """`check` says what is wrong with a text. A wrong one is marked as it is typed."""

    def __init__(
        self, tip: str, text: str = "", hint: str = "", check: Callable[[str], str] = lambda _: ""
    ) -> None:
        super().__init__(text)
        self._tip, self._check = tip, check
        self.setPlaceholderText(hint)
        self.textChanged.connect(self._mark)
        self._mark()

    @property
    def problem(self) -> str:
        return self._check(self.text().strip())

    def get(self) -> Any:
        return self.text()

    def put(self, value: Any) -> None:
        self.setText(value)

    def on_edit(self, act: Callable[[], object]) -> None:
        self.textChanged.connect(lambda _: act())

    def _mark(self) -> None:
        problem = self.problem
        self.setStyleSheet("QLineEdit { border: 2px solid #e5484d }" if problem else "")
        explain_with(self, f"{self._tip}\n\n{problem}".strip())

"""Presentation mode: the stage alone, on a whole screen, driven by keys."""

from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QCloseEvent, QKeyEvent, QScreen
from PySide6.QtWidgets import QWidget

from gui import theme
from gui.bars import BenchBar
from gui.screens import desk_screens
from gui.stage.director import Director
from gui.stage.player import Player
from gui.stage.view import StageView
from gui.widgets.fields import Text
from gui.widgets.layouts import column, row
from gui.widgets.pad import DrawingPad

_Key = Qt.Key
# Letters are as high as this share of the screen, which reads from six screen heights away.
_LETTER_SHARE = 1 / 40
_KEYS = (
    "Space: play    ← →: budget    ↑ ↓: image    Home: no attack    D: draw    "
    "M: next model    L: light on    B: blank    Esc: leave"
)


class Presenter(QWidget):
    """It closes rather than stay on a screen that has gone, or that turns out to be an SLM."""

    def __init__(
        self,
        parent: QWidget,
        director: Director,
        player: Player,
        screen: QScreen,
        next_model: Callable[[], None],
        light: Callable[[], None],
    ) -> None:
        super().__init__(parent, Qt.WindowType.Window)
        self.setWindowTitle("labctl")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self._director, self._screen, session = director, screen, director.session
        self._checked = session.bench.config if session.bench else None
        self.bar, self.pad, self.note = BenchBar(session), DrawingPad(), Text().reserve(2)
        self.view, self.model_name = StageView(director, player), Text(wrap=False)
        self.pad.stroke_ended.connect(lambda: director.show_drawing(self.pad.strokes))
        self.pad.hide()
        height_px = screen.geometry().height()
        for widget, scale in ((self.view, 1), (self.pad, 1), (self.view.headline, 1.4)):
            _set_letters(widget, round(scale * _LETTER_SHARE * height_px))
        for small in (self.bar.blank, self.bar.nature, self.note, self.model_name):
            _set_letters(small, round(0.75 * _LETTER_SHARE * height_px))
        layout = column(
            self.bar, (row((self.pad, 1), (self.view, 5)), 1), row((self.note, 1), self.model_name)
        )
        layout.setContentsMargins(12, 8, 12, 8)
        self.setLayout(layout)
        for child in self.findChildren(QWidget):
            child.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        # A presenter's clicker sends the page keys.
        self._acts: dict[int, Callable[[], object]] = {
            _Key.Key_Space: player.toggle,
            _Key.Key_Right: lambda: self._nudge(1),
            _Key.Key_Left: lambda: self._nudge(-1),
            _Key.Key_Home: lambda: director.set_budget(0),
            **dict.fromkeys((_Key.Key_Down, _Key.Key_PageDown), lambda: self._turn(1)),
            **dict.fromkeys((_Key.Key_Up, _Key.Key_PageUp), lambda: self._turn(-1)),
            _Key.Key_D: self._offer_pad,
            _Key.Key_M: next_model,
            _Key.Key_L: light,
            _Key.Key_B: session.blank,
            _Key.Key_Escape: self.close,
        }
        session.changed.connect(self._refresh)
        session.troubled.connect(self._tell)
        session.relay.arrived.connect(self._draw)
        screen.destroyed.connect(self.close)
        self._tell("")
        self._refresh()
        self.setScreen(screen)
        self.setGeometry(screen.geometry())

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if act := self._acts.get(event.key()):
            self._tell("")
            act()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._director.interrupted.emit()

    def _nudge(self, way: int) -> None:
        budget = self._director.budget
        self._director.set_budget(budget + way * max(budget // 10, 1))

    def _turn(self, way: int) -> None:
        self._director.show_image(self._director.index + way)

    def _offer_pad(self) -> None:
        self.pad.wipe()
        self.pad.setVisible(not self.pad.isVisible())

    def _tell(self, trouble: str) -> None:
        self.note.setText(trouble or _KEYS)
        self.note.tint(theme.BAD if trouble else theme.MUTED)

    def _draw(self, update: object) -> None:
        self.bar.slms.draw(update)

    def _refresh(self) -> None:
        session = self._director.session
        self.bar.refresh()
        self.model_name.setText(session.loaded.name if session.loaded else "")
        if session.bench and session.bench.config is not self._checked:
            self._checked = session.bench.config
            if self._screen not in desk_screens(self._checked):
                self.close()


def _set_letters(widget: QWidget, size_px: int) -> None:
    font = widget.font()
    font.setPixelSize(size_px)
    widget.setFont(font)
    for text in (widget, *widget.findChildren(Text)):
        if isinstance(text, Text):
            text.set_letters(size_px)

"""Keeping windows off the SLMs, which the computer takes for monitors."""

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QGuiApplication, QScreen
from PySide6.QtWidgets import QWidget

from labctl.bench import BenchConfig
from labctl.core.desktop import screen_identities
from labctl.core.geometry import Geometry


def is_slm_screen(screen: QScreen, config: BenchConfig | None) -> bool:
    """One that the bench file names, or any but the main one with just a panel's pixels."""
    tables = [table for role, _, table in (config.devices() if config else ()) if role == "slm"]
    # Scaling shrinks a screen towards its corner, so its centre is still on the same monitor.
    centre = screen.geometry().center()
    identities = screen_identities(screen.name(), centre.x(), centre.y())
    if any(table.options.get("screen") in identities for table in tables):
        return True
    planes = (config.geometry if config else Geometry()).beam_path
    size, ratio = screen.geometry().size(), screen.devicePixelRatio()
    # Scaling rounds a screen's size.
    alike = any(
        abs(size.height() * ratio - rows) < 2 and abs(size.width() * ratio - columns) < 2
        for rows, columns in {plane.panel_shape for plane in planes}
    )
    return alike and screen is not QGuiApplication.primaryScreen()


def desk_screens(config: BenchConfig | None) -> list[QScreen]:
    """Those that are no SLM."""
    return [screen for screen in QGuiApplication.screens() if not is_slm_screen(screen, config)]


def keep_off_slms(window: QWidget, config: BenchConfig | None) -> None:
    """If any of the window is on an SLM's screen, bring all of it onto the nearest other."""
    screens, frame = QGuiApplication.screens(), window.frameGeometry()
    desks = desk_screens(config)
    # A maximised window's border reaches a little beyond its screen.
    inner = window.geometry() if window.isMaximized() else frame
    if not desks or not any(s.geometry().intersects(inner) for s in screens if s not in desks):
        return
    if window.isMaximized():
        window.showNormal()
    desk = min(desks, key=lambda s: (s.geometry().center() - frame.center()).manhattanLength())
    _move_inside(window, desk.availableGeometry())


def show_dialog(dialog: QWidget, config: BenchConfig | None) -> None:
    """Over the middle of its parent's window, without blocking the event loop."""
    parent = dialog.parentWidget()
    assert parent is not None
    if not dialog.testAttribute(Qt.WidgetAttribute.WA_Resized):
        dialog.adjustSize()
    dialog.move(parent.window().frameGeometry().center() - dialog.rect().center())
    keep_off_slms(dialog, config)
    dialog.show()
    dialog.raise_()
    dialog.activateWindow()


def _move_inside(window: QWidget, area: QRect) -> None:
    border = window.frameGeometry().size() - window.size()
    window.resize(window.size().boundedTo(area.size() - border))
    frame = window.frameGeometry()
    left = min(max(frame.left(), area.left()), area.right() + 1 - frame.width())
    top = min(max(frame.top(), area.top()), area.bottom() + 1 - frame.height())
    window.move(left, top)

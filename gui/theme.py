"""A dark theme for the lab, and a light one for the office."""

from PySide6.QtGui import QColor, QPalette
from PySide6.QtWidgets import QApplication, QToolTip

from labctl.reports.charts import Inks

# Each can be read on both backgrounds. Good and bad are Okabe and Ito's bluish green and vermilion,
# which differ with colour blindness too, and no colour is used without a word or a sign.
BUSY = "#2f93e0"
GOOD, BAD, WARNING, MUTED = "#009e73", "#e0591b", "#c77c02", "#80858d"
DETECTOR_COLOUR = "#22d3ee"

_Role = QPalette.ColorRole
# Dark, then light.
_COLOURS = {
    _Role.Window: ("#202328", "#f0f1f3"),
    _Role.Base: ("#14161a", "#ffffff"),
    _Role.AlternateBase: ("#1b1e23", "#f5f6f8"),
    _Role.Button: ("#343942", "#e9ebee"),
    _Role.Mid: ("#454b55", "#c3c7ce"),
    _Role.Highlight: ("#2b6cb0", "#2b6cb0"),
    _Role.HighlightedText: ("#ffffff", "#ffffff"),
    _Role.Link: ("#6cb6ff", "#1a5fa8"),
    _Role.ToolTipBase: ("#343942", "#fffbe6"),
    _Role.PlaceholderText: ("#8b919b", "#6c727c"),
}
_INKS = (_Role.WindowText, _Role.Text, _Role.ButtonText, _Role.ToolTipText)


def figure_inks() -> Inks:
    """Those of the present theme, for a figure that Matplotlib draws."""
    palette = QApplication.palette()
    return palette.text().color().name(), palette.base().color().name()


def apply_theme(dark: bool) -> None:
    which = 0 if dark else 1
    palette = QPalette(QColor(_COLOURS[_Role.Button][which]), QColor(_COLOURS[_Role.Window][which]))
    for role, colours in _COLOURS.items():
        palette.setColor(role, QColor(colours[which]))
    for role in _INKS:
        palette.setColor(role, QColor(("#d7dae0", "#1c1f24")[which]))
        palette.setColor(QPalette.ColorGroup.Disabled, role, QColor(("#858b95", "#8b919b")[which]))
    palette.setColor(QPalette.ColorGroup.Disabled, _Role.Button, palette.window().color())
    # Native styles ignore a palette.
    if QApplication.style().objectName() != "fusion":
        QApplication.setStyle("fusion")
    QApplication.setPalette(palette)
    QToolTip.setPalette(palette)
    # A tick box is outlined in a shade of the window's colour, which is lost in the dark.
    palette.setColor(_Role.Window, QColor(("#a0a6b0", "#d0d3d8")[which]))
    QApplication.setPalette(palette, "QCheckBox")  # type: ignore[arg-type]

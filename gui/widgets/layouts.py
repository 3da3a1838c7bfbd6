"""Short ways to lay widgets out."""

from PySide6 import QtWidgets
from PySide6.QtCore import Qt

Part = QtWidgets.QWidget | QtWidgets.QLayout
# A part, a part with its stretch, or None for empty space that stretches.
Item = Part | tuple[Part, int] | None


def row(*items: Item) -> QtWidgets.QBoxLayout:
    return _filled(QtWidgets.QHBoxLayout(), items)


def column(*items: Item) -> QtWidgets.QBoxLayout:
    return _filled(QtWidgets.QVBoxLayout(), items)


def holder(layout: QtWidgets.QLayout) -> QtWidgets.QWidget:
    widget = QtWidgets.QWidget()
    widget.setLayout(layout)
    return widget


class Group(QtWidgets.QGroupBox):
    """A titled form. A line is a part across its width, or a name and a part."""

    def __init__(self, title: str, *lines: Part | tuple[str, Part]) -> None:
        super().__init__(title)
        self.form = QtWidgets.QFormLayout(self)
        self.form.setContentsMargins(6, 6, 6, 6)
        self.form.setVerticalSpacing(4)
        self.form.setFieldGrowthPolicy(self.form.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.add(*lines)

    def add(self, *lines: Part | tuple[str, Part]) -> None:
        for line in lines:
            if isinstance(line, tuple):
                self.form.addRow(line[0], line[1])
            else:
                self.form.addRow(line)


class Fold(QtWidgets.QWidget):
    """Settings that are seldom changed, folded away behind one line."""

    def __init__(self, *lines: Part | tuple[str, Part]) -> None:
        super().__init__()
        self.group = Group("", *lines)
        self.group.setFlat(True)
        self.group.form.setContentsMargins(0, 0, 0, 0)
        self.handle = QtWidgets.QToolButton(autoRaise=True)
        self.handle.setText("More settings")
        self.handle.setCheckable(True)
        self.handle.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.handle.toggled.connect(self._unfold)
        self.setLayout(column(self.handle, self.group))
        # The panel round it keeps its width when this opens.
        self.setMinimumWidth(self.group.minimumSizeHint().width())
        self._unfold(False)

    def _unfold(self, is_open: bool) -> None:
        self.handle.setArrowType(Qt.ArrowType.DownArrow if is_open else Qt.ArrowType.RightArrow)
        self.group.setVisible(is_open)


def scrolling(content: QtWidgets.QWidget) -> QtWidgets.QScrollArea:
    area = QtWidgets.QScrollArea()
    area.setWidget(content)
    area.setWidgetResizable(True)
    area.setFrameShape(QtWidgets.QFrame.Shape.NoFrame)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    return area


def side_panel(*items: Item) -> QtWidgets.QScrollArea:
    """A column of controls, which scrolls if the screen is too low for it."""
    content = holder(column(*items, None))
    area = scrolling(content)
    width = max(content.minimumSizeHint().width(), 21 * content.fontMetrics().height() * 5 // 6)
    area.setFixedWidth(width + area.verticalScrollBar().sizeHint().width())
    return area


def _filled(layout: QtWidgets.QBoxLayout, items: tuple[Item, ...]) -> QtWidgets.QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    for item in items:
        part, stretch = item if isinstance(item, tuple) else (item, 0)
        if part is None:
            layout.addStretch(1)
        elif isinstance(part, QtWidgets.QLayout):
            layout.addLayout(part, stretch)
        else:
            layout.addWidget(part, stretch)
    return layout

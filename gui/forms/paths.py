"""The choice of one file or folder, of several files in an order, or of a folder by its name."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QMenu, QToolButton, QWidget

from gui.dialogs import pick_path
from gui.forms.declared import Declared
from gui.forms.file_kinds import file_kinds
from gui.session import Session
from gui.widgets.fields import Button, Line, explain_with
from gui.widgets.layouts import column, row
from labctl.core.options.fields import Unset
from labctl.data.images import SAMPLE
from labctl.data.named import NAMED, data_name
from labctl.ensembles.pool import PRESETS
from labctl.workflows.fields import Reads

# What may stand in the place of a path, by the kind that is read, each with its words.
_NAMES = {
    Reads("data"): {"MNIST sample": str(SAMPLE)} | {f"{one}, fetched once": one for one in NAMED},
    Reads("pool"): {one: one for one in PRESETS},
}
_LISTED_FILES = 3


class PathField(QWidget):
    """A line for a path, with a button that browses or, if there are several ways, offers them."""

    # Once it is browsed for, or typed to the end.
    chosen = Signal()

    def __init__(self, session: Session, declared: Declared) -> None:
        super().__init__()
        reads = declared.mark(Reads) or Reads("")
        check = _check_data if reads.kind == "data" else lambda _: ""
        self.line = Line(declared.tip, hint=declared.hint, check=check)
        self.line.editingFinished.connect(self._typed)
        self.browse, self.menu = QToolButton(self), QMenu(self)
        self.browse.setText("…")
        explain_with(self.browse, "Browse for it.")
        for kind in file_kinds(declared):
            self.menu.addAction(
                f"{kind.title}…", partial(pick_path, self, session, kind, self.choose)
            )
        names = dict(_NAMES.get(reads, {}))
        if unset := declared.mark(Unset):
            names[unset.words] = ""
        for words, name in names.items():
            self.menu.addAction(words, partial(self.choose, name))
        if len(self.menu.actions()) == 1:
            self.browse.clicked.connect(self.menu.actions()[0].trigger)
        else:
            self.browse.setMenu(self.menu)
            self.browse.setPopupMode(self.browse.ToolButtonPopupMode.InstantPopup)
        self.setLayout(row((self.line, 1), self.browse))

    @property
    def problem(self) -> str:
        return self.line.problem

    def get(self) -> str | None:
        return _unquoted(self.line.text()) or None

    def put(self, value: Path | str | None) -> None:
        self.line.setText(str(value) if isinstance(value, Path | str) else "")

    def on_edit(self, act: Callable[[], object]) -> None:
        self.line.on_edit(act)

    def choose(self, path: Path | str) -> None:
        self.put(path)
        self.chosen.emit()

    def _typed(self) -> None:
        if self.line.isModified() and not self.problem:
            self.line.setModified(False)
            self.chosen.emit()


class FileList(QWidget):
    changed = Signal()
    problem = ""

    def __init__(self, session: Session, declared: Declared) -> None:
        super().__init__()
        self.list = QListWidget()
        self.list.setFixedHeight(_LISTED_FILES * (self.fontMetrics().height() + 2) + 6)
        self.list.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.list.setDragDropMode(self.list.DragDropMode.InternalMove)
        self.list.model().rowsMoved.connect(self.changed)
        explain_with(self.list, f"{declared.tip} Drag one to change the order.")
        kind = file_kinds(declared)[0]
        if kind.mode == "open":
            kind = replace(kind, mode="several")
        self.browse = Button("Add…", kind.title, lambda: pick_path(self, session, kind, self.add))
        self.remove = Button(
            "Remove",
            "Take the selected file off the list.",
            self._remove,
            lambda: "" if self.paths else "The list is empty.",
        )
        self.setLayout(column(self.list, row(self.browse, self.remove)))

    @property
    def paths(self) -> list[Path]:
        items = map(self.list.item, range(self.list.count()))
        return [Path(item.data(Qt.ItemDataRole.UserRole)) for item in items]

    @property
    def selected(self) -> Path | None:
        return self.paths[max(self.list.currentRow(), 0)] if self.paths else None

    def get(self) -> list[str] | None:
        return [str(path) for path in self.paths] or None

    def put(self, value: Iterable[Path | str] | None) -> None:
        if (paths := [Path(one) for one in value or ()]) != self.paths:
            self.list.clear()
            for path in paths:
                self._append(path)
            self.changed.emit()

    def on_edit(self, act: Callable[[], object]) -> None:
        self.changed.connect(act)

    def add(self, path: Path) -> None:
        self.list.setCurrentItem(self._append(path))
        self.changed.emit()

    def _append(self, path: Path) -> QListWidgetItem:
        item = QListWidgetItem(path.name, self.list)
        item.setData(Qt.ItemDataRole.UserRole, str(path))
        return item

    def _remove(self) -> None:
        self.list.takeItem(max(self.list.currentRow(), 0))
        self.changed.emit()


class FolderName(Line):
    """The name of a job's own folder, which lies `under` another in the work folder."""

    def __init__(self, session: Session, under: str) -> None:
        tip = f"Its folder, under “{under}” in the work folder. The same name resumes it."
        super().__init__(tip, "first", check=_check_name)
        self._session, self._under = session, under
        self.on_edit(session.changed.emit)

    @property
    def path(self) -> Path:
        return self._session.folder / self._under / self.text().strip()


def _unquoted(text: str) -> str:
    """Windows' "Copy as path" adds quotes."""
    return text.strip().strip('"')


def _check_data(text: str) -> str:
    source = _unquoted(text)
    found = os.path.exists(source or ".") or data_name(source)  # noqa: PTH110 - it never raises
    return "" if found else "There is no data there."


def _check_name(text: str) -> str:
    plain = text and all(letter.isalnum() or letter in "-_ " for letter in text)
    return "" if plain else "Give it a name of letters, digits, spaces and dashes."

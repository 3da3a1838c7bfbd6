"""Dialogs. None blocks the event loop, and each opens over the window, off the SLMs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QDialog, QFileDialog, QWidget

from gui.screens import show_dialog
from gui.session import Session
from gui.station import Question
from gui.widgets.beam_path import BeamPath
from gui.widgets.camera import CameraView
from gui.widgets.fields import Button, Text
from gui.widgets.layouts import column, row
from labctl.measurement.live import LiveFrame

_BEAM_HIDDEN = "To see the camera's picture, press “Show the beam”."


@dataclass(frozen=True)
class FileKind:
    title: str
    mode: Literal["open", "several", "save", "folder"]
    # Kinds with the same name share a remembered folder. It starts as this one of the work folder.
    folder: str
    filters: tuple[str, ...] = ()
    suffix: str = ""


FIGURE_FILE = FileKind(
    "Save the figure", "save", "exports", ("Figures (*.pdf *.svg *.png)",), suffix="pdf"
)
REPORT_FILE = FileKind("Save the report", "save", "exports", ("Web pages (*.html)",), "html")


def present(dialog: QDialog, session: Session) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    show_dialog(dialog, session.bench.config if session.bench else None)


def pick_path(
    parent: QWidget,
    session: Session,
    kind: FileKind,
    chosen: Callable[[Path], None],
    name: str = "",
) -> None:
    key = f"folder of {kind.folder}"
    starts = (session.recall(key), session.folder / kind.folder, session.folder, Path.home())
    start = next(folder for folder in starts if folder is not None and folder.is_dir())
    dialog = QFileDialog(parent.window(), kind.title, str(start))
    if kind.mode == "folder":
        dialog.setFileMode(dialog.FileMode.Directory)
        dialog.setOption(dialog.Option.ShowDirsOnly)
    else:
        dialog.setNameFilters(kind.filters)
    if kind.mode == "open":
        dialog.setFileMode(dialog.FileMode.ExistingFile)
    elif kind.mode == "several":
        dialog.setFileMode(dialog.FileMode.ExistingFiles)
    elif kind.mode == "save":
        dialog.setAcceptMode(dialog.AcceptMode.AcceptSave)
        dialog.setDefaultSuffix(kind.suffix)
        dialog.selectFile(name)

    def accepted() -> None:
        for path in sorted(map(Path, dialog.selectedFiles())):
            session.remember(key, path if kind.mode == "folder" else path.parent)
            chosen(path)

    dialog.accepted.connect(accepted)
    dialog.setWindowModality(Qt.WindowModality.WindowModal)
    present(dialog, session)


class Confirmation(QDialog):
    """It leaves the window usable, so that the beam can be blanked meanwhile."""

    def __init__(
        self, parent: QWidget, title: str, text: str, answers: tuple[str, str], *more: QWidget
    ) -> None:
        super().__init__(parent.window())
        self.setWindowTitle(title)
        self.text = Text(text).emphasise(1.15)
        self.text.setMinimumWidth(440)
        # There is no default button: Enter, typed for some field, must not answer.
        self.yes = Button(answers[0], "Ctrl+Enter", self.accept)
        self.yes.setShortcut("Ctrl+Return")
        self.no = Button(answers[1], "Esc", self.reject)
        self.buttons = row(None, self.no, self.yes)
        layout = column(self.text, *more, self.buttons)
        layout.setContentsMargins(14, 14, 14, 14)
        layout.setSpacing(12)
        self.setLayout(layout)
        self.text.setFocus()


class OperatorDialog(Confirmation):
    """A request, its drawing and the camera. Only its own button opens the shutter meanwhile."""

    def __init__(self, parent: QWidget, session: Session, question: Question) -> None:
        drawing, camera = BeamPath(question.request), CameraView(_BEAM_HIDDEN)
        drawing.geometry_shown = session.geometry
        drawing.setup, drawing.optical_density = question.setup, question.optical_density
        drawing.setMinimumSize(700, 150)
        camera.setMinimumHeight(220)
        text = question.request.instruction
        super().__init__(parent, "At the bench", text, ("Done", "Cancel"), drawing, camera)
        self._session, self._question = session, question
        self.drawing, self.camera = drawing, camera
        self.beam = Button(
            "Show the beam",
            "Open the shutter, and watch the camera. It closes again when you answer.",
            self._flip,
            lambda: "" if question.has_camera else "The camera is not connected.",
        )
        self.buttons.insertWidget(0, self.beam)
        session.relay.arrived.connect(self._draw)
        session.changed.connect(self._refresh)
        self._refresh()

    def _flip(self) -> None:
        known, question = self._session.calibration, self._question
        lit = self._session.slm_frames.get(0), known.encoding.bright_grey if known else 255
        question.showing = lit if question.showing is None else None
        self._refresh()

    def _refresh(self) -> None:
        bench, is_showing = self._session.bench, self._question.showing is not None
        self.beam.setText("Hide the beam" if is_showing else "Show the beam")
        self.beam.refresh()
        self.drawing.display(self._question.request, bool(bench and bench.shutter_blocking))
        if not is_showing:
            self.camera.forget()

    def _draw(self, update: object) -> None:
        if isinstance(update, LiveFrame) and self._question.showing is not None:
            self.camera.draw(update)

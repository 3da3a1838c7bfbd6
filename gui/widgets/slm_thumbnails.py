"""A small picture of what each SLM holds, which is always in view."""

import cv2
import numpy as np
from PySide6.QtCore import QRectF
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QWidget

from gui.session import Session
from gui.widgets.fields import explain_with
from gui.widgets.pictures import CENTRED, as_image
from gui.widgets.slms import lit_part
from labctl.runs.events import SlmShown

_APART_PX = 3


class SlmThumbnails(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._side = session, 2 * self.fontMetrics().height() + 4
        explain_with(self, "The middle of what each plane holds, in the beam's order.")
        self.refresh()

    def refresh(self) -> None:
        count = len(self._session.geometry.beam_path)
        self.setFixedSize(count * (self._side + _APART_PX), self._side)
        self.update()

    def draw(self, update: object) -> None:
        if isinstance(update, SlmShown):
            self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        geometry, size = self._session.geometry, round(self._side * self.devicePixelRatioF())
        with QPainter(self) as painter:
            painter.setPen(self.palette().placeholderText().color())
            for plane in geometry.beam_path:
                box = QRectF(plane.index * (self._side + _APART_PX), 0, self._side, self._side)
                if (levels := self._session.slm_frames.get(plane.index)) is None:
                    painter.drawText(box, CENTRED, str(plane.index))
                else:
                    lit = lit_part(levels, geometry.largest_window_px * 5 // 4)
                    small = cv2.resize(lit, (size, size), interpolation=cv2.INTER_AREA)
                    painter.drawImage(box, as_image(small.astype(np.uint8)))
                painter.drawRect(box.adjusted(0, 0, -1, -1))

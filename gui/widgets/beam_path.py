"""A drawing of the bench, as it is or as a routine asks for it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PySide6.QtCore import QLineF, QPointF, QRectF, QSize, Qt
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from gui.widgets.pictures import CENTRED, as_image
from labctl.core.geometry import Geometry
from labctl.devices import operator
from labctl.reports.charts import COLOURS, ORANGE

_BEAM_COLOUR = "#22c55e"
_WIDTHS = {"laser": 2.4, "slm": 2.6, "camera": 2.8, "meter": 2.6, "optic": 0.9, "gap": 3.6}
_KINDS = {"twisted-nematic": "", "phase": "reflective", "dmd": "DMD"}


@dataclass(frozen=True)
class Part:
    # "laser", "slm", "optic", "slits", "filter", "block", "gap", "space", "meter" or "camera".
    kind: str
    name: str
    # Whether this is what the operator has to see to.
    stressed: bool = False
    note: str = ""


def parts_for(geometry: Geometry, request: operator.Request, blocked: bool = False) -> list[Part]:
    """From the laser to wherever the beam ends."""
    parts = [Part("laser", "Laser")]
    if isinstance(request, operator.FitFilter):
        density = request.optical_density
        parts.append(Part("filter", f"OD {density:g}" if density else "No filter", True))
    elif isinstance(request, operator.BlockBeam):
        parts.append(Part(*(("block", "Block") if request.blocked else ("gap", "Clear")), True))
    elif blocked:
        parts.append(Part("block", "Shutter"))
    last = 0 if isinstance(request, operator.FarCamera) else None
    if isinstance(request, operator.MeterBehind | operator.DoubleSlit):
        last = request.slm
    turned = request.optic if isinstance(request, operator.TurnOptic) else None
    for plane in geometry.beam_path[: None if last is None else last + 1]:
        before, behind = operator.ALL_OPTICS[2 * plane.index : 2 * plane.index + 2]
        if plane.has_polarisers:
            parts.append(Part("optic", "λ/2" if plane.index else "P", before == turned))
        if isinstance(request, operator.DoubleSlit) and plane.index == last:
            parts.append(Part("slits", "Slits", True))
        parts.append(Part("slm", plane.name, note=_KINDS[plane.kind]))
        if plane.has_polarisers:
            parts.append(Part("optic", "A", behind == turned))
        else:
            parts.append(Part("space", ""))
    if isinstance(request, operator.MeterBehind):
        return [*parts, Part("meter", "Meter", True)]
    if isinstance(request, operator.DoubleSlit | operator.FarCamera):
        gap = Part("gap", f"{100 * request.distance_m:.1f} cm", True)
        return [*parts, gap, Part("camera", "Camera", True)]
    return [*parts, Part("camera", "Camera")]


class BeamPath(QWidget):
    def __init__(self, request: operator.Request | None = None) -> None:
        super().__init__()
        self.geometry_shown = Geometry()
        self.request, self._blocked = request or operator.RestoreBeamPath(), False
        # What each SLM shows, by its name.
        self.frames: dict[str, NDArray[np.uint8]] = {}
        self.setMinimumHeight(6 * self.fontMetrics().height())

    def sizeHint(self) -> QSize:
        return QSize(720, self.minimumHeight())

    def display(self, request: operator.Request, blocked: bool = False) -> None:
        self.request, self._blocked = request, blocked
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        parts, line = (
            parts_for(self.geometry_shown, self.request, self._blocked),
            self.fontMetrics().height(),
        )
        widths = np.array([_WIDTHS.get(part.kind, 2.2) for part in parts])
        unit = min((self.width() - 16) / widths.sum(), 3.2 * line)
        centres = ((widths.cumsum() - widths / 2 - widths.sum() / 2) * unit).tolist()
        side = min(self.height() - 3 * line - 10, 2.4 * unit)
        with QPainter(self) as painter:
            painter.fillRect(self.rect(), self.palette().base())
            painter.setRenderHints(
                QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform
            )
            painter.setPen(self.palette().placeholderText().color())
            key = "P polariser · A analyser · λ/2 half-wave plate"
            if notes := [f"{part.name}: {part.note}" for part in parts if part.note]:
                optics = [key] if any(part.kind == "optic" for part in parts) else []
                key = " · ".join([*optics, *notes, "drawn unfolded"])
            if isinstance(self.request, operator.TurnOptic):
                key = f"Turn the marked optic to {math.degrees(self.request.angle_rad) % 360:.1f}°"
            painter.drawText(QRectF(0, self.height() - line - 3, self.width(), line), CENTRED, key)
            painter.translate(self.width() / 2, (self.height() - 2 * line) / 2)
            end = next((i for i, part in enumerate(parts) if part.kind == "block"), -1)
            painter.setPen(QPen(QColor(_BEAM_COLOUR), 3))
            painter.drawLine(QLineF(centres[0], 0, centres[end], 0))
            for part, centre, width in zip(parts, centres, widths.tolist(), strict=True):
                painter.save()
                painter.translate(centre, 0)
                self._paint_part(painter, part, width * unit, side)
                painter.restore()

    def _paint_part(self, painter: QPainter, part: Part, width: float, side: float) -> None:
        palette, half = self.palette(), side / 2
        ink = QColor(COLOURS[ORANGE]) if part.stressed else palette.text().color()
        painter.setPen(QPen(ink, 2 if part.stressed else 1))
        painter.setBrush(ink if part.stressed else palette.mid().color())
        label = QRectF(-width, half + 3, 2 * width, self.fontMetrics().height())
        painter.drawText(label, int(Qt.AlignmentFlag.AlignCenter), part.name)
        if part.kind == "slm":
            frame = self.frames.get(part.name)
            panel = QRectF(-half, -half, side, side) if self.frames else QRectF(-6, -half, 12, side)
            painter.drawRect(panel)
            if frame is not None:
                painter.drawImage(panel.adjusted(1, 1, -1, -1), as_image(frame))
        elif part.kind == "optic":
            painter.drawEllipse(QPointF(0, 0), 3.5, 0.65 * half)
        elif part.kind == "slits":
            for top, height in ((-1, 0.7), (-0.15, 0.3), (0.3, 0.7)):
                painter.drawRect(QRectF(-2, top * half, 4, height * half))
        elif part.kind == "gap":
            painter.drawLine(QLineF(-width / 2, half - 3, width / 2, half - 3))
            for x in (-width / 2, width / 2):
                painter.drawLine(QLineF(x, half - 7, x, half + 1))
        elif part.kind in ("filter", "block"):
            if part.name == "No filter":
                painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(-4, -0.7 * half, 8, 0.7 * side))
        elif part.kind != "space":
            tall = min(0.35 * side if part.kind == "laser" else 0.7 * side, 0.6 * width)
            painter.drawRoundedRect(QRectF(-0.36 * width, -tall / 2, 0.72 * width, tall), 4, 4)

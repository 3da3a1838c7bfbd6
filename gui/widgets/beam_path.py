"""A drawing of the bench, as it is or as a routine asks for it."""

import math
from dataclasses import dataclass, replace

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
_WIDTHS = {
    "laser": 2.4,
    "slm": 2.6,
    "camera": 2.8,
    "meter": 2.6,
    "optic": 1.1,
    "gap": 3.6,
    "slits": 1.3,
}
_KINDS = {"twisted-nematic": "", "phase": "reflective", "dmd": "DMD"}


@dataclass(frozen=True)
class Part:
    # "laser", "slm", "optic", "slits", "filter", "block", "gap", "space", "meter" or "camera".
    kind: str
    name: str
    # Whether this is what the operator has to see to.
    stressed: bool = False
    note: str = ""
    # From the panel before it, if the drawing is to say so.
    distance: str = ""


def parts_for(
    geometry: Geometry,
    request: operator.Request,
    blocked: bool = False,
    setup: operator.Setup | None = None,
    optical_density: float = 0,
) -> list[Part]:
    """From the laser to wherever the beam ends, once the request has been carried out.

    The `setup` and the filter that the bench has stay, unless the request changes them.
    """
    parts = [Part("laser", "Laser")]
    if isinstance(request, operator.BlockBeam):
        parts.append(Part(*(("block", "Block") if request.blocked else ("space", "Clear")), True))
    elif blocked:
        parts.append(Part("block", "Shutter"))
    if isinstance(request, operator.FitFilter):
        density = request.optical_density
        parts.append(Part("filter", f"OD {density:g}" if density else "No filter", True))
    elif optical_density:
        parts.append(Part("filter", f"OD {optical_density:g}"))
    is_asked = isinstance(request, operator.Setup)
    setup = request if isinstance(request, operator.Setup) else setup
    last = 0 if isinstance(setup, operator.FarCamera) else None
    if isinstance(setup, operator.MeterBehind | operator.DoubleSlit):
        last = setup.slm
    turned = request.optic if isinstance(request, operator.TurnOptic) else None
    for plane in geometry.beam_path[: None if last is None else last + 1]:
        before, behind = operator.ALL_OPTICS[2 * plane.index : 2 * plane.index + 2]
        if plane.has_polarisers:
            parts.append(Part("optic", "λ/2" if plane.index else "P", before == turned))
        if isinstance(setup, operator.DoubleSlit) and plane.index == last:
            parts.append(Part("slits", "Slits", is_asked))
        parts.append(Part("slm", plane.name, note=_KINDS[plane.kind]))
        if plane.has_polarisers:
            parts.append(Part("optic", "A", behind == turned))
        else:
            parts.append(Part("space", ""))
    if isinstance(setup, operator.MeterBehind):
        return [*parts, Part("meter", "Meter", is_asked)]
    if isinstance(setup, operator.DoubleSlit | operator.FarCamera):
        camera = Part("camera", "Camera", is_asked, distance=setup.distance_in_words)
        return [*parts, Part("gap", ""), camera]
    return [*parts, Part("camera", "Camera")]


class BeamPath(QWidget):
    def __init__(self, request: operator.Request | None = None) -> None:
        super().__init__()
        self.geometry_shown = Geometry()
        self.request, self._blocked = request or operator.RestoreBeamPath(), False
        # How the bench stands, for a request that changes something else.
        self.setup: operator.Setup | None = None
        self.optical_density = 0.0
        # For building it: whether every gap is given, and the names of the parts to stress.
        self.has_dimensions = False
        self.marked: tuple[str, ...] = ()
        # What each SLM shows, by its name.
        self.frames: dict[str, NDArray[np.uint8]] = {}
        self.setMinimumHeight(6 * self.fontMetrics().height())

    def sizeHint(self) -> QSize:
        return QSize(720, self.minimumHeight())

    def display(self, request: operator.Request, blocked: bool = False) -> None:
        self.request, self._blocked = request, blocked
        self.update()

    def parts(self) -> list[Part]:
        """What is drawn."""
        geometry, standing = self.geometry_shown, (self.setup, self.optical_density)
        parts = parts_for(geometry, self.request, self._blocked, *standing)
        if self.has_dimensions:
            ends = [place for place, part in enumerate(parts) if part.kind in ("slm", "camera")]
            for place, gap_m in zip(ends[1:], geometry.gaps_m, strict=False):
                parts[place] = replace(parts[place], distance=f"{gap_m * 1e3:.5g} mm")
        return [replace(one, stressed=True) if one.name in self.marked else one for one in parts]

    def paintEvent(self, event: QPaintEvent) -> None:
        parts, line = self.parts(), self.fontMetrics().height()
        # The room above the parts, for their distances.
        above = 3 * line // 2 if any(part.distance for part in parts) else 0
        widths = np.array([_WIDTHS.get(part.kind, 2.2) for part in parts])
        unit = min((self.width() - 16) / widths.sum(), 3.2 * line)
        centres = ((widths.cumsum() - widths / 2 - widths.sum() / 2) * unit).tolist()
        side = min(self.height() - 3 * line - 10 - above, 2.4 * unit)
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
            painter.translate(self.width() / 2, (self.height() - 2 * line + above) / 2)
            end = next((i for i, part in enumerate(parts) if part.kind == "block"), -1)
            painter.setPen(QPen(QColor(_BEAM_COLOUR), 3))
            painter.drawLine(QLineF(centres[0], 0, centres[end], 0))
            for part, centre, width in zip(parts, centres, widths.tolist(), strict=True):
                painter.save()
                painter.translate(centre, 0)
                self._paint_part(painter, part, width * unit, side)
                painter.restore()
            start = centres[0]
            for part, centre in zip(parts, centres, strict=True):
                if part.distance:
                    self._paint_distance(
                        painter, part, QLineF(start, -side / 2 - 7, centre, -side / 2 - 7)
                    )
                if part.kind == "slm":
                    start = centre

    def _paint_distance(self, painter: QPainter, part: Part, span: QLineF) -> None:
        painter.setPen(QColor(COLOURS[ORANGE]) if part.stressed else self.palette().text().color())
        painter.drawLine(span)
        for end in (span.p1(), span.p2()):
            painter.drawLine(end - QPointF(0, 4), end + QPointF(0, 4))
        line = self.fontMetrics().height()
        painter.drawText(
            QRectF(span.x1(), span.y1() - line, span.dx(), line), CENTRED, part.distance
        )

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
            # A flat plate. A polariser is hatched, and a wave plate is clear.
            plate = QRectF(-3.5, -0.65 * half, 7, 0.65 * side)
            painter.setBrush(palette.base())
            painter.drawRect(plate)
            if part.name != "λ/2":
                for y in np.arange(plate.top() + 5, plate.bottom(), 5).tolist():
                    painter.drawLine(QLineF(-3.5, y, 3.5, y - 4))
        elif part.kind == "slits":
            for top, height in ((-1, 0.7), (-0.15, 0.3), (0.3, 0.7)):
                painter.drawRect(QRectF(-2, top * half, 4, height * half))
        elif part.kind in ("filter", "block"):
            if part.name == "No filter":
                painter.setBrush(Qt.BrushStyle.NoBrush)
            painter.drawRect(QRectF(-4, -0.7 * half, 8, 0.7 * side))
        elif part.kind not in ("space", "gap"):
            tall = min(0.35 * side if part.kind == "laser" else 0.7 * side, 0.6 * width)
            painter.drawRoundedRect(QRectF(-0.36 * width, -tall / 2, 0.72 * width, tall), 4, 4)

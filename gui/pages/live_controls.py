"""The Live page's hands: test patterns, the shutter, the set-up and the mounts."""

import math
from functools import partial
from pathlib import Path
from typing import cast, get_args

from PySide6.QtCore import Qt

from gui.dialogs import FileKind, pick_path
from gui.jobs import RunningJob
from gui.session import Session
from gui.widgets.fields import DEGREE, Button, Choice, Number, Text
from gui.widgets.layouts import Group, row
from labctl.core.geometry import Geometry
from labctl.devices.operator import (
    DoubleSlit,
    FarCamera,
    MeterBehind,
    Optic,
    RestoreBeamPath,
    Setup,
    optics_of,
)
from labctl.measurement.manual import ManualControl
from labctl.measurement.slm_patterns import Pattern, PatternKind
from labctl.runs import RunContext

_ALL = "All"
_IMAGE_FILE = FileKind(
    "Choose an 8-bit image", "open", "patterns", ("Images (*.png *.bmp *.tif *.tiff)", "All (*)")
)


def _setups(geometry: Geometry) -> dict[str, Setup]:
    planes = geometry.beam_path
    return {
        "The network": RestoreBeamPath(),
        **{f"Meter behind {plane.name}": MeterBehind(plane.index) for plane in planes},
        **{f"Slits at {plane.name}": DoubleSlit(plane.index) for plane in planes[1:]},
        "Far camera": FarCamera(),
    }


class PatternControls(Group):
    def __init__(self, session: Session) -> None:
        self._session = session
        self.slm = Choice("The plane to show it on.")
        self.kind = Choice(
            "A lens uses the calibration's phase curve; without one it is a zone plate.",
            get_args(PatternKind),
        )
        self.grey = Number("The pattern's grey level.", (0, 255), 255)
        self.second_grey = Number("The other grey level, or an image's border.", (0, 255), 0)
        self.period = Number("A bright and a dark stripe together.", (2, 1024), 16, "px")
        self.angle = Number("0° gives upright stripes.", (-180, 180), 0, "°", DEGREE, 1)
        self.focus = Number("Below zero it diverges.", (-20_000, 20_000), 559, "mm", 1e-3)
        self.file = Button("Choose…", "It is centred, pixel for pixel.", self._ask_for_file)
        self._path: Path | None = None
        self.put = Button("Show", "Put the pattern on the SLM.", self._show, self._needs)
        super().__init__(
            "Test pattern",
            row(self.slm, self.kind),
            ("Grey", self.grey),
            ("Other grey", self.second_grey),
            ("Period", self.period),
            ("Angle", self.angle),
            ("Focal length", self.focus),
            ("File", self.file),
            self.put,
        )
        self.kind.currentIndexChanged.connect(self._offer_fields)
        self.focus.edited.connect(self.put.refresh)
        self._offer_fields()

    def refresh(self) -> None:
        self.slm.offer([*(plane.name for plane in self._session.geometry.beam_path), _ALL])

    def _offer_fields(self) -> None:
        kind = self.kind.key
        for field, wanted in (
            (self.grey, kind != "image"),
            (self.second_grey, kind != "flat"),
            (self.period, kind in ("grating", "checkerboard")),
            (self.angle, kind == "grating"),
            (self.focus, kind == "lens"),
            (self.file, kind == "image"),
        ):
            self.form.setRowVisible(field, wanted)
        self.put.refresh()

    def _needs(self) -> str:
        if self.kind.key == "image" and self._path is None:
            return "Choose an image file."
        if self.kind.key == "lens" and not self.focus.si:
            return "Give a focal length other than zero."
        return self._session.needs_controls()

    def _ask_for_file(self) -> None:
        def chosen(path: Path) -> None:
            self._path = path
            name = self.fontMetrics().elidedText(path.name, Qt.TextElideMode.ElideMiddle, 110)
            self.file.setText(name.replace("&", "&&"))
            self.put.refresh()

        pick_path(self, self._session, _IMAGE_FILE, chosen)

    def _show(self) -> None:
        values = {
            "kind": self.kind.key,
            "grey": self.grey.whole,
            "second_grey": self.second_grey.whole,
            "period_px": self.period.whole,
            "angle_rad": self.angle.si,
            "focal_length_m": self.focus.si,
            "file": self._path,
        }
        planes, calibration = self._session.geometry.beam_path, self._session.calibration
        for plane in planes if self.slm.key == _ALL else [planes[self.slm.currentIndex()]]:
            pattern = Pattern.parse(values | {"slm": plane.index}, "The pattern")
            self._session.command(
                partial(ManualControl.show, pattern=pattern, calibration=calibration)
            )


class BeamControls(Group):
    def __init__(self, session: Session) -> None:
        self._session, ready = session, session.needs_controls
        self.light = Button(
            "Let light through",
            "Restore the network, open the shutter, and put a bright flat level on each SLM.",
            self._find_light,
            session.needs_bench,
        )
        self.shutter = Button("Open shutter", "Work the shutter.", self._flip, self._needs_shutter)
        self.setup = Choice("An arrangement of the bench.")
        self.arrange = Button("Arrange", "Change to this set-up.", self._arrange, ready)
        self.optic = Choice("A polariser, an analyser or a half-wave plate.")
        self.angle = Number("On the mount's own scale.", (0, 360), 0, "°", DEGREE, 1)
        self.turn = Button("Turn", "By its motor, or else by you.", self._turn, self._needs_optic)
        self.position = Text()
        super().__init__(
            "Beam, shutter and mounts",
            self.light,
            self.shutter,
            row((self.setup, 1), self.arrange),
            row((self.optic, 1), self.angle),
            row((self.position, 1), self.turn),
        )
        self.optic.currentIndexChanged.connect(self.refresh)

    def refresh(self) -> None:
        self.setup.offer(list(_setups(self._session.geometry)))
        self.optic.offer(optics_of(self._session.geometry))
        bench, optic = self._session.bench, cast(Optic, self.optic.key)
        is_open = bench is not None and bench.shutter_blocking is False
        self.shutter.setText("Close shutter" if is_open else "Open shutter")
        angle_rad = bench.angles_rad.get(optic) if bench else None
        where = "Angle not known" if angle_rad is None else f"At {math.degrees(angle_rad):.1f}°"
        self.position.setText(where + (", motor" if bench and optic in bench.config.mounts else ""))

    def _needs_optic(self) -> str:
        return self._session.needs_controls() if self.optic.key else "This bench has no polarisers."

    def _needs_shutter(self) -> str:
        if self._session.bench is not None and self._session.bench.config.shutter is None:
            return "The bench file has no shutter."
        return self._session.needs_controls()

    def _flip(self) -> None:
        blocking = self._session.bench is not None and self._session.bench.shutter_blocking is False
        self._session.command(lambda control: control.set_shutter(blocking))

    def _find_light(self) -> None:
        self._session.measure(
            RunningJob("Finding light", on_bench=True),
            lambda control, runner: control.find_light(RunContext(runner.sinks, runner.cancel)),
        )

    def _arrange(self) -> None:
        setup = _setups(self._session.geometry)[self.setup.key]
        self._session.command(lambda control: control.arrange(setup))

    def _turn(self) -> None:
        optic, angle_rad = cast(Optic, self.optic.key), self.angle.si
        self._session.command(lambda control: control.turn(optic, angle_rad))

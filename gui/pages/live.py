"""The Live page: the camera and the meter, as the light is now."""

import time
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pyqtgraph as pg
from PySide6.QtCore import QTimer
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QTabWidget

from gui import theme
from gui.dialogs import FileKind
from gui.pages.live_controls import BeamControls, PatternControls
from gui.pages.live_readings import PictureReadings
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.camera import COLOUR_MAPS, CameraView
from gui.widgets.colour_bar import ColourBar
from gui.widgets.fields import Button, Choice, Number, Switch, Text
from gui.widgets.layouts import Group, column, holder, row, side_panel
from gui.widgets.meter import MeterView
from gui.widgets.plot import Plot
from labctl.devices.operator import MeterBehind
from labctl.measurement.live import (
    LONGEST_LIVE_EXPOSURE_S,
    LiveFrame,
    MeterReading,
    saturated_share,
    save_frame,
)
from labctl.measurement.manual import BenchState, ManualControl
from labctl.reports.charts import Chart, Series
from labctl.runs.events import FrameGrabbed, PowerRead, RunStarted

# The three plots and the centroid take turns, so that no frame waits for them all.
_PLOT_TURN_MS = 85
_BINS = 128
_HISTOGRAM = Chart("Histogram", "Counts", "Pixels (log₁₀)")
# Along a row, and along a column.
_PROFILES = (Chart("Profile", "Column (px)", "Counts"), Chart("Profile", "Row (px)", "Counts"))
_FRAME_FILE = FileKind("Save the frame", "save", "frames", ("16-bit images (*.png *.tif)",), "png")


class LivePage(Page):
    title = "Live"
    remembered = ("colours", "logarithmic", "overlay", "direction", "readings.finding")

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.camera = CameraView("Connect a bench, and start the live view.")
        self.scale, self.readings = ColourBar(self.camera), PictureReadings(self.camera)
        self.histogram = Plot(_HISTOGRAM, "The frame's histogram.")
        self.profile = Plot(_PROFILES[0], "Counts along the line on the picture.")
        self.cut = pg.InfiniteLine(angle=0, movable=True, pen=pg.mkPen("#ffffff90"))
        self.cut.hide()
        self.camera.plotItem.vb.addItem(self.cut, ignoreBounds=True)
        self.meter, self.status = MeterView(), Text(wrap=False)
        self.status.setMinimumWidth(40)
        self.saturation = Text(wrap=False).emphasise()
        self.saturation.tint(theme.BAD)
        self.patterns, self.beam = PatternControls(session), BeamControls(session)
        self.tabs = QTabWidget(documentMode=True)
        self.tabs.addTab(holder(column(*self._viewing_controls(), None)), "View")
        self.tabs.addTab(holder(column(self.patterns, self.beam, None)), "Light")
        frame = row((self.camera, 1), self.scale)
        frame.setSpacing(0)
        picture = column(row((self.status, 1), self.saturation), (frame, 1), self.readings)
        above = row((picture, 5), (column(self.histogram, self.profile), 3))
        views = column((above, 3), (self.meter, 1))
        promise = "The camera's picture and the meter's readings appear here."
        self.setLayout(row(side_panel(self.tabs), (self.once_filled(views, promise), 1)))

        self._frame: LiveFrame | FrameGrabbed | None = None
        self._arrivals_s: deque[float] = deque(maxlen=20)
        self._of_frames = (self._plot_histogram, self._plot_profile, self.readings.find_centroid)
        self._turns = deque([*self._of_frames, self.meter.redraw])
        self._stale = set(self._turns)
        self._has_started = False
        self._timer = QTimer(self, interval=_PLOT_TURN_MS)
        self._timer.timeout.connect(self._plot_next)
        self.cut.sigPositionChanged.connect(lambda: self._stale.add(self._plot_profile))
        zoomed = self.camera.plotItem.vb.sigRangeChanged
        zoomed.connect(lambda: self._stale.add(self.readings.find_centroid))

    @property
    def is_empty(self) -> bool:
        return not (self.session.bench and self.session.bench.connected)

    def guide(self) -> str:
        bench = self.session.bench
        if bench is None or self.session.needs_controls():
            return self.session.needs_controls()
        if bench.shutter_blocking:
            return "The shutter is closed. “Let light through”, on the Light tab, opens it."
        if isinstance(bench.setup, MeterBehind):
            plane = bench.config.geometry.beam_path[bench.setup.slm]
            return f"The meter is behind {plane.name}, so the camera is dark."
        return "Turn the wheel to zoom, and drag the white line to move the profile."

    def refresh(self) -> None:
        bench, watched = self.session.bench, self.session.station.watched
        lack = self.session.needs_controls()
        self.main.setText("Stop live view" if "camera" in watched else "Start live view")
        self.read.setChecked("meter" in watched)
        self.read.lacks(self._needs_meter())
        self.meter.show_stale("meter" not in watched and not self.session.job)
        self.automatic.lacks(lack)
        self.exposure.setEnabled(not lack)
        self.subtract.lacks(lack or ("" if bench and bench.has_dark else "Take a dark frame."))
        if bench is not None:
            self.automatic.setChecked(bench.auto_exposure)
            self.subtract.setChecked(bench.subtract_dark)
            self._show_exposure(bench.exposure_s)
            # Stretched to fill the colours, the room's light would look like a beam.
            self.readings.is_shut = bool(bench.shutter_blocking)
            self.camera.hold_scale(bench.camera.full_scale if bench.shutter_blocking else None)
        self.patterns.refresh()
        self.beam.refresh()
        self._describe_frame()
        super().refresh()

    def draw(self, update: object) -> None:
        if not isinstance(update, RunStarted) or self.session.needs_controls():
            self.camera.draw(update)  # A run off the bench leaves the detectors where they are.
        if isinstance(update, LiveFrame | FrameGrabbed):
            self._frame = update
            self._arrivals_s.append(time.monotonic())
            self._stale.update(self._of_frames)
            self.readings.read_pixel()
        elif isinstance(update, BenchState) and not update.connected:
            self._has_started = False
        elif isinstance(update, MeterReading | PowerRead):
            time_s = update.time_s if isinstance(update, MeterReading) else time.monotonic()
            self.meter.add(time_s, update.power_w)
            self._stale.add(self.meter.redraw)

    def showEvent(self, event: QShowEvent) -> None:
        self.session.station.in_sight = True
        self._timer.start()
        if not self._has_started and not self.session.needs_controls():
            self._has_started = True
            self._watch("camera", True)
            self._watch("meter", not self._needs_meter())

    def hideEvent(self, event: QHideEvent) -> None:
        self.session.station.in_sight = False
        self._timer.stop()

    def _viewing_controls(self) -> list[Group]:
        session, ready = self.session, self.session.needs_controls
        self.main = Button(
            "Start live view",
            "It stands aside while a job has the bench (F5).",
            lambda: self._watch("camera", "camera" not in session.station.watched),
            ready,
        )
        limits = (0.01, 1e3 * LONGEST_LIVE_EXPOSURE_S)
        self.exposure = Number("The camera's exposure.", limits, 1, "ms", 1e-3, 2)
        self.exposure.edited.connect(self._set_exposure)
        self.automatic = Switch("Auto", "Keep the peak at about two thirds of full scale.", True)
        self.automatic.clicked.connect(lambda on: self._set_live("auto_exposure", on))
        self.dark = Button(
            "Take dark frame",
            "Block the beam for one frame, and hold the exposure.",
            lambda: session.command(lambda control: control.live.take_dark()),
            ready,
        )
        self.subtract = Switch("Subtract", "It applies at the dark frame's own exposure.")
        self.subtract.clicked.connect(lambda on: self._set_live("subtract_dark", on))
        self.colours = Choice("The colour map.", COLOUR_MAPS)
        self.logarithmic = Switch("Log scale", "Bring out faint light.")
        self.overlay = Switch("Detectors", "Outline the deployed model's detectors.", True)
        for signal in (self.logarithmic.toggled, self.overlay.toggled):
            signal.connect(self._set_look)
        self.colours.currentIndexChanged.connect(self._set_look)
        self.direction = Choice("The line of the profile.", ("along a row", "along a column"))
        self.direction.currentIndexChanged.connect(self._centre_cut)
        self.whole = Button("Whole frame", "Undo the zoom.", self.camera.fit)
        self.save = Button(
            "Save frame…",
            "Write this frame's counts, unscaled, as a 16-bit PNG or TIFF.",
            self._save_frame,
            lambda: "" if self._frame else "There is no frame yet.",
        )
        self.read = Switch("Read the meter", "Keep the readout and the chart going.")
        self.read.clicked.connect(lambda on: self._watch("meter", on))
        self.zero = Button(
            "Zero",
            "Block the beam, and take that reading as no light.",
            lambda: session.command(ManualControl.zero_meter),
            self._needs_meter,
        )
        exposure = ("Exposure", row((self.exposure, 1), self.automatic))
        return [
            Group("Camera", self.main, exposure, row((self.dark, 1), self.subtract)),
            Group(
                "Picture",
                ("Colours", self.colours),
                row(self.logarithmic, self.overlay),
                self.readings.finding,
                ("Profile", self.direction),
                row(self.whole, self.save),
            ),
            Group("Meter", row((self.read, 1), self.zero)),
        ]

    def _needs_meter(self) -> str:
        if self.session.bench is not None and self.session.bench.config.meter is None:
            return "The bench file has no power meter."
        return self.session.needs_controls()

    def _watch(self, device: str, on: bool) -> None:
        self._arrivals_s.clear()
        self.session.station.watch(device, on)
        self.session.changed.emit()

    def _set_live(self, choice: str, on: bool) -> None:
        self.session.command(lambda control: setattr(control.live, choice, on))

    def _set_exposure(self) -> None:
        exposure_s = self.exposure.si
        self.session.command(
            lambda control: control.set_exposure_s(exposure_s), replaces="exposure"
        )

    def _show_exposure(self, exposure_s: float | None) -> None:
        if exposure_s is not None and not self.exposure.hasFocus():
            self.exposure.set_si(exposure_s)

    def _set_look(self) -> None:
        self.camera.set_look(
            self.colours.key, self.logarithmic.isChecked(), self.overlay.isChecked()
        )

    def _save_frame(self) -> None:
        """It is the frame that was in view at the click, however long the dialog takes."""
        session, frame = self.session, self._frame
        assert frame is not None and session.bench is not None
        facts = [f"Counts of the {session.bench.nature} bench's camera"]
        if isinstance(frame, LiveFrame):
            facts += [f"exposure {frame.exposure_s:g} s"]
            if frame.less_dark:
                facts.append("less the dark frame")

        def write(path: Path) -> None:
            work = partial(save_frame, path, frame.counts, ", ".join(facts))
            session.file_worker.submit(work, lambda saved: session.say(f"Saved {saved}."))

        self.pick(_FRAME_FILE, write, time.strftime("frame-%Y%m%d-%H%M%S.png"))

    def _centre_cut(self) -> None:
        upright = bool(self.direction.currentIndex())
        self.cut.setAngle(90 if upright else 0)
        if self.camera.counts is not None:
            rows, columns = self.camera.counts.shape
            self.cut.setPos((columns / 2, rows / 2))
            self.cut.show()
        self._stale.add(self._plot_profile)

    def _plot_next(self) -> None:
        self._turns.rotate()
        if self._turns[0] in self._stale:
            self._stale.remove(self._turns[0])
            self._turns[0]()

    def _plot_histogram(self) -> None:
        if self.camera.counts is None or self.session.bench is None:
            return
        width = max((self.session.bench.camera.full_scale + 1) // _BINS, 1)
        pixels = np.bincount(self.camera.counts[::2, ::2].ravel() // width, minlength=_BINS)
        heights = np.log10(np.maximum(4 * pixels, 1))
        series = Series("", width * np.arange(len(pixels)), heights)
        self.histogram.display(replace(_HISTOGRAM, series=[series]))
        self._describe_frame()

    def _plot_profile(self) -> None:
        if (counts := self.camera.counts) is None:
            return
        if not self.cut.isVisible():
            self._centre_cut()
        lines = counts.T if self.direction.currentIndex() else counts
        line = lines[int(np.clip(self.cut.value(), 0, len(lines) - 1))]
        series = Series("", np.arange(len(line)), line.copy())
        self.profile.display(replace(_PROFILES[self.direction.currentIndex()], series=[series]))

    def _describe_frame(self) -> None:
        frame, bench, times_s = self._frame, self.session.bench, self._arrivals_s
        if frame is None or bench is None or not self.isVisible():
            return
        self.save.refresh()
        facts = ["shutter closed"] if bench.shutter_blocking else []
        if isinstance(frame, LiveFrame):
            saturated = frame.saturated_share
            self._show_exposure(frame.exposure_s)
            if frame.less_dark:
                facts.append("less the dark frame")
        else:
            saturated = saturated_share(frame.counts, bench.camera.full_scale)
        if self.session.job and self.session.job.on_bench:
            facts.insert(0, "The job's frames")
        elif "camera" not in self.session.station.watched:
            facts.insert(0, "Stopped")
        elif len(times_s) > 1 and times_s[-1] > times_s[0]:
            facts.insert(0, f"{(len(times_s) - 1) / (times_s[-1] - times_s[0]):.1f} frames/s")
        self.status.setText(" · ".join(facts))
        self.saturation.setText(
            f"SATURATED: {100 * saturated:.3g} % of pixels" if saturated else ""
        )

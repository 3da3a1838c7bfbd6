"""The Align page: one part at a time is moved by hand, while the camera follows it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QStackedWidget

from calibration.offsets import Offsets, PartOffset
from calibration.offsets.directions import Directions
from calibration.offsets.following import AllSeen, LightSeen, PartSeen, Wish, Wishes, follow_parts
from calibration.offsets.parts import GOOD, UNSEEN
from gui import theme
from gui.jobs import RunningJob
from gui.pages.align_controls import Errand, Screws
from gui.pages.page import Page
from gui.session import Session
from gui.widgets.fields import DEGREE, Button, Choice, Number, Switch, Text
from gui.widgets.layouts import Group, column, row, side_panel
from gui.widgets.pointers import HoldingMeter, Pointer
from gui.widgets.tables import Table
from gui.widgets.target import TargetView
from labctl.core.geometry import Geometry
from labctl.devices.operator import Optic, optics_of
from labctl.runs import RunContext
from labctl.runs.events import FrameGrabbed
from labctl.workflows import Job, MeasureOffsets

EVERY_PART, BEAM, CAMERA = "Every part", "The beam", "Camera"
_CLOSED = "Press “Show the beam”."
_METER_IN_THE_WAY = "The power meter takes the beam, so the camera sees nothing."
_TURNING = "Turn it past the darkest place, and then back until the bar meets the green mark."
_FALSE_DARK = "Take the later optics out first: they give the camera dark places of their own."
_ALL_GOOD = "Every part is good enough. The bench is ready to be prepared."


class AlignPage(Page):
    title = "Align"
    jobs = (MeasureOffsets,)

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.part = Choice("The part that you are going to move.")
        self.main = Button(
            "Show the beam",
            "Open the shutter, and follow the part. It closes when you leave this page (F5).",
            self._start_or_stop,
            self._needs_bench,
        )
        self.next = Button(
            "Next part",
            "Measure every part, and go to the first that has to move.",
            lambda: self.part.choose(EVERY_PART),
            self._needs_beam,
        )
        self.relearn = Button(
            "New trial", "Learn this part's directions again.", self._relearn, self._needs_beam
        )
        self.record = self.starter(MeasureOffsets, "Measure and record", session.needs_bench)
        self.nudges = {
            way: Button(text, "Once the nudge is made.", partial(self._nudged, way))
            for way, text in ((True, "I went up and right"), (False, "I went down and left"))
        }
        self.screws = Screws(
            session, self._moved_plane, self._needs_screws, self._needs_bench, self._send
        )
        self.camera, self.advice = TargetView(_CLOSED), Text().emphasise(1.5)
        self.pointer, self.meter = Pointer(_CLOSED), HoldingMeter(_CLOSED)
        self.table = Table(
            "Each part's place appears here.", "Part", "Offset", "Roll", "Gap before it", "Verdict"
        )
        self.table.resizeColumnsToContents()
        self._lay_out()

        self._wishes, self._following = Wishes(), False
        self._directions: dict[str, Directions] = {}
        self._config: object = None
        # The newest look that answers the present wish.
        self.seen: PartSeen | AllSeen | LightSeen | None = None
        self.part.on_edit(self._choose)

    def guide(self) -> str:
        if self._following:
            return "The beam is on. Keep your eyes above it, and move only the chosen part."
        return self.main.needs() or "Choose a part, and show the beam. No calibration is needed."

    def refresh(self) -> None:
        bench = self.session.bench
        config = bench.config if bench else None
        if config != self._config:
            self._config, self._directions = config, {}
            self.table.setRowCount(0)
        self.part.offer(list(_wishes_for(self.session.geometry)))
        is_light = self._wish_for_part().what == "light"
        self.main.setText("Hide the beam" if self._following else "Show the beam")
        self.screws.setVisible(bool(config and config.operator) and not is_light)
        self._light.setVisible(is_light)
        self._readings.setCurrentWidget(self.meter if is_light else self.pointer)
        self.by_meter.lacks("" if config and config.meter else "The bench file has no meter.")
        for button in self.nudges.values():
            button.setVisible(self._wants_nudge())
        super().refresh()

    def draw(self, update: object) -> None:
        if self.job is None:
            return
        if isinstance(update, FrameGrabbed):
            self.camera.draw(update)
        elif isinstance(update, Offsets):
            self._list(update.parts)
        elif isinstance(update, PartSeen | AllSeen | LightSeen):
            if update.wish != self._wishes.wish:
                return
            self.seen = update
            if isinstance(update, PartSeen):
                self._show_part(update)
            elif isinstance(update, AllSeen):
                self._show_all(update.parts)
            else:
                self.meter.add(update.light, update.wish.by_meter)
            self.refresh()

    def supplied(self, kind: type[Job]) -> dict[str, Any]:
        return {"bench": self.session.bench_file}

    def finish(self, spec: Any, result: Any) -> None:
        advice = [one.advice for one in reversed(result.parts) if one.verdict == UNSEEN]
        moving = "Some parts have to move. Show the beam, to be told which way."
        self.advice.setText(_ALL_GOOD if result.good_enough else next(iter(advice), moving))

    def hideEvent(self, event: QHideEvent) -> None:
        if self._following and self.job is not None:
            self.job.cancel.set()

    def _lay_out(self) -> None:
        self.grey = Number("The flat level on this optic's panel.", (0, 255), 0)
        self.by_meter = Switch("Use the power meter", "It goes behind this panel's analyser.", True)
        for field in (self.grey, self.by_meter):
            field.on_edit(self._choose)
        self.reset = Button("Reset the holds", "Forget the peak and the least.", self.meter.reset)
        self.angle = Number("On the mount's own scale.", (0, 360), 0, "°", DEGREE, 1)
        self.turn = Button("Turn", "By its motor, or else by you.", self._turn, self._needs_bench)
        self._light = Group(
            "Polariser or plate",
            ("Grey", self.grey),
            self.by_meter,
            self.reset,
            row((self.angle, 1), self.turn),
        )
        self._readings = QStackedWidget()
        self._readings.addWidget(self.pointer)
        self._readings.addWidget(self.meter)
        controls = side_panel(
            Group("By hand", self.part, self.main, row(self.next, self.relearn)),
            *(self._light, self.screws, self.record),
        )
        self.advice.setMinimumHeight(2 * self.advice.fontMetrics().lineSpacing())
        words = row((self.advice, 1), column(*self.nudges.values()))
        views = row((column((self.camera, 3), (self.table, 2)), 1), (self._readings, 1))
        promise = "The beam appears here, with the way in which to move the chosen part."
        self.setLayout(row(controls, (self.once_filled(column(words, (views, 1)), promise), 1)))

    @property
    def is_empty(self) -> bool:
        return not (self.session.bench and self.session.bench.connected)

    def _needs_bench(self) -> str:
        return "" if self._following else self.session.needs_bench()

    def _needs_beam(self) -> str:
        return "" if self._following else "Show the beam first."

    def _needs_screws(self) -> str:
        return "" if self._wish_for_part().what in ("plane", "camera") else "Choose a part."

    def _wish_for_part(self) -> Wish:
        return _wishes_for(self.session.geometry).get(self.part.key, Wish())

    def _moved_plane(self) -> int | None:
        wish = self._wish_for_part()
        return wish.plane if wish.what == "plane" else None

    def _start_or_stop(self) -> None:
        if self._following:
            self.session.cancel()
            return
        self._following, self._wishes = True, (wishes := Wishes())
        self.job = RunningJob("Aligning by hand", True, is_slight=True, ended=self._stopped)
        self._choose()
        self.session.measure(
            self.job,
            lambda control, runner: follow_parts(
                control.bench, wishes, RunContext(runner.sinks, runner.cancel)
            ),
        )

    def _stopped(self) -> None:
        """An old reading must not pass for a present one."""
        self._following, self.job = False, None
        self._choose()

    def _choose(self) -> None:
        wish = self._wish_for_part()
        bench = self.session.bench
        by_meter = self.by_meter.isChecked() and bool(bench and bench.config.meter)
        self._wish(replace(wish, grey=self.grey.whole, by_meter=by_meter))
        hint = "Looking…" if self._following else _CLOSED
        self.pointer.hint = self.meter.hint = hint
        self.camera.hint = _METER_IN_THE_WAY if wish.what == "light" and by_meter else hint
        self.pointer.display("")
        self.meter.reset()
        self.camera.forget()
        if bench is not None:
            self.camera.aim(None, bench.camera)
        turning = _TURNING if by_meter else f"{_TURNING} {_FALSE_DARK}"
        self.advice.setText(turning if wish.what == "light" and self._following else "")
        self.refresh()

    def _wish(self, wish: Wish) -> None:
        """Looks that have begun already no longer count."""
        self._wishes.wish = replace(wish, serial=self._wishes.wish.serial + 1)
        self.seen = None

    def _send(self, errand: Errand) -> None:
        if self._following:
            self._wishes.errands.append(errand)
            self._wish(self._wishes.wish)
        else:
            self.session.command(lambda control: errand(control.bench))

    def _turn(self) -> None:
        optic, angle_rad = cast(Optic, self.part.key), self.angle.si
        self._send(lambda bench: bench.turn(optic, angle_rad))

    def _own_directions(self) -> Directions:
        fresh = Directions(self.session.geometry.beam_diameter_m)
        return self._directions.setdefault(self.part.key, fresh)

    def _wants_nudge(self) -> bool:
        seen = self.seen
        if not isinstance(seen, PartSeen) or seen.wish.what == "beam":
            return False
        return self._own_directions().wants_nudge(seen.part)

    def _nudged(self, up_and_right: bool) -> None:
        self._own_directions().nudged(up_and_right)
        self._wish(self._wishes.wish)
        self.refresh()

    def _relearn(self) -> None:
        self._directions.pop(self.part.key, None)
        self._choose()

    def _show_all(self, parts: tuple[PartOffset, ...]) -> None:
        """The camera comes first, since it sees the panels best when it is centred."""
        self._list(parts)
        if left := [one for one in (parts[-1], *parts[:-1]) if one.verdict != GOOD]:
            self.part.choose(left[0].name)
        else:
            self.advice.setText(_ALL_GOOD)
            self.pointer.display("All good", colour=theme.GOOD, sign="✓")

    def _show_part(self, seen: PartSeen) -> None:
        assert self.session.bench is not None
        part, directions = seen.part, self._own_directions()
        if seen.wish.what == "beam":
            self.camera.aim(seen, self.session.bench.camera)
            self._show_beam(seen)
            return
        directions.note(part)
        self.camera.aim(seen, self.session.bench.camera, directions.signs)
        self.advice.setText(directions.advice(part))
        self._list((part,))
        if part.offset_m is None:
            self.pointer.display("Not seen", colour=theme.BAD, sign="✕")
            return
        number, below = _offset_text(part), _roll_text(part)
        if part.verdict == GOOD:
            self.pointer.display(number, GOOD, theme.GOOD, "✓")
        elif directions.signs is None:
            self.pointer.display(number, below and f"roll {below}", sign="?")
        else:
            turn = ""
            if part.is_rolled:
                turn = "↺" if (part.roll_rad or 0) * math.prod(directions.signs) > 0 else "↻"
            down, right = -np.multiply(directions.signs, part.offset_m)
            towards = (down, right) if part.is_off_centre else None
            self.pointer.display(number, turn and f"{turn} {below}", sign=turn, towards=towards)

    def _show_beam(self, seen: PartSeen) -> None:
        if seen.beam_m is None:
            self.advice.setText(seen.part.problem)
            self.pointer.display("Not seen", colour=theme.BAD, sign="✕")
            return
        y_mm, x_mm = np.multiply(seen.beam_m, 1e3)
        self.pointer.display(
            f"{seen.beam_diameter_m * 1e3:.2f} mm",
            f"y {y_mm:+.2f}, x {x_mm:+.2f} mm",
            theme.BUSY,
            "⌀",
        )
        self.advice.setText(
            "A level, collimated beam keeps its place and its diameter as the camera slides along "
            f"it. The bench file has {self.session.geometry.beam_diameter_m * 1e3:g} mm."
        )

    def _list(self, parts: tuple[PartOffset, ...]) -> None:
        names = [*(plane.name for plane in self.session.geometry.beam_path), CAMERA]
        if not self.table.rowCount():
            self.table.setRowCount(len(names))
            for place, name in enumerate(names):
                self.table.put_row(place, name, "", "", "", "not measured")
        for part in parts:
            gap = "" if part.gap_m is None else f"{part.gap_m * 1e3:.0f} mm"
            cells = part.name, _offset_text(part), _roll_text(part), gap, part.verdict
            self.table.put_row(names.index(part.name), *cells)
        self.table.resizeColumnsToContents()


def _wishes_for(geometry: Geometry) -> dict[str, Wish]:
    return {
        EVERY_PART: Wish(),
        BEAM: Wish("beam"),
        **{plane.name: Wish("plane", plane.index) for plane in geometry.beam_path},
        CAMERA: Wish("camera"),
        **{optic: Wish("light", int(optic[-1])) for optic in optics_of(geometry)},
    }


def _offset_text(part: PartOffset) -> str:
    return "" if part.offset_m is None else f"{math.hypot(*part.offset_m) * 1e3:.2f} mm"


def _roll_text(part: PartOffset) -> str:
    return "" if part.roll_rad is None else f"{abs(math.degrees(part.roll_rad)):.1f}°"

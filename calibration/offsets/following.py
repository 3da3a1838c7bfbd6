"""Looking at one part again and again, while someone moves it by hand."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from calibration.alignment.beam import BeamView
from calibration.alignment.layouts import check_layout
from calibration.alignment.locating import Sighting
from calibration.offsets.parts import Pair, PartOffset
from calibration.offsets.routine import offsets_from, survey, without_beam
from calibration.offsets.surveyor import Surveyor, Unseen
from labctl.bench import Bench
from labctl.devices.operator import MeterBehind, RestoreBeamPath
from labctl.measurement.live import LiveView
from labctl.runs import RunContext
from labctl.runs.events import FrameGrabbed, Progress

# One pattern usually has as many, which is enough to follow a plane.
_CELLS = 200
# The planes with which a part is compared stand still, so they are looked at only this often.
_LOOKS_BETWEEN_REFERENCES = 10
_SHORTEST_LOOK_S = 0.1


@dataclass(frozen=True)
class Wish:
    """What to look at. `plane` is for "plane", and for "light", which follows its polarisers."""

    what: Literal["all", "beam", "camera", "plane", "light"] = "all"
    plane: int = 0
    # For "light": the level on that plane, and whether the meter behind it reads, or the camera.
    grey: int = 0
    by_meter: bool = False
    # It tells a look that began after some moment from one that began before.
    serial: int = 0


@dataclass
class Wishes:
    """Another thread replaces the `wish`, and adds to `errands`, which are run between looks."""

    wish: Wish = field(default_factory=Wish)
    errands: deque[Callable[[Bench], None]] = field(default_factory=deque)


@dataclass(frozen=True)
class PartSeen:
    wish: Wish
    part: PartOffset
    # On the sensor, as (y, x) from its middle: the beam, and the part's own middle.
    beam_m: Pair | None = None
    middle_m: Pair = (0, 0)
    beam_diameter_m: float = 0
    # −1 along an axis on which the part's picture runs against the camera's.
    signs_on_sensor: Pair = (1, 1)


@dataclass(frozen=True)
class AllSeen:
    wish: Wish
    parts: tuple[PartOffset, ...]


@dataclass(frozen=True)
class LightSeen:
    wish: Wish
    # In watts from the meter, or in counts a second from the camera. NaN is an overload.
    light: float


def follow_parts(bench: Bench, wishes: Wishes, run: RunContext) -> None:
    """Let the light in, and display one look after another until the run is cancelled.

    However it ends, the shutter is then closed.
    """
    check_layout(bench.geometry, bench.camera.spec)
    try:
        follower = _Follower(bench, run)
        while True:
            run.check_cancelled()
            wish, began_s = wishes.wish, time.monotonic()
            while wishes.errands:
                wishes.errands.popleft()(bench)
            run.display(follower.look(wish))
            time.sleep(max(began_s + _SHORTEST_LOOK_S - time.monotonic(), 0))
    finally:
        bench.make_safe()


class _Follower:
    def __init__(self, bench: Bench, run: RunContext) -> None:
        self._bench, self._run, self._surveyor = bench, run, Surveyor(bench, run)
        self._sightings: dict[int, Sighting] = {}
        self._last: PartSeen | None = None
        self._looks = 0

    def look(self, wish: Wish) -> PartSeen | AllSeen | LightSeen:
        by_meter = wish.what == "light" and wish.by_meter
        setup = MeterBehind(wish.plane) if by_meter else RestoreBeamPath()
        if wish.what == "light" and self._bench.setup == RestoreBeamPath():
            self._surveyor.find_light_if_any()
        if setup != self._bench.setup:
            self._bench.arrange(setup)
        self._run.display(Progress("looking", 0, 0))
        seen: PartSeen | AllSeen | LightSeen
        if wish.what == "all":
            seen = AllSeen(wish, survey(self._surveyor, self._bench, self._run).parts)
        elif wish.what == "light":
            self._surveyor.show_flat(wish.plane, wish.grey)
            meter = LiveView(self._bench)
            light = meter.read_meter().power_w if by_meter else self._surveyor.mean_rate()
            seen = LightSeen(wish, light)
        else:
            seen = self._look_at_part(wish)
        self._last = seen if isinstance(seen, PartSeen) else None
        if self._surveyor.flat_counts is not None and not by_meter:
            self._run.display(FrameGrabbed(self._surveyor.flat_counts))
        return seen

    def _look_at_part(self, wish: Wish) -> PartSeen:
        geometry, camera = self._bench.geometry, self._bench.camera.spec
        place = wish.plane if wish.what == "plane" else len(geometry.beam_path)
        try:
            view = self._surveyor.look_at_beam()
            problems = self._sight(view, self._planes_to_sight(wish, place))
        except Unseen as unseen:
            return PartSeen(wish, without_beam(str(unseen), geometry, camera).parts[place])
        found = offsets_from(view, self._sightings, problems, geometry, camera)
        part, own = found.parts[place], self._sightings.get(place)
        matrix = np.eye(2) if own is None else own.matrix
        y_m, x_m = np.add(found.beam_m or (0, 0), matrix @ (part.offset_m or (0, 0)))
        sign_y, sign_x = np.sign(np.diag(matrix))
        diameter_m = found.beam_diameter_m or 0
        return PartSeen(wish, part, found.beam_m, (y_m, x_m), diameter_m, (sign_y, sign_x))

    def _planes_to_sight(self, wish: Wish, place: int) -> set[int]:
        """Its own and, when they are due, the input for its roll and the one before for its gap."""
        last, self._looks = self._last, self._looks + 1
        if last is None or (last.wish.what, last.wish.plane) != (wish.what, wish.plane):
            self._sightings, self._looks = {}, 0
        if wish.what == "beam":
            return set()
        is_due = last is None or last.beam_m is None or self._looks % _LOOKS_BETWEEN_REFERENCES == 0
        planes = {place} if wish.what == "plane" else set()
        if is_due or (last and wish.what == "camera" and last.part.is_rolled):
            planes.add(0)
        if place and (is_due or (last and last.part.gap_excess_m)):
            planes.add(place - 1)
        return planes

    def _sight(self, view: BeamView, indices: set[int]) -> dict[int, str]:
        problems, planes = {}, self._bench.geometry.beam_path
        for index in sorted(indices, reverse=True):
            self._sightings.pop(index, None)
            try:
                self._sightings[index] = self._surveyor.sight(view, planes[index], _CELLS)
            except Unseen as unseen:
                problems[index] = str(unseen)
        return problems

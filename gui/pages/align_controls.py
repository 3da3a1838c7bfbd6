"""The screws of a simulated bench, for practice."""

import math
import random
from collections.abc import Callable
from functools import partial

from gui.session import Session
from gui.widgets.fields import DEGREE, Button, Number
from gui.widgets.layouts import Group, row
from labctl.bench import Bench
from labctl.devices.operator import MovePart

Errand = Callable[[Bench], None]

# About as well as parts are put down by eye.
_PANEL_M, _CAMERA_M, _ROLL_RAD = 1.4e-3, 1e-3, math.radians(3)


class Screws(Group):
    """`part` gives the plane to move, or None for the camera. `send` has an errand run."""

    def __init__(
        self,
        session: Session,
        part: Callable[[], int | None],
        needs_part: Callable[[], str],
        needs_bench: Callable[[], str],
        send: Callable[[Errand], None],
    ) -> None:
        self._session, self._part, self._send = session, part, send
        self.up = Number("Below zero, it goes down.", (-30, 30), 0, "mm", 1e-3, 2)
        self.right = Number("As seen from the laser.", (-30, 30), 0, "mm", 1e-3, 2)
        self.clockwise = Number("As seen from the laser.", (-10, 10), 0, "°", DEGREE, 1)
        self.along = Number("Away from the laser.", (-200, 200), 0, "mm", 1e-3)
        self.turn = Button(
            "Move", "Move the chosen part.", self._move, lambda: needs_bench() or needs_part()
        )
        self.scatter = Button(
            "Scatter", "Knock every part out of place, to practise.", self._scatter, needs_bench
        )
        super().__init__(
            "Simulated screws",
            ("Up", self.up),
            ("Right", self.right),
            ("Clockwise", self.clockwise),
            ("Along", self.along),
            row(self.turn, self.scatter),
        )

    def _move(self) -> None:
        move = MovePart(self._part(), self.up.si, self.right.si, self.clockwise.si, self.along.si)
        self._send(partial(Bench.move, move=move))

    def _scatter(self) -> None:
        def within(most: float) -> float:
            return random.uniform(-most, most)

        geometry = self._session.geometry
        moves = [MovePart(None, within(_CAMERA_M), within(_CAMERA_M))]
        for slm in range(geometry.slm_count):
            first = geometry.planes_on(slm)[0].index
            moves.append(MovePart(first, within(_PANEL_M), within(_PANEL_M), within(_ROLL_RAD)))
        for move in moves:
            self._send(partial(Bench.move, move=move))

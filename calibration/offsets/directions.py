"""Which way a part's picture lies for the person who moves it. One trial nudge settles that."""

import numpy as np

from calibration.offsets.parts import GOOD, Pair, PartOffset

AS_YOU_SEE_IT = (("up", "down"), ("to your left", "to your right"), ("anticlockwise", "clockwise"))
# In beam diameters: clear of a reading's error, and small enough not to lose the beam.
_NUDGE = 0.15
# A nudge has shown along an axis once the part has moved by this share of it.
_SHOWN = 0.3


class Directions:
    """Of one part. Give it every reading, and tell it when the nudge has been made."""

    def __init__(self, beam_diameter_m: float) -> None:
        self.nudge_m = _NUDGE * beam_diameter_m
        # They take the part's own y and x to the operator's down and right.
        self.signs: Pair | None = None
        self._before_m: Pair | None = None
        self._nudged: Pair | None = None
        self._fell_short = False

    def wants_nudge(self, part: PartOffset) -> bool:
        return self.signs is None and (
            part.is_off_centre or part.is_rolled or self._before_m is not None
        )

    def nudged(self, up_and_right: bool) -> None:
        """Or else down and to the left. Only readings that begin afterwards may follow."""
        self._nudged = (-1, 1) if up_and_right else (1, -1)

    def note(self, part: PartOffset) -> None:
        if part.offset_m is None or not self.wants_nudge(part):
            return
        if self._before_m is None:
            self._before_m = part.offset_m
        elif self._nudged is not None:
            moved_m = np.subtract(part.offset_m, self._before_m)
            self._fell_short = bool(np.abs(moved_m).min() < _SHOWN * self.nudge_m)
            # What this nudge did along one axis must not pass for the effect of the next.
            self._before_m = part.offset_m
            if not self._fell_short:
                down, right = np.sign(moved_m) * self._nudged
                self.signs = down, right
        self._nudged = None

    def advice(self, part: PartOffset) -> str:
        if part.offset_m is None:
            undo = " If the nudge lost it, go back and nudge the other way."
            return part.problem + (undo if self.wants_nudge(part) else "")
        if self.wants_nudge(part):
            lead = "That did not show along both axes." if self._fell_short else "First a trial."
            size = f"{self.nudge_m * 1e3:.2f} mm"
            return (
                f"{lead} Nudge {part.name_in_a_sentence} about {size} up and {size} to your right, "
                "or else down and to your left. Then say which you did."
            )
        if part.verdict == GOOD:
            return f"{part.name} is good enough. The calibration takes up the rest."
        return part.advice(self.signs or (1, 1), AS_YOU_SEE_IT)

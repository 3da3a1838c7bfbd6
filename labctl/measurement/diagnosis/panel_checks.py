"""What the camera can tell about one SLM, from stripes of two grey levels."""

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.planes import Plane
from labctl.measurement.diagnosis.findings import FAULT, OK, UNTESTED, Finding
from labctl.measurement.diagnosis.lighting import GREYS
from labctl.measurement.photometer import Photometer
from labctl.runs import RunContext

_Look = NDArray[np.float64]

# The least change in the picture, as a share of it, that counts as modulation.
_LEAST_CHANGE = 0.05
# A change has settled once this share of it is left.
_SETTLED = 0.02
# The delays to try, as shares of the longest.
_DELAYS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7)
# Squeezing 256 levels into 16–235 merges two neighbours about once in seven.
_NEIGHBOURS = range(120, 137)
_FULL_RANGE = (
    "In the graphics driver, set the output range to full RGB (0-255) for this screen, and turn "
    "off night light, HDR, colour profiles and Windows' automatic colour management."
)


class PanelChecks:
    """The other SLMs must stay still. `longest_s` is trusted to let any change settle."""

    def __init__(
        self,
        bench: Bench,
        plane: Plane,
        grey: int,
        photometer: Photometer,
        longest_s: float,
        run: RunContext,
    ) -> None:
        self._slm, self._grey, self._photometer = bench.slms[plane.index], grey, photometer
        self._plane, self._longest_s, self._run = plane, longest_s, run
        # A quarter of a Talbot distance on, stripes of phase alone show best.
        geometry, pitch_m = bench.geometry, plane.pitch_m[1]
        width_m = np.sqrt(geometry.wavelength_m * sum(geometry.gaps_m[plane.index :]) / 2)
        self._odd_stripes = np.indices(plane.shape)[1] // max(round(width_m / pitch_m), 1) % 2 == 1
        self._binning = max(round(width_m / 7 / bench.camera.spec.pixel_m), 1)
        # The grey level that contrasts best with `grey`.
        self._other = grey
        self.settling_s: float | None = None

    def modulates(self) -> Finding:
        plain = self._look(self._grey, self._longest_s)
        self._noise = _distance(plain, self._look(self._grey, self._longest_s / 4))
        changes = {
            other: _distance(plain, self._look(other, self._longest_s))
            for other in GREYS
            if other != self._grey
        }
        self._other = max(changes, key=changes.__getitem__)
        change = changes[self._other]
        if change > max(_LEAST_CHANGE, 4 * self._noise):
            return self._finding("modulates", OK, f"stripes change the picture by {change:.0%}")
        return self._finding(
            "modulates",
            FAULT,
            f"it takes frames, but stripes change the picture by only {change:.1%} "
            f"(noise {self._noise:.1%})",
            "Check that the panel is powered and in the beam, that the bench file names its "
            "screen, and that no screen saver or other window covers that screen.",
        )

    def settles(self) -> Finding:
        """Each delay gets a step of its own, so a slow camera does not blur the answer."""
        ends = {grey: self._look(grey, self._longest_s) for grey in (self._grey, self._other)}
        tolerance = max(_SETTLED * _distance(*ends.values()), 3 * self._noise)
        shown, set_s = self._other, self._slm.spec.settle_s
        delays_s = {share * self._longest_s for share in _DELAYS} | {set_s}
        for delay_s in sorted(delays_s):
            for _ in ends:  # Rising and falling take different times.
                shown = self._grey if shown == self._other else self._other
                left = _distance(ends[shown], self._look(shown, delay_s))
                self._slm.clock.sleep(self._longest_s - delay_s)
                if left > tolerance:
                    break
            else:
                self.settling_s = delay_s
                message = f"it settles within {delay_s:.3g} s, and settle_s is {set_s:.3g} s"
                if delay_s <= set_s:
                    return self._finding("settling", OK, message)
                remedy = f"Set settle_s = {1.5 * delay_s:.2g} for it in the bench file."
                return self._finding("settling", FAULT, message, remedy)
        return self._finding(
            "settling",
            FAULT,
            f"the picture still changes {max(delays_s):.3g} s after a new frame",
            "Let the laser and the panel warm up, then raise settle_s and try again.",
        )

    def spans_all_greys(self) -> Finding:
        wait_s = max(self._slm.spec.settle_s, 2 * (self.settling_s or self._longest_s))
        looks = [self._look(grey, wait_s) for grey in _NEIGHBOURS]
        repeats = [looks[-1]] + [self._look(_NEIGHBOURS[-1], wait_s) for _ in range(5)]
        # Along the direction in which the picture changes, noise all but averages out.
        direction = looks[-1] - looks[0]
        steps = np.diff([look @ direction for look in looks])
        noise = np.diff([look @ direction for look in repeats]).std()
        if np.median(steps) <= 8 * noise:
            message = "single grey levels are lost in flicker or noise"
            return self._finding("grey range", UNTESTED, message, _FULL_RANGE)
        # The steps grow or shrink along the panel's curve, so each is held against its neighbours.
        padded = np.pad(steps, 1, "reflect")
        beside = np.minimum(padded[:-2], padded[2:])
        if (merged := int(np.sum((steps < 0.35 * beside) & (beside > 4 * noise)))) >= 2:
            message = (
                f"{merged} of {len(steps)} steps of one grey level change nothing, "
                "as with limited-range HDMI (16-235)"
            )
            return self._finding("grey range", FAULT, message, _FULL_RANGE)
        if all(self._is_clipped(greys, wait_s) for greys in ((0, 15, 30), (255, 240, 225))):
            message = "grey levels below 16 and above 235 are cut off, as with limited-range HDMI"
            return self._finding("grey range", FAULT, message, _FULL_RANGE)
        return self._finding("grey range", OK, "no grey levels are merged or cut off")

    def _is_clipped(self, greys: tuple[int, int, int], wait_s: float) -> bool:
        end, near, inside = (self._look(grey, wait_s) for grey in greys)
        # From frames of its own, since noise that is shared with a step would bias it.
        direction = self._look(greys[2], wait_s) - self._look(greys[1], wait_s)
        outer, inner = (near - end) @ direction, (inside - near) @ direction
        repeatable = inner > 0.25 * (direction @ direction)
        return bool(repeatable and abs(outer) < 0.2 * inner)

    def _look(self, other: int, wait_s: float) -> _Look:
        """The picture with stripes of `other`, scaled so that the laser's drift drops out."""
        self._run.check_cancelled()
        stripes = np.where(self._odd_stripes, np.uint8(other), np.uint8(self._grey))
        self._slm.show(stripes, settle=False)
        self._slm.clock.sleep(wait_s)
        rate = self._photometer.shoot_as_set().rate
        size = (max(rate.shape[1] // self._binning, 1), max(rate.shape[0] // self._binning, 1))
        binned = cv2.resize(rate, size, interpolation=cv2.INTER_AREA).ravel().astype(float)
        return binned / (np.linalg.norm(binned) or 1)

    def _finding(self, check: str, status: str, message: str, remedy: str = "") -> Finding:
        if not self._plane.is_whole_panel:
            message = f"{self._plane.name}: {message}"
        return Finding(self._slm.name, check, status, message, remedy)


def _distance(first: _Look, second: _Look) -> float:
    return float(np.linalg.norm(first - second))

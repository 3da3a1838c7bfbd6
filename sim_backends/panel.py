"""One simulated plane: from its panel's frame to the transmission that light meets."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sim_backends.lattice import Field, unit_phasor
from sim_backends.sampling import Patch
from sim_backends.truth import FRAME_RATE_HZ, PanelTruth

# After this many response times, less than a thousandth of a change is left.
_SETTLED = 7
# A table in sixteenths of a level follows a drive between levels closely enough.
_SUBLEVELS = 16
# The phase range changes in steps this fine, so that most frames can reuse the light upstream.
_DEPTH_DIGITS = 3

_Drive = NDArray[np.float32]
_Table = NDArray[np.complex128]


class Panel:
    def __init__(self, truth: PanelTruth, patch: Patch) -> None:
        self._truth, self._patch = truth, patch
        self.lattice = patch.lattice
        self._flaws = None if truth.flaws is None else truth.flaws.at(*patch.indices)
        self._aberration_rad = truth.aberration_rad(*patch.places_px).astype(np.float32)
        if self._flaws is not None:
            self._aberration_rad += self._flaws.phase_rad
        self._flicker_phase_rad = 1e4 * truth.response_time_s  # Panels are not synchronised.
        self._from = self._to = np.zeros(self._aberration_rad.shape, np.float32)
        self._changed_s = -math.inf
        self._curves: tuple[_Table, NDArray[np.float32], NDArray[np.float32]] | None = None
        self._last: tuple[_Drive, float, _Table, Field] | None = None

    def receive(self, frame: NDArray[np.uint8], now_s: float) -> None:
        drive = self._patch.cut(frame).astype(np.float32, order="C")
        if self._flaws is not None:
            np.copyto(drive, self._flaws.stuck_grey, where=self._flaws.stuck_grey >= 0)
        if self._truth.crosstalk is not None:
            mixed = cv2.filter2D(drive, -1, self._truth.crosstalk, borderType=cv2.BORDER_REFLECT)
            drive = np.asarray(mixed, np.float32)
        if not np.array_equal(drive, self._to):
            self._from, self._to = self._drive(now_s), drive
            self._changed_s = now_s + self._truth.delay_s

    def transmission(self, table: _Table, start_s: float, span_s: float, cold: float = 0) -> Field:
        """For each cell, as light meets it during an exposure. `cold` adds to the phase range."""
        middle_s = start_s + span_s / 2
        # The ripple averages out over whole frames.
        ripple = math.sin(math.tau * FRAME_RATE_HZ * middle_s + self._flicker_phase_rad)
        flicker = self._truth.flicker * float(np.sinc(FRAME_RATE_HZ * span_s)) * ripple
        depth = 1 + round(cold, _DEPTH_DIGITS) + round(flicker, _DEPTH_DIGITS)
        drive = self._drive(middle_s)
        last = self._last
        if last is None or last[0] is not drive or last[1] != depth or last[2] is not table:
            in_cells = self._patch.in_cells(self._of_pixels(drive, depth, table))
            self._last = last = drive, depth, table, in_cells
        return last[3]

    def _of_pixels(self, drive: _Drive, depth: float, table: _Table) -> Field:
        # The cover glass reflects before the light meets the crystal or the bowed back plane.
        unmodulated = self._truth.unmodulated * math.sqrt(self._truth.clearness)
        if self._curves is None or self._curves[0] is not table:
            greys, steps = np.arange(256), np.arange(255 * _SUBLEVELS + 1) / _SUBLEVELS
            polar = np.abs(table - unmodulated), np.unwrap(np.angle(table - unmodulated))
            amplitudes, phases = (np.interp(steps, greys, one).astype(np.float32) for one in polar)
            self._curves = table, amplitudes, phases
        _, amplitudes, phases_rad = self._curves
        step = (drive * _SUBLEVELS + 0.5).astype(np.intp)
        amplitude, phase_rad = (
            amplitudes.take(step),
            (depth * (phases_rad - phases_rad[0])).take(step),
        )
        if self._flaws is not None:
            phase_rad *= self._flaws.depth
        phase_rad += self._aberration_rad + phases_rad[0]
        transmission = unit_phasor(phase_rad)
        transmission *= amplitude
        if unmodulated:
            transmission += unmodulated
        if self._flaws is not None:
            transmission *= self._flaws.clearness
        return transmission

    def _drive(self, now_s: float) -> _Drive:
        elapsed = max(now_s - self._changed_s, 0) / self._truth.response_time_s
        if elapsed > _SETTLED:
            return self._to
        return self._to + (self._from - self._to) * np.float32(math.exp(-elapsed))

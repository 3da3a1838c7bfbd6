"""Finding the beam and each plane with the camera, while nothing is known of the panels' curves.

The holograms are those of the alignment. Their two grey levels are found by trial.
"""

import itertools
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from calibration.alignment.beam import BeamView, Point, in_bins, view_beam
from calibration.alignment.holograms import Holograms, across_plane, choose_cells, patterns_for
from calibration.alignment.locating import Sighting, locate
from calibration.offsets.landing import fit_beam
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.core.planes import Plane
from labctl.devices.operator import RestoreBeamPath
from labctl.measurement.diagnosis.lighting import let_light_through
from labctl.measurement.photometer import Frame, NoLight, Photometer
from labctl.measurement.registration import without_shaking
from labctl.runs import RunContext

# Whatever a panel's range, one of these differs from its flat level by well under half a wave.
_TRIAL_GREYS = (0, 85, 170, 255)
# Speckle and the laser's drift do not make a patch of half the beam's radius this much brighter.
_BRIGHTER = 1.25
_SEARCH = "Follow the beam with a card from the laser, and put the camera's sensor in its middle."


class Unseen(MeasurementError):
    """The beam or a plane was not found. The message is the advice."""


class Surveyor:
    """Making one lets the light in. Whoever made it closes the shutter afterwards."""

    def __init__(self, bench: Bench, run: RunContext) -> None:
        self._bench, self._run, self._geometry = bench, run, bench.geometry
        bench.arrange(RestoreBeamPath())
        self._photometer = Photometer(bench)
        # For each plane: a grey level that passes much light, and one that contrasts with it.
        self._flats: dict[int, int] = {}
        self._others: dict[int, int] = {}
        self._flat_now: dict[int, int] = {}
        # Where the light lay when it was last known to be the beam.
        self._proven_at_m: Point | None = None
        self._last: dict[int, Sighting] = {}
        # The newest frame in which no plane had a pattern.
        self.flat_counts: NDArray[np.uint16] | None = None

    def look_at_beam(self, afresh: bool = False) -> BeamView:
        """Through flat planes. Raises Unseen if its middle is not on the sensor.

        Light that lies where the beam lay is taken for the beam, unless it is looked at `afresh`.
        """
        spec, proven_at_m, self._proven_at_m = self._bench.camera.spec, self._proven_at_m, None
        try:
            self._find_light()
            flat = self._shoot()
        except NoLight:
            self._flats, self._others, self.flat_counts = {}, {}, None
            raise Unseen(
                "No light reaches the camera. The beam misses the camera, or it misses a panel and "
                f"meets that panel's frame, or the laser is off. {_SEARCH}"
            ) from None
        view = view_beam(flat, np.multiply(spec.shape, spec.pixel_m), self._geometry)
        if (found := fit_beam(view, self._geometry)) is None:
            raise Unseen(
                "The camera sees only stray light, or the edge of the beam. The beam misses the "
                f"camera, or it misses a panel and meets that panel's frame, or it is not of the "
                f"bench file's diameter. {_SEARCH}"
            )
        if afresh or proven_at_m is None or math.dist(proven_at_m, found.centre_m) > found.radius_m:
            self._require_brightest(found)
        self._proven_at_m = found.centre_m
        return found

    def find_light_if_any(self) -> None:
        """Choose the bright levels, if that is still to do. The camera may be dark."""
        with suppress(NoLight):
            self._find_light()

    def show_flat(self, plane: int, grey: int) -> None:
        """That level on one plane, with the others bright."""
        flats = self._flats or dict.fromkeys(range(len(self._geometry.beam_path)), 255)
        self._show(flats | {plane: grey})

    def mean_rate(self) -> float:
        """The sensor's counts a second, however few."""
        shot = self._photometer.shoot(faint=True)
        self.flat_counts = shot.counts
        return float(shot.rate.mean())

    def sight(self, view: BeamView, plane: Plane, wanted_cells: int) -> Sighting:
        """Where the plane is. Raises Unseen if its patterns do not show."""
        cell_px, _ = choose_cells(plane, self._geometry, self._bench.camera.spec)
        count = patterns_for(plane, self._geometry, self._bench.camera.spec, wanted_cells)
        shape = [2 * math.ceil(side / cell_px / 2) for side in plane.shape]
        cells = 2 * np.random.default_rng(plane.index).integers(2, size=(count, *shape)) - 1
        patterns = [across_plane(one, cell_px, plane) > 0 for one in cells]
        blur_m = cell_px * plane.pitch_m[0] / 4

        def size(change: Frame) -> float:
            return float(view.blurred(change, blur_m).std())

        changes = []
        if plane.index not in self._others:
            flat = self._flats[plane.index]
            others = sorted(_TRIAL_GREYS, key=lambda grey: abs(grey - flat))[1:]
            trials = {grey: self._change(view, plane, patterns[0], grey) for grey in others}
            best = self._others[plane.index] = max(trials, key=lambda grey: size(trials[grey]))
            changes = [trials[best]]
        other = self._others[plane.index]
        changes += [self._change(view, plane, one, other) for one in patterns[len(changes) :]]
        # The search itself tells a pattern from noise.
        holograms = Holograms(plane, cell_px, cells.astype(np.int8), changes, 0, math.inf)
        return self._locate(view, holograms)

    def _find_light(self) -> None:
        if not self._flats:
            self._flat_now = {}
            self._flats = let_light_through(self._bench, self._photometer, self._run)

    def _require_brightest(self, view: BeamView) -> None:
        """A pixel grid's order looks just like the beam. Raise Unseen if this is only that.

        The finest stripes send light a long way aside. They can only dim the beam itself, but they
        bring the beam onto a sensor that has missed it.
        """

        def peak(frame: Frame) -> float:
            return float(in_bins(frame, view.bin_m[0], view.radius_m / 2).max())

        for plane, axis in itertools.product(self._geometry.beam_path[1:], (0, 1)):
            flat = self._flats[plane.index]
            # The two ends of a phase-only panel's range may be a whole wave apart.
            other = (flat + 128) % 256 if plane.kind == "phase" else 255 * (flat < 128)
            stripes = np.indices(plane.shape)[axis] % 2 == 0
            if peak(self._shoot(plane, stripes, other)) > _BRIGHTER * peak(view.flat):
                raise Unseen(
                    "The beam misses the camera, which sees one of the faint copies that a panel's "
                    "pixels make of it. Find the brightest spot with a card, and put the sensor "
                    "there."
                )

    def _locate(self, view: BeamView, holograms: Holograms) -> Sighting:
        plane = holograms.plane
        nominal = Sighting(np.eye(2), np.zeros(2), sum(self._geometry.gaps_m[plane.index :]))
        # A plane that was found before is looked for widely only if it now matches much worse.
        last = self._last.pop(plane.index, None)
        known = {"good_match": 0.8 * last.match} if last else {}
        try:
            guess = replace(last, match=0.0) if last else nominal
            self._last[plane.index] = locate(view, holograms, guess, self._geometry, **known)
        except MeasurementError:
            del self._others[plane.index]
            raise Unseen(
                f"{plane.name} misses the beam, or shows nothing: its patterns do not reach the "
                "camera. Check with a card that the beam meets the middle of its glass. If it "
                "does, check the panel's power, its cable and its screen in the bench file."
            ) from None
        return self._last[plane.index]

    def _change(
        self, view: BeamView, plane: Plane, pattern: NDArray[np.bool_], other: int
    ) -> Frame:
        first, second = (self._shoot(plane, one, other) for one in (pattern, ~pattern))
        return without_shaking(_difference(first, second), of=view.flat)

    def _shoot(
        self, plane: Plane | None = None, pattern: NDArray[np.bool_] | None = None, other: int = 0
    ) -> Frame:
        """With that plane in two grey levels, and all the others flat."""
        self._run.check_cancelled()
        frames: dict[int, NDArray[np.uint8] | int] = {**self._flats}
        if plane is not None and pattern is not None:
            frames[plane.index] = np.where(pattern, self._flats[plane.index], other).astype(
                np.uint8
            )
        self._show(frames)
        shot = self._photometer.shoot(faint=plane is not None)
        if plane is None:
            self.flat_counts = shot.counts
        bin_m = min(min(one.pitch_m) for one in self._geometry.beam_path) / 2
        return in_bins(shot.rate, self._bench.camera.spec.pixel_m, bin_m)

    def _show(self, frames: Mapping[int, NDArray[np.uint8] | int]) -> None:
        """A flat level that is up already is not sent, or waited for, again."""
        flats = {index: one for index, one in frames.items() if isinstance(one, int)}
        kept = {index for index, grey in flats.items() if self._flat_now.get(index) == grey}
        if changed := {index: one for index, one in frames.items() if index not in kept}:
            self._bench.show(changed)
        self._flat_now = flats


def _difference(first: Frame, second: Frame) -> Frame:
    return first - second * np.float32(first.sum() / max(second.sum(), 1e-30))

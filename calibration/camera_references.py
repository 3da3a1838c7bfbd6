"""The references of a calibration step that reads the camera."""

import math
import zlib
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.sweeps import brightest_levels
from labctl.bench import Bench
from labctl.core.errors import BenchFault
from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices.operator import FarCamera
from labctl.measurement.monitor.baseline import MOST_TOLERANCES, Allowance
from labctl.measurement.monitor.causes import laser_changed, room_light_changed
from labctl.measurement.monitor.references import References
from labctl.measurement.photometer import Frame, FrozenCamera, NoLight, expose_for, steady_frames
from labctl.measurement.registration import shift_between, shifted
from labctl.models.calibration import Calibration

Levels = NDArray[np.uint8]
_Patterns = tuple[NDArray[np.bool_], dict[int, Levels]]

# A calibration should hold to 0.05 in amplitude. This much of the laser's power is 0.04 of it.
POWER_TOLERANCE = 0.08
# Of the references' contrast. They light a sixteenth of the input, so this is 0.25 % of a flat
# frame's light, which would lift a dark level's amplitude by 0.05 at most.
_ROOM_TOLERANCE = 0.04
# So many of those tolerances may pass for noise, as the darkest cells hold some speckle too.
_MOST_ROOM = 4.0
# So many of those tolerances may wash the pattern out.
_FLOODED = 10
# A reference has changed when it has gone this share of the way to another.
SHARE_OF_DIFFERENCE = 0.3
# Shares of full scale: the range in which a reference's peak is kept, and the least that is light.
_LOWEST, _AIM, _HIGHEST, _LIGHT_ABOVE = 0.25, 0.55, 0.95, 0.02
# The least contrast that stands well above a sensor's noise, likewise.
_FAINT = 0.02
_LONGEST_EXPOSURE_S = 1.0
_EXPOSURE_TRIES, _DENSEST_FILTER, _MOST_PERIODS = 12, 4, 6
# Crosstalk between neighbours leaves the middle of so wide a cell alone.
_LEAST_GRAIN_PX = 3


@dataclass(frozen=True)
class _CellFrame:
    """A frame in cells. `pattern` has no smooth background, and an rms of 1."""

    pattern: Frame
    # In counts: the pattern's rms and peak, and the level of the darkest tenth and of all cells.
    contrast: float
    peak: float
    floor: float
    mean: float
    optical_density: float
    # Whether it is the frame before it again, bit for bit, and not merely all dark or saturated.
    repeated: bool


class CameraReferences(References[_CellFrame]):
    """Two sparse inputs, through random grey levels on each layer. They need no curves.

    Their speckle changes with any part that moves. As they are dim, room light shows in them.
    """

    interval = 5
    # The last panel, behind a faint and shaking beam, may change the pattern by only twice this.
    least_difference = 0.1

    def __init__(self, bench: Bench, calibration: Calibration) -> None:
        super().__init__(bench)
        geometry, encoding, rng = bench.geometry, calibration.encoding, np.random.default_rng(0)
        planes, wavelength_m = geometry.beam_path, geometry.wavelength_m
        self._greys = encoding.dark_grey, encoding.bright_grey
        self._knows_greys = "amplitude" in calibration.provenance.steps
        # For each reference: where the input is lit, and the layers' frames.
        self._sparse: list[_Patterns]
        self._dense: list[_Patterns] | None = None
        if isinstance(bench.setup, FarCamera):
            zone_m = np.sqrt(wavelength_m * bench.setup.distance_m)
            aside_m = min(zone_m / 2, geometry.beam_diameter_m / 6)
            self._sparse = [
                (_square(planes[0], 0.3 * zone_m, way * aside_m), {}) for way in (-1, 1)
            ]
            cell_m = zone_m / 16
        else:

            def layers(coarseness: int) -> dict[int, Levels]:
                return {
                    one.index: grains(one, speckle_grain_m(one, geometry), coarseness, rng)
                    for one in planes[1:]
                }

            period_m = geometry.beam_diameter_m / 4
            self._sparse = [(_dots(planes[0], period_m, half), layers(1)) for half in (0, 1)]
            # For a bench that passes little light: half of the input, and less scattering.
            half_lit = grains(planes[0], period_m / 4, 2, rng) > 127
            self._dense = [(half_lit, layers(2)), (~half_lit, layers(2))]
            cell_m = speckle_grain_m(planes[-1], geometry) / 2
        spec = bench.camera.spec
        self._brightest = brightest_levels(calibration)
        self._fine_cell_px = int(
            np.clip(round(cell_m / spec.pixel_m), 1, max(min(spec.shape) // 32, 1))
        )
        self._exposure_s, self._density, self._checksum = bench.camera.exposure_s, 0.0, 0
        # Unless room light drowns the laser's, some panel changes the pattern by this much.
        self._clear_difference = 0.3 if self._knows_greys and self._dense else self.least_difference
        self.allowance = Allowance(
            most=(MOST_TOLERANCES, MOST_TOLERANCES, _MOST_ROOM, self._most_shift)
        )
        self._period_s = bench.temper.period_s if bench.temper else None

    def begin(self) -> tuple[list[_CellFrame], dict[int, float]]:
        spec, self._patterns = self._bench.camera.spec, self._sparse
        self._cell_px, self._background_greys = self._fine_cell_px, dict[int, int]()
        self._bench.show(self._frames(0))
        first = self._well_exposed()
        if not self._knows_greys:
            self._greys = self._greys[::-1]
            if self.read(0).contrast < first.contrast:
                first = self._well_exposed()
            else:
                self._greys = self._greys[::-1]
                self._bench.show(self._frames(0))
        is_faint = first.peak < 2 * first.floor or first.contrast < _FAINT * spec.full_scale
        if self._dense and is_faint:
            first = self._brightened(self._dense)
        if first.peak < _LIGHT_ABOVE * spec.full_scale:
            raise NoLight("camera")
        last, differences = self._change_each_plane(first)
        if last.floor + last.peak > _HIGHEST * spec.full_scale:
            # An uneven beam can light the second reference far more than the first.
            self._exposure_s = max(self._exposure_s / 3, spec.min_exposure_s)
            last, differences = self._change_each_plane(first := self.read(0))
        least, most = min(differences.values()), max(differences.values())
        # With no laser, the exposure suits the room's light, which no panel changes.
        if most < self._clear_difference and (len(differences) > 1 or first.peak < first.floor):
            raise NoLight("camera")
        if SHARE_OF_DIFFERENCE * most < least < self._clear_difference < most:
            raise BenchFault(
                "No panel changes the camera's frame by much: the room's light drowns the laser's. "
                "Switch the lamps off, or cover the bench."
            )
        self.tolerance = max(SHARE_OF_DIFFERENCE * least, 0.15)
        return [first, last], differences

    def read(self, reference: int) -> _CellFrame:
        self._bench.show(self._frames(reference))
        return self._grab()

    def change(self, new: _CellFrame, old: _CellFrame) -> NDArray[np.float64]:
        distance, shift_m = self._beside_shift(new, old)
        pattern, shift = distance / self.tolerance, shift_m / self._shift_tolerance_m
        if new.optical_density != old.optical_density:  # No filter is quite what its label says.
            return np.array([pattern, 0, 0, shift])
        power = np.log(new.contrast / old.contrast) / POWER_TOLERANCE
        # A sensor's black level wanders by a count or so.
        room = (new.floor - old.floor) / max(_ROOM_TOLERANCE * old.contrast, 1.5)
        return np.array([pattern, power, room, shift])

    def light(self, reading: _CellFrame) -> float:
        return reading.contrast

    def cause(self, new: _CellFrame, old: _CellFrame) -> BenchFault:
        pattern, power, room, shift = self.change(new, old)
        share = new.contrast / old.contrast
        if new.repeated and self._is_frozen():
            return FrozenCamera()
        if room > _FLOODED and power < 1:
            return room_light_changed()
        if share < 0.1:
            return BenchFault("The light went out: the laser, or the input's panel, is off.")
        shift_cells, likeness = cv2.phaseCorrelate(old.pattern, new.pattern)
        moved_m = math.hypot(*shift_cells) * self._cell_m if likeness > 0.3 else 0
        if shift > 1 and pattern < 1:
            moved_m = shift * self._shift_tolerance_m
        if moved_m > self._shift_tolerance_m:
            return BenchFault(
                f"The picture moved by {moved_m * 1e3:.2f} mm: the camera was bumped. "
                "Fix it in place, and align again."
            )
        if pattern < 1 and abs(power) > 1:
            return laser_changed(share)
        if pattern < 0.5:
            return room_light_changed()
        return BenchFault(
            "A reference pattern changed: a panel was bumped or lost its frame, or the camera "
            "moved. Check the mounts and the cables, and align again."
        )

    @property
    def _cell_m(self) -> float:
        return self._cell_px * self._bench.camera.spec.pixel_m

    def _beside_shift(self, new: _CellFrame, old: _CellFrame) -> tuple[float, float]:
        """The distance once a small shift is undone, and that shift in metres.

        The distance is 0 for the same pattern at any brightness, and 1.4 for an unrelated one.
        """
        shift = shift_between(old.pattern, new.pattern, self._reach_m / self._cell_m)
        left = (shifted(new.pattern, -shift) - old.pattern)[1:-1, 1:-1]
        return float(np.sqrt(np.mean(left**2))), math.hypot(*shift) * self._cell_m

    def _brightened(self, patterns: list[_Patterns]) -> _CellFrame:
        """Change to these patterns, with most of each layer at a level that passes much light."""
        self._patterns, self._cell_px = patterns, 2 * self._fine_cell_px
        self._background_greys = {index: self._brightest[index] for index in patterns[0][1]}
        if not self._knows_greys:
            best = self.read(0).mean
            for index, grey in self._background_greys.items():
                self._background_greys[index] = 255 - grey
                if (mean := self.read(0).mean) < best:
                    self._background_greys[index] = grey
                best = max(best, mean)
        self._bench.show(self._frames(0))
        return self._well_exposed()

    def _change_each_plane(self, last: _CellFrame) -> tuple[_CellFrame, dict[int, float]]:
        """From the first reference to the second a plane at a time, so that each proves itself."""
        differences = {}
        for index, frame in self._frames(1).items():
            self._bench.show({index: frame})
            view = self._grab()
            if view.repeated and self._is_frozen():
                raise FrozenCamera
            last, differences[index] = view, self._beside_shift(view, last)[0]
        return last, differences

    def _frames(self, reference: int) -> dict[int, Levels]:
        (dark, bright), (lit, layers) = self._greys, self._patterns[reference]
        frames = {0: np.where(lit, bright, dark).astype(np.uint8), **layers}
        for index, grey in self._background_greys.items():
            # One grain in four keeps its random level.
            frames[index] = np.where(layers[index] % 4, np.uint8(grey), layers[index])
        return frames

    def _is_frozen(self) -> bool:
        """A camera with no noise repeats itself too, but not at another exposure."""
        return self._grab(4 if self._exposure_s < 0.01 else 1 / 4).repeated

    def _well_exposed(self) -> _CellFrame:
        bench, spec = self._bench, self._bench.camera.spec
        longest_s = min(_LONGEST_EXPOSURE_S, spec.max_exposure_s)
        if self._period_s:
            self._exposure_s, longest_s = self._period_s, _MOST_PERIODS * self._period_s
        for _ in range(_EXPOSURE_TRIES):
            self._density = bench.optical_density
            view = self._grab()
            top = (view.floor + view.peak) / spec.full_scale
            if _LOWEST < top < _HIGHEST:
                break
            factor = 1 / 6 if top >= _HIGHEST else _AIM / max(top, 0.02)
            before_s = self._exposure_s
            self._exposure_s = float(np.clip(before_s * factor, spec.min_exposure_s, longest_s))
            if self._exposure_s != before_s:
                continue
            if view.repeated and self._is_frozen():
                raise FrozenCamera
            if factor > 1 and bench.optical_density and not (bench.unattended or self._period_s):
                bench.fit_filter(max(bench.optical_density - 1, 0))
            elif factor > 1 or view.floor < spec.full_scale / 4:
                break
            elif bench.optical_density < _DENSEST_FILTER:
                bench.fit_filter(bench.optical_density + 1)
            else:
                raise BenchFault(
                    "The camera saturates behind any filter: it is frozen, or in full room light."
                )
        return view

    def _grab(self, factor: float = 1) -> _CellFrame:
        """One frame, at the references' own exposure."""
        camera, density = self._bench.camera, self._bench.optical_density
        spec, before_s = camera.spec, camera.exposure_s
        exposure_s = factor * self._exposure_s * 10 ** (density - self._density)
        expose_for(self._bench, min(exposure_s, 2 * _LONGEST_EXPOSURE_S))
        frames = steady_frames(self._bench, camera.grab)
        counts = np.ascontiguousarray(frames[-1])
        camera.set_exposure_s(float(np.clip(before_s, spec.min_exposure_s, spec.max_exposure_s)))
        last, self._checksum = self._checksum, zlib.crc32(counts.data)
        rows, columns = (count // self._cell_px for count in counts.shape)
        # The median takes the hot pixels out.
        mended = np.array([cv2.medianBlur(one, 3) for one in frames], np.float32).mean(axis=0)
        whole = mended[: rows * self._cell_px, : columns * self._cell_px]
        cells = cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
        if self._bench.temper is not None and self._bench.temper.shake_m > self._cell_m / 20:
            # Detail that the cells do not resolve would change with every shift.
            cells = cv2.GaussianBlur(cells, (0, 0), 0.8)
        pattern = cells - cv2.blur(cells, (columns // 3 + 1, rows // 3 + 1))
        contrast = max(float(pattern.std()), 1e-3)
        floor, top = np.percentile(cells[::2, ::2], [10, 99.9]).tolist()
        repeated = last == self._checksum and counts.min() < counts.max()
        return _CellFrame(
            pattern / contrast, contrast, top - floor, floor, float(cells.mean()), density, repeated
        )


def _axes_m(plane: Plane) -> list[NDArray[np.float64]]:
    pairs = zip(plane.shape, plane.pitch_m, strict=True)
    return [(np.arange(count) - (count - 1) / 2) * pitch_m for count, pitch_m in pairs]


def _square(plane: Plane, side_m: float, across_m: float) -> NDArray[np.bool_]:
    y_m, x_m = _axes_m(plane)
    half_m = max(side_m, _LEAST_GRAIN_PX * plane.pitch_m[0]) / 2
    return np.outer(np.abs(y_m) < half_m, np.abs(x_m - across_m) < half_m)


def _dots(plane: Plane, period_m: float, half: int) -> NDArray[np.bool_]:
    """A lattice that lights a sixteenth of the plane, moved along by `half` of its period."""
    side_px = max(round(period_m / 4 / plane.pitch_m[0]), _LEAST_GRAIN_PX)
    rows, columns = (np.arange(count) // side_px % 4 == 2 * half for count in plane.shape)
    return np.outer(rows, columns)


def speckle_grain_m(plane: Plane, geometry: Geometry) -> float:
    """Grains of this size on that plane scatter the light by about the beam's width."""
    return geometry.wavelength_m * sum(geometry.gaps_m[plane.index :]) / geometry.beam_diameter_m


def grains(plane: Plane, grain_m: float, coarseness: int, rng: np.random.Generator) -> Levels:
    """Squares of random grey levels across the whole plane."""
    side_px = coarseness * max(round(grain_m / plane.pitch_m[0]), _LEAST_GRAIN_PX)
    rows, columns = (np.arange(count) // side_px for count in plane.shape)
    return rng.integers(0, 256, (rows[-1] + 1, columns[-1] + 1), np.uint8)[rows][:, columns]

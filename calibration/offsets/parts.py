"""What is known of one part's place, whether that is good enough, and what to do if it is not."""

import math
from dataclasses import dataclass

import numpy as np

from calibration.alignment.advice import CAMERA_OFFSET_DIAMETERS, GAP_SHARE, ROLL_DEG
from calibration.alignment.holograms import choose_cells
from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices import CameraSpec

Pair = tuple[float, float]

GOOD, MOVE, UNSEEN = "good enough", "move it", "not seen"
# Of what `align` accepts. The rest is left for the error of a reading, and for drift.
_MARGIN = 0.8
# The model takes any roll of the camera, but the search for a hologram starts to fail beyond this.
_CAMERA_ROLL_DEG = 5.0
# The words for the negative and the positive way along y, along x, and round the beam.
IN_ITS_PICTURE = (
    ("towards its top row", "towards its bottom row"),
    ("towards its first column", "towards its last column"),
    ("anticlockwise", "clockwise"),
)


@dataclass(frozen=True)
class Limits:
    """How far a part may be out, for the software to take up the rest."""

    offset_m: Pair
    roll_rad: float
    gap_m: float


@dataclass(frozen=True)
class PartOffset:
    """One plane, or the camera. Directions are those of its own picture, whose rows run down."""

    # The plane's number, or None for the camera.
    plane: int | None
    name: str
    limits: Limits
    # Of its middle from the beam, as (y, x). None if it was not seen, and `problem` then says why.
    offset_m: Pair | None = None
    # Clockwise from the input's. None if either of the two was not seen.
    roll_rad: float | None = None
    # From the plane before it: as measured, and as the bench file has it.
    gap_m: float | None = None
    wanted_gap_m: float | None = None
    # Whether this is a further pass on a panel, which a mirror aims and nobody can turn.
    is_later_pass: bool = False
    problem: str = ""

    @property
    def name_in_a_sentence(self) -> str:
        return "the camera" if self.plane is None else self.name

    @property
    def is_off_centre(self) -> bool:
        return self.offset_m is not None and any(np.abs(self.offset_m) > self.limits.offset_m)

    @property
    def is_rolled(self) -> bool:
        return not self.is_later_pass and abs(self.roll_rad or 0) > self.limits.roll_rad

    @property
    def gap_excess_m(self) -> float:
        """How much too long the gap before it is; 0 if that is good enough, or unknown."""
        if self.gap_m is None or self.wanted_gap_m is None:
            return 0.0
        excess_m = self.gap_m - self.wanted_gap_m
        return excess_m if abs(excess_m) > self.limits.gap_m else 0.0

    @property
    def verdict(self) -> str:
        if self.offset_m is None:
            return UNSEEN
        return MOVE if self.is_off_centre or self.is_rolled or self.gap_excess_m else GOOD

    def advice(
        self, signs: Pair = (1, 1), words: tuple[tuple[str, str], ...] = IN_ITS_PICTURE
    ) -> str:
        """`signs` take its own y and x to the directions that the `words` name."""
        if self.offset_m is None:
            return self.problem
        name, steps = self.name_in_a_sentence, []
        if self.is_off_centre:
            down, across = (
                f"{abs(by_m) * 1e3:.2f} mm {ways[int(by_m > 0)]}"
                for by_m, ways in zip(-np.multiply(signs, self.offset_m), words, strict=False)
            )
            steps.append(f"Move {name} {down} and {across}.")
            if self.is_later_pass:
                steps.append("Aim the mirror the opposite way for that, or change its region.")
        if self.is_rolled:
            turn_deg = -math.degrees(self.roll_rad or 0) * math.prod(signs)
            steps.append(f"Turn {name} {abs(turn_deg):.1f}° {words[2][int(turn_deg > 0)]}.")
        if excess_m := self.gap_excess_m:
            behind = "" if self.plane is None else ", with all that is behind it,"
            way = "towards" if excess_m > 0 else "away from"
            steps.append(
                f"Slide {name}{behind} {abs(excess_m) * 1e3:.0f} mm {way} the laser, or put "
                f"{self.gap_m:.3f} for the gap before it in the bench file."
            )
        return " ".join(steps)


def unmeasured(plane: Plane | None, geometry: Geometry, camera: CameraSpec) -> PartOffset:
    """A plane or, for None, the camera, with its limits."""
    diameter_m = geometry.beam_diameter_m
    most_m = CAMERA_OFFSET_DIAMETERS * diameter_m
    before = geometry.beam_path[-1 if plane is None else plane.index - 1]
    # A hologram gives a distance only to within the depth of focus of its cells.
    cell_m = choose_cells(before, geometry, camera)[0] * before.pitch_m[0]
    gap_m = GAP_SHARE * before.gap_m + cell_m**2 / geometry.wavelength_m / 2
    if plane is None:
        # The detectors lie round the beam, so its middle must stay in the sensor's middle half.
        y_m, x_m = _MARGIN * np.minimum(np.multiply(camera.shape, camera.pixel_m / 4), most_m)
        limits = Limits((y_m, x_m), math.radians(_CAMERA_ROLL_DEG), gap_m)
        return PartOffset(None, "Camera", limits, wanted_gap_m=geometry.gaps_m[-1])
    # The window is moved onto the beam, and both have to stay on the plane.
    used_m = np.maximum(np.multiply(plane.window_px, plane.pitch_m), diameter_m)
    room_m = np.maximum((np.multiply(plane.shape, plane.pitch_m) - used_m) / 2, plane.pitch_m)
    y_m, x_m = _MARGIN * np.minimum(room_m, most_m)
    return PartOffset(
        plane.index,
        plane.name,
        Limits((y_m, x_m), _MARGIN * math.radians(ROLL_DEG), gap_m),
        wanted_gap_m=geometry.gaps_m[plane.index - 1] if plane.index else None,
        is_later_pass=plane != geometry.planes_on(plane.slm)[0],
    )

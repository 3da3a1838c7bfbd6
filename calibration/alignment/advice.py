"""What to move by hand, where software cannot make up for it."""

import math

from labctl.core.geometry import Geometry
from labctl.optics.alignment import Alignment

# Beyond these, the detectors leave the beam, the model's shears stop being a rotation, and the
# bench is no longer the one that its file describes.
CAMERA_OFFSET_DIAMETERS = 0.3
ROLL_DEG = 1.0
GAP_SHARE = 0.1
_DIRECTIONS = (("top", "bottom"), ("left", "right"))


def advise(alignment: Alignment, geometry: Geometry, gap_doubt_m: float = 0) -> list[str]:
    """A gap gets no advice unless it is further out than it may have been mismeasured."""
    advice, planes = [], geometry.beam_path
    for offset_m, sides in zip(alignment.camera.axis_m, _DIRECTIONS, strict=True):
        if abs(offset_m) > CAMERA_OFFSET_DIAMETERS * geometry.beam_diameter_m:
            advice.append(_move("the camera", offset_m, sides))
    for plane, pose in zip(planes, alignment.panels, strict=True):
        for offset_px, count, sides in zip(pose.axis_px, plane.shape, _DIRECTIONS, strict=True):
            if abs(round(offset_px)) > (count - plane.window_px) / 2:
                part = plane.name if plane.is_whole_panel else f"the region of {plane.name}"
                advice.append(_move(part, offset_px * plane.pitch_m[0], sides))
        # A positive roll is clockwise in an unflipped picture, whose rows run downwards.
        roll_deg = math.degrees(pose.roll_rad) * pose.signs.prod()
        if abs(roll_deg) > ROLL_DEG:
            way = "anticlockwise" if roll_deg > 0 else "clockwise"
            advice.append(
                f"Turn {plane.name} by {abs(roll_deg):.1f}° {way} about the beam, as seen from the "
                f"side where its picture reads the right way round, to match {planes[0].name}."
            )
    behind = [*(f"{plane.name} and all behind it" for plane in planes[1:]), "the camera"]
    for plane, part, gap_m in zip(planes, behind, alignment.gaps_m, strict=True):
        if abs(gap_m - plane.gap_m) > max(GAP_SHARE * plane.gap_m, gap_doubt_m):
            way = "towards" if gap_m > plane.gap_m else "away from"
            advice.append(
                f"Move {part} {abs(gap_m - plane.gap_m) * 1e3:.0f} mm {way} {plane.name}, "
                f"or put {gap_m:.4f} for that gap in the bench file."
            )
    return advice


def _move(part: str, offset_m: float, sides: tuple[str, str]) -> str:
    side = sides[int(offset_m > 0)]
    return f"Move {part} {abs(offset_m) * 1e3:.1f} mm towards the {side} edge of its own picture."

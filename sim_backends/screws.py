"""How a bench's truth changes when someone turns a part's screws.

Seen from the laser, the laboratory's y runs down and its x to the right, so a roll is clockwise.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.devices.operator import MovePart
from sim_backends.sampling import Mounting
from sim_backends.truth import Truth

# The ends of the screws' travel. The hops between planes hold only for small rolls.
_TRAVEL_M, _MOST_ROLL_RAD, _SHORTEST_GAP_M = 30e-3, math.radians(10), 1e-3


def after_move(truth: Truth, geometry: Geometry, move: MovePart) -> Truth:
    """Raises InputError for a move that no mount could make."""
    planes, by_m = geometry.beam_path, (-move.up_m, move.right_m)
    place = len(planes) if move.plane is None else move.plane
    if move.plane is None:
        camera = _moved(truth.camera, by_m, move.clockwise_rad, geometry.pitch_m)
        truth = replace(truth, camera=camera)
    elif move.plane not in range(len(planes)):
        raise InputError(f"This bench has planes 0 to {len(planes) - 1}, and no plane {place}.")
    else:
        panels = list(truth.panels)
        for plane in geometry.planes_on(planes[place].slm):
            shift_m = by_m if plane.index >= place else (0, 0)
            panel = panels[plane.index]
            mounting = _moved(panel.mounting, shift_m, move.clockwise_rad, plane.pitch_m)
            panels[plane.index] = replace(panel, mounting=mounting)
        truth = replace(truth, panels=tuple(panels))
    gaps_m = list(truth.gaps_m)
    if place:
        gaps_m[place - 1] += move.along_m
    if not min(gaps_m) >= _SHORTEST_GAP_M:
        raise InputError("That move would push the part into the one before it.")
    return replace(truth, gaps_m=tuple(gaps_m))


def _moved(mounting: Mounting, by_m: ArrayLike, turn_rad: float, pitch_m: ArrayLike) -> Mounting:
    def to_laboratory(roll_rad: float) -> np.ndarray:
        cos, sin = math.cos(roll_rad), math.sin(roll_rad)
        return np.array([[cos, sin], [-sin, cos]])

    middle_m = to_laboratory(mounting.roll_rad) @ np.multiply(mounting.shift_px, pitch_m) + by_m
    roll_rad = mounting.roll_rad + turn_rad
    if not (np.abs(middle_m).max() <= _TRAVEL_M and abs(roll_rad) <= _MOST_ROLL_RAD):
        raise InputError(
            f"The simulated screws reach {_TRAVEL_M * 1e3:g} mm from the axis, and turn a part by "
            f"{math.degrees(_MOST_ROLL_RAD):g}°. That move goes further."
        )
    shift_px = to_laboratory(roll_rad).T @ middle_m / pitch_m
    return replace(mounting, shift_px=tuple(shift_px), roll_rad=roll_rad)

"""Bringing other people's masks to a bench's grey levels and windows."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.core.planes import Plane
from labctl.models.curve_tables import RAD_PER_UNIT
from labctl.optics.alignment import PanelPose
from labctl.optics.response import Response

Warn = Callable[[str], None]

# With this rms error, a tenth of the light is lost to scatter.
_TOLERATED_RAD = 0.32
# A phase in radians that was rounded, or a binary mask, has no higher values.
_FEW_LEVELS = 7
# Masks whose phases span less than this do nothing to the light.
_LEAST_SPAN_RAD = 0.1


def check_not_blank(named: Sequence[tuple[str, NDArray[Any]]], unit: str | None) -> None:
    """Refuse values too small to be phases, as the heights of a printed network are in metres."""
    if any(np.iscomplexobj(values) or not np.isfinite(values).all() for _, values in named):
        return
    spans = {name: float(values.max()) - float(values.min()) for name, values in named}
    name = max(spans, key=spans.__getitem__)
    if 0 < spans[name] * RAD_PER_UNIT[unit or "waves"] < _LEAST_SPAN_RAD:
        other = " If they are phases, correct --phase-unit." if spans[name] > 0.1 else ""
        raise InputError(
            f"The values of {name} span only {spans[name]:.2g}, so every mask would be blank."
            f"{other} If they are heights h in metres, save the phases 2π (n − 1) h / λ in their "
            "place, with the refractive index n and the wavelength λ that they were made for. "
            "Then import those in rad."
        )


def check_values(name: str, values: NDArray[Any], unit: str | None) -> None:
    if not np.isfinite(values).all():
        raise InputError(f"{name} has values that are NaN or infinite.")
    if np.iscomplexobj(values):
        if unit != "rad":
            raise InputError(f"{name} is complex. To take its phases, add --phase-unit rad.")
    elif unit is None and not np.isin(values, np.arange(256)).all():
        least, most = float(values.min()), float(values.max())
        advice = "If they are phases, add --phase-unit rad, deg, pi or waves."
        if not (values % 1).any() and most > 255:
            advice = "Subtract 1 if they count from 1, or save them with 8 bits."
            if most <= 360:
                advice += " If they are degrees, add --phase-unit deg."
        raise InputError(
            f"{name} has values from {least:.4g} to {most:.4g}, and grey levels are whole numbers "
            f"from 0 to 255. {advice}"
        )


def as_levels(
    values: NDArray[Any], unit: str | None, response: Response, plane: Plane, warn: Warn
) -> NDArray[np.uint8]:
    """Grey levels stay as they are. Phases go through the layer's curves."""
    if unit is None:
        if 0 < values.max() <= _FEW_LEVELS:
            warn(
                f"The mask of {plane.name} uses only grey levels up to {values.max():g}. "
                "If those are phases, add --phase-unit."
            )
        return values.astype(np.uint8)
    is_whole = not (np.iscomplexobj(values) or (values % 1).any())
    if is_whole and unit != "deg" and values.max() > _FEW_LEVELS:
        warn(
            f"The mask of {plane.name} has only whole numbers, up to {values.max():g}. "
            "If those are grey levels, leave --phase-unit out."
        )
    wanted_rad = np.angle(values) if np.iscomplexobj(values) else values * RAD_PER_UNIT[unit]
    levels = response.levels_for(wanted_rad)
    if np.ptp(wanted_rad) and not np.ptp(levels):
        warn(f"The phases of {plane.name} differ so little that its mask is one grey level.")
    missed_rad = np.angle(np.exp(1j * (response.phase_rad[levels] - wanted_rad)))
    if (rms_rad := float(np.sqrt(np.mean(missed_rad**2)))) > _TOLERATED_RAD:
        warn(
            f"The curves of {plane.name} give its mask's phases only to {rms_rad:.2f} rad rms. "
            f"They span {np.ptp(response.phase_rad):.2f} rad."
        )
    return levels


def padded(mask: NDArray[np.uint8], side: int, level: int) -> NDArray[np.uint8]:
    before = (side - len(mask)) // 2
    return np.pad(mask, (before, side - len(mask) - before), constant_values=level)


def neurons_of(panel: NDArray[Any], plane: Plane) -> NDArray[Any]:
    """A layer's part of its whole panel's picture."""
    frame, painted = plane.cut(panel), panel.copy()
    plane.paint(painted, frame)
    if not np.array_equal(painted, panel):
        raise InputError(
            f"The mask of {plane.name} changes within its neurons of {plane.neuron_px} px. "
            "Give that plane a smaller neuron_px."
        )
    return frame


def window_needed(frame: NDArray[Any], pose: PanelPose) -> int | None:
    """The smallest window with only background round it, or None if the panel has no such room."""
    centre = np.array(frame.shape) // 2 + np.rint(pose.axis_px).astype(int)
    places = np.argwhere(frame != frame[0, 0]) - centre
    half = int(np.maximum(places + 1, -places).max(initial=0))
    return 2 * half if half <= np.minimum(centre, frame.shape - centre).min() else None

"""How two calibrations of one bench differ, in what both have measured."""

from dataclasses import dataclass

import numpy as np

from labctl.models.calibration import Calibration
from labctl.models.input_modes import is_input_assumed

# The steps that measure SLM0's phase curve.
_INPUT_PHASE = {"slm0-phase", "input-curve"}


@dataclass(frozen=True)
class PanelDifference:
    """Each is None unless both calibrations have measured it."""

    # Both rms. The amplitude is a share of the brightest level's; the phase's zero is free.
    amplitude: float | None
    phase_rad: float | None
    moved_px: float | None

    def __str__(self) -> str:
        parts = (
            (self.amplitude, "amplitude {:.1%} rms"),
            (self.phase_rad, "phase {:.3f} rad rms"),
            (self.moved_px, "moved {:.2f} px"),
        )
        found = [text.format(value) for value, text in parts if value is not None]
        return ", ".join(found) or "nothing was measured in both"


def panel_differences(one: Calibration, other: Calibration) -> list[PanelDifference]:
    """One for each plane that both have."""
    shared, found = measured_curves(one) & measured_curves(other), []
    aligned = all("align" in each.provenance.steps for each in (one, other))
    for plane, twin in zip(one.geometry.beam_path, other.geometry.beam_path, strict=False):
        a, b = (each.responses[plane.index] for each in (one, other))
        here, there = (each.alignment.panels[plane.index].axis_px for each in (one, other))
        amplitude = phase_rad = moved_px = None
        if (plane.index, "amplitude") in shared:
            amplitude = float(np.sqrt(np.mean((abs(a.transmission) - abs(b.transmission)) ** 2)))
        if (plane.index, "phase_rad") in shared:
            phase_rad = float(np.std(a.phase_rad - b.phase_rad))
        # A position counts the plane's own neurons.
        if aligned and plane.shape == twin.shape:
            moved_px = float(np.hypot(*np.subtract(here, there)))
        found.append(PanelDifference(amplitude, phase_rad, moved_px))
    return found


def measured_curves(calibration: Calibration) -> set[tuple[int, str]]:
    """The plane and the quantity of each curve that is a measurement, and no placeholder.

    A curve that was never measured is flat, or is the input's curve that comes with any table.
    """
    responses, steps = calibration.responses, calibration.provenance.steps
    is_table = calibration.provenance.bench is None
    found = {
        (index, quantity)
        for quantity, step in (("amplitude", "amplitude"), ("phase_rad", "phase"))
        for index, response in enumerate(responses)
        if np.ptp(getattr(response, quantity))
        and (is_table or steps.keys() & ({step} if index or step == "amplitude" else _INPUT_PHASE))
    }
    if is_input_assumed(calibration):
        found.discard((0, "amplitude"))
    return found

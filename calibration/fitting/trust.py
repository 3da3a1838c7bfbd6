"""What to trust after a fit: its numbers with their uncertainties, and the accuracy to expect."""

import math
from dataclasses import dataclass
from typing import Any

import torch

from calibration.fitting.unknowns import Values, talbot_distances_m
from labctl.core.geometry import Geometry
from labctl.core.intervals import Z_95
from labctl.optics.alignment import Alignment
from labctl.runs import Event, RunContext

# The points of accuracy that ten digits lose for each unit of mismatch, rounded up from two
# simulated rough benches: 19 at 0.35, and 12 at 0.29. It guides the user, and decides nothing.
_POINTS_LOST = 60
# The model's pixels are coarser than the light's, so no shift is known better than this.
LEAST_UNCERTAINTY_PX = 0.04
# A model that is hardly like the light still takes this share of each step.
_LEAST_LIKENESS = 0.2


@dataclass(frozen=True)
class FitNumber(Event):
    """One number of the alignment, with its standard error."""

    part: str
    quantity: str
    value: float
    error: float
    unit: str


def standard_errors(geometry: Geometry, seen: Values, hidden: Values, mismatch: float) -> Values:
    """From the errors that are `seen` between the parts of the picture, and the `hidden` ones."""
    # The fit's steps are too short by as much as the model is unlike the light.
    likeness = max(1 - 2 * mismatch, _LEAST_LIKENESS)
    errors = {name: hidden[name].hypot(error / likeness) for name, error in seen.items()}
    # A gap settles in the nearest ripple. That at most doubles its error, or adds half a ripple.
    half_m = torch.from_numpy(talbot_distances_m(geometry)) / 2
    errors["gaps_m"] = errors["gaps_m"] + errors["gaps_m"].minimum(half_m / Z_95)
    return errors


def tell_numbers(geometry: Geometry, alignment: Alignment, errors: Values, run: RunContext) -> None:
    """Each part's place, roll and gap, with their standard `errors`."""

    def tell(part: str, numbers: list[tuple[str, float, float, str]]) -> None:
        for number in numbers:
            run.emit(FitNumber(part, *number))
        words = (f"{name} {_with_error(*rest)}{unit}" for name, *rest, unit in numbers)
        run.say(f"{part}: {', '.join(words)}.")

    def roll(roll_rad: float, error_rad: float) -> tuple[str, float, float, str]:
        return "roll", math.degrees(roll_rad), math.degrees(error_rad), "°"

    found: dict[str, Any] = {name: error.tolist() for name, error in errors.items()}
    for plane, pose in zip(geometry.beam_path, alignment.panels, strict=True):
        index = plane.index
        shifts = zip(("down", "right"), pose.axis_px, found["centres_px"][index], strict=True)
        numbers = [
            (way, px, math.hypot(error, LEAST_UNCERTAINTY_PX), " px") for way, px, error in shifts
        ]
        numbers.append(roll(pose.roll_rad, found["rolls_rad"][index]))
        gap = "gap behind", 1e3 * alignment.gaps_m[index], 1e3 * found["gaps_m"][index], " mm"
        # The input is the origin of shifts and rolls.
        tell(plane.name, [*numbers, gap] if index else [gap])
    camera = alignment.camera
    shifts = zip(("down", "right"), camera.axis_m, found["camera_axis_m"], strict=True)
    least_m = LEAST_UNCERTAINTY_PX * geometry.cell_m[0]
    numbers = [(way, 1e3 * m, 1e3 * math.hypot(error, least_m), " mm") for way, m, error in shifts]
    tell("Camera", [*numbers, roll(camera.roll_rad, found["camera_roll_rad"])])


def tell_expectation(mismatch: float, run: RunContext) -> None:
    points = max(math.ceil(_POINTS_LOST * mismatch), 1)
    run.say(
        "As a rough guide, expect ten digits that score 97 % in the model to score at least "
        f"{97 - points} % on the bench. Fewer labels lose less. `labctl prepare` learns the rest "
        "of the mismatch, and measures the accuracy on the bench."
    )


def _with_error(value: float, error: float) -> str:
    decimals = min(max(1 - math.floor(math.log10(max(error, 1e-9))), 0), 4)
    return f"{value:.{decimals}f} ± {error:.{decimals}f}"

"""What to trust after a fit: its numbers with their uncertainties, and the accuracy to expect."""

import math
from dataclasses import dataclass
from typing import Any

from calibration.fitting.unknowns import Values, talbot_distances_m
from labctl.core.geometry import Geometry
from labctl.optics.alignment import Alignment
from labctl.runs import Event, RunContext

# The points of accuracy that ten digits lose on a simulated bench for each unit of mismatch,
# rounded up (docs/results.md). It is a guide for the user, and decides nothing.
_POINTS_LOST = 60
# The model's pixels are coarser than the light's, so no shift is known better than this.
LEAST_UNCERTAINTY_PX = 0.04
# The shift that may hide in a misfit of one, and the least share of a step that is taken.
_HIDDEN_SHIFT_PX, _LEAST_LIKENESS = 0.2, 0.2
# With this mismatch, the misfit is as strong as what the model explains, and hides the ripples.
_SURE_SLIP = 0.4


@dataclass(frozen=True)
class FitNumber(Event):
    """One number of the alignment, with its standard error."""

    part: str
    quantity: str
    value: float
    error: float
    unit: str


def tell_numbers(
    geometry: Geometry, alignment: Alignment, errors: Values, mismatch: float, run: RunContext
) -> None:
    """`errors` come from how much the parts of the picture disagree, which hides three things.

    The fit's steps are too short by as much as the model is unlike the light. A fault such as
    crosstalk to one side moves a whole plane's pattern. And a gap may have settled a Talbot
    distance from its true value. All three grow with the `mismatch`.
    """
    least_px = math.hypot(LEAST_UNCERTAINTY_PX, _HIDDEN_SHIFT_PX * math.sqrt(mismatch))
    likeness = max(1 - 2 * mismatch, _LEAST_LIKENESS)

    def tell(part: str, numbers: list[tuple[str, float, float, str]]) -> None:
        for number in numbers:
            run.emit(FitNumber(part, *number))
        words = (f"{name} {_with_error(*rest)}{unit}" for name, *rest, unit in numbers)
        run.say(f"{part}: {', '.join(words)}.")

    def roll(roll_rad: float, error_rad: float) -> tuple[str, float, float, str]:
        return "roll", math.degrees(roll_rad), math.degrees(error_rad), "°"

    slips_m = talbot_distances_m(geometry) * min(mismatch / _SURE_SLIP, 1)
    found: dict[str, Any] = {name: (error / likeness).tolist() for name, error in errors.items()}
    for plane, pose in zip(geometry.beam_path, alignment.panels, strict=True):
        index = plane.index
        shifts = zip(("down", "right"), pose.axis_px, found["centres_px"][index], strict=True)
        numbers = [(way, px, math.hypot(error, least_px), " px") for way, px, error in shifts]
        numbers.append(roll(pose.roll_rad, found["rolls_rad"][index]))
        gap_error_m = math.hypot(found["gaps_m"][index], slips_m[index])
        gap = "gap behind", 1e3 * alignment.gaps_m[index], 1e3 * gap_error_m, " mm"
        # The input is the origin of shifts and rolls.
        tell(plane.name, [*numbers, gap] if index else [gap])
    camera = alignment.camera
    shifts = zip(("down", "right"), camera.axis_m, found["camera_axis_m"], strict=True)
    least_m = least_px * geometry.cell_m[0]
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

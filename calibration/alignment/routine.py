"""The alignment step.

The axis is the ray through the middle of the beam, so on each plane it is at the point whose
hologram is centred there. The input defines which way is up: a mirror or a turn of the whole bench
changes nothing that can be measured.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibration.alignment.advice import advise
from calibration.alignment.beam import BeamView
from calibration.alignment.holograms import TO_MEASURE, Holograms, take_holograms
from calibration.alignment.layouts import check_layout
from calibration.alignment.locating import (
    SIZE_TOLERANCE,
    Sighting,
    curvature_at_camera_per_m,
    locate_all,
)
from calibration.alignment.signs import sign_seen
from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.core.geometry import Geometry
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.alignment import Alignment, Beam, CameraPose, PanelPose
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

# A wavefront error steers a whole hologram, so the fit's own error does not show it.
_LEAST_UNCERTAINTY_PX = 0.15


@dataclass(frozen=True)
class PlaneLocated(Event):
    slm: int
    name: str
    # Where the axis meets the plane, in its rows and columns from its centre.
    axis_px: Vector
    error_px: float
    distance_m: float
    magnification: float
    # The correlation between the plane's holograms and their model.
    match: float


@dataclass(frozen=True)
class AlignmentFound(Event):
    # An `Alignment`, as JSON.
    alignment: str


@emits(monitored, AlignmentFound, PlaneLocated)
def align(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Find the beam, each plane and the camera, from holograms of random patterns."""
    require_step(params.calibration, "phase", "Alignment")
    geometry = bench.geometry
    check_layout(geometry, bench.camera.spec)
    calibration = params.calibration.with_steps(
        geometry=geometry, alignment=Alignment.nominal(geometry)
    )
    set_up_network(bench, calibration)

    def measure(run: RunContext) -> tuple[BeamView, list[Holograms]]:
        planes = geometry.beam_path
        return take_holograms(bench, Photometer(bench), calibration, planes, TO_MEASURE, run)

    references = CameraReferences(bench, calibration)
    view, taken = monitored(bench, references, run, measure)
    shake_m = bench.temper.shake_m if bench.temper else 0
    sightings = [
        replace(one, error_m=math.hypot(one.error_m, shake_m / math.sqrt(2 * len(seen.changes))))
        for seen, one in zip(taken, locate_all(view, taken, geometry), strict=True)
    ]
    for holograms, one in zip(taken, sightings, strict=True):
        plane = holograms.plane
        error_px = math.hypot(one.error_m / plane.pitch_m[0], _LEAST_UNCERTAINTY_PX)
        place = one.origin_m / plane.pitch_m, error_px
        seen = one.distance_m, one.magnification, one.match
        run.emit(PlaneLocated(plane.index, plane.name, *place, *seen))
    alignment = solve(sightings, view, geometry)
    for holograms, one in zip(taken[1:], sightings[1:], strict=True):
        if sign_seen(holograms, one) < 0:
            raise MeasurementError(
                f"The phase of {holograms.plane.name} runs the other way than its curve says. "
                "Reverse the sign in its table, or measure it with `labctl calibrate in-place`."
            )
    run.emit(AlignmentFound(alignment.model_dump_json()))
    # Whatever spoils a hologram's match can move its focus by that share of its depth.
    gap_doubt_m = max(
        holograms.cell_m.prod() / geometry.wavelength_m * math.sqrt(1 - one.match**2)
        for holograms, one in zip(taken, sightings, strict=True)
    )
    for advice in advise(alignment, geometry, gap_doubt_m):
        run.warn(f"{advice} Then align again.")
    return calibration.with_steps("align", outdates=["fit"], alignment=alignment)


def solve(sightings: Sequence[Sighting], view: BeamView, geometry: Geometry) -> Alignment:
    planes = geometry.beam_path
    gaps_m = -np.diff([*(one.distance_m for one in sightings), 0])
    if gaps_m.min() <= 0:
        first, second = planes[gaps_m.argmin() :][:2]
        remedy = "regions" if first.slm == second.slm else "screens"
        raise MeasurementError(
            f"{second.name} comes before {first.name} in the beam. "
            f"Swap their {remedy} in the bench file."
        )
    curvature_per_m = curvature_at_camera_per_m(sightings)
    _check_shapes(sightings, curvature_per_m, geometry)
    camera_signs = np.sign(np.diag(sightings[0].matrix))
    panels, turns_rad = [], []
    for plane, one in zip(planes, sightings, strict=True):
        signs = camera_signs * np.sign(np.diag(one.matrix))
        turns_rad.append(float(camera_signs.prod()) * one.roll_rad)
        panels.append(
            PanelPose(
                axis_px=tuple(one.origin_m / plane.pitch_m),
                roll_rad=turns_rad[-1] - turns_rad[0],
                flips=tuple((signs < 0).tolist()),
            )
        )
    shrinkage = 1 - curvature_per_m * gaps_m.sum()
    errors_px = [one.error_m / p.pitch_m[0] for one, p in zip(sightings, planes, strict=True)]
    return Alignment(
        panels=tuple(panels),
        gaps_m=tuple(gaps_m),
        beam=Beam(
            diameter_m=2 * view.radius_m * shrinkage, curvature_per_m=curvature_per_m / shrinkage
        ),
        camera=CameraPose(
            axis_m=tuple(view.centre_m),
            roll_rad=-turns_rad[0],
            flips=tuple((camera_signs < 0).tolist()),
        ),
        uncertainty_px=math.hypot(max(errors_px), _LEAST_UNCERTAINTY_PX),
    )


def _check_shapes(
    sightings: Sequence[Sighting], curvature_per_m: float, geometry: Geometry
) -> None:
    """Each plane must look upright, and as large as the beam's spreading makes it."""
    misfits = []
    for plane, one in zip(geometry.beam_path, sightings, strict=True):
        if abs(one.matrix[0, 1]) > abs(one.matrix[0, 0]):
            raise MeasurementError(
                f"{plane.name} is on its side, as the camera sees it. Turn one of them by 90°."
            )
        sizes = np.linalg.norm(one.matrix, axis=0) * (1 - one.distance_m * curvature_per_m)
        misfits.append((np.abs(sizes - 1).max(), plane.name, sizes[0], sizes[1]))
    misfit, name, height, width = max(misfits)
    if misfit > SIZE_TOLERANCE:
        raise MeasurementError(
            f"A pattern on {name} looks {height:.2f} times as high and {width:.2f} times as wide "
            "as it should. Check that the desktop does not scale that screen, and the panel's "
            "pitch_m and incidence_deg and the camera's pixel size in the bench file."
        )

"""Every part's offset from the beam, its roll, and the gap before it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from calibration.alignment.beam import BeamView, Point
from calibration.alignment.layouts import check_layout
from calibration.alignment.locating import Sighting
from calibration.offsets.landing import fit_beam, profile_points_m
from calibration.offsets.parts import PartOffset, unmeasured
from calibration.offsets.surveyor import Surveyor, Unseen
from labctl.bench import Bench
from labctl.core.geometry import Geometry
from labctl.devices import CameraSpec
from labctl.runs import Event, RunContext, emits

# Of the patterns, in view: twice what finds a plane in a clean beam, since this one may not be.
_CELLS = 900
# In beam diameters. The sliver of a beam that has missed a panel seems to lie about so far inside.
_EDGE = 0.1
_WITH_A_CARD = "Find the beam with a card, and bring the middle of the panel into it."


@dataclass(frozen=True)
class Offsets:
    """The planes in the beam's order, and then the camera."""

    parts: tuple[PartOffset, ...]
    # Where the beam lands, (y, x) from the sensor's middle, and its diameter there.
    beam_m: tuple[float, float] | None = None
    beam_diameter_m: float | None = None


@dataclass(frozen=True)
class PartMeasured(Event):
    """A `PartOffset`. What was not seen is NaN."""

    name: str
    verdict: str
    offset_y_m: float
    offset_x_m: float
    roll_rad: float
    gap_before_m: float
    advice: str


@emits(PartMeasured)
def measure_offsets(bench: Bench, params: None, run: RunContext) -> Offsets:
    """It needs no calibration, and leaves the shutter closed."""
    check_layout(bench.geometry, bench.camera.spec)
    try:
        offsets = survey(Surveyor(bench, run), bench, run)
    finally:
        bench.make_safe()
    for part in offsets.parts:
        values = *(part.offset_m or (None, None)), part.roll_rad, part.gap_m
        y_m, x_m, roll_rad, gap_m = (math.nan if value is None else value for value in values)
        run.emit(PartMeasured(part.name, part.verdict, y_m, x_m, roll_rad, gap_m, part.advice()))
    return offsets


def survey(surveyor: Surveyor, bench: Bench, run: RunContext) -> Offsets:
    """Look at every plane."""
    geometry, camera = bench.geometry, bench.camera.spec
    sightings: dict[int, Sighting] = {}
    problems: dict[int, str] = {}
    try:
        view = surveyor.look_at_beam(afresh=True)
        for plane in run.steps(geometry.beam_path[::-1], "Finding each plane"):
            try:
                sightings[plane.index] = surveyor.sight(view, plane, _CELLS)
            except Unseen as unseen:
                problems[plane.index] = str(unseen)
    except Unseen as unseen:
        return without_beam(str(unseen), geometry, camera)
    return offsets_from(view, sightings, problems, geometry, camera)


def without_beam(problem: str, geometry: Geometry, camera: CameraSpec) -> Offsets:
    """No part can be measured. The camera's advice is the `problem`."""
    waiting = f"It cannot be measured until the beam reaches the camera whole. {problem}"
    planes = [
        replace(unmeasured(one, geometry, camera), problem=waiting) for one in geometry.beam_path
    ]
    return Offsets((*planes, replace(unmeasured(None, geometry, camera), problem=problem)))


def offsets_from(
    view: BeamView,
    sightings: Mapping[int, Sighting],
    problems: Mapping[int, str],
    geometry: Geometry,
    camera: CameraSpec,
) -> Offsets:
    """From the planes that were found in that view, and the `problems` of the others."""
    if (beam := _unshaded(view, sightings, geometry)) is None:
        problem = f"The beam misses a panel, whose edge cuts most of it off. {_WITH_A_CARD}"
        return without_beam(problem, geometry, camera)
    # The input says which way is up, as it does in the alignment.
    upright_rad = sightings[0].roll_rad if 0 in sightings else None
    distances_m = {index: one.distance_m for index, one in sightings.items()}
    distances_m[len(geometry.beam_path)] = 0.0

    def gap_before_m(place: int) -> float | None:
        before_m, own_m = distances_m.get(place - 1), distances_m.get(place)
        return None if before_m is None or own_m is None else before_m - own_m

    parts = []
    for plane in geometry.beam_path:
        part = unmeasured(plane, geometry, camera)
        if (one := sightings.get(plane.index)) is None:
            parts.append(replace(part, problem=problems.get(plane.index, "")))
            continue
        y_m, x_m = -_on_plane_m(beam.centre_m, view, one)
        reach_m = np.multiply(plane.shape, plane.pitch_m) / 2 - _EDGE * geometry.beam_diameter_m
        if any(np.abs([y_m, x_m]) > reach_m):
            problem = f"{plane.name} misses the beam, and meets only its edge. {_WITH_A_CARD}"
            # What is left of the beam has another middle, so no other number holds either.
            return without_beam(problem, geometry, camera)
        part = replace(part, offset_m=(y_m, x_m), gap_m=gap_before_m(plane.index))
        if upright_rad is not None:
            turn_rad = one.roll_rad - upright_rad
            part = replace(part, roll_rad=turn_rad * float(np.sign(np.linalg.det(one.matrix))))
        parts.append(part)
    y_m, x_m = beam.centre_m.tolist()
    last = replace(
        unmeasured(None, geometry, camera),
        offset_m=(-y_m, -x_m),
        roll_rad=None if upright_rad is None else -upright_rad,
        gap_m=gap_before_m(len(geometry.beam_path)),
    )
    return Offsets((*parts, last), (y_m, x_m), 2 * beam.radius_m)


def _on_plane_m(sensor_m: Point, view: BeamView, sighting: Sighting) -> Point:
    return sighting.origin_m + (sensor_m - view.centre_m) @ np.linalg.inv(sighting.matrix).T


def _unshaded(
    view: BeamView, sightings: Mapping[int, Sighting], geometry: Geometry
) -> BeamView | None:
    """A panel's edge cuts the beam and shifts its middle, so fit the light that clears them all."""
    points_m = profile_points_m(view)
    clear = np.ones(points_m.shape[:2], bool)
    for index, one in sightings.items():
        plane = geometry.beam_path[index]
        pixel_m = np.divide(plane.pitch_m, plane.neuron_px)
        middle_px = [(pixels.start + pixels.stop) / 2 for pixels in plane.pixels]
        on_panel_px = _on_plane_m(points_m, view, one) / pixel_m + middle_px
        zone_px = math.sqrt(geometry.wavelength_m * one.distance_m) / pixel_m
        inside = (zone_px < on_panel_px) & (on_panel_px < plane.panel_shape - zone_px)
        clear &= inside.all(axis=-1)
    return view if clear.all() else fit_beam(view, geometry, clear)

"""How far each plane has moved since the alignment, by its hologram."""

import math
from dataclasses import replace

import numpy as np
import torch

from calibration.alignment.beam import BeamView
from calibration.alignment.holograms import TO_FIND, take_holograms
from calibration.alignment.locating import Sighting, confirm, locate
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.alignment import rotation
from labctl.optics.wavefronts import wavefront_rad, wavefront_spans_px
from labctl.runs import RunContext
from labctl.runs.events import Vector

# A move counts if it is this large, which begins to cost accuracy.
MOVED_PX = 0.7


def measure_moves(
    bench: Bench,
    photometer: Photometer,
    calibration: Calibration,
    run: RunContext,
    near_px: float = MOVED_PX,
) -> tuple[Vector, Vector]:
    """Each plane's move (y, x) across the sensor and its standard error, in the plane's neurons.

    One frame does for a plane within `near_px` of its place. Any other is searched for with more.
    """
    geometry = calibration.geometry
    planes = geometry.beam_path
    moves_px, errors_px = np.full((len(planes), 2), np.nan), np.zeros(len(planes))
    shake_m = bench.temper.shake_m if bench.temper else 0
    for wanted_cells in (None, TO_FIND):
        in_place = np.linalg.norm(moves_px, axis=1) <= near_px
        if not (lost := [plane for plane in planes if not in_place[plane.index]]):
            break
        view, taken = take_holograms(bench, photometer, calibration, lost, wanted_cells, run)
        expected = _expected_sightings(calibration, view)
        for plane, holograms in zip(lost, taken, strict=True):
            before = expected[plane.index]
            try:
                found = (locate if wanted_cells else confirm)(view, holograms, before, geometry)
            except MeasurementError:
                found = None
            if found is not None:
                move_m = before.matrix @ (before.origin_m - found.origin_m) / before.magnification
                moves_px[plane.index] = move_m / plane.pitch_m[0]
                errors_px[plane.index] = math.hypot(found.error_m, shake_m) / plane.pitch_m[0]
    return moves_px, errors_px


def _expected_sightings(calibration: Calibration, view: BeamView) -> list[Sighting]:
    """Trace the ray through the beam's middle, which each wavefront error bends a little."""
    geometry, alignment = calibration.geometry, calibration.alignment
    beam, camera, total_m = alignment.beam, alignment.camera, sum(alignment.gaps_m)
    ray_m, angle_rad, travelled_m, sightings = np.array(beam.offset_m), np.zeros(2), 0.0, []
    spans_px = wavefront_spans_px(geometry)
    for plane, pose in zip(geometry.beam_path, alignment.panels, strict=True):
        growth = (1 + beam.curvature_per_m * total_m) / (1 + beam.curvature_per_m * travelled_m)
        to_sensor = camera.scale * camera.signs[:, None] * rotation(pose.roll_rad - camera.roll_rad)
        origin_m = np.multiply(pose.axis_px, plane.pitch_m) + pose.signs * ray_m
        sightings.append(Sighting(growth * to_sensor * pose.signs, origin_m, total_m - travelled_m))
        radius_px = beam.diameter_m / 2 / plane.pitch_m[0]
        slopes = _mean_slopes(pose.wavefront_rad, spans_px[plane.index], plane.window_px, radius_px)
        angle_rad = angle_rad + slopes / plane.pitch_m * geometry.wavelength_m / math.tau
        ray_m = ray_m + angle_rad * alignment.gaps_m[plane.index]
        travelled_m += alignment.gaps_m[plane.index]
    aside_m = view.centre_m - camera.axis_m - to_sensor @ ray_m
    return [
        replace(one, origin_m=one.origin_m + np.linalg.solve(one.matrix, aside_m))
        for one in sightings
    ]


def _mean_slopes(
    weights_rad: tuple[float, ...], span_px: int, window_px: int, radius_px: float
) -> Vector:
    """A wavefront's slope (y, x) in radians a neuron, weighted by the beam's intensity.

    Only the window counts, since the fit saw nothing of the wavefront beyond it.
    """
    phase_rad = wavefront_rad(torch.tensor(weights_rad, dtype=torch.float64), span_px).numpy()
    across_px = np.arange(span_px) - (span_px - 1) / 2
    light = np.exp(-2 * (across_px / radius_px) ** 2) * (np.abs(across_px) < window_px / 2)
    return np.array([light @ slope @ light for slope in np.gradient(phase_rad)]) / light.sum() ** 2

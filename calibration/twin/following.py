"""Finding what has moved since a twin was learned, and keeping all the rest."""

from dataclasses import replace

import numpy as np

from calibration.alignment.moves import measure_moves
from calibration.fitting import fit_model
from calibration.fitting.routine import REACH_PX
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.alignment import Alignment
from labctl.runs import RunContext, emits
from labctl.runs.events import Vector

# The fit finds smaller moves than this by itself, and more exactly than the holograms do.
_FAR_PX = 0.8


@emits(fit_model)
def follow_drift(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Holograms find any large move, and then the model is fitted again with its twin in place."""
    before, planes = params.calibration, params.calibration.geometry.beam_path
    require_step(before, "align", "Following a drift")
    set_up_network(bench, before)
    # These need no monitor: they only give the fit its start, and the fit's frames have one.
    moves_px, _ = measure_moves(bench, Photometer(bench), before, run, REACH_PX)
    if lost := [plane.name for plane in planes if np.isnan(moves_px[plane.index, 0])]:
        raise MeasurementError(
            f"The camera does not see the pattern of {', '.join(lost)}, so this is more than a "
            "drift. Check the bench with `labctl doctor`, and run `labctl prepare` without --from."
        )
    start = before
    if np.linalg.norm(moves_px, axis=1).max() > _FAR_PX:
        start = replace(before, alignment=_moved(before, moves_px))
    found = fit_model(bench, replace(params, calibration=start), run)
    if start.twin is not None:
        found = found.with_steps("twin", twin=start.twin, encoding=start.encoding)
    _say_moves(before, found.alignment, run)
    return found


def _moved(calibration: Calibration, moves_px: Vector) -> Alignment:
    """The input stays the origin, so whatever all the planes share is a move of the camera."""
    alignment, planes = calibration.alignment, calibration.geometry.beam_path
    camera, moves_m = alignment.camera, moves_px * [[plane.pitch_m[0]] for plane in planes]
    panels = [
        pose.replace(
            axis_px=tuple(pose.axis_px - pose.signs * camera.signs * own_m / plane.pitch_m)
        )
        for pose, plane, own_m in zip(alignment.panels, planes, moves_m - moves_m[0], strict=True)
    ]
    return alignment.replace(
        panels=panels, camera=camera.replace(axis_m=tuple(camera.axis_m + moves_m[0]))
    )


def _say_moves(before: Calibration, now: Alignment, run: RunContext) -> None:
    geometry, then = before.geometry, before.alignment
    moves = [
        f"{plane.name} {np.hypot(*np.subtract(new.axis_px, old.axis_px)):.2f} px"
        for plane, old, new in zip(geometry.layers, then.panels[1:], now.panels[1:], strict=True)
    ]
    camera_px = np.hypot(*np.subtract(now.camera.axis_m, then.camera.axis_m)) / geometry.cell_m[0]
    run.say(
        f"Against the input, these have moved: {', '.join(moves)}, the camera {camera_px:.2f} px."
    )

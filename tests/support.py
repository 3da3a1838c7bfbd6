"""A reduced bench on which every routine takes seconds, and ways to compare with its truth."""

import dataclasses
from pathlib import Path

import numpy as np
import pytest

from calibration.amplitude import encoding_for
from calibration.sweeps import blank_calibration
from labctl.bench import open_bench, simulated_config
from labctl.bench.templates import TEMPLATES
from labctl.core.geometry import Geometry
from labctl.models.calibration import Calibration
from labctl.models.model import Model, lay_out_detectors
from labctl.optics.alignment import PanelPose, rotation
from labctl.optics.response import Response

SMALL = Geometry(
    gaps_m=(0.14,) * 4, beam_diameter_m=2e-3, input_px=48, window_px=104, detector_px=6
)
# The cheapest bench on which every routine still works. Use it with `TINY_CAMERA`.
TINY = TEMPLATES["small"]
# As cheap: a DMD, and one reflective panel passed three times.
TINY_FOLDED = TINY.replace(
    pitch_m=8e-6,
    fill_factor=0.93,
    panel_shape=(320, 960),
    gaps_m=(0.07,) * 4,
    beam_diameter_m=1.2e-3,
    planes=[
        {"kind": "dmd", "panel_shape": (320, 320), "pitch_m": 7.56e-6, "neuron_px": 4},
        *(
            {
                "kind": "phase",
                "slm": 1,
                "region": (0, left, 320, 320),
                "neuron_px": 4,
                "incidence_deg": 2,
            }
            for left in (0, 320, 640)
        ),
    ],
)
TINY_CAMERA = {"driver": "simulated", "shape": [240, 256], "pixel_m": 9e-6}


def outside_data(name):
    """Real data that a lab keeps beside the checkout. Tests that need it skip without it."""
    path = Path(__file__).parents[2] / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the real data set {name} is not beside the checkout")
    return path


def small_bench(preset="ideal", seed=0, **simulation):
    config = simulated_config(preset, seed, SMALL)
    return open_bench(config.replace(simulation=config.simulation | simulation))


def tiny_config(preset="ideal", seed=0, geometry=TINY, **simulation):
    config = simulated_config(preset, seed, geometry)
    return config.replace(simulation=config.simulation | simulation, camera=TINY_CAMERA)


def tiny_bench(preset="ideal", seed=0, geometry=TINY, **simulation):
    return open_bench(tiny_config(preset, seed, geometry, **simulation))


def world_of(bench):
    return bench.camera.world


def true_responses(bench):
    world = world_of(bench)
    return tuple(
        Response(np.abs(table) / np.abs(table).max(), np.unwrap(np.angle(table / table[0])))
        for table in world.truth.transmissions(world.angles_rad)
    )


def true_curves(bench):
    """A calibration with the true curves and no alignment, for tests of what comes after."""
    responses, blank = true_responses(bench), blank_calibration(bench)
    encoding = encoding_for(responses[0], blank.encoding).replace(
        phase_rad=responses[0].phase_rad[255]
    )
    return blank.with_steps("amplitude", "phase", responses=responses, encoding=encoding)


def position_error_px(alignment, truth):
    """The rms distance of the panels from their true places, less a common shift and shear."""
    mountings = [panel.mounting for panel in truth.panels]
    errors = [
        rotation(m.roll_rad) @ (np.where(m.flips, -1, 1) * pose.axis_px + m.shift_px)
        for pose, m in zip(alignment.panels, mountings, strict=True)
    ]
    line = np.column_stack([np.ones(len(errors)), np.cumsum([0, *truth.gaps_m[:-1]])])
    left = errors - line @ np.linalg.lstsq(line, errors, rcond=None)[0]
    return float(np.sqrt(np.mean(np.sum(left**2, axis=1))))


def sigmoid_response(span_rad=5.0):
    rise = 1 / (1 + np.exp(-(np.arange(256) - 128) / 30))
    return Response(0.5 + 0.5 * rise, span_rad * rise)


def random_model(propagator="aperture", labels=("1", "2", "7"), **pose):
    calibration = Calibration.from_response(sigmoid_response(), SMALL)
    panels = list(calibration.alignment.panels)
    panels[2] = PanelPose(**pose)
    calibration = dataclasses.replace(
        calibration, alignment=calibration.alignment.replace(panels=panels)
    )
    levels = np.random.default_rng(0).integers(0, 256, (3, 104, 104), np.uint8)
    return Model(levels, labels, lay_out_detectors(3, calibration), calibration, propagator)


def of_type(events, kind):
    return [event for event in events if isinstance(event, kind)]

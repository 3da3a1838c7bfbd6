"""Benches as they stand on their first day, and the truth about their parts."""

import math

import numpy as np

from labctl.bench import simulated_config
from labctl.devices.operator import MovePart
from labctl.optics.alignment import rotation
from tests.support import SMALL, world_of


def true_offsets_m(bench):
    """Each plane's middle from the beam and then the camera's, along its own rows and columns."""
    truth, geometry = world_of(bench).truth, bench.geometry
    pitches_m = [*(plane.pitch_m for plane in geometry.beam_path), geometry.pitch_m]
    mountings = [*(panel.mounting for panel in truth.panels), truth.camera]
    return np.array(
        [
            np.where(one.flips, -1, 1)
            * (np.multiply(one.shift_px, pitch_m) - rotation(one.roll_rad).T @ truth.beam_offset_m)
            for one, pitch_m in zip(mountings, pitches_m, strict=True)
        ]
    )


def true_rolls_rad(bench):
    """In the same order: from the input's, and clockwise in the part's own picture."""
    truth = world_of(bench).truth
    mountings = [*(panel.mounting for panel in truth.panels), truth.camera]
    return np.array(
        [(one.roll_rad - mountings[0].roll_rad) * (-1) ** sum(one.flips) for one in mountings]
    )


def put_down_by_eye(bench, seed):
    """The moves that put each panel up to 2 mm and 3° off, and the camera 1.5 mm."""
    rng, geometry = np.random.default_rng([seed, 27]), bench.geometry

    def aside_m(length_m):
        way_rad = rng.uniform(0, math.tau)
        return length_m * math.sin(way_rad), length_m * math.cos(way_rad)

    firsts = [geometry.planes_on(slm)[0].index for slm in range(geometry.slm_count)]
    return [
        *(
            MovePart(index, *aside_m(rng.uniform(1e-3, 2e-3)), math.radians(rng.uniform(-3, 3)))
            for index in firsts
        ),
        MovePart(None, *aside_m(1.5e-3)),
    ]


def first_day_config(preset, seed, geometry=SMALL, **simulation):
    """The small bench with a shutter. Its camera is of the usual size, in fewer pixels."""
    config = simulated_config(preset, seed, geometry)
    return config.replace(
        simulation=config.simulation | simulation,
        camera={"driver": "simulated", "shape": [312, 416], "pixel_m": 12e-6},
        shutter={"driver": "simulated"},
    )

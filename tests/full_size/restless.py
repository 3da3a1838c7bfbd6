"""`labctl prepare` on healthy small benches: its alarms, and whether the errors of `fit` hold.

python -m tests.full_size.restless SEED... [--preset P] [--range-pi R]
"""

import argparse
import json
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibration.fitting.trust import FitNumber
from labctl import workflows as w
from labctl.bench import open_bench
from labctl.core.errors import LabctlError
from labctl.models.calibration import Calibration
from labctl.optics.alignment import rotation
from labctl.runs import Runner
from tests.support import of_type, tiny_config, world_of


def misses(events, alignment, truth):
    """For gaps, positions and rolls: each one's (true error, stated error), in `fit`'s units."""
    told = of_type(events, FitNumber)

    def stated(*quantities):
        return [one.error for one in told if one.quantity in quantities and one.part != "Camera"]

    mountings = [panel.mounting for panel in truth.panels]
    signs = np.where(mountings[0].flips, -1, 1)
    # Where each plane's point on the axis truly lies. The axis itself may be any straight line.
    places_px = [
        rotation(one.roll_rad) @ (np.where(one.flips, -1, 1) * pose.axis_px + one.shift_px)
        for pose, one in zip(alignment.panels, mountings, strict=True)
    ]
    along_m = np.cumsum([0, *truth.gaps_m[:-1]])[1:, None]
    off_px = np.subtract(places_px[1:], places_px[0])
    off_px -= along_m @ np.linalg.lstsq(along_m, off_px, rcond=None)[0]
    rolls_rad = [
        signs.prod() * pose.roll_rad - (one.roll_rad - mountings[0].roll_rad)
        for pose, one in zip(alignment.panels[1:], mountings[1:], strict=True)
    ]
    found = {
        "gaps": (1e3 * np.subtract(alignment.gaps_m, truth.gaps_m), stated("gap behind")),
        "positions": (off_px.ravel(), stated("down", "right")),
        "rolls": (np.degrees(rolls_rad), stated("roll")),
    }
    return {name: np.column_stack(pair) for name, pair in found.items()}


def summary(each):
    """Over several benches' `misses`: how often the 95 % intervals hold, and how wide they are."""
    figures = {}
    for name in each[0]:
        true, stated = np.vstack([one[name] for one in each]).T
        figures[name] = {
            "held": float(np.mean(np.abs(true) <= 1.96 * stated)),
            "true_rms": float(np.sqrt(np.mean(true**2))),
            "stated_rms": float(np.sqrt(np.mean(stated**2))),
        }
    return figures


def narrow_phase(world, range_rad):
    """Squeeze each layer's phase curve into that range."""
    panels, tables = list(world.truth.panels), world.truth.transmissions(world.angles_rad)
    for index in range(1, len(panels)):
        phase_rad = np.unwrap(np.angle(tables[index]))
        table = np.abs(tables[index]) * np.exp(1j * phase_rad * range_rad / np.ptp(phase_rad))
        panels[index] = replace(panels[index], table=table, clearness=1)
    world.truth = replace(world.truth, panels=tuple(panels))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--preset", default="restless")
    parser.add_argument("--range-pi", type=float, help="Give the layers only this much phase.")
    asked, each = parser.parse_args(), []
    for seed in asked.seeds:
        config, events = tiny_config(asked.preset, seed), []
        with tempfile.TemporaryDirectory() as folder, open_bench(config) as bench:
            if asked.range_pi:
                narrow_phase(world_of(bench), np.pi * asked.range_pi)
            lab = w.Lab(Runner(folder, [events.append]), bench)
            try:
                found = w.run(w.Prepare(bench=config, out=Path(folder, "a.model")), lab)
            except LabctlError as error:
                print(seed, "STOPPED", error, flush=True)
                continue
            alignment = Calibration.load(found["calibration"]).alignment
        each.append(misses(events, alignment, world_of(bench).truth))
        told = ("alarms", "model_accuracy", "bench_accuracy", "frames", "bench_seconds")
        errors = {name: pairs.round(3).tolist() for name, pairs in each[-1].items()}
        print(json.dumps({"seed": seed} | {key: found[key] for key in told} | errors), flush=True)
    print(json.dumps(summary(each)))


if __name__ == "__main__":
    main()

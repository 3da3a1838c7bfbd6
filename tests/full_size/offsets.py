"""How right `calibrate offsets` is on restless benches that were put down by eye, and how quick.

python -m tests.full_size.offsets
"""

import threading
import time
from contextlib import suppress

import numpy as np

from calibration.offsets import measure_offsets
from calibration.offsets.following import PartSeen, Wish, Wishes, follow_parts
from labctl.bench import open_bench, simulated_config
from labctl.bench.templates import template_config
from labctl.core.errors import Cancelled
from labctl.devices.operator import MovePart
from labctl.runs import RunContext
from tests.by_hand import put_down_by_eye, true_offsets_m, true_rolls_rad
from tests.full_size.prepare import Stopwatch
from tests.support import SMALL, world_of


def measure(layout, seed):
    if layout == "small":
        config = simulated_config("restless", seed, SMALL)
    else:
        config = template_config(layout, "restless", seed)
    with open_bench(config) as bench:
        for move in put_down_by_eye(bench, seed):
            bench.move(move)
        parts, world = measure_offsets(bench, None, RunContext()).parts, world_of(bench)
        if unseen := [one.name for one in parts if one.offset_m is None]:
            return f"not seen: {unseen}"
        true_m = true_offsets_m(bench)
        errors_m = np.linalg.norm([one.offset_m for one in parts] - true_m, axis=1)
        allowed_m = np.maximum(100e-6, 0.1 * np.linalg.norm(true_m, axis=1))
        roll_rad = np.abs([one.roll_rad for one in parts] - true_rolls_rad(bench)).max()
        gap_m = np.abs(np.subtract([one.gap_m for one in parts[1:]], world.truth.gaps_m)).max()
        return (
            f"{world.measurements} frames, {np.sum(errors_m <= allowed_m)} of {len(parts)} within "
            f"100 µm or a tenth; worst {errors_m.max() * 1e6:.0f} µm, {np.degrees(roll_rad):.2f}°, "
            f"{gap_m * 1e3:.0f} mm"
        )


def miss(up_m):
    with open_bench(template_config("lc2012", "typical")) as bench:
        bench.move(MovePart(None, up_m))
        camera = measure_offsets(bench, None, RunContext()).parts[-1]
    return camera.verdict, camera.offset_m


def pace(wish, looks=10):
    """Of the Align page's readings, after the first. The simulator's own computing is left out."""
    with open_bench(template_config("lc2012", "typical")) as bench:
        watch, cancel, marks = Stopwatch(bench), threading.Event(), []

        def note(update):
            if isinstance(update, PartSeen):
                computing_s = time.process_time() - watch.simulator_s
                marks.append(
                    (world_of(bench).measurements, bench.camera.clock.now_s(), computing_s)
                )
            if len(marks) > looks:
                cancel.set()

        with suppress(Cancelled):
            follow_parts(bench, Wishes(wish), RunContext([note], cancel))
    frames, bench_s, computing_s = np.diff(marks, axis=0).mean(axis=0)
    return f"{frames:.1f} frames, {bench_s:.2f} s on the bench and {computing_s:.2f} s of computing"


if __name__ == "__main__":
    for wish in (Wish("camera"), Wish("plane", 2)):
        print(f"a reading of the {wish.what}:", pace(wish), flush=True)
    for up_m in (3e-3, 4e-3, 5e-3):
        print(f"camera {up_m * 1e3:g} mm off:", *miss(up_m), flush=True)
    for seed in range(10, 14):
        for layout in ("small", "lc2012", "dmd-lcos"):
            print(layout, seed, measure(layout, seed), flush=True)

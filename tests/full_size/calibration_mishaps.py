"""Every mishap, at random moments, in every calibration step, on a tiny simulated bench.

    python -m tests.full_size.calibration_mishaps results.jsonl [--moments 10] [--steps align,fit]

A run must stop with a message, or agree with the healthy run. Half of the mishaps stay for good,
and the others pass after one to four of the monitor's intervals. Each result is added to the file
as it comes, and a second call goes on where the first one stopped.
"""

import argparse
import itertools
import json
import os
import traceback
import zlib
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import get_args

import numpy as np

from calibration import CalibrationInputs, GreyLevelSampling
from calibration.drift import check_drift_monitored
from calibration.fitting import routine as fitting
from calibration.steps import STEPS
from labctl.bench import opening
from labctl.core.errors import LabctlError
from labctl.runs import Notice, RunContext
from sim_backends.light_path import LightPath
from sim_backends.mishaps import Mishap, MishapKind
from tests.support import TINY, tiny_bench, true_curves, true_responses, world_of

ROUTINES = {**STEPS, "drift": check_drift_monitored}
ALL_STEPS = ("angles", "amplitude", "slm0-phase", "phase", "in-place", "align", "fit", "drift")
KINDS = get_args(MishapKind)
SWEEP = GreyLevelSampling(levels=21, readings=2)
AMPLITUDE, PHASE_RAD = 0.05, 0.1
# It stands in for two points of accuracy, and is less than the drift check calls a move.
PLACE_PX = 0.5


def geometry_for(step, preset="typical"):
    """Layers have their curves measured one by one, but their places all together."""
    if step not in ("align", "fit", "drift"):
        return TINY.replace(gaps_m=(0.08,) * 2)
    # A harsh bench's shifts would push the windows off smaller panels.
    return TINY.replace(gaps_m=(0.08,) * 3, panel_shape=(128 if preset == "harsh" else 80,) * 2)


@cache
def start_of(step, preset, seed):
    if step in ("fit", "drift"):
        return remembered("align", preset, seed)["result"]
    with tiny_bench(preset, seed, geometry_for(step, preset)) as bench:
        return true_curves(bench)


def carry_out(step, preset, seed, mishap=None, meanwhile=None):
    """The step's `result`, `error` or `crash`. `meanwhile(world)` runs between measurements."""
    start, warnings = start_of(step, preset, seed), []
    run = RunContext([lambda e: isinstance(e, Notice) and e.warning and warnings.append(e.text)])
    geometry, mishaps = geometry_for(step, preset), [mishap] if mishap else []
    with tiny_bench(preset, seed, geometry, mishaps=mishaps) as bench:
        if meanwhile:
            meanwhile(world_of(bench))
            bench.camera.was_disturbed = bench.meter.was_disturbed = partial(
                meanwhile, world_of(bench)
            )
        try:
            found = {"result": ROUTINES[step](bench, CalibrationInputs(start, SWEEP), run)}
        except LabctlError as error:
            found = {"error": str(error)}
        except Exception:
            found = {"crash": traceback.format_exc()}
        return found | {
            "repeated": any("failed a check" in text for text in warnings),
            "measurements": world_of(bench).measurements,
            "curves": true_responses(bench),
        }


remembered = cache(carry_out)


def excess(step, found, healthy):
    """How far a run's result lies from the healthy run's, where 1 is the most that is allowed."""
    ours, theirs = found["result"], healthy["result"]
    if step == "drift":  # A bench that is not steady gives exit status 3.
        return np.abs(ours.moved_px - theirs.moved_px).max() / PLACE_PX if ours.steady else 0.0
    if step == "angles":
        # Many angles are as good as each other, so what counts is the curves that they give.
        merits = [[_merit(*pair) for pair in enumerate(one["curves"])] for one in (healthy, found)]
        return np.subtract(*merits).max() / AMPLITUDE
    if step in ("align", "fit"):
        places = [_places_px(one) for one in (ours, theirs)]
        worse = (ours.alignment.mismatch or 0) - (theirs.alignment.mismatch or 0)
        return max(np.abs(np.subtract(*places)).max() / PLACE_PX, worse / AMPLITUDE)
    pairs = list(zip(ours.responses, theirs.responses, strict=True))
    amplitude = max(np.abs(a.amplitude - b.amplitude).max() for a, b in pairs)
    # The phase of a level that passes little light counts for little.
    phase_rad = max(
        (np.abs(a.phase_rad - b.phase_rad) * np.minimum(b.amplitude / 0.3, 1)).max()
        for a, b in pairs
    )
    return max(amplitude / AMPLITUDE, phase_rad / PHASE_RAD)


def _merit(index, response):
    if index == 0:
        return -response.amplitude[[0, -1]].min()
    turns = min(np.ptp(response.phase_rad) / (2 * np.pi), 1)
    return turns * min(response.amplitude.min() / 0.3, 1) + 0.5 * response.amplitude.mean()


def _places_px(calibration):
    """Each panel's axis, and how far its roll, flips and gap move the beam's edge."""
    alignment, geometry = calibration.alignment, calibration.geometry
    radius_px = geometry.beam_diameter_m / 2 / geometry.pitch_m
    slope = geometry.wavelength_m / (4 * geometry.pitch_m)
    return np.r_[
        np.array(alignment.camera.axis_m) / geometry.pitch_m,
        np.ravel([(*p.axis_px, p.roll_rad * radius_px, *p.flips) for p in alignment.panels]),
        np.array(alignment.gaps_m) * slope / geometry.pitch_m,
    ]


def mishap_for(step, preset, kind, moment):
    rng = np.random.default_rng([zlib.crc32(f"{step} {preset} {kind}".encode()), moment])
    healthy = remembered(step, preset, 0)
    assert "result" in healthy and not healthy["repeated"], healthy
    length = healthy["measurements"]
    interval = 4 * SWEEP.readings + 1 if step in ("angles", "amplitude", "phase") else 6
    lasts = int(rng.integers(interval + 1, 4 * interval)) if moment % 2 else None
    slm = {"slm": int(rng.integers(len(geometry_for(step).gaps_m)))} if "slm" in kind else {}
    return Mishap(kind=kind, at=int(rng.integers(length)), lasts=lasts, **slm)


def judge(step, preset, mishap, found=None):
    """`stopped`, `right` and `repeated` are good verdicts. `WRONG` and `CRASHED` are not."""
    healthy, found = remembered(step, preset, 0), found or carry_out(step, preset, 0, mishap)
    if "crash" in found:
        return {"verdict": "CRASHED", "message": found["crash"]}
    if "error" in found:
        return {"verdict": "stopped", "message": found["error"]}
    apart = excess(step, found, healthy)
    if apart > 1 and step in ("align", "fit") and "bumped" in mishap.kind and not mishap.lasts:
        # A bump before the first reference is simply the bench that there is to measure.
        bumped = carry_out("align", preset, 0, mishap.replace(at=0))
        if "result" in bumped:
            apart = min(apart, excess("align", found, bumped))
    good = "repeated" if found["repeated"] else "right"
    return {"verdict": good if apart <= 1 else "WRONG", "excess": round(float(apart), 2)}


def judge_healthy(step, preset, seed):
    found = carry_out(step, preset, seed)
    alarm = "result" not in found or found["repeated"]
    message = found.get("error") or found.get("crash")
    return {"verdict": "FALSE ALARM" if alarm else "quiet", "message": message}


def judge_all(step, preset, mishaps, keep):
    """Runs are alike until their mishap strikes, so each forks from one healthy run if it can."""
    waiting, ours = dict(mishaps), []

    def conclude(case, found=None):
        shown = mishaps[case].model_dump(exclude_defaults=True)
        keep(case, judge(step, preset, mishaps[case], found) | {"mishap": shown})

    def branch(world):
        for case in [case for case, one in waiting.items() if one.at <= world.measurements]:
            if ours:
                return
            mishap = waiting.pop(case)
            if child := os.fork():
                os.waitpid(child, 0)
            else:
                world.schedule(mishap.replace(at=0))
                ours.append(case)

    if waiting and hasattr(os, "fork"):
        found = carry_out(step, preset, 0, meanwhile=branch)
        if ours:
            try:
                conclude(ours[0], found)
            finally:
                os._exit(0)
    for case in waiting:
        conclude(case)


def fitting_once(fit):
    """Probes that are the healthy run's, but for noise, need not be fitted again."""
    fitted = {}

    def is_alike(ours, theirs):
        gain = ours.frame.sum() / theirs.frame.sum()
        apart = np.std(ours.frame / gain - theirs.frame) / theirs.frame.std()
        return abs(gain - 1) < 0.12 and apart < 0.2

    def fit_unless_alike(probes, calibration, *rest):
        if (known := fitted.get(calibration.identity)) and all(map(is_alike, probes, known[0])):
            return known[1]
        found = fit(probes, calibration, *rest)
        fitted.setdefault(calibration.identity, (probes, found))
        return found

    return fit_unless_alike


def tracing_once(trace):
    """Without flicker, the same frames on the same bench give the same light."""
    images = {}

    def trace_unless_known(path, transmissions):
        truth = path._truth
        if truth.preset.flicker:
            return trace(path, transmissions)
        places = repr([truth.camera, *(panel.mounting for panel in truth.panels)])
        key = places, *(zlib.crc32(one.tobytes()) for one in transmissions)
        if key not in images:
            images[key] = trace(path, transmissions)
        return images[key]

    return trace_unless_known


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--moments", type=int, default=10)
    parser.add_argument("--healthy", type=int, default=5, help="Seeds for each step and preset.")
    parser.add_argument("--steps", default=",".join(ALL_STEPS))
    parser.add_argument("--presets", default="typical,harsh")
    options = parser.parse_args()
    options.results.touch()
    # Looking the drivers up would take a fifth of each run.
    opening.find_backend = cache(opening.find_backend)
    fitting.fit_probes = fitting_once(fitting.fit_probes)
    LightPath.network_image = tracing_once(LightPath.network_image)

    def kept():
        return [json.loads(line) for line in options.results.read_text("utf-8").splitlines()]

    def keep(case, row):
        with options.results.open("a", encoding="utf-8") as file:
            print(json.dumps({"case": case, **row}), file=file)

    done = {tuple(row["case"]) for row in kept()}
    for step, preset in itertools.product(options.steps.split(","), options.presets.split(",")):
        for seed in range(1, options.healthy + 1):
            if (case := (step, preset, "healthy", seed)) not in done:
                keep(case, judge_healthy(step, preset, seed))
        # A step cannot notice an instrument that it never reads.
        unread = {"angles": "", "amplitude": "camera"}.get(step, "meter")
        kinds = [kind for kind in KINDS if kind.split("-")[-1] != unread]
        cases = itertools.product([step], [preset], kinds, range(options.moments))
        judge_all(step, preset, {one: mishap_for(*one) for one in cases if one not in done}, keep)
    rows = kept()
    for step in ALL_STEPS:
        print(step, dict(Counter(row["verdict"] for row in rows if row["case"][0] == step)))
    failures = [row for row in rows if row["verdict"].isupper()]
    for row in failures:
        print(row)
    raise SystemExit(bool(failures))


if __name__ == "__main__":
    main()

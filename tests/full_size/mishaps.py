"""The health monitor against every simulated mishap, on the tests' smallest bench.

python -m tests.full_size.mishaps classify|attack|false-alarms|frames PRESET [COUNT] [FOLDER]

COUNT is the number of moments for each mishap, or of healthy runs. The calibrated model is kept
in FOLDER, if one is given, so that the next trial need not make it again.
"""

import sys
import tempfile
import zlib
from collections import Counter
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import numpy as np

from labctl.attacks import Attack, attack
from labctl.core.errors import LabctlError
from labctl.data import load_dataset
from labctl.measurement.classification import Evaluation, evaluate
from labctl.models.model import Model
from labctl.optics.alignment import Alignment, Beam, CameraPose, PanelPose
from labctl.runs import Record, RunContext, Runner
from labctl.training import Training, TrainingSettings, train
from labctl.workflows import Lab
from labctl.workflows.bench_use import using_bench
from sim_backends.light_path import LightPath
from tests.support import TINY, tiny_bench, true_curves, world_of

# Each mishap, with words that its message has to hold. A change of power needs no stop.
MISHAPS = {
    "frozen camera": ({"kind": "frozen-camera"}, "camera is frozen"),
    "frozen input": ({"kind": "frozen-slm", "slm": 0}, "SLM0 is frozen"),
    "frozen layer": ({"kind": "frozen-slm", "slm": 2}, "SLM2 is frozen"),
    "blank input": ({"kind": "blank-slm", "slm": 0}, "SLM0 is frozen or blank"),
    "blank layer": ({"kind": "blank-slm", "slm": 1}, "SLM1 is frozen or blank"),
    "bumped camera": ({"kind": "bumped-camera"}, "camera has moved"),
    "bumped layer": ({"kind": "bumped-slm", "slm": 2}, "SLM2 has moved"),
    "nudged layer": ({"kind": "bumped-slm", "slm": 1, "shift_m": (0, 8e-5)}, "SLM1 has moved"),
    "laser off": ({"kind": "laser-off"}, "laser"),
    "laser dim": ({"kind": "laser-dim"}, "laser"),
    "laser hopping": ({"kind": "laser-hopping"}, "laser"),
    "room light": ({"kind": "room-light", "light_w_per_m2": 5.0}, "room light"),
}
# Just longer than the longest interval between two checks.
PASSING_FRAMES = 45
MOST_ERROR = 0.02
_MOST_REMEMBERED = 2500
# The panels of `harsh` lie so far off the axis that they have to be larger.
GEOMETRIES = {"typical": TINY, "harsh": TINY.replace(panel_shape=(112, 112))}


def true_alignment(bench):
    """Where the parts are. It lacks the panels' wavefronts, so the model is somewhat wrong."""
    truth = world_of(bench).truth

    def pose(kind, mounting, **unit):
        ((name, size),) = unit.items()
        axis = np.where(mounting.flips, 1, -1) * mounting.shift_px * size
        return kind(roll_rad=mounting.roll_rad, flips=mounting.flips, **{name: tuple(axis)})

    return Alignment(
        panels=[pose(PanelPose, panel.mounting, axis_px=1) for panel in truth.panels],
        gaps_m=truth.gaps_m,
        beam=Beam(
            diameter_m=truth.beam_diameter_m,
            offset_m=truth.beam_offset_m,
            curvature_per_m=truth.beam_curvature_per_m,
        ),
        camera=pose(CameraPose, truth.camera, axis_m=bench.geometry.pitch_m),
    )


def make_model(preset, folder):
    path = Path(folder) / f"{preset}.model"
    if not path.exists():
        with tiny_bench(preset, geometry=GEOMETRIES[preset]) as bench:
            calibration = true_curves(bench).with_steps("align", alignment=true_alignment(bench))
        digits = load_dataset(None, [1, 2, 7], TINY.input_px).training
        settings = TrainingSettings(basis_steps=25, exact_steps=0)
        train(None, Training(digits, calibration, settings), RunContext()).save(path)
    return path


@contextmanager
def remembering_light():
    """Trials repeat most of their frames, so the same panels in the same places are traced once.

    Noise, drift and mishaps all act as ever, and the frames are exactly the same.
    """
    trace, images = LightPath.network_image, {}

    def remembered(path, transmissions):
        places = [panel.mounting for panel in path._truth.panels], path._truth.camera
        key = repr((places, path._pointing_rad)), *(zlib.crc32(t.tobytes()) for t in transmissions)
        if key not in images:
            image = trace(path, transmissions)
            if len(images) >= _MOST_REMEMBERED:
                return image
            images[key] = image
        return images[key]

    with mock.patch.object(LightPath, "network_image", remembered):
        yield


class Trials:
    """One job on one bench, with and without mishaps."""

    def __init__(self, job, preset, model, folder, images=None):
        self.preset, self._folder, model = preset, Path(folder), Model.load(model)
        digits = model.dataset().test
        if job == "classify":
            self._routine, self._params = evaluate, Evaluation(model, digits[: images or 50])
        else:
            self._routine = attack
            self._params = Attack(model, digits[: images or 8], "black-box", 60, frames=3)
        self.healthy, _, self.frames = self.run()

    def run(self, mishaps=(), resumes=None, idle_s=0.0):
        """The accuracies or the error, the record, and the frames taken."""
        runner, job = Runner(self._folder / "runs"), (self._routine,)
        geometry = GEOMETRIES[self.preset]
        with tiny_bench(self.preset, geometry=geometry, mishaps=list(mishaps)) as bench:
            if idle_s:
                # Another stretch of the laser's drift and the panels' flicker, and other noise.
                bench.camera.clock.sleep(idle_s)
                world_of(bench).image_sensor._rng = np.random.default_rng(round(idle_s))
            job += (bench, self._params)
            try:
                found = runner.resume(resumes, *job) if resumes else runner.run(*job)
                sets = [found] if self._routine is evaluate else [found.clean, found.attacked]
                found = np.array([one.accuracy for one in sets])
            except LabctlError as error:
                found = error
            return found, Record(runner.written[-1]), world_of(bench).measurements

    def strike(self, name, at, lasts=None):
        """What came of it, in words that begin with WRONG if the monitor failed."""
        mishap, cause = MISHAPS[name]
        found, record, _ = self.run([mishap | {"at": at, "lasts": lasts}])
        if not isinstance(found, LabctlError):
            verdicts = [row["good"] for row in record.rows("HealthChecked")]
            return self._judged(found, record, "harmless" if all(verdicts) else "measured again")
        outcome = "stopped" if cause in str(found) else f"stopped for another cause ({found})"
        resumed, record, _ = self.run(resumes=record.path)
        if isinstance(resumed, LabctlError):
            return f"{outcome}, and NOT RESUMED ({resumed})"
        return self._judged(resumed, record, f"{outcome}, and resumed")

    def _judged(self, found, record, outcome):
        rows = [tuple(row.values()) for row in record.rows("Measured", ("condition", "index"))]
        wanted = len(self._params.images) * record.row_counts["Predicted"]
        if not len(rows) == len(set(rows)) == wanted:
            return f"WRONG rows: {outcome}"
        error = np.abs(found - self.healthy).max()
        return outcome if error <= MOST_ERROR + 1e-9 else f"WRONG by {error:.1%}: {outcome}"

    def alarms(self, number):
        """The failed checks in a healthy run, and its largest change over the tolerance."""
        found, record, _ = self.run(idle_s=1 + 37.3 * number)
        checks = record.rows("HealthChecked")
        failed = sum(not row["good"] for row in checks) + isinstance(found, LabctlError)
        return failed, max(row["change"] / row["tolerance"] for row in checks)


def strike_all(trials, moments, seed=0):
    """Every other mishap passes by itself."""
    rng, tally = np.random.default_rng(seed), Counter()
    for name in MISHAPS:
        for number, at in enumerate(rng.integers(trials.frames, size=moments).tolist()):
            lasts = PASSING_FRAMES if number % 2 else None
            outcome = trials.strike(name, at, lasts)
            print(f"{name}, at frame {at}, for {lasts or 'good'}: {outcome}", flush=True)
            tally[outcome] += 1
    return tally


def main(trial, preset, count="10", kept=None):
    with tempfile.TemporaryDirectory() as folder, remembering_light():
        model = make_model(preset, kept or folder)
        if trial == "frames":
            # The whole job, with the check for drift that comes before it.
            with tiny_bench(preset, geometry=GEOMETRIES[preset]) as bench:
                loaded = Model.load(model)
                job = Evaluation(loaded, loaded.dataset().training[:500])
                lab, images = Lab(Runner(folder), bench), len(job.images)
                with using_bench(lab, bench.config, loaded.calibration, True):
                    lab.measure(evaluate, bench, job)
                print(f"{world_of(bench).measurements} frames for {images} images")
        elif trial == "false-alarms":
            trials = Trials("classify", preset, model, folder, images=20)
            failed, nearest = zip(*map(trials.alarms, range(int(count))), strict=True)
            print(f"{sum(failed)} false alarms. The largest change: {max(nearest):.2f} of allowed.")
        else:
            for outcome, times in strike_all(
                Trials(trial, preset, model, folder), int(count)
            ).items():
                print(f"{times:4} {outcome}")


if __name__ == "__main__":
    main(*sys.argv[1:])

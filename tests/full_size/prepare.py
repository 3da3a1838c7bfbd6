"""`labctl prepare` on a simulated bench, stage by stage, and again after a night's drift.

python -m tests.full_size.prepare FOLDER SEED... [--preset P] [--labels L] [--only-align]

Each seed adds one JSON line to FOLDER/results.jsonl. Every finished part is kept in the seed's own
folder, so the same command goes on after an interruption.
"""

import argparse
import contextlib
import json
import time
from pathlib import Path

from calibration import CalibrationInputs, blank_calibration, calibrate
from labctl import workflows as w
from labctl.bench import open_bench, simulated_config
from labctl.core.errors import LabctlError
from labctl.models.calibration import Calibration
from labctl.runs import Runner
from labctl.runs.events import FrameGrabbed, RunStarted

PARTS = ("prepare", "test", "drift", "train", "stages")


class Stopwatch:
    """A sink that sorts processor time by routine, less what the simulator takes."""

    def __init__(self, bench):
        self.seconds, self.simulator_s, self._routine = {}, 0.0, "start"
        self._then_s = time.process_time()
        # The frames and the bench's seconds before each routine.
        self.began, self._frames, self._clock = {}, 0, bench.camera.clock
        for device, name in [(bench.camera, "_grab"), *((slm, "_write") for slm in bench.slms)]:
            setattr(device, name, self._timed(getattr(device, name)))

    def __call__(self, update):
        if isinstance(update, FrameGrabbed):
            self._frames += 1
        if isinstance(update, RunStarted):
            self.lap(update.routine)

    def lap(self, routine=""):
        now_s = time.process_time() - self.simulator_s
        self.began[routine] = self._frames, round(self._clock.now_s())
        self.seconds[self._routine] = self.seconds.get(self._routine, 0) + now_s - self._then_s
        self._routine, self._then_s = routine, now_s

    def _timed(self, call):
        def timed(*arguments):
            started_s = time.process_time()
            try:
                return call(*arguments)
            finally:
                self.simulator_s += time.process_time() - started_s

        return timed


class Trial:
    def __init__(self, config, folder, images=1000, **options):
        self.config, self.folder, self.images, self.options = config, folder, images, options
        folder.mkdir(parents=True, exist_ok=True)
        self.model = folder / "prepared.model"

    def part(self, name):
        """Its figures, which are measured only once."""
        if not (path := self.folder / f"{name}.json").exists():
            path.write_text(json.dumps(getattr(self, name)(), default=str))
        return json.loads(path.read_text())

    def prepare(self):
        def keep(update):
            if isinstance(update, RunStarted) and update.routine == "train":
                # The job's own files go when it ends, and the stages need them.
                for path in self.folder.glob("*.progress/*.calibration"):
                    last = list(Calibration.load(path).provenance.steps)[-1]
                    (self.folder / f"after-{last}.calibration").write_bytes(path.read_bytes())

        spec = w.Prepare(bench=self.config, out=self.model, **self.options)
        return self._timed(spec, keep) | {"peak_mb": peak_mb()}

    def test(self):
        return self._on_bench(self.model, self.config)

    def drift(self):
        morning = self.config.replace(simulation=self.config.simulation | {"nights": 1})
        mended = self.folder / "mended.model"
        found = self._timed(w.Prepare(bench=morning, start=self.model, out=mended))
        before = self._on_bench(self.model, morning)
        return {"before": before, "from": found, "after": self._on_bench(mended, morning)}

    def train(self):
        """The default `labctl train`, which is also the stage `fitted`."""
        started_s = time.process_time()
        self._train("fit")
        return {"computing_s": time.process_time() - started_s}

    def stages(self):
        self._train("align")
        models = {"aligned": "align.model", "fitted": "fit.model", "twin": "prepared.model"}
        return {
            stage: self._on_bench(self.folder / name, self.config) for stage, name in models.items()
        }

    def align(self):
        with open_bench(self.config) as bench:
            inputs, runner = CalibrationInputs(blank_calibration(bench)), self._lab().runner
            try:
                calibrate(bench, inputs, runner, ["in-place", "align"])
            except LabctlError as error:
                return {"refused": str(error)}
        return {"refused": None}

    def _lab(self, bench=None, *sinks):
        return w.Lab(Runner(self.folder / "runs", sinks), bench)

    def _timed(self, spec, *sinks):
        with open_bench(spec.bench) as bench:
            watch = Stopwatch(bench)
            found = w.run(spec, self._lab(bench, watch, *sinks))
            watch.lap()
        times = {"computing_s": sum(watch.seconds.values()), "simulator_s": watch.simulator_s}
        return found | times | {"by_routine_s": watch.seconds, "began": watch.began}

    def _train(self, step):
        shared = {k: v for k, v in self.options.items() if k in w.Train.model_fields}
        files = {"curves": f"after-{step}.calibration", "out": f"{step}.model"}
        files = {key: self.folder / name for key, name in files.items()}
        w.run(w.Train(**shared | files), self._lab())

    def _on_bench(self, model, config):
        spec = w.Evaluate(model=model, bench=config, limit=self.images, check_drift=False)
        found = w.run(spec, self._lab())
        return {key: found[key] for key in ("model_accuracy", "accuracy", "images")}


def peak_mb():
    with contextlib.suppress(ImportError):
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return None


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--preset", default="restless")
    parser.add_argument("--data", default="mnist")
    parser.add_argument("--labels", default="0,1,2,3,4,5,6,7,8,9")
    parser.add_argument("--curves", help="For one seed: a calibration to go on from.")
    parser.add_argument("--readout", default="none")
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--parts", default=",".join(PARTS))
    parser.add_argument("--only-align", action="store_true", help="Only calibrate and align.")
    asked = parser.parse_args(arguments)
    parts = ["align"] if asked.only_align else asked.parts.split(",")
    for seed in asked.seeds:
        config, folder = simulated_config(asked.preset, seed), f"{asked.preset}-{seed}"
        options = {key: getattr(asked, key) for key in ("data", "labels", "curves", "readout")}
        trial = Trial(config, asked.folder / folder, asked.images, **options)
        is_new = any(not (trial.folder / f"{part}.json").exists() for part in parts)
        row = {"preset": asked.preset, "seed": seed} | {part: trial.part(part) for part in parts}
        if is_new:
            with (asked.folder / "results.jsonl").open("a") as results:
                print(json.dumps(row), file=results)
        print(json.dumps(row), flush=True)


if __name__ == "__main__":
    main()

"""From a cold, misaligned simulated bench of each layout to its accuracy, unattended.

python -m tests.full_size.layouts OUT.jsonl SEED... --data MNIST [--layouts A,B] [--steps A,B]

Each layout and seed adds one JSON line to OUT, and those already there are not run again. The
calibrations and models are kept in a folder beside OUT, so a stopped trial goes on from them.
"""

import argparse
import json
from pathlib import Path

from labctl.bench import open_bench
from labctl.bench.templates import template_config
from labctl.models.calibration import Calibration
from labctl.runs import Runner
from labctl.workflows import Calibrate, Evaluate, Lab, Train, run

LAYOUTS = ("two-layers", "five-layers", "red-150mm", "red-400mm", "dmd-lcos")


def trial(config, folder, data, steps=("all",), images=500, levels=33, **training):
    """Calibrate, train on the digits 1, 2 and 7, and classify test images on the bench."""
    curves, model, notes = folder / "calibration", folder / "model", folder / "calibrating.json"
    runner = Runner(folder / "runs")
    if not curves.exists():
        with open_bench(config) as bench:
            spec = Calibrate(bench=config, out=curves, steps=steps, levels=levels)
            taken = run(spec, Lab(runner, bench))["steps"]
        readings = bench.camera.world.measurements
        notes.write_text(json.dumps({"steps": taken, "frames_and_readings": readings}))
    if not model.exists():
        run(Train(curves=curves, out=model, data=data, **training), Lab(runner))
    found = run(Evaluate(model=model, bench=config, limit=images), Lab(runner))
    return json.loads(notes.read_text()) | {
        "mismatch": Calibration.load(curves).alignment.mismatch,
        "images": found["images"],
        "model_accuracy": found["model_accuracy"],
        "bench_accuracy": found["accuracy"],
    }


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("seeds", type=int, nargs="+")
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--layouts", default=",".join(LAYOUTS))
    parser.add_argument("--steps", default="all")
    parser.add_argument("--preset", default="typical")
    asked = parser.parse_args(arguments)
    asked.out.touch()
    for seed in asked.seeds:
        for layout in asked.layouts.split(","):
            key = {"layout": layout, "preset": asked.preset, "seed": seed, "asked": asked.steps}
            rows = map(json.loads, asked.out.read_text().splitlines())
            if any(key.items() <= row.items() for row in rows):
                continue
            folder = asked.out.with_suffix("") / "-".join(map(str, key.values()))
            folder.mkdir(parents=True, exist_ok=True)
            config = template_config(layout, asked.preset, seed)
            line = json.dumps(key | trial(config, folder, asked.data, asked.steps.split(",")))
            with asked.out.open("a") as file:
                print(line, file=file)
            print(line, flush=True)


if __name__ == "__main__":
    main()

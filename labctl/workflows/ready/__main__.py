"""Remake the ready models: calibrate the small simulated bench, train on it, and defend."""

import shutil
import tempfile
from pathlib import Path

from labctl import workflows
from labctl.runs import Runner
from labctl.workflows.ready import DEFENDED, HERE, PLAIN, ready_bench

# About as many as fool the plain model on a clear digit.
_DEFENDED_FLIPS = 30


def main() -> None:
    """Print each model's accuracy on the simulated bench, and replace the files."""
    with tempfile.TemporaryDirectory() as name:
        folder, bench = Path(name), ready_bench()
        lab, curves = workflows.Lab(Runner(folder)), folder / "small.calibration"
        plain, defended = folder / PLAIN, folder / DEFENDED
        for spec in (
            workflows.Calibrate(steps=["all"], bench=bench, out=curves),
            workflows.Train(curves=curves, out=plain),
            workflows.Defend(model=plain, out=defended, budget=_DEFENDED_FLIPS, certified=True),
        ):
            workflows.run(spec, lab)
        for model in (plain, defended):
            found = workflows.run(workflows.Evaluate(model=model, bench=bench, limit=100), lab)
            print(f"{model.name}: {found['accuracy']:.0%} on the simulated bench")
            shutil.copyfile(model, HERE / model.name)


if __name__ == "__main__":
    main()

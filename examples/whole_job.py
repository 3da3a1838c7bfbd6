"""Calibrate a bench, train for it, and classify with light: python whole_job.py BENCH_FILE"""

import sys

from calibration.steps import calibrate
from calibration.sweeps import Calibrating, blank_calibration
from labctl.bench import open_bench
from labctl.data import load_dataset
from labctl.devices.operator import Request
from labctl.experiments.classification import Evaluation, evaluate
from labctl.runs import Runner
from labctl.training import Training, train


def ask(request: Request) -> None:
    input(f"{request.instruction} Then press Enter.")


runner, digits = Runner("runs"), load_dataset(None, labels=[1, 2, 7])
with open_bench(sys.argv[1], ask=ask) as bench:
    start = Calibrating(blank_calibration(bench))
    calibration = calibrate(bench, start, runner, ["in-place", "align"])
    model = runner.run(train, None, Training(digits.training, calibration))
    result = runner.run(evaluate, bench, Evaluation(model, digits.test[:30]))
print(f"{result.accuracy:.0%} of 30 images on the {bench.nature} bench")

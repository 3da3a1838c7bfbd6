"""A plain Adam loop on `OpticalNetwork` beside `train`, on the small simulated `typical` bench.

python benchmarks/training/plain_loop.py [--seed N]
"""

import argparse
import tempfile
import time

import torch
from torch.nn import functional

import labctl
from calibration import CalibrationInputs, blank_calibration, calibrate

SMALL = labctl.Geometry(
    gaps_m=(0.14,) * 4, beam_diameter_m=2e-3, input_px=48, window_px=104, detector_px=6
)


def plain_loop(calibration, digits):
    network = labctl.OpticalNetwork(calibration, labels=digits.training.labels)
    inputs, classes = network.inputs(digits.training), torch.from_numpy(digits.training.classes)
    optimiser = torch.optim.Adam(network.parameters(), 0.2)
    for _ in range(60):
        rows = torch.randperm(len(inputs))[:256]
        loss = functional.cross_entropy(network.logits(inputs[rows]), classes[rows])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return network.to_model()


def by_train(calibration, digits):
    return labctl.train(None, labctl.Training(digits.training, calibration), labctl.RunContext())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="of the bench and of the loop")
    torch.manual_seed(seed := parser.parse_args().seed)
    digits = labctl.load_dataset(None, [1, 2, 7])
    config = labctl.simulated_config("typical", seed, SMALL)
    with labctl.open_bench(config) as bench, tempfile.TemporaryDirectory() as folder:
        start, runner = CalibrationInputs(blank_calibration(bench)), labctl.Runner(folder)
        calibration = calibrate(bench, start, runner, ["in-place", "align"])
        for method in (by_train, plain_loop):
            started_s = time.process_time()
            model = method(calibration, digits)
            took_s = time.process_time() - started_s
            found = runner.run(labctl.evaluate, bench, labctl.Evaluation(model, digits.test))
            print(f"{method.__name__}, in {took_s:.0f} s: {found!r}", flush=True)


if __name__ == "__main__":
    main()

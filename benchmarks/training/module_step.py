"""A step of a user's Adam loop on `OpticalNetwork`, at the paper's geometry, beside TorchOptics.

pip install --no-deps torchoptics==1.0.2
python benchmarks/training/module_step.py [--device cuda] [--no-peer]

On a processor, times are CPU time, so run it on one thread. The peak memory needs Linux.
"""

import argparse
import time
from functools import partial

import numpy as np
import torch
from contenders import RESPONSE, Task, TorchOptics
from memory import peak_mb

import labctl
from labctl.training.losses import margin_and_light


def time_s(work, clock=time.process_time):
    started_s = clock()
    work()
    return clock() - started_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--batch", type=int, default=1024)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    clock = time.process_time if options.device == "cpu" else time.perf_counter
    digits = labctl.load_dataset(None, [1, 2, 7]).training
    digits = digits[np.arange(options.batch) % len(digits)]

    calibration = labctl.Calibration.from_response(RESPONSE)
    network = labctl.OpticalNetwork(calibration, digits.labels).to(options.device)
    inputs, classes = network.inputs(digits), torch.from_numpy(digits.classes).to(options.device)
    optimiser = torch.optim.Adam(network.parameters(), 0.1)

    def step():
        optimiser.zero_grad()
        loss = margin_and_light(network(inputs), classes)
        loss.backward()
        optimiser.step()
        return loss.item()  # This waits for a GPU.

    step()
    ours_ms = 1e3 * time_s(step, clock) / len(digits)
    print(f"OpticalNetwork on {options.device}: {ours_ms:.3g} ms an image, {peak_mb():.0f} MB")
    with torch.no_grad():
        found = network.eval()(inputs).cpu().numpy()
    model = network.to_model()
    wanted = labctl.Predictor(model).powers(model.inputs(digits))
    print(f"It differs from Predictor by at most {np.abs(found / wanted - 1).max():.1e}")
    if options.no_peer:
        return

    # Its fastest setting and batch, of those in compare.py.
    peer, some = TorchOptics(Task(), "DIM_FRESNEL"), digits[:12]
    peer_step = partial(peer.step, some.binary(100), torch.from_numpy(some.classes))
    peer_step()
    network.train()
    # They take turns, so that a change in the machine's load falls on both.
    for _ in range(3):
        ours_ms = 1e3 * time_s(step, clock) / len(digits)
        theirs_ms = 1e3 * np.mean([time_s(peer_step) for _ in range(4)]) / len(some)
        print(
            f"{ours_ms:.3g} ms against {theirs_ms:.3g} ms: {theirs_ms / ours_ms:.1f} times as fast"
        )


if __name__ == "__main__":
    main()

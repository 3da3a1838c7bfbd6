"""labctl beside LightRidge 0.2.2 and TorchOptics 1.0.2, on the paper's geometry, in one run.

pip install --no-deps lightridge==0.2.2 torchoptics==1.0.2
python benchmarks/training/compare.py --data mnist --curves TABLE.csv

Each measurement has a process of its own, so that its peak memory is its own too. Times are the
best of a few repeats, after one that warms up. Needs Linux.
"""

import argparse
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import torch
from contenders import CONTENDERS, Task, field_agreement
from memory import peak_mb
from torch.profiler import profile

from labctl.data import load_dataset

warnings.simplefilter("ignore")  # LightRidge has much to say on loading.

LABELS = ("1", "2", "7")
# Each peer's settings and batch sizes, of which the fastest counts.
PEERS = {
    ("TorchOptics", "DIM_FRESNEL"): (6, 12, 32),
    ("TorchOptics", "ASM_FRESNEL"): (12,),
    ("LightRidge", "Fresnel"): (48, 200),
    ("LightRidge", "Fresnel3"): (48,),
}
LEAST_AGREEMENT = 0.98


@dataclass(frozen=True)
class Timing:
    name: str
    setting: str
    batch: int
    step_ms: float
    inference_ms: float
    set_up_s: float
    peak_mb: float
    gflops: float

    def __str__(self):
        return (
            f"{self.name:<12}{self.setting:<12} batch {self.batch:>4}: "
            f"step {self.step_ms:7.2f} ms, inference {self.inference_ms:7.3f} ms, "
            f"{self.peak_mb:5.0f} MB"
        )


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def best_s(work, patience_s=3.0):
    times_s = []
    while len(times_s) < 2 or (sum(times_s) < patience_s and len(times_s) < 20):
        started_s = time.perf_counter()
        work()
        times_s.append(time.perf_counter() - started_s)
    return min(times_s[1:]), times_s[0]


def flop_of(work):
    """Products and FFTs only, the latter at the usual 5 n log₂ n."""
    with profile(record_shapes=True, with_flops=True) as profiler:
        work()
    total = 0.0
    for event in profiler.events():
        if event.name == "aten::_fft_c2c":
            shape, axes = event.input_shapes[0], event.concrete_inputs[1]
            total += 5 * np.prod(shape) * np.log2(np.prod([shape[axis] for axis in axes]))
        elif event.name in ("aten::mm", "aten::bmm"):
            total += event.flops * (4 if "complex" in event.input_dtypes[0] else 1)
    return total


def measure(name, setting, batch, task, data):
    chosen = load_dataset(data, LABELS).training[:batch]
    images, classes = chosen.binary(100), torch.from_numpy(chosen.classes)
    contender = CONTENDERS[name](task, setting)
    step_s, _ = best_s(lambda: contender.step(images, classes))
    inference_s, first_s = best_s(lambda: contender.infer(images), 1.0)
    peak = peak_mb()
    # The profiler keeps every tensor, which the larger tasks cannot afford.
    flop = flop_of(lambda: contender.step(images, classes)) if task == Task() else np.nan
    gflops = flop / step_s / 1e9
    per_image_ms = (1e3 * time_s / len(images) for time_s in (step_s, inference_s))
    return Timing(name, setting, batch, *per_image_ms, first_s - inference_s, peak, gflops)


def product_peak_gflops():
    matrix = torch.randn(2048, 2048)
    return 2 * 2048**3 / best_s(lambda: matrix @ matrix)[0] / 1e9


def whole_command(data, curves, folder):
    """Seconds from the shell's point of view, test accuracy, and peak memory."""
    program = "import labctl.cli, memory\ntry: labctl.cli.main()\nfinally: print(memory.peak_mb())"
    options = ["--data", data, "--curves", curves, "--out", folder / "model", "--records", folder]
    started_s = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", program, "train", "--json", *options],
        cwd=Path(__file__).parent,
        capture_output=True,
        check=True,
        text=True,
    )
    took_s, (result, peak) = time.perf_counter() - started_s, done.stdout.splitlines()
    return took_s, json.loads(result)["test_accuracy"], float(peak)


def check_fields(images):
    print("Correlation of each peer's field with labctl's")
    for name, setting in PEERS:
        agreement = field_agreement(name, setting, images)
        print(f"  {name:<12}{setting:<12} {agreement:.4f}")
        if agreement < LEAST_AGREEMENT:
            sys.exit("That is another field, so the times would not be comparable.")


def timed_on(data, name, setting, batch, task=Task()):  # noqa: B008 - it is frozen
    print(" ", found := apart(measure, name, setting, batch, task, data), flush=True)
    return found


def speed(data, curves, folder):
    timed = partial(timed_on, data)
    print(f"Per image, on {torch.get_num_threads()} threads")
    peers = [timed(*key, batch) for key, batches in PEERS.items() for batch in batches]
    ours = [timed("labctl", "fast", batch) for batch in (48, 500, 1024, 4096)]
    gumbel = [timed("labctl", "gumbel", batch) for batch in (48, 200, 1024)]
    stepper, inferrer = (
        min(peers, key=lambda t: t.step_ms),
        min(peers, key=lambda t: t.inference_ms),
    )
    lightridge = min((t for t in peers if t.name == "LightRidge"), key=lambda t: t.step_ms)
    print("Times faster than the faster peer")
    for one in ours:
        print(f"  exact step, batch {one.batch}: {stepper.step_ms / one.step_ms:.1f}")
    for one in gumbel:
        print(
            f"  Gumbel step, batch {one.batch}: {lightridge.step_ms / one.step_ms:.1f} (LightRidge)"
        )
    ratio = inferrer.inference_ms / ours[-1].inference_ms
    print(f"  inference: {ratio:.0f}, after {ours[-1].set_up_s:.1f} s of set-up")

    dataset = load_dataset(data, LABELS)
    epoch_s = len(dataset.training) * min(t.step_ms for t in peers if t.name == "TorchOptics") / 1e3
    took_s, accuracy, peak = min(whole_command(data, curves, folder) for _ in range(3))
    print(f"labctl train: {accuracy:.2%} in {took_s:.1f} s and {peak:.0f} MB, which is", end=" ")
    print(f"1/{epoch_s / took_s:.0f} of a TorchOptics epoch ({epoch_s:.0f} s at its rate above)")

    most = apart(product_peak_gflops)
    print(f"A step's share of the matrix-product peak, {most:.0f} GFLOP/s")
    for one in (stepper, lightridge, ours[0], ours[2]):
        print(f"  {one.name:<12} batch {one.batch:>4}: {one.gflops / most:.0%}")


def growth(data, curves, folder):
    usual = (
        ("TorchOptics", "DIM_FRESNEL", 12),
        ("LightRidge", "Fresnel", 12),
        ("labctl", "fast", 48),
    )
    for task in (Task(), Task(130), Task(520), Task(layers=6)):
        print(f"Growth: a window of {task.window_px} px, {task.layers} layers")
        for contender in usual:
            timed_on(data, *contender, task)

    dataset = load_dataset(data, LABELS)
    training, test = dataset.training, dataset.test
    np.savez(
        folder / "tenfold.npz",
        x_train=np.tile(training.pixels, (10, 1, 1)),
        y_train=np.take(LABELS, np.tile(training.classes, 10)),
        x_test=test.pixels,
        y_test=np.take(LABELS, test.classes),
    )
    for name, source in (("the data", data), ("ten times the data", folder / "tenfold.npz")):
        took_s, _, peak = whole_command(source, curves, folder)
        print(f"Growth: {name}. labctl train: {took_s:.1f} s, {peak:.0f} MB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default="mnist", help="MNIST, as for labctl train")
    parser.add_argument("--curves", type=Path, required=True)
    parser.add_argument("--only", choices=("speed", "growth"))
    arguments = parser.parse_args()
    data = Path(arguments.data).absolute() if Path(arguments.data).exists() else arguments.data
    check_fields(load_dataset(data, LABELS).training[:2].binary(100))
    with tempfile.TemporaryDirectory() as folder:
        for part in (speed, growth):
            if arguments.only in (None, part.__name__):
                part(data, arguments.curves.absolute(), Path(folder))


if __name__ == "__main__":
    main()

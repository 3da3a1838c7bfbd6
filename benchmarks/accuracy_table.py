"""The manual's table of accuracies: default settings, final grey levels, whole test splits.

python benchmarks/accuracy_table.py --curves TABLE.csv --out DIR [--mnist D] [--fashion D]

The last row calibrates a simulated bench and trains on that. Finished rows are kept in DIR, so the
same command goes on after an interruption.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from labctl.bench import save_bench_config, simulated_config

TRIPLES = ("1,2,7", "0,1,2", "0,3,7", "0,5,9", "1,5,8", "3,4,5")
TEN = ",".join("0123456789")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mnist", default="mnist")
    parser.add_argument("--fashion", default="fashion-mnist")
    parser.add_argument("--bench-seed", type=int, default=11)
    parser.add_argument("--bench-images", type=int, default=1000)
    given = parser.parse_args()
    out = given.out
    out.mkdir(parents=True, exist_ok=True)

    def labctl(name, *arguments):
        if not (kept := out / f"{name}.json").exists():
            command = [sys.executable, "-m", "labctl", *map(str, arguments), "--json"]
            kept.write_bytes(subprocess.check_output([*command, "--records", out / "runs"]))
        return json.loads(kept.read_bytes())

    def row(name, data, labels, curves=given.curves):
        options = ("--data", data, "--labels", labels, "--curves", curves)
        found = labctl(name, "train", *options, "--out", out / f"{name}.model")
        figures = f"{found['test_accuracy']:.2%} of {found['images']}, {found['seconds']:.0f} s"
        print(f"{name:<36}{figures}", flush=True)

    for labels in TRIPLES:
        row(f"MNIST {labels}", given.mnist, labels)
    row("Fashion-MNIST 1,2,7", given.fashion, "1,2,7")
    row("MNIST, ten digits", given.mnist, TEN)

    bench, calibration, name = out / "bench.toml", out / "bench.calibration", "ten, for the bench"
    save_bench_config(simulated_config("typical", given.bench_seed), bench)
    labctl("calibration", "calibrate", "all", "--bench", bench, "--out", calibration)
    row(name, given.mnist, TEN, calibration)
    options = ("--bench", bench, "--limit", given.bench_images)
    found = labctl("bench", "evaluate", out / f"{name}.model", *options)
    figures = f"{found['accuracy']:.2%} of {found['images']}; model {found['model_accuracy']:.2%}"
    print(f"{'ten, on the simulated bench':<36}{figures}")


if __name__ == "__main__":
    main()

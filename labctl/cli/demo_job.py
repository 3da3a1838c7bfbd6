"""The demo's work, the same with a window or without."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from calibration.steps import calibrate
from calibration.sweeps import Calibrating, blank_calibration
from labctl.attacks import Attack, attack
from labctl.bench import BenchConfig, open_bench
from labctl.bench.bench import Ask
from labctl.data import Dataset
from labctl.reports import write_report
from labctl.runs import Runner
from labctl.training import Training, TrainingSettings, train


@dataclass(frozen=True)
class Demo:
    config: BenchConfig
    dataset: Dataset
    images: int | None
    seed: int
    out: Path


def run_demo(demo: Demo, runner: Runner, ask: Ask | None = None) -> dict[str, Any]:
    started_s = time.perf_counter()
    images = demo.dataset.test[: demo.images or 200]
    with open_bench(demo.config, ask) as bench:
        calibration = calibrate(
            bench, Calibrating(blank_calibration(bench), seed=demo.seed), runner
        )
        calibration_path = demo.out / f"{time.strftime('%Y%m%d-%H%M%S')}.calibration"
        calibration.save(calibration_path)
        settings = TrainingSettings(seed=demo.seed)
        model = runner.run(train, None, Training(demo.dataset.training, calibration, settings))
        model.save(calibration_path.with_suffix(".model"))
        found = runner.run(attack, bench, Attack(model, images, seed=demo.seed))
    result: dict[str, Any] = {
        "model_accuracy": found.clean.model.accuracy,
        "bench_accuracy": found.clean.accuracy,
        "attacked_bench_accuracy": found.attacked.accuracy,
        "random_control_bench_accuracy": found.random_control.accuracy,
        "mean_flips": found.mean_flips,
        "images": len(images),
    }
    write_report(demo.out / "report.html", runner.written, {k: str(v) for k, v in result.items()})
    result["measured_in"] = f"{bench.nature} bench"
    return result | {"seconds": time.perf_counter() - started_s, "report": demo.out / "report.html"}

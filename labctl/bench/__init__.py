"""A bench: its file, and the devices that the file names."""

from labctl.bench.bench import Bench, OperatorNeeded
from labctl.bench.config import BenchConfig, load_bench_config, simulated_config
from labctl.bench.opening import build_bench, open_bench

__all__ = [
    "Bench",
    "BenchConfig",
    "OperatorNeeded",
    "build_bench",
    "load_bench_config",
    "open_bench",
    "simulated_config",
]

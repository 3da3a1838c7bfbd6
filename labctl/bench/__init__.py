"""A bench: its file, and the devices that the file names."""

from labctl.bench.bench import Bench, OperatorNeeded
from labctl.bench.config import (
    BenchConfig,
    load_bench_config,
    save_bench_config,
    simulated_config,
)
from labctl.bench.discovery import Discovery, Found, discover, draft_config
from labctl.bench.opening import build_bench, open_bench

__all__ = [
    "Bench",
    "BenchConfig",
    "Discovery",
    "Found",
    "OperatorNeeded",
    "build_bench",
    "discover",
    "draft_config",
    "load_bench_config",
    "open_bench",
    "save_bench_config",
    "simulated_config",
]

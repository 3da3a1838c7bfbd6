"""Two models that come ready for the template `small`, so that a newcomer need not train first.

Each holds its own calibration of that simulated bench. `python -m labctl.workflows.ready` remakes
them.
"""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from labctl.bench import BenchConfig, load_bench_config, save_bench_config
from labctl.bench.templates import template_config
from labctl.core import files
from labctl.core.errors import InputError

HERE = Path(__file__).parent
PLAIN, DEFENDED = "digits.model", "digits-defended.model"


@dataclass(frozen=True)
class ReadyFiles:
    """A bench file, and a plain and a defended model that were made on that bench."""

    bench: Path
    model: Path
    defended: Path


def ready_bench() -> BenchConfig:
    """The simulated bench that the models were made for."""
    return template_config("small")


def copy_ready_files(folder: Path) -> ReadyFiles:
    """Put them into a work folder. A file that a user has changed there is kept in `earlier`."""
    copies = ReadyFiles(
        folder / "benches" / "ready.toml",
        folder / "models" / f"ready-{PLAIN}",
        folder / "models" / f"ready-{DEFENDED}",
    )
    for name, copy in ((PLAIN, copies.model), (DEFENDED, copies.defended)):
        content = (HERE / name).read_bytes()
        if not copy.is_file() or copy.read_bytes() != content:
            files.set_aside(copy)
            files.write_export(copy, content)
    with suppress(InputError, OSError):
        if load_bench_config(copies.bench) == ready_bench():
            return copies
    files.set_aside(copies.bench)
    save_bench_config(ready_bench(), copies.bench)
    return copies

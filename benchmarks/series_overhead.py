"""What a sweep and a queue cost beside their jobs, at one length and at ten times that length.

python -m benchmarks.series_overhead [LENGTH]

The job does nothing, so all of the CPU time is overhead. LENGTH is 200 by default. Ten times the
length may cost at most twelve times as much, and the exit status is 1 otherwise.
"""

import contextlib
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from pydantic import Field

from labctl import workflows
from labctl.workflows import Job, Lab, Result, fields

_MOST_RATIO, _REPEATS = 12, 3


class Idled(Result):
    """A number for the table and the plot."""

    value: float


class Idle(Job):
    """Do nothing, with an input and an output as a real job has."""

    title = "Idling"
    is_recorded = False

    text: Path = Field(description="A file.")
    out: fields.NewModel
    seed: int = Field(default=0, description="It tells the points apart.")
    level: int = Field(default=0, description="It runs along the plot's axis.")

    def run(self, lab: Lab) -> Idled:
        return Idled(value=self.seed % 7)


def sweep(length: int) -> None:
    base, vary = {"job": "idle", "text": "input"}, ["level=0,1", f"seed=0:{length // 2}"]
    assert len(workflows.run(workflows.RunSweep(base=base, vary=vary, out="s"))["rows"]) == length


def fill_queue(length: int) -> None:
    workflows.JobQueue().add(*(Idle(text="input", out=f"{n}.model") for n in range(length)))


def run_queue(length: int) -> None:
    assert [job["status"] for job in workflows.run(workflows.RunQueue())["jobs"]] == [
        "done"
    ] * length


STAGES: dict[str, Callable[[int], None]] = {
    "A sweep": sweep,
    "The same sweep, resumed": sweep,
    "Filling a queue": fill_queue,
    "Running that queue": run_queue,
}


def seconds(length: int) -> list[float]:
    """The CPU time of each stage, in a new folder."""
    taken_s = []
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        Path("input").write_text("text")
        for stage in STAGES.values():
            started_s = time.process_time()
            stage(length)
            taken_s.append(time.process_time() - started_s)
    return taken_s


def main(length: int = 200) -> int:
    seconds(4)  # This loads the libraries.
    short, long = (
        [min(column) for column in zip(*(seconds(n) for _ in range(_REPEATS)), strict=True)]
        for n in (length, 10 * length)
    )
    for name, short_s, long_s in zip(STAGES, short, long, strict=True):
        print(f"{name:<26}{short_s:7.2f} s {long_s:7.2f} s   {long_s / short_s:4.1f} times")
    return int(any(long_s > _MOST_RATIO * s for s, long_s in zip(short, long, strict=True)))


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))

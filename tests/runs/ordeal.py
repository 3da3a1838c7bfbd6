"""A measurement in a process of its own, to kill or to starve of disk, and then to resume.

python -m tests.runs.ordeal KILLS FULL_DISKS [FOLDER]

A full disk is a limit on the file's size or, given a FOLDER on a small file system, the real thing.
"""

import os
import random
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import numpy as np

from labctl import Event, Image, LabctlError, Record, Runner, emits
from labctl.workflows.records.catalogue import catalogue

ROWS = 60


@dataclass(frozen=True)
class Row(Event):
    key = ("index",)
    index: int
    text: str
    image: Image


def row(index):
    return Row(index, "é" * index, np.random.default_rng(index).random((60, 90 + index), "f4"))


@emits(Row)
def measure(bench, rows, run):
    done = run.earlier(Row)
    for index in range(rows):
        if (index,) not in done:
            run.emit(row(index))


def work(folder, acknowledged, ready, most_bytes=None):
    if most_bytes is not None:
        import resource

        resource.setrlimit(resource.RLIMIT_FSIZE, (most_bytes, most_bytes))

    def acknowledge(event):
        if isinstance(event, Row):
            acknowledged.value = event.index + 1

    runner, records = Runner(folder, [acknowledge]), list(folder.glob("[!.]*.h5"))
    ready.value = 1
    try:
        if records:
            runner.resume(records[0], measure, None, ROWS)
        else:
            runner.run(measure, None, ROWS)
    except LabctlError as error:
        sys.exit(3 if "disk full" in str(error) else 4)


class Ordeal:
    def __init__(self, seed=0):
        self.rng = random.Random(seed)
        self.context = get_context("spawn" if os.name == "nt" else "forkserver")
        if os.name != "nt":
            self.context.set_forkserver_preload(
                ["labctl.runs", "labctl.workflows.records.catalogue"]
            )

    def start(self, folder, acknowledged, most_bytes=None):
        ready = self.context.RawValue("i")
        process = self.context.Process(target=work, args=(folder, acknowledged, ready, most_bytes))
        process.start()
        while not ready.value and process.is_alive():
            time.sleep(0.001)
        return process

    def check(self, folder, acknowledged):
        """The status, or None if the run had not begun."""
        entries = catalogue(folder)
        rows = entries[0].record.rows(Row) if entries else []
        assert len(entries) <= 1 and len(rows) >= acknowledged.value
        for index, found in enumerate(rows):
            assert (found["index"], found["text"]) == (index, row(index).text)
            assert np.array_equal(found["image"], row(index).image)
        return entries[0].status if entries else None

    def finish(self, folder, acknowledged):
        if self.check(folder, acknowledged) != "completed":
            self.start(folder, acknowledged).join()
        assert self.check(folder, acknowledged) == "completed"
        assert len(Record(next(folder.glob("[!.]*.h5"))).rows(Row)) == ROWS

    def kill(self, root, kills):
        """A run is killed up to three times, so resuming is killed too."""
        acknowledged, done = self.context.RawValue("i"), 0
        process, started_s = self.start(root / "timing", acknowledged), time.monotonic()
        process.join()
        whole_s = time.monotonic() - started_s
        while done < kills:
            folder, acknowledged.value = root / "killed", 0
            for _ in range(min(3, kills - done)):
                process = self.start(folder, acknowledged)
                time.sleep(self.rng.uniform(0, 0.8 * whole_s))
                process.kill()
                process.join()
                if (status := self.check(folder, acknowledged)) == "completed":
                    break
                assert status in (None, "interrupted")
                done += 1
            self.finish(folder, acknowledged)
            shutil.rmtree(folder)
        return done

    def starve(self, root, times, really=False):
        acknowledged, counts = self.context.RawValue("i"), []
        for _ in range(times):
            folder, acknowledged.value, room = (
                root / "starved",
                0,
                self.rng.randrange(1_100_000, 1_800_000),
            )
            ballast = root / "ballast"
            ballast.write_bytes(bytes((shutil.disk_usage(root).free - room) * really))
            process = self.start(folder, acknowledged, None if really else room)
            process.join()
            ballast.unlink()
            assert process.exitcode == 3, process.exitcode
            assert self.check(folder, acknowledged) in (None, "failed")
            counts.append(acknowledged.value)
            self.finish(folder, acknowledged)
            shutil.rmtree(folder)
        return counts


if __name__ == "__main__":
    from tests.runs import ordeal

    with tempfile.TemporaryDirectory(dir=(sys.argv[3:] or [None])[0]) as root:
        kills = ordeal.Ordeal().kill(Path(root), int(sys.argv[1]))
        counts = ordeal.Ordeal().starve(Path(root), int(sys.argv[2]), really=len(sys.argv) > 3)
    print(f"{kills} kills, and full disks after {sorted(counts)} rows: none lost, none twice.")

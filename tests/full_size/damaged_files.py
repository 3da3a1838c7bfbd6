"""Damages stored files at random. Each must be refused, or load with the right values.

python -m tests.full_size.damaged_files [TRIALS] [SEED]
"""

import collections
import faulthandler
import pickle
import shutil
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from labctl import Calibration, Event, Image, InputError, Model, Record, Runner, Vector, emits
from labctl.workflows.records.exporting import export_tables
from tests.support import random_model


@dataclass(frozen=True)
class Reading(Event):
    index: int
    lit: bool
    note: str
    powers: Vector
    frame: Image


def flip_a_bit(content, place, rng):
    content[place] ^= 1 << rng.integers(8)


def zero_a_sector(content, place, rng):
    size = rng.choice([512, 4096])
    sector = slice(place // size * size, (place // size + 1) * size)
    content[sector] = bytes(len(content[sector]))


def scramble_a_sector(content, place, rng):
    sector = slice(place // 512 * 512, (place // 512 + 1) * 512)
    content[sector] = rng.bytes(len(content[sector]))


def cut_short(content, place, rng):
    del content[place:]


DAMAGES = (flip_a_bit, zero_a_sector, flip_a_bit, scramble_a_sector, cut_short)


def values_of_calibration(calibration):
    curves = [{key: one.tobytes() for key, one in vars(r).items()} for r in calibration.responses]
    settings = ("geometry", "alignment", "encoding", "provenance", "angles_deg", "sensor")
    return curves, [getattr(calibration, name) for name in settings]


def read_calibration(path):
    return values_of_calibration(Calibration.load(path))


def read_model(path):
    model = Model.load(path)
    own = model.levels.tobytes(), model.labels, model.detectors, model.history, model.input_mode
    return own, model.propagator, values_of_calibration(model.calibration)


def read_record(path):
    record = Record(path)
    rows = {name: pickle.dumps(record.rows(name)) for name in record.row_counts}
    tables = [one.read_bytes() for one in export_tables(record, path.parent / "tables")]
    return record.routine, record.started, record.header, record.status, record.detail, rows, tables


def make_files(folder):
    """Each file's name, with its reader."""

    @emits(Reading)
    def measure(bench, count, run):
        rng = np.random.default_rng(0)
        for index in range(count):
            run.emit(Reading(index, index > 3, "é" * index, rng.random(10), rng.random((8, 8))))
        shutil.copy(runner.written[0], folder / "killed.h5")
        return {"accuracy": 0.975}

    model, runner = random_model(), Runner(folder)
    model.save(folder / "a.model")
    model.calibration.save(folder / "a.calibration")
    runner.run(measure, None, 20)
    runner.written[0].rename(folder / "completed.h5")
    readers = {"a.calibration": read_calibration, "a.model": read_model}
    return readers | {"completed.h5": read_record, "killed.h5": read_record}


def trials(folder, count, seed=0):
    """How often each file was refused, right or wrong."""
    rng, readers, tally = np.random.default_rng(seed), make_files(folder), collections.Counter()
    originals = {name: (folder / name).read_bytes() for name in readers}
    truths = {name: read(folder / name) for name, read in readers.items()}
    for trial in range(count):
        name = list(readers)[trial % len(readers)]
        content = bytearray(originals[name])
        while content == originals[name]:
            # Much of a short record is empty room, where damage would be too easy to survive.
            place = rng.choice(np.flatnonzero(np.frombuffer(originals[name], np.uint8)))
            DAMAGES[trial % len(DAMAGES)](content, place, rng)
        (folder / name).write_bytes(content)
        try:
            outcome = "right" if readers[name](folder / name) == truths[name] else "WRONG"
        except InputError:
            outcome = "refused"
        tally[name, outcome] += 1
    return tally


if __name__ == "__main__":
    count, seed = (*map(int, sys.argv[1:]), *(500, 0)[len(sys.argv) - 1 :])
    # A reader that hangs or crashes ends the script with its traceback.
    faulthandler.enable()
    faulthandler.dump_traceback_later(60 + 2 * count, exit=True)
    with tempfile.TemporaryDirectory() as scratch:
        found = trials(Path(scratch), count, seed)
    for (name, outcome), times in sorted(found.items()):
        print(f"{name:15} {outcome:8} {times}")
    sys.exit(any(outcome == "WRONG" for _, outcome in found))

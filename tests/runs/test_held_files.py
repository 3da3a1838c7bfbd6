"""Files that another program has open: really so on Windows, and by a stand-in elsewhere."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from labctl import Model, Record, Runner, workflows
from labctl.core import files
from labctl.runs.opening import reading
from labctl.training.checkpoint import Checkpoint
from tests.support import random_model

WRITER = """
import sys, labctl
def talk(bench, params, run):
    while True:
        run.say("row")
        print(flush=True)
        if not sys.stdin.readline():
            return
labctl.Runner(sys.argv[1]).run(talk, None, None)
"""


@pytest.fixture
def held(monkeypatch):
    """Holds a file open as Excel does, so that it can be neither replaced nor renamed."""
    paths, replace = set(), os.replace
    monkeypatch.setattr(files, "_DELAYS_S", (0, 0))

    def as_on_windows(source, target):
        if paths & {Path(source), Path(target)}:
            raise PermissionError(13, "Access is denied")
        replace(source, target)

    if sys.platform != "win32":
        monkeypatch.setattr(os, "replace", as_on_windows)
        monkeypatch.setattr(os, "rename", as_on_windows)

    @contextmanager
    def hold(path):
        paths.add(path)
        with path.open("rb"):
            yield
        paths.remove(path)

    return hold


def test_a_file_that_is_soon_let_go_is_replaced(tmp_path, held, monkeypatch):
    (path := tmp_path / "a.csv").write_text("old")
    (holder := held(path)).__enter__()
    monkeypatch.setattr(files.time, "sleep", lambda _: holder.__exit__(None, None, None))
    assert files.write_export(path, b"new") == path
    assert [one.read_text() for one in tmp_path.iterdir()] == ["new"]


def test_a_model_is_kept_beside_a_held_one_and_the_job_stops(tmp_path, held):
    (path := tmp_path / "a.model").write_text("old")
    with held(path), pytest.raises(files.TargetHeld, match=r"Excel.*kept as .*a-2\.model"):
        random_model().save(path)
    assert np.array_equal(Model.load(tmp_path / "a-2.model").levels, random_model().levels)
    assert path.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


def test_a_scanner_that_holds_the_scratch_file_loses_nothing(tmp_path, held):
    with pytest.raises(files.TargetHeld) as refused, files.replacing(tmp_path / "a") as scratch:
        scratch.write_text("new")
        (holder := held(scratch)).__enter__()
    holder.__exit__(None, None, None)
    assert refused.value.kept.read_text() == "new" and str(refused.value.kept) in str(refused.value)


def test_an_export_goes_on_and_says_where_its_file_is(tmp_path, held, events):
    random_model().save(tmp_path / "model")
    spec = workflows.ExportModel(model=tmp_path / "model", out=tmp_path)
    (path := tmp_path / "slm1.png").write_text("old")
    with held(path):
        found = workflows.run(spec, workflows.Lab(Runner(tmp_path, [events.append])))
    names = [Path(one).name for one in found["files"] if Path(one).exists()]
    assert names == ["slm1-2.png", "slm2.png", "slm3.png", "layout.json"]
    assert [event.warning and "slm1-2.png" in event.text for event in events] == [True]


def test_a_held_checkpoint_ends_no_training_and_keeps_its_earlier_step(tmp_path, held):
    checkpoint, state, said = Checkpoint(tmp_path / "saved", {}), {"x": np.zeros(1)}, []
    checkpoint.save(state, 1)
    with held(checkpoint.path), files.warning_through(said.append):
        for step in (2, 3):
            checkpoint.save({"x": np.full(1, step)}, step)
    assert (checkpoint.restore(state, said.append), state["x"][0]) == (1, 0) and "held" in said[0]
    checkpoint.save(state, 4)
    assert list(tmp_path.iterdir()) == [checkpoint.path]


def can_be_locked(path):
    """Whether no program has the kind of lock that HDF5 takes. On Windows it forbids writing."""
    with path.open("r+b") as file:
        try:
            if sys.platform == "win32":
                import msvcrt

                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
                msvcrt.locking(file.fileno(), msvcrt.LK_UNLCK, 1)
            else:
                import fcntl

                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def test_reading_a_running_record_takes_no_lock(tmp_path):
    command = [sys.executable, "-c", WRITER, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        (path,) = tmp_path.glob("*.h5")
        with reading(path):
            assert can_be_locked(path)
            writer.stdin.write(b"\n")
            writer.stdin.flush()
            writer.stdout.readline()
        assert Record(path).status == "running"
    with reading(path):
        assert can_be_locked(path)
    assert (Record(path).status, len(Record(path).rows("Notice"))) == ("completed", 2)

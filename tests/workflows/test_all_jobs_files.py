"""No job returns a stale result or loses a file. Both follow from the marks on its fields.

Real jobs take minutes, so each one's work is replaced by a stand-in that is as careless as a job
can be: it reads every input, and writes straight over every output.
"""

import dataclasses
from pathlib import Path
from typing import get_origin

import pytest

import labctl
from labctl import workflows as w
from labctl.core import files, stamped
from labctl.core.fingerprints import fingerprint
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.paths import made_from
from labctl.workflows.result import Result
from tests.support import random_model
from tests.workflows.cases import JOBS, spec_from_command

STRANGER = b"A year of somebody's work"


class Read(Result):
    content: str


def careless(spec, lab) -> Read:
    for _, path, mark in spec.outputs():
        path.parent.mkdir(parents=True, exist_ok=True)
        if mark.is_folder:
            files.write_export(path / "table.csv", b"new")
        elif not mark.resumes:
            path.write_bytes(b"new")
    return Read(content=fingerprint(Path("inputs")))


def save_model(path, name=""):
    """It names its images, which are therefore an input of any job that reads it."""
    (images := path.with_suffix(".images")).touch()
    history = {"data": {"source": str(images.absolute())}}
    dataclasses.replace(random_model(), history=history, name=name).save(path)


def with_every_path(spec):
    """The same job with a file in each field that can name one."""
    kind, values = type(spec), {}
    Path("inputs").mkdir()
    for name in kind.path_fields():
        if mark := kind.marked(Writes).get(name):
            values[name] = Path("outputs", name + mark.suffix)
            continue
        (path := Path("inputs", name)).write_text("first")
        if kind.marked(Reads).get(name) in (Reads("model"), Reads("ensemble")):
            save_model(path)
        is_list = get_origin(kind.model_fields[name].annotation) is tuple
        values[name] = [path, path] if is_list else path
    return spec.replace(**values)


def check_each_input(spec):
    names = [name for name in spec.path_fields() if name not in spec.marked(Writes)]
    if names and not (spec.is_series or spec.is_interactive):
        first = spec.to_dict()[names[0]]
        vary = f"{names[0]}={','.join(first) if isinstance(first, list) else first};"
        sweep = w.RunSweep(base=spec, vary=[vary], out="sweep")
        w.run(sweep)
    else:
        sweep = None  # Nothing keeps its result.
    for path in sorted(Path("inputs").iterdir()):
        before = made_from(spec)
        if stamped.kind_of(path):
            save_model(path, "second")
        else:
            path.write_text("second")
        assert made_from(spec) != before, path
        if sweep:
            assert w.run(sweep)["rows"][0]["content"] == fingerprint(Path("inputs")), path


def check_each_output(spec):
    for _, path, mark in spec.outputs():
        for old in Path("outputs").rglob("*.*"):
            old.unlink()
        theirs = path / "table.csv" if mark.is_folder else path
        theirs.parent.mkdir(parents=True, exist_ok=True)
        theirs.write_bytes(STRANGER)
        said = []
        try:
            w.run(spec, w.Lab(labctl.Runner("runs", [said.append])))
        except labctl.InputError as refusal:
            assert str(path) in str(refusal) and theirs.read_bytes() == STRANGER
        else:
            (kept,) = (theirs.parent / "earlier").iterdir()
            assert kept.read_bytes() == STRANGER != theirs.read_bytes()
            assert str(kept) in said[-1].text


@pytest.mark.parametrize("kind", JOBS.values(), ids=JOBS)
def test_it_returns_nothing_stale_and_loses_no_file(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    spec = with_every_path(spec_from_command(monkeypatch, kind))
    monkeypatch.setattr(kind, "run", careless)
    # The records and the plots would take most of the time.
    monkeypatch.setattr(kind, "is_recorded", False)
    monkeypatch.setattr("labctl.workflows.series.sweeping._summary", lambda *_: (None, None))
    check_each_input(spec)
    check_each_output(spec)

import getpass
import io
import json
import zipfile
from pathlib import Path

import pytest
from PIL import Image

from labctl import LabctlError, Runner, workflows
from labctl.bench import load_bench_config, save_bench_config
from labctl.workflows.bundle import Bundle
from tests.support import tiny_config

PRIVATE = ("hunter2", "s3cr3t", "mquill", "Quill", "abc.def", "t0k")


@pytest.fixture
def bench_file(tmp_path, monkeypatch):
    monkeypatch.setattr(getpass, "getuser", lambda: "mquill")
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "mquill")
    for name in ("XDG_CONFIG_HOME", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    (logs := tmp_path / "labctl" / "logs").mkdir(parents=True)
    lines = [
        rf"Saved C:\Users\Mary Quill\a.model and {Path.home() / 'b.model'} for MQuill.",
        r'{"path": "C:\\Users\\Mary Quill\\c.model", "api_token": "t0k"}',
        "tcp://lab:s3cr3t@camera.invalid refused; Authorization: Bearer abc.def",
    ]
    (logs / "2000-01-01.log").write_text("\n".join(lines))
    save_bench_config(tiny_config(), path := tmp_path / "mquill" / "bench.toml")
    path.write_text("# The PC opens with hunter2.\n" + path.read_text())
    return path


def bundle_of(bench_file, folder):
    with zipfile.ZipFile(folder / "report.zip") as archive:
        held = {name: archive.read(name) for name in archive.namelist()}
    assert sorted(held["contents.txt"].decode().split()) == sorted(held)
    text = "".join(one.decode() for name, one in held.items() if not name.endswith(".png"))
    assert not [word for word in (*PRIVATE, str(bench_file.parent)) if word.lower() in text.lower()]
    return held


def doctor(bench_file, folder):
    spec = workflows.RunDoctor(bench=bench_file, bundle=folder / "report.zip")
    return workflows.run(spec, workflows.Lab(Runner(folder / "mquill" / "runs")))


def test_the_doctors_bundle_has_what_a_report_needs_and_nothing_private(bench_file, tmp_path):
    found = doctor(bench_file, tmp_path)
    held = bundle_of(bench_file, tmp_path)
    assert f"bench: {found['faults']}" in held["findings.txt"].decode()
    assert b"numpy==" in held["packages.txt"] and b"modulates" in held["log.txt"]
    assert all(name.encode() in held["logs/2000-01-01.log"] for name in ("a.model", "c.model"))
    assert Image.open(io.BytesIO(held["frames/last.png"])).size == (256, 240)
    (tmp_path / "again.toml").write_bytes(held["bench.toml"])
    assert load_bench_config(tmp_path / "again.toml") == tiny_config()


def test_it_is_written_even_if_the_doctor_fails(bench_file, tmp_path):
    bench_file.write_text(
        bench_file.read_text().replace("[meter]", '[meter]\npassword = "hunter2"')
    )
    with pytest.raises(LabctlError):
        doctor(bench_file, tmp_path)
    assert b"password" in bundle_of(bench_file, tmp_path)["log.txt"]


def test_a_name_with_an_accent_is_withheld_from_a_record_too(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "Jörg Müller")
    bundle = Bundle(None, logs=tmp_path)
    bundle.texts["run.json"] = json.dumps([str(Path.home() / "a.model"), "by Jörg Müller"])
    with zipfile.ZipFile(bundle.write(tmp_path / "report.zip")) as archive:
        path, note = json.loads(archive.read("run.json"))
    assert (Path(path), note) == (Path("~/a.model"), "by [withheld]")

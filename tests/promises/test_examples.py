import json
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

import labctl
from labctl.testing import ShutterContract
from sim_backends.devices import SimulatedCamera
from tests.cli.helpers import write_bench

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(name, *arguments, first=None):
        first = first or write_bench(tiny=name == "whole_job.py")
        monkeypatch.setattr(sys, "argv", [name, first, *map(str, arguments)])
        runpy.run_path(str(EXAMPLES / name), run_name="__main__")
        return capsys.readouterr().out

    return run


def test_the_whole_job_in_twenty_lines(example):
    assert int(example("whole_job.py").partition("%")[0]) >= 85
    assert len((EXAMPLES / "whole_job.py").read_text().splitlines()) <= 20


def test_a_custom_routine_resumes(example, monkeypatch):
    grab, calls = SimulatedCamera.grab, iter([1, 1, 0, 1, 1])
    monkeypatch.setattr(SimulatedCamera, "grab", lambda camera: grab(camera) // (1 // next(calls)))
    with pytest.raises(ZeroDivisionError):
        example("custom_routine.py", 4)
    record = labctl.Record(example("custom_routine.py", 4, *Path("runs").iterdir()).strip())
    assert record.status == "completed"
    assert [row["frame"] for row in record.rows("Brightness")] == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["own_loss.py", "image_on_the_layers.py"])
def test_a_new_method_learns(example, small_model, name):
    small_model.calibration.save("bench.calibration")
    assert int(example(name, first="bench.calibration").partition("%")[0]) >= 85


def test_the_light_in_the_loop_keeps_a_good_model_good(example, small_model):
    small_model.save("digits.model")
    before, after = example(
        "light_in_the_loop.py", write_bench(), 72, first="digits.model"
    ).splitlines()
    assert int(after.partition("%")[0]) >= 75 and "before" in before
    assert "with light" in labctl.Model.load("retrained.model").history["trained_by"]


def test_a_custom_attack_runs(small_model, tmp_path):
    small_model.save(tmp_path / "model")
    script = EXAMPLES / "custom_attack.py"
    options = ("--method", "patch", "--budget", "100", "--limit", "2", "--json")
    command = [sys.executable, script, "attack", "model", *options]
    assert 0 < json.loads(subprocess.check_output(command, cwd=tmp_path))["mean_flips"] <= 100


class TestThirdPartyDriver(ShutterContract):
    @pytest.fixture
    def device(self, tmp_path, monkeypatch):
        """With the metadata that pip would write for it."""
        source, info = EXAMPLES / "third_party_driver", tmp_path / "flag_shutter-1.0.dist-info"
        groups = tomllib.loads((source / "pyproject.toml").read_text())["project"]["entry-points"]
        ((group, points),) = groups.items()
        info.mkdir()
        (info / "METADATA").write_text("Name: flag-shutter\nVersion: 1.0\n")
        lines = [f"[{group}]", *(f"{name} = {target}" for name, target in points.items())]
        (info / "entry_points.txt").write_text("\n".join(lines))
        for folder in (source, tmp_path):
            monkeypatch.syspath_prepend(folder)
        monkeypatch.delitem(sys.modules, "flag_shutter", raising=False)
        (tmp_path / "flag").touch()
        table = {"driver": "flag-file", "path": str(tmp_path / "flag")}
        return labctl.build_bench(labctl.simulated_config().replace(shutter=table)).shutter

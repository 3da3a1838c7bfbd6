import dataclasses
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from calibration import steps
from labctl.bench import save_bench_config
from labctl.devices.operator import MeterBehind, RestoreBeamPath
from labctl.measurement.monitor.causes import DeadPanel
from labctl.models.calibration import Calibration
from labctl.runs import Record
from sim_backends.world import World
from tests.cli.helpers import as_json, write_bench
from tests.support import tiny_config

CURVE = "grey,amplitude,phase_rad\n0,0.6,0\n128,0.5,2.5\n255,1,5\n"


def test_the_demo_with_every_correction(labctl):
    bench = write_bench(simulation='preset = "typical"\nseed = 3', tiny=True)
    found = as_json(
        labctl("demo", "--headless", "--bench", bench, "--limit", 24, "--out", "o", "--json")
    )
    assert found["images"] == 24
    assert found["bench_accuracy"] >= 0.85 > 0.6 >= found["attacked_bench_accuracy"]
    assert found["stages"]["Curves only"] < found["stages"]["With the twin"]
    assert found["stages"]["With the twin"] >= 0.85
    assert {Record(path).status for path in Path("o").glob("*.h5")} == {"completed"}
    page = Path("o/report.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/png') == page.count("src=") > 25
    assert "simulated bench" in page and page.count(">Training</h2>") == 1
    checked = as_json(
        labctl("calibrate", "check", found["calibration"], "--bench", bench, "--json")
    )
    assert checked["steady"]
    known = ("--from", found["calibration"], "--bench", bench)
    fitted = as_json(labctl("calibrate", "fit", *known, "--out", "refitted", "--json"))
    assert fitted["gaps_m"] == pytest.approx(Calibration.load("refitted").alignment.gaps_m)
    assert all(
        0 < e < g / 10 for e, g in zip(fitted["gap_errors_m"], fitted["gaps_m"], strict=True)
    )
    save_bench_config(tiny_config("ideal", 1), "other.toml")
    refused = labctl("evaluate", found["model"], "--bench", "other.toml")
    assert refused.code and "`labctl prepare`" in " ".join(refused.err.split())


def test_calibrate_train_evaluate_attack_and_export(labctl):
    bench = ("--bench", write_bench(), "--levels", 12, "--json")
    as_json(labctl("calibrate", "amplitude", *bench, "--out", "first"))
    assert "no phase curves" in labctl("train", "--curves", "first", "--out", "model").err
    as_json(labctl("calibrate", "phase", *bench, "--from", "first", "--out", "second"))
    steps = ("--basis-steps", 25, "--exact-steps", 1)
    trained = as_json(labctl("train", "--curves", "second", "--out", "model", *steps, "--json"))
    assert trained["test_accuracy"] > 0.9
    in_model = as_json(labctl("evaluate", "model", "--json"))
    assert (in_model["accuracy"], in_model["images"]) == (trained["test_accuracy"], 300)
    attacked = as_json(labctl("attack", "model", *bench[:2], "--limit", 12, "--json"))
    assert attacked["measured_in"] == "simulated bench"
    assert attacked["clean_accuracy"] > 0.8 > 0.4 > attacked["attacked_accuracy"]
    assert len(as_json(labctl("export", "model", "--out", "masks", "--json"))["files"]) == 4


def test_a_model_is_tested_on_its_own_data_unless_told_otherwise(labctl, small_model, digits):
    images, labels = digits.test.pixels[:9], [1, 2, 7] * 3
    np.savez("own.npz", x_train=images, y_train=labels, x_test=images, y_test=labels)
    dataclasses.replace(small_model, history={"data": {"source": "own.npz"}}).save("model")
    assert as_json(labctl("evaluate", "model", "--json"))["images"] == 9


def test_a_person_is_asked_to_put_the_bench_back(labctl, monkeypatch):
    requests, carry_out = [], World.carry_out
    monkeypatch.setattr(
        World, "carry_out", lambda *both: (requests.append(both[1]), carry_out(*both))
    )
    labctl("calibrate", "amplitude", "--bench", write_bench(), "--levels", 8, "--out", "new")
    assert requests[-1] == RestoreBeamPath()


@pytest.mark.parametrize("way", ["from", "resume"])
def test_a_failed_calibration_is_put_back_and_goes_on(labctl, monkeypatch, way):
    requests, carry_out, taken = [], World.carry_out, []
    monkeypatch.setattr(
        World, "carry_out", lambda *both: (requests.append(both[1]), carry_out(*both))
    )

    def fails_once(name):
        def step(bench, params, run):
            taken.append(name)
            bench.arrange(MeterBehind(0))
            if taken == ["amplitude", "slm0-phase", "phase"]:
                raise DeadPanel("SLM1")
            return params.calibration.with_steps(name)

        return step

    monkeypatch.setattr(steps, "STEPS", {name: fails_once(name) for name in steps.STEPS})
    command = ("calibrate", "all", "--bench", write_bench(), "--out", "new", "--json")
    result = labctl(*command)
    assert (result.code, Path("new").exists(), requests[-1]) == (1, False, RestoreBeamPath())
    (kept,) = Path("new.progress").glob("*.calibration")
    assert f"--from {kept}" in result.err and "SLM1 does not change the light" in result.err
    (failed,) = [path for path in Path("runs").glob("*.h5") if Record(path).status == "failed"]
    again = (*command, "--from", kept) if way == "from" else ("runs", "resume", failed, "--json")
    assert as_json(labctl(*again))["steps"] == taken[3:] == ["phase", "cross-check", "align", "fit"]
    assert list(Calibration.load("new").provenance.steps) == list(steps.REARRANGED_STEPS)
    assert way == "from" or not Path("new.progress").exists()


def test_a_dead_panel_is_named_by_the_first_step(labctl):
    bench = write_bench(simulation="dead_slms = [1]")
    result = labctl("calibrate", "all", "--bench", bench, "--levels", 8, "--out", "new")
    assert result.code == 1 and "SLM1 does not change the light" in result.err
    assert not Path("new").exists() and not list(Path().rglob("*.calibration"))


def test_an_edited_window_is_taken_up_and_other_gaps_are_refused(labctl, small_model):
    small_model.calibration.save("old")
    bench = Path(write_bench())
    bench.write_text(bench.read_text().replace("window_px = 104", "window_px = 96"))
    sweep = ("--bench", bench, "--levels", 8, "--json")
    as_json(labctl("calibrate", "amplitude", *sweep, "--from", "old", "--out", "new"))
    assert Calibration.load("new").geometry.window_px == 96
    bench.write_text(bench.read_text().replace("0.14", "0.2"))
    result = labctl("train", "--curves", "new", "--geometry", bench, "--out", "model")
    assert result.code == 1 and "gaps_m" in result.err


@pytest.mark.skipif(sys.platform == "win32", reason="a child process cannot be sent Ctrl-C alone")
def test_deploy_holds_until_ctrl_c(labctl, small_model):
    small_model.save("model")
    command = [sys.executable, "-m", "labctl", "deploy", "model", "--bench", write_bench()]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        assert "masks are on the simulated bench" in process.stderr.readline()
        assert "in use by another" in labctl("evaluate", "model", "--bench", "bench.toml").err
        assert process.poll() is None
        process.send_signal(signal.SIGINT)
    assert process.returncode == 0
    record = Record(next(Path("runs").glob("*.h5")))
    assert record.status == "cancelled"
    assert (record.rows("Deployed")[0]["levels"] == small_model.levels).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train --curves curve.csv --out model --data nowhere", "no data at nowhere"),
        ("train --curves curve.csv --out model --labels 1,2,x", "no label 'x'"),
        ("train --curves empty.csv --out model", "no rows"),
        ("train --curves nothing.csv --out model", "no calibration file at nothing.csv"),
        ("train --curves curve.csv --out curve.csv", "is not a labctl model"),
        ("train --curves curve.csv --out curve.csv/model", "is a file"),
        ("train --curves curve.csv --out model --method quick", "'method' is 'quick'"),
        ("evaluate curve.csv", "not a labctl model"),
        ("evaluate model --bench bench.toml", "unknown key 'colour'"),
        ("evaluate model --report model", "must end in .html"),
        ("attack model --budget -1", "cannot be negative"),
        ("attack model --method magic", "no attack 'magic'"),
        ("attack model --target 3", "no label '3'"),
        ("attack model --mask curve.csv", "Save the images as PNG or TIFF"),
        ("robustness model --budgets 0,-5", "cannot be negative"),
        ("robustness model --budgets 0;5", "budgets such as"),
        ("replay model", "not a labctl record"),
        ("defend model --out new --budget -1", "'budget' is -1"),
        ("study --out new --mnist nowhere", "no data at nowhere"),
        ("calibrate all --bench bench.toml --out new", "unknown key 'colour'"),
        ("calibrate all --bench bench.toml --out model", "not a labctl calibration"),
        ("demo --headless --preset perfect", "'preset' is 'perfect'"),
        ("demo --headless --labels 1,11", "no label '11'"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(labctl, small_model, arguments, message):
    small_model.save("model")
    write_bench(extra='colour = "green"')
    Path("curve.csv").write_text(CURVE)
    Path("empty.csv").write_text(CURVE.splitlines()[0])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = labctl(*arguments.split())
    *columns, error = result.err.splitlines()
    assert (result.code, result.out) == (1, "") and message in error
    # A table of curves that has been read says which of its three columns became what.
    assert len(columns) in (0, 3) and all("curve.csv" in line for line in columns), columns
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_help_loads_neither_pytorch_nor_qt():
    command = [sys.executable, "-X", "importtime", "-m", "labctl", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "calibrate" in done.stdout and "typer" in loaded
    assert not loaded & {"torch", "PySide6"}

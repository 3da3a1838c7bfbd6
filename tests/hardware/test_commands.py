"""The commands, each in a process of its own, as a user runs them."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from labctl.bench import load_bench_config, open_bench, save_bench_config, simulated_config
from labctl.devices import DeviceError
from labctl.devices.operator import RestoreBeamPath
from labctl.runs import Runner
from sim_backends.emulators.screens import DESKTOP, SOCKETS
from tests.hardware.rig import SMALL, changed, device_of, eventually, is_running

pytestmark = pytest.mark.emulated
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="sends Ctrl-C to a process group")

LABCTL = [sys.executable, "-m", "labctl"]


def labctl(folder, *arguments):
    command = [*LABCTL, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, input="")


def is_safe_and_released(emulated):
    held = [emulated.camera.holder, emulated.camera.is_armed, emulated.holoeye.windows]
    held += [port.in_use for port in (emulated.meter, emulated.sc10, emulated.elliptec)]
    return emulated.scene.world.shutter_blocking and not any(held)


def test_devices_lists_screens_and_cameras(with_screens, tmp_path):
    save_bench_config(with_screens.config, tmp_path / "old.toml")
    found = json.loads(labctl(tmp_path, "devices", "--like", "old.toml", "--json").stdout)["found"]
    tables = [item["table"] for item in found if item["table"]]
    assert {table["screen"] for table in tables if "screen" in table} == set(SOCKETS)
    assert [table["serial"] for table in tables if table["driver"] == "thorlabs"] == ["27001"]
    assert [item["table"] for item in found if DESKTOP in item["description"]] == [None]


def test_init_finds_out_by_light_which_screen_is_which_slm(tiny, tmp_path):
    config = tiny().config
    save_bench_config(config.replace(slm0=config.slm2, slm2=config.slm0), tmp_path / "old.toml")
    done = labctl(tmp_path, "init", "--like", "old.toml", "--json")
    assert done.returncode == 0, done.stderr
    assert [json.loads(done.stdout)[f"slm{index}"] for index in range(4)] == list(SOCKETS)
    assert load_bench_config(tmp_path / "bench.toml") == config


def test_init_takes_the_order_by_hand(with_screens, tmp_path):
    save_bench_config(changed(with_screens.config, "slm1", settle_s=0.5), tmp_path / "old.toml")
    by_hand = [word for socket in SOCKETS[::-1] for word in ("--screen", socket)]
    short = labctl(tmp_path, "init", "--like", "old.toml", *by_hand[:6])
    assert short.returncode == 1 and "once for each of" in short.stderr
    assert labctl(tmp_path, "init", "--like", "old.toml", *by_hand).returncode == 0
    written = load_bench_config(tmp_path / "bench.toml")
    assert written.slm0 == with_screens.config.slm3 and written.slm1.options["settle_s"] == 0.5


def test_doctor_prints_the_remedy_and_fails(emulated, tmp_path):
    save_bench_config(emulated.config, tmp_path / "bench.toml")
    emulated.camera.faults.inject("held_by_thorcam")
    done = labctl(tmp_path, "doctor", "--bench", "bench.toml")
    assert done.returncode == 1 and "Traceback" not in done.stderr
    assert "Close ThorCam" in done.stdout and "this emulated bench: 1" in done.stdout


@posix_only
def test_emulate_serves_other_processes_until_ctrl_c(tmp_path):
    save_bench_config(simulated_config(geometry=SMALL), tmp_path / "small.toml")
    options = ["--out", "bench.toml", "--slm", "holoeye-sdk", "--like", "small.toml"]
    command = [*LABCTL, "emulate", *options]
    with subprocess.Popen(command, cwd=tmp_path) as emulators:
        try:
            assert eventually((tmp_path / "bench.toml").exists)
            done = labctl(tmp_path, "doctor", "--bench", "bench.toml", "--no-optical", "--json")
        finally:
            emulators.send_signal(signal.SIGINT)
    report = json.loads(done.stdout)
    assert (done.returncode, report["nature"], report["faults"]) == (0, "emulated", 0)
    assert emulators.returncode == 130 and not (tmp_path / "bench.toml").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="the emulated screens need Linux")
def test_the_screens_do_not_outlive_killed_emulators(tmp_path):
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([*LABCTL, "emulate"], cwd=tmp_path, env=environment) as emulators:
        try:
            assert eventually((tmp_path / "emulated.toml").exists)
            children = Path(f"/proc/{emulators.pid}/task/{emulators.pid}/children").read_text()
        finally:
            emulators.kill()
    assert eventually(lambda: not is_running(int(children)))


@posix_only
@pytest.mark.parametrize("presses", [1, 2])
def test_ctrl_c_closes_the_shutter_and_releases_everything(tiny, tmp_path, presses):
    emulated = tiny()
    save_bench_config(emulated.config.replace(mounts={}), tmp_path / "bench.toml")
    scene, expose, lit = emulated.scene, emulated.scene.expose, []
    command = [*LABCTL, "doctor", "--bench", "bench.toml"]

    def interrupt_during_a_lit_frame(exposure_s):
        lit.append(not scene.world.shutter_blocking)
        if lit[-1] and sum(lit) == 3:
            for _ in range(presses):
                os.killpg(doctor.pid, signal.SIGINT)  # As a terminal does it.
                scene.pause(3)
        return expose(exposure_s)

    scene.expose = interrupt_during_a_lit_frame
    with subprocess.Popen(command, cwd=tmp_path, start_new_session=True) as doctor:
        assert doctor.wait() == 130
    assert eventually(lambda: is_safe_and_released(emulated))
    with pytest.raises(subprocess.CalledProcessError):  # It fails if it finds nothing.
        emulated.screens.run("xdotool", "search", "--name", "labctl SLM")


def test_an_error_closes_the_shutter_and_releases_everything(emulated, tmp_path):
    def routine(bench, params, run):
        bench.arrange(RestoreBeamPath())
        assert not emulated.scene.world.shutter_blocking
        emulated.holoeye.faults.inject("unplugged")
        bench.show({1: 255})

    with pytest.raises(DeviceError, match="slm1"), open_bench(emulated.config) as bench:
        Runner(tmp_path).run(routine, bench, None)
    assert eventually(lambda: is_safe_and_released(emulated))


def test_a_bench_that_does_not_open_closes_a_shutter_left_open(emulated):
    emulated.camera.faults.inject("held_by_thorcam")
    emulated.meter.faults.inject("another_instrument")
    with device_of(emulated, "shutter") as shutter:
        shutter.set_blocking(False)
    with pytest.raises(DeviceError, match="2 devices did not open"):
        open_bench(emulated.config)
    assert eventually(lambda: is_safe_and_released(emulated))

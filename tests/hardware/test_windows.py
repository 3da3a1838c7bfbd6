"""What only Windows can show. `.ci/windows` runs these under Wine."""

import ctypes
import json
import os
import struct
import subprocess
import sys
import sysconfig
import time
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from PIL import ImageGrab

from drivers.screen.process import DisplayProcess
from labctl.bench import build_bench, save_bench_config, simulated_config
from labctl.core.geometry import Geometry
from labctl.runs import Runner
from labctl.workflows import Lab, ListDevices, run
from labctl.workflows.jobs.set_up import DevicesListed
from tests.hardware.rig import eventually
from tests.support import tiny_bench, tiny_config

if sys.platform != "win32":
    pytest.skip("these need Windows, or Wine", allow_module_level=True)

from labctl.core import windows_api

SYSTEM, DISPLAY, CONTINUOUS = 1, 2, 0x80000000
LAUNCHER = Path(sysconfig.get_path("scripts"), "labctl-window.exe")
ON_THE_DESKTOP = {key: value for key, value in os.environ.items() if key != "QT_QPA_PLATFORM"}
user32 = ctypes.WinDLL("user32")


def stays_awake():
    ask = windows_api._kernel32.SetThreadExecutionState
    ask(state := ask(CONTINUOUS))
    return state & ~CONTINUOUS


@pytest.fixture(scope="module")
def desktop():
    with closing(DisplayProcess("slm", None)) as display:
        return next(monitor for monitor in display.monitors() if monitor.primary)


def named_in_a_bench(desktop):
    geometry = Geometry(panel_shape=(desktop.height, desktop.width))
    table = {"driver": "screen", "screen": desktop.identity, "allow_primary": True}
    return simulated_config(geometry=geometry).replace(slm0=table)


def test_a_screens_identity_is_its_monitors_path_and_is_printed_in_quotes(desktop):
    assert desktop.identity.startswith("DISPLAY#") and "&" in desktop.identity
    assert f'"{desktop.identity}"' in str(desktop)


def test_a_frame_reaches_the_screen_byte_for_byte(desktop):
    levels = np.random.default_rng(0).integers(256, size=(desktop.height, desktop.width))
    with build_bench(named_in_a_bench(desktop)).slms[0] as slm:
        slm.show(levels.astype(np.uint8))
        assert np.array_equal(ImageGrab.grab(), np.dstack([levels] * 3))


def test_the_window_knows_a_screen_by_the_name_in_the_bench_file(desktop, tmp_path):
    save_bench_config(named_in_a_bench(desktop), tmp_path / "bench.toml")
    script = (
        "import json, labctl.bench, gui.screens, PySide6.QtGui as qt\n"
        "application = qt.QGuiApplication([])\n"
        "benches = labctl.bench.load_bench_config('bench.toml'), None\n"
        "screen = application.primaryScreen()\n"
        "print(json.dumps([gui.screens.is_slm_screen(screen, bench) for bench in benches]))"
    )
    said = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, env=ON_THE_DESKTOP)
    assert json.loads(said) == [True, False]


@pytest.mark.parametrize(("active", "found"), [("010", ["B"]), ("101", ["A", "C"]), ("000", [])])
def test_a_disabled_monitor_lends_no_identity(monkeypatch, active, found):
    """Wine has one monitor on an adapter, so Windows' list of them is mocked."""

    def list_monitors(adapter, index, device, flags):
        if index == len(active):
            return 0
        device._obj.flags = 2 | int(active[index])  # Attached, and perhaps active.
        device._obj.interface = f"\\\\?\\{'ABC'[index]}#{{e6f07b5f}}"
        return 1

    monkeypatch.setattr(windows_api._user32, "EnumDisplayDevicesW", list_monitors)
    assert windows_api.monitor_paths_at(1, 1) == found


def test_every_job_keeps_windows_awake_and_a_bench_keeps_the_screens_on(tmp_path, monkeypatch):
    def routine(bench, params, run):
        return stays_awake()

    def job(spec, lab):
        with tiny_bench() as bench:
            states.extend(lab.runner.run(routine, one, None) for one in (bench, None))
        states.append(stays_awake())
        return DevicesListed(found=[], problems=[])

    states = []
    monkeypatch.setattr(ListDevices, "run", job)
    run(ListDevices(), Lab(Runner(tmp_path)))
    assert states == [SYSTEM | DISPLAY, SYSTEM, SYSTEM]
    assert Runner(tmp_path).run(routine, None, None) == SYSTEM
    assert stays_awake() == 0


@contextmanager
def launched(folder, *arguments):
    """As from a shortcut, with no standard streams. Gives the process and a list of its windows."""
    no_streams = subprocess.STARTUPINFO(
        dwFlags=subprocess.STARTF_USESTDHANDLES, hStdInput=0, hStdOutput=0, hStdError=0
    )
    process = psutil.Popen(
        [LAUNCHER, *arguments], cwd=folder, env=ON_THE_DESKTOP, startupinfo=no_streams
    )

    def windows():
        time.sleep(0.5)  # Listing processes and windows is slow.
        family, found = {one.pid for one in [process, *process.children(recursive=True)]}, []
        handle, owner, kind = 0, ctypes.c_ulong(), ctypes.create_unicode_buffer(256)
        while handle := user32.FindWindowExW(None, ctypes.c_void_p(handle), None, None):
            user32.GetWindowThreadProcessId(ctypes.c_void_p(handle), ctypes.byref(owner))
            if owner.value in family and user32.IsWindowVisible(ctypes.c_void_p(handle)):
                user32.GetClassNameW(ctypes.c_void_p(handle), kind, len(kind))
                found.append(SimpleNamespace(handle=ctypes.c_void_p(handle), kind=kind.value))
        return found

    try:
        yield process, windows
    finally:
        if process.poll() is None:
            for one in [process, *process.children(recursive=True)]:
                one.kill()


def close(window):
    user32.PostMessageW(window.handle, 0x10, None, None)  # WM_CLOSE


def test_the_launcher_opens_the_window_and_no_console(tmp_path):
    program = LAUNCHER.read_bytes()
    (header,) = struct.unpack_from("<I", program, 0x3C)
    assert struct.unpack_from("<H", program, header + 92) == (2,)  # A console program has 3.
    if "WINEPREFIX" not in os.environ:
        pytest.skip("the window would change this user's own settings")
    save_bench_config(tiny_config(), tmp_path / "bench.toml")
    with launched(tmp_path, "--bench", "bench.toml", "--folder", "work") as (process, windows):
        assert eventually(windows, patience_s=300)
        (window,) = windows()
        assert window.kind.startswith("Qt")
        close(window)
        assert process.wait(120) == 0


def test_the_launcher_says_why_it_cannot_start(tmp_path):
    with launched(tmp_path, "--bench", "missing.toml") as (process, windows):
        assert eventually(windows)
        (box,) = windows()
        text = ctypes.create_unicode_buffer(1000)

        def explains():
            user32.GetDlgItemTextW(box.handle, 0xFFFF, text, len(text))
            return "missing.toml" in text.value

        assert eventually(explains)
        close(box)
        assert process.wait(60) == 1

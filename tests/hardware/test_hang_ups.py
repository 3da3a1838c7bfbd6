"""However a program is told to end, short of being killed, it closes the shutter."""

import os
import select
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from labctl.bench import save_bench_config
from labctl.core.hang_ups import hang_ups_as_ctrl_c
from labctl.runs import Record
from tests.hardware import hang_up
from tests.hardware.rig import changed, eventually

ON_WINDOWS = sys.platform == "win32"
HANG_UP = signal.SIGBREAK if ON_WINDOWS else signal.SIGHUP
if ON_WINDOWS:
    CASES = [("command", "closed console"), ("script", "closed console"), ("script", "Ctrl-Break")]
else:
    CASES = [("command", "closed terminal"), ("script", "closed terminal"), ("script", "SIGTERM")]
    CASES += [("command", "Ctrl-Z"), ("script", "Ctrl-backslash")]
KEYS = {"Ctrl-Z": b"\x1a", "Ctrl-backslash": b"\x1c"}


@pytest.mark.emulated
@pytest.mark.parametrize(("job", "way"), CASES)
def test_the_shutter_closes_even_in_the_middle_of_a_long_wait(emulated, tmp_path, job, way):
    config = changed(emulated.config, "camera", timeout_s=600).replace(meter=None, mounts={})
    save_bench_config(config, tmp_path / "bench.toml")
    world, trigger = emulated.scene.world, emulated.camera.trigger

    def give_no_lit_frame():
        return trigger() if world.shutter_blocking else (tmp_path / "lit").touch()

    emulated.camera.trigger = give_no_lit_frame
    with ExitStack() as stack:
        terminal, its_end = (None, None) if ON_WINDOWS else os.openpty()
        command = [sys.executable, "-P", Path(hang_up.__file__), job, way]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), its_end)
        program = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, **streams))
        stack.callback(program.kill)

        def is_lit():
            if not ON_WINDOWS and select.select([terminal], [], [], 0)[0]:
                print(os.read(terminal, 4096).decode(errors="replace"), end="")
            return (tmp_path / "lit").exists() or program.poll() is not None

        assert eventually(is_lit, patience_s=300) and (tmp_path / "lit").exists()
        if not ON_WINDOWS:
            stack.callback(os.close, its_end)
            if way == "SIGTERM":
                stack.callback(os.close, terminal)
                program.terminate()
            elif way in KEYS:
                stack.callback(os.close, terminal)
                os.write(terminal, KEYS[way])
            else:
                os.close(terminal)
        assert program.wait(60)
    assert world.shutter_blocking and eventually(lambda: emulated.camera.holder is None)
    if job == "command":
        assert [Record(path).status for path in tmp_path.glob("runs/**/*.h5")] == ["cancelled"]


@pytest.fixture
def handled_by():
    before = signal.getsignal(HANG_UP)
    yield lambda handler: signal.signal(HANG_UP, handler)
    signal.signal(HANG_UP, before)


def test_a_second_hang_up_does_not_cut_the_clean_up_short(handled_by):
    handled_by(signal.SIG_DFL)
    heard = []
    with hang_ups_as_ctrl_c(lambda: heard.append(True)):
        with pytest.raises(KeyboardInterrupt):
            signal.raise_signal(HANG_UP)
        signal.raise_signal(HANG_UP)
    assert heard == [True] and signal.getsignal(HANG_UP) == signal.SIG_DFL


@pytest.mark.parametrize("handler", [signal.SIG_IGN, lambda *_: None], ids=["nohup", "its own"])
def test_a_programs_own_choice_is_left_alone(handled_by, handler):
    handled_by(handler)
    with hang_ups_as_ctrl_c():
        assert signal.getsignal(HANG_UP) == handler
    assert signal.getsignal(HANG_UP) == handler

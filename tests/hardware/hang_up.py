"""Runs a job with the beam on, in a terminal or console that its test then closes.

python hang_up.py command|script WAY
"""

import ctypes
import os
import signal
import sys
import threading
import time

# Windows' numbers for the console's events.
EVENTS = {"Ctrl-Break": 1, "closed console": 2}


def be_windows(event):
    """Wine has no console to close. So call the handlers as Windows does, and end as it does."""
    while not os.path.exists("lit"):  # noqa: PTH110
        time.sleep(0.02)
    if event == EVENTS["closed console"]:
        threading.Timer(5, os._exit, [1]).start()
    ctypes.WinDLL("kernelbase").CtrlRoutine(event)
    if event == EVENTS["closed console"]:
        os._exit(130)


def script():
    from labctl import open_bench

    with open_bench("bench.toml") as bench:
        bench.shutter.set_blocking(False)
        bench.camera.grab()


def command():
    from labctl.cli import main

    sys.argv[1:] = ["doctor", "--bench", "bench.toml"]
    main()


if __name__ == "__main__":
    job, way = sys.argv[1:]
    if sys.platform == "win32":
        threading.Thread(target=be_windows, args=[EVENTS[way]], daemon=True).start()
    else:
        # The tests may be running under nohup, or in the background.
        for kind in (signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP):
            signal.signal(kind, signal.SIG_DFL)
        os.login_tty(0)
    {"script": script, "command": command}[job]()

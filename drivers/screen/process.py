"""Starting a display process, and talking to it without ever hanging on it."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from drivers.screen.monitors import Monitor
from labctl.devices import DeviceError

# Listing the screens includes loading Qt, and placing a window waits for the desktop.
_PATIENT_S = 30.0
# With any of these, Qt would resample frames or draw them nowhere.
_HARMFUL_VARIABLES = (
    "QT_AUTO_SCREEN_SCALE_FACTOR",
    "QT_FONT_DPI",
    "QT_QPA_PLATFORM",
    "QT_SCALE_FACTOR",
    "QT_SCREEN_SCALE_FACTORS",
    "QT_USE_PHYSICAL_DPI",
)


class DisplayLost(DeviceError):
    """The display process has ended, or was stuck and has been ended."""


class DisplayProcess:
    def __init__(self, device: str, x_display: str | None) -> None:
        self._device = device
        environment = {k: v for k, v in os.environ.items() if k not in _HARMFUL_VARIABLES}
        environment["QT_ENABLE_HIGHDPI_SCALING"] = "0"
        if sys.platform == "linux":  # Wayland does not let a window choose its screen.
            environment["QT_QPA_PLATFORM"] = "xcb"
        if x_display is not None:
            environment["DISPLAY"] = x_display
        self._complaints = tempfile.TemporaryFile()  # noqa: SIM115 - closed with the process
        self._process = subprocess.Popen(
            # -P: a `drivers` folder in the user's working directory must not shadow ours.
            [sys.executable, "-P", "-m", "drivers.screen.window"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._complaints,
            env=environment,
            # Out of reach of the terminal's Ctrl-C, which is the parent's to handle.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        # Pipes have no time-out on Windows, so a thread waits on them. It also finishes an
        # exchange that Ctrl-C cut short, and so no reply can answer the wrong request.
        self._courier = ThreadPoolExecutor(1, thread_name_prefix=f"{device}-display")

    @property
    def pid(self) -> int:
        return self._process.pid

    def monitors(self) -> list[Monitor]:
        return [Monitor(**values) for values in self.ask("list")]

    def ask(
        self, command: str, timeout_s: float = _PATIENT_S, screen: str = "", levels: bytes = b""
    ) -> Any:
        header = json.dumps({"command": command, "screen": screen, "size": len(levels)})
        exchange = self._courier.submit(self._exchange, f"{header}\n".encode(), levels)
        try:
            return json.loads(exchange.result(timeout_s))
        except (OSError, ValueError) as error:  # A time-out, a broken pipe or no reply.
            self._process.kill()
            self._process.wait()
            self._complaints.seek(0)
            said = self._complaints.readline(200).decode(errors="replace").strip()
            raise DisplayLost(
                self._device,
                "the display process stopped answering" + (f" ({said})" if said else ""),
                "Run labctl in a desktop session, on Linux under X11 with libxcb-cursor0.",
            ) from error

    def close(self) -> None:
        assert self._process.stdin is not None and self._process.stdout is not None
        # The end of its input tells the process to go.
        self._courier.submit(self._process.stdin.close)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2)
        self._process.kill()
        self._process.wait()
        self._courier.shutdown()
        self._process.stdout.close()
        self._complaints.close()

    def _exchange(self, header: bytes, levels: bytes) -> bytes:
        assert self._process.stdin is not None and self._process.stdout is not None
        self._process.stdin.write(header)
        self._process.stdin.write(levels)
        self._process.stdin.flush()
        return self._process.stdout.readline()

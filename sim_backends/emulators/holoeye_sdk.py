"""Stand-ins for the Python modules of HOLOEYE's SLM Display SDK, versions 3 and 4.

Like the real ones they find their library by an environment variable, and return error codes.
"""

import os
import time
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim_backends.emulators.holoeye import PRESELECTS
from sim_backends.emulators.link import Link, Refused

LIBRARY = "holoeye_slmdisplaysdk.link"

HEDSERR_NoError = 0
HEDSDHST_Rendering, HEDSDHST_Visible, HEDSDHST_VisibleDurationFinished = 9, 11, 12

# Indexed by error code. A refusal gets its code when it first occurs.
_messages = ["No error"]


def _code(message: str) -> int:
    if message not in _messages:
        _messages.append(message)
    return _messages.index(message)


def _call(link: Link | None, method: str, *arguments: object) -> tuple[int, Any]:
    if link is None:
        return _code("The SDK is not initialised"), None
    try:
        return HEDSERR_NoError, link.call(method, *arguments)
    except Refused as refusal:
        return _code(str(refusal)), None
    except OSError:
        return _code("The SLM window was closed"), None


# Version 4


class SDK:
    link: Link | None = None

    @staticmethod
    def Init(major: int, minor: int) -> int:
        SDK.Close()  # Starting again takes every open window down.
        SDK.link = Link(Path(os.environ[f"HEDS_{major}_{minor}_PYTHON"], LIBRARY))
        return HEDSERR_NoError

    @staticmethod
    def Close() -> None:
        if SDK.link is not None:
            _call(SDK.link, "close")
            SDK.link.close()
            SDK.link = None

    @staticmethod
    def ErrorString(code: int) -> str:
        return _messages[code]


class SLMDataHandle:
    def __init__(self, link: Link | None, number: int) -> None:
        self._link, self._number = link, number

    def show(self) -> int:
        return _call(self._link, "show", self._number)[0]

    def getState(self) -> tuple[int, int]:
        code, visible = _call(self._link, "is_visible", self._number)
        # Plain `Visible` lasts for one frame period, which a poll can easily miss.
        return code, HEDSDHST_VisibleDurationFinished if visible else HEDSDHST_Rendering

    def release(self) -> int:
        return _call(self._link, "release", self._number)[0]


class SLM:
    def __init__(self, link: Link | None, preselect: str) -> None:
        self._link = link
        self._code, opened = _call(link, "open", preselect)
        self._panel: int | None = opened[0] if opened else None
        self._shape: tuple[int, int] = opened[1] if opened else (0, 0)

    @staticmethod
    def Init(preselect: str = "", openPreview: bool = True) -> "SLM":
        assert preselect and not openPreview, "A dialog or a preview window would open"
        slm = SLM(SDK.link, preselect)
        assert slm.errorCode() == HEDSERR_NoError, SDK.ErrorString(slm.errorCode())
        return slm

    def errorCode(self) -> int:
        return self._code

    def height_px(self) -> int:
        return self._shape[0]

    def width_px(self) -> int:
        return self._shape[1]

    def loadImageData(self, data: NDArray[np.uint8]) -> tuple[int, SLMDataHandle]:
        code, number = _call(self._link, "load", self._panel, data)
        return code, SLMDataHandle(self._link, number)

    def window(self) -> SimpleNamespace:
        return SimpleNamespace(close=lambda: _call(self._link, "close_window", self._panel)[0])


# Version 3


class ErrorCode(IntEnum):
    NoError = 0


class State(IntEnum):
    Visible = 11


class Datahandle:
    def __init__(self, handle: SLMDataHandle) -> None:
        self.inner = handle

    def __del__(self) -> None:
        self.inner.release()


class SLMInstance:
    """It has no way to choose a panel, and always gets the first."""

    def requiresVersion(self, version: int) -> bool:
        return version <= 3

    def open(self) -> int:
        self._link = Link(Path(os.environ["HEDS_3_PYTHON_MODULES"], LIBRARY))
        self._slm = SLM(self._link, PRESELECTS[0])
        self.height_px, self.width_px = self._slm.height_px(), self._slm.width_px()
        return self._slm.errorCode()

    def loadData(self, data: NDArray[np.uint8]) -> tuple[int, Datahandle]:
        code, handle = self._slm.loadImageData(data)
        return code, Datahandle(handle)

    def showDatahandle(self, handle: Datahandle) -> int:
        return handle.inner.show()

    def datahandleWaitFor(self, handle: Datahandle, state: State, timeOutInMs: int = 4000) -> int:
        deadline_s = time.monotonic() + timeOutInMs / 1e3
        while handle.inner.getState()[1] < state:
            if time.monotonic() > deadline_s:
                return _code("Waiting for the handle timed out")
            time.sleep(0.002)
        return ErrorCode.NoError

    def errorString(self, code: int) -> str:
        return _messages[code]

    def close(self) -> None:
        self._slm.window().close()
        self._link.close()

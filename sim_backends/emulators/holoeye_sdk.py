"""Stand-ins for the Python modules of HOLOEYE's SLM Display SDK, versions 3 and 4.

Like the real ones they find their library by an environment variable, and return error codes.
"""

import os
import time
from enum import IntEnum
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar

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


class _LibraryApi:
    """The layer under the classes below. A frame's state is copied here only when asked for."""

    def heds_datahandle_read_internal_data(self, handle_id: SimpleNamespace) -> int:
        code, visible = _call(handle_id.link, "is_visible", handle_id.number)
        # Plain `Visible` lasts for one frame period, which a poll can easily miss.
        handle_id.state = HEDSDHST_VisibleDurationFinished if visible else HEDSDHST_Rendering
        return code


class SDK:
    link: Link | None = None
    libapi = _LibraryApi()
    installed = (4, 0)

    @staticmethod
    def Major() -> int:
        return SDK.installed[0]

    @staticmethod
    def Minor() -> int:
        return SDK.installed[1]

    @staticmethod
    def Init(major: int, minor: int) -> int:
        assert (major, minor) == SDK.installed, "The API version does not match"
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
        self._id = SimpleNamespace(link=link, number=number, state=HEDSDHST_Rendering)

    def id(self) -> SimpleNamespace:
        return self._id

    def show(self) -> int:
        return _call(self._id.link, "show", self._id.number)[0]

    def getState(self) -> tuple[int, int]:
        return HEDSERR_NoError, self._id.state

    def release(self) -> int:
        return _call(self._id.link, "release", self._id.number)[0]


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
    """It has no way to choose a panel, and always gets the first.

    The window is the library's, so any instance closes it, even by being collected.
    """

    _window: ClassVar[list[Link]] = []

    def requiresVersion(self, version: int) -> bool:
        return version <= 3

    def open(self) -> int:
        self._window.append(link := Link(Path(os.environ["HEDS_3_PYTHON_MODULES"], LIBRARY)))
        self._slm = SLM(link, PRESELECTS[0])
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
            SDK.libapi.heds_datahandle_read_internal_data(handle.inner.id())
            if time.monotonic() > deadline_s:
                return _code("Waiting for the handle timed out")
            time.sleep(0.002)
        return ErrorCode.NoError

    def errorString(self, code: int) -> bytes:
        return _messages[code].encode()

    def close(self) -> None:
        while self._window:
            _call(link := self._window.pop(), "close")
            link.close()

    def __del__(self) -> None:
        self.close()

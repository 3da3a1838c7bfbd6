"""A stand-in for `thorlabs_tsi_sdk.tl_camera`.

Where the real module finds a DLL on PATH, this finds the link file of an emulated camera.
"""

import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from sim_backends.emulators.link import Link, Refused

LIBRARY = "thorlabs_tsi_camera_sdk.link"


class TLCameraError(Exception):
    pass


class Range(NamedTuple):
    min: int
    max: int


def _call(link: Link, method: str, *arguments: object) -> Any:
    try:
        return link.call(method, *arguments)
    except Refused as refusal:
        raise TLCameraError(str(refusal)) from None


class TLCamera:
    _link: Link
    _lent: list[Any]

    def __init__(self, link: Link) -> None:
        vars(self).update(_link=link, _lent=[])

    def __getattr__(self, name: str) -> Any:
        value = _call(self._link, "use", "get", name)
        return Range(*value) if "_range" in name else value

    def __setattr__(self, name: str, value: Any) -> None:
        _call(self._link, "use", "set", name, value)

    def convert_decibels_to_gain(self, gain_db: float) -> int:
        return round(gain_db * 10)

    def arm(self, frames_to_buffer: int) -> None:
        self._take_buffer_back()
        _call(self._link, "use", "arm", frames_to_buffer)

    def disarm(self) -> None:
        self._take_buffer_back()
        _call(self._link, "use", "disarm")

    def issue_software_trigger(self) -> None:
        _call(self._link, "use", "trigger")

    def get_pending_frame_or_null(self) -> SimpleNamespace | None:
        self._take_buffer_back()
        if (counts := _call(self._link, "use", "poll")) is None:
            return None
        self._lent.append(np.require(counts, requirements="W"))
        return SimpleNamespace(image_buffer=self._lent[0])

    def dispose(self) -> None:
        self._take_buffer_back()
        _call(self._link, "close")

    def _take_buffer_back(self) -> None:
        """Whoever kept the last frame without copying it now holds rubbish."""
        if self._lent:
            self._lent.pop().fill(0xDEAD)


class TLCameraSDK:
    _is_open: ClassVar[bool] = False

    def __init__(self) -> None:
        if TLCameraSDK._is_open:
            raise TLCameraError("TLCameraSDK is already in use.")
        candidates = (Path(folder, LIBRARY) for folder in os.get_exec_path())
        library = next((path for path in candidates if path.is_file()), None)
        if library is None:
            raise TLCameraError("Could not find module 'thorlabs_tsi_camera_sdk.dll'")
        self._link = Link(library)
        TLCameraSDK._is_open = True

    def discover_available_cameras(self) -> list[str]:
        return _call(self._link, "discover")

    def open_camera(self, serial: str) -> TLCamera:
        _call(self._link, "open", serial)
        return TLCamera(self._link)

    def dispose(self) -> None:
        TLCameraSDK._is_open = False
        self._link.close()

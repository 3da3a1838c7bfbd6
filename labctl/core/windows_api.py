"""The calls of Windows itself that neither Python nor Qt makes for us. Import it only there."""

import ctypes
import itertools
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from ctypes import wintypes

from labctl.core.colour_management import managed_monitor_paths

assert sys.platform == "win32"

_DEVICE_INTERFACE_NAME, _DEVICE_ACTIVE = 1, 1
_CONTINUOUS, _DISPLAY_REQUIRED, _SYSTEM_REQUIRED = 0x80000000, 2, 1
_ERROR_ICON = 0x10
_ConsoleHandler = ctypes.WINFUNCTYPE(wintypes.BOOL, wintypes.DWORD)

_kernel32, _user32 = ctypes.WinDLL("kernel32"), ctypes.WinDLL("user32")
_kernel32.SetThreadExecutionState.argtypes = (wintypes.DWORD,)
_kernel32.SetThreadExecutionState.restype = wintypes.DWORD
_user32.MonitorFromPoint.argtypes = (wintypes.POINT, wintypes.DWORD)
_user32.MonitorFromPoint.restype = wintypes.HMONITOR


class _MonitorInfo(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("monitor", wintypes.RECT),
        ("work", wintypes.RECT),
        ("flags", wintypes.DWORD),
        ("device", wintypes.WCHAR * 32),
    )


class _DisplayDevice(ctypes.Structure):
    _fields_ = (
        ("size", wintypes.DWORD),
        ("name", wintypes.WCHAR * 32),
        ("description", wintypes.WCHAR * 128),
        ("flags", wintypes.DWORD),
        ("interface", wintypes.WCHAR * 128),
        ("key", wintypes.WCHAR * 128),
    )


def monitor_paths_at(x: int, y: int) -> list[str]:
    """The interface path of each monitor that shows this point of the desktop."""
    handle = wintypes.HMONITOR(_user32.MonitorFromPoint(wintypes.POINT(x, y), 0))
    info = _MonitorInfo(size=ctypes.sizeof(_MonitorInfo))
    if not _user32.GetMonitorInfoW(handle, ctypes.byref(info)):
        return []
    paths = []
    for index in itertools.count():
        device = _DisplayDevice(size=ctypes.sizeof(_DisplayDevice))
        found = _user32.EnumDisplayDevicesW(
            info.device, index, ctypes.byref(device), _DEVICE_INTERFACE_NAME
        )
        if not found:
            break
        # An adapter also lists monitors that are plugged in but disabled.
        if device.flags & _DEVICE_ACTIVE and device.interface:
            paths.append(_shortened(device.interface))
    return paths


def colour_managed_paths() -> list[str]:
    """The interface path of each monitor that has HDR or automatic colour management on."""
    return [_shortened(path) for path in managed_monitor_paths(_user32)]


def _shortened(interface: str) -> str:
    """The prefix and the class GUID are the same for every monitor."""
    return interface.removeprefix("\\\\?\\").partition("#{")[0]


@contextmanager
def awake(screens: bool) -> Iterator[None]:
    """The request belongs to the calling thread, and is added to any that it has made already."""
    wanted = _CONTINUOUS | _SYSTEM_REQUIRED | _DISPLAY_REQUIRED * screens
    before = _kernel32.SetThreadExecutionState(wanted)
    before = before if before & _CONTINUOUS else _CONTINUOUS  # Only such a request still stands.
    _kernel32.SetThreadExecutionState(wanted | before)
    try:
        yield
    finally:
        _kernel32.SetThreadExecutionState(before)


@contextmanager
def console_handler(handle: Callable[[int], bool]) -> Iterator[None]:
    """Windows calls `handle` on a new thread with each event. True means that it is dealt with."""
    handler = _ConsoleHandler(handle)
    _kernel32.SetConsoleCtrlHandler(handler, True)
    try:
        yield
    finally:
        _kernel32.SetConsoleCtrlHandler(handler, False)


def show_error(text: str) -> None:
    """A message box, which works even when Qt does not."""
    _user32.MessageBoxW(None, text, "labctl", _ERROR_ICON)

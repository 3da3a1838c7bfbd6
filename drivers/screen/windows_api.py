"""The two things that Qt cannot do on Windows."""

import ctypes
import sys
from ctypes import wintypes

assert sys.platform == "win32"

_DEVICE_INTERFACE_NAME = 1
_CONTINUOUS, _DISPLAY_REQUIRED, _SYSTEM_REQUIRED = 0x80000000, 2, 1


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


def interface_path_at(x: int, y: int) -> str:
    """The path of the monitor at a point of the desktop, which names its socket; or ''."""
    user32 = ctypes.WinDLL("user32")
    user32.MonitorFromPoint.argtypes = (wintypes.POINT, wintypes.DWORD)
    user32.MonitorFromPoint.restype = wintypes.HMONITOR
    handle = wintypes.HMONITOR(user32.MonitorFromPoint(wintypes.POINT(x, y), 0))
    info = _MonitorInfo(size=ctypes.sizeof(_MonitorInfo))
    device = _DisplayDevice(size=ctypes.sizeof(_DisplayDevice))
    if user32.GetMonitorInfoW(handle, ctypes.byref(info)):
        user32.EnumDisplayDevicesW(info.device, 0, ctypes.byref(device), _DEVICE_INTERFACE_NAME)
    # The prefix and the class GUID are the same for every monitor.
    return device.interface.removeprefix("\\\\?\\").partition("#{")[0]


def keep_screens_awake() -> None:
    """Lasts until the process ends."""
    flags = wintypes.DWORD(_CONTINUOUS | _DISPLAY_REQUIRED | _SYSTEM_REQUIRED)
    ctypes.WinDLL("kernel32").SetThreadExecutionState(flags)

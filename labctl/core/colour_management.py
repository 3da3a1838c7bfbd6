"""Which monitors Windows drives with HDR or automatic colour management.

Both pass every frame through a colour transform, and so change an SLM's grey levels.
"""

import ctypes
from ctypes import byref, c_uint16, c_uint32
from typing import Any

_ONLY_ACTIVE_PATHS, _TARGET_NAME, _ADVANCED_COLOUR = 2, 2, 9
_IS_ENABLED = 0b10
_MODE_BYTES = 64
# An adapter's identifier takes two words, and that of its output one.
_Output = c_uint32 * 3


class _Path(ctypes.Structure):
    _fields_ = (("source", c_uint32 * 5), ("target", _Output), ("rest", c_uint32 * 10))


_QUESTION = (("kind", c_uint32), ("size", c_uint32), ("target", _Output))


class _Name(ctypes.Structure):
    _fields_ = (
        *_QUESTION,
        ("kinds", c_uint32 * 4),
        ("model", c_uint16 * 64),
        ("path", c_uint16 * 128),
    )


class _Colour(ctypes.Structure):
    _fields_ = (*_QUESTION, ("flags", c_uint32), ("encoding", c_uint32), ("bits", c_uint32))


def managed_monitor_paths(user32: Any) -> list[str]:
    """Their interface paths. Windows 10 before 2017 knows neither feature, and gives none."""
    paths, modes = c_uint32(), c_uint32()
    if user32.GetDisplayConfigBufferSizes(_ONLY_ACTIVE_PATHS, byref(paths), byref(modes)):
        return []
    found, unused = (_Path * paths.value)(), ctypes.create_string_buffer(_MODE_BYTES * modes.value)
    if user32.QueryDisplayConfig(
        _ONLY_ACTIVE_PATHS, byref(paths), found, byref(modes), unused, None
    ):
        return []
    managed = []
    for path in found[: paths.value]:
        name = _Name(_TARGET_NAME, ctypes.sizeof(_Name), path.target)
        colour = _Colour(_ADVANCED_COLOUR, ctypes.sizeof(_Colour), path.target)
        errors = [user32.DisplayConfigGetDeviceInfo(byref(one)) for one in (name, colour)]
        if not any(errors) and colour.flags & _IS_ENABLED:
            managed.append(bytes(name.path).decode("utf-16-le").partition("\0")[0])
    return managed

"""Where slmsuite's classes for single makers need more care than its base classes promise.

Each function is given the library's open device, which may be of a user's subclass.
"""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from labctl.devices import DeviceError

_USE_THE_SCREEN = 'driver = "screen"'

# The classes that a bench file cannot use as they are, and why.
REFUSED = {
    "slmsuite.hardware.slms.holoeye.Holoeye": (
        "slmsuite hands HOLOEYE's SDK phases, which it may change, and not grey levels. "
        f'Use {_USE_THE_SCREEN} or "holoeye-sdk".'
    ),
    "slmsuite.hardware.cameras.pylablib.PyLabLib": (
        "this class needs an open pylablib camera, which `arguments` cannot hold. As `device`, "
        "name a subclass of your own that opens the camera and passes it on with its `bitdepth`."
    ),
    "slmsuite.hardware.cameras.instrumental.Instrumental": (
        "this class needs an open camera, which `arguments` cannot hold, and takes every camera "
        'to have 8 bits. Use driver = "instrumental".'
    ),
}


def addresses_of(device: Any) -> set[str]:
    """What the maker's library really opened, which `arguments` does not always decide."""
    if _is_a(device, "Hamamatsu"):  # It opens the first controller, whichever is asked for.
        return {f"Hamamatsu's controller {device.board_id}"}
    if _is_a(device, "Santec"):
        return {
            f"Santec's controller {device.slm_number}",
            f"Santec's display {device.display_number}",
        }
    if _is_meadowlark_on_hdmi(device) and device._slm_lib_trace[device.sdk_mode][1] == 2:
        return {"Meadowlark's one HDMI window"}  # This SDK's write takes no panel's number.
    if _is_a(device, "Meadowlark"):
        return {f"Meadowlark's {device.sdk_mode.name} panel {device.slm_number}"}
    return set()


def check_panel(name: str, device: Any) -> None:
    """Refuse a panel that would show other grey levels than it is sent."""
    if _is_meadowlark_on_hdmi(device) and device.bitdepth > 8:
        raise DeviceError(
            name,
            f"its SDK wants {device.bitdepth} bits packed into colours, which slmsuite does not do",
            f"The panel is a monitor, so use {_USE_THE_SCREEN}.",
        )


@contextmanager
def failed_writes_raising(device: Any) -> Iterator[None]:
    """For these makers, slmsuite goes on when their library says that a write has failed."""
    if _is_a(device, "Santec"):
        library = sys.modules["slmsuite.hardware.slms.santec"].slm_funcs
        with _checking(library, "SLM_Disp_Data", device._parse_status):
            yield
    elif _is_meadowlark_on_hdmi(device):
        with _checking(device._slm_lib[device.sdk_mode], "Write_image", _require_true):
            yield
    else:
        yield


def bit_depth_of(name: str, device: Any) -> int:
    """For two makers, slmsuite states the bits that a pixel is sent in: 16 for Mono12."""
    if _is_a(device, "Basler"):
        pixel_format = str(device.cam.PixelFormat.GetValue())
    elif _is_a(device, "AlliedVision"):
        pixel_format = str(device.cam.PixelFormat.get())
    else:
        return int(device.bitdepth)
    if not (mono := re.match(r"Mono(\d+)", pixel_format)):
        remedy = "Use a monochrome camera, and choose a Mono format in the maker's program."
        raise DeviceError(name, f"its pixel format is {pixel_format}", remedy)
    return int(mono[1])


def _is_a(device: Any, maker: str) -> bool:
    """By name, since importing a maker's module loads that maker's library."""
    kinds = type(device).__mro__
    return any(one.__name__ == maker and one.__module__.startswith("slmsuite.") for one in kinds)


def _is_meadowlark_on_hdmi(device: Any) -> bool:
    return _is_a(device, "Meadowlark") and not device.sdk_mode.is_pcie


def _require_true(result: int) -> None:
    if result == 0:
        raise RuntimeError("Meadowlark's SDK did not take the frame")


@contextmanager
def _checking(library: Any, name: str, check: Callable[[int], object]) -> Iterator[None]:
    """Meanwhile, `check` sees each result of that function before slmsuite does."""
    original = getattr(library, name)

    def checked(*arguments: Any) -> int:
        check(result := original(*arguments))
        return result

    setattr(library, name, checked)
    try:
        yield
    finally:
        setattr(library, name, original)

"""The `thorlabs` driver: a Zelux CS165MU, or another monochrome camera of `thorlabs_tsi_sdk`."""

import logging
import math
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveInt

from drivers.vendor import import_sdk, translated
from labctl.core.geometry import Geometry
from labctl.core.settings import Settings
from labctl.devices import (
    Attached,
    Backend,
    BackendContext,
    Camera,
    CameraSpec,
    DeviceBusy,
    DeviceError,
    DeviceNotFound,
    DeviceTimeout,
    SdkMissing,
)

# Under Program Files\Thorlabs: those of ThorCam, of its successor, and of ThorCam's toolkit.
_DLL_FOLDERS = (
    "Scientific Imaging/ThorCam",
    "ThorImageCAM/Bin",
    "Scientific Imaging/ThorImageCAM/Bin",
    "Scientific Imaging/Scientific Camera Support/Scientific Camera Interfaces/SDK/"
    "Native Toolkit/dlls/Native_64_lib",
)
_SOFTWARE_TRIGGERED = 0
# The values of `camera_sensor_type` whose neighbouring pixels lie behind different filters.
_MOSAICS = {1: "colour", 2: "polarisation"}
# Thorlabs asks for this long between a trigger and a change of exposure.
_EXPOSURE_GUARD_S = 0.3
_ATTEMPTS = 3
_REPLUG = "Plug the camera straight into a USB 3 port, close ThorCam and connect again."

_log = logging.getLogger(__name__)


class _Options(Settings):
    serial: str = Field(default="", coerce_numbers_to_str=True)
    gain_db: float = Field(default=0, ge=0, le=48)
    black_level: NonNegativeInt | None = None
    # Top, left, height and width.
    region_px: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    # How long a frame may take beyond its exposure.
    timeout_s: float = Field(default=2, gt=0, le=600)
    allow_mosaic: bool = False
    dll_folder: Path | None = None
    python_folder: Path | None = None


@contextmanager
def _loaded_sdk(device: str, options: _Options) -> Iterator[Any]:
    module = import_sdk(
        device,
        "thorlabs_tsi_sdk.tl_camera",
        "Install ThorCam, then pip install thorlabs_tsi_camera_python_sdk_package.zip from its "
        "Scientific Camera Interfaces.zip.",
        [options.python_folder] if options.python_folder else [],
    )
    thorlabs = Path(os.environ.get("PROGRAMFILES", r"C:\Program Files"), "Thorlabs")
    usual = [thorlabs / folder for folder in _DLL_FOLDERS]
    wanted = [options.dll_folder] if options.dll_folder else usual
    folders = [str(folder.absolute()) for folder in wanted if folder.is_dir()]
    with ExitStack() as loaded:
        # Some of the DLLs find each other by PATH, and Python finds the first by the other call.
        path = os.environ.get("PATH", "")
        loaded.callback(os.environ.update, PATH=path)
        os.environ["PATH"] = os.pathsep.join([*folders, path])
        if sys.platform == "win32":
            for folder in folders:
                loaded.enter_context(os.add_dll_directory(folder))
        remedy = (
            "Install 64-bit ThorCam or ThorImageCAM, or set `dll_folder` to the folder that holds "
            "thorlabs_tsi_camera_sdk.dll. On Linux, install Thorlabs' libraries and run ldconfig."
        )
        try:
            with translated(device, "Thorlabs' library cannot be loaded", remedy, SdkMissing):
                sdk = module.TLCameraSDK()
        except SdkMissing as error:
            if "already in use" not in error.problem:
                raise
            raise DeviceBusy(
                device, "this program is already using the camera", "Close the other bench first."
            ) from error
        loaded.callback(sdk.dispose)
        yield sdk


class ThorlabsCamera(Camera):
    """Armed once, since arming is slow and now and then fails. Each frame has its own trigger."""

    def __init__(self, options: _Options, context: BackendContext) -> None:
        super().__init__(context.name)
        self._options = options
        self._held = ExitStack()

    def _open(self) -> None:
        sdk = self._held.enter_context(_loaded_sdk(self.name, self._options))
        with self._calling("listing the cameras"):
            serial = self._choose(sdk.discover_available_cameras())
        remedy = "Close ThorCam and any other program that uses the camera."
        with translated(self.name, f"camera {serial} does not open", remedy, DeviceBusy):
            self._camera = sdk.open_camera(serial)
        self._held.callback(self._camera.dispose)
        self._held.callback(self._camera.disarm)
        self._triggered_s = -math.inf
        with self._calling("setting it up"):
            self._check_sensor()
            self._set_up()
            self._arm()

    def _close(self) -> None:
        with self._calling("closing it"):
            self._held.close()

    def _choose(self, serials: list[str]) -> str:
        wanted = self._options.serial
        matching = [serial for serial in serials if wanted in ("", serial)]
        if len(matching) == 1:
            return matching[0]
        if not serials:
            raise DeviceNotFound(self.name, "no Thorlabs camera was found", _REPLUG)
        raise DeviceNotFound(
            self.name,
            f"the cameras found are {', '.join(serials)}" + (f", not {wanted}" if wanted else ""),
            "Set `serial` in the bench file to the right one.",
        )

    def _check_sensor(self) -> None:
        if (mosaic := _MOSAICS.get(self._camera.camera_sensor_type)) is None:
            return
        problem = f"it is a {mosaic} camera, whose raw frames are a mosaic and not the intensity"
        if not self._options.allow_mosaic:
            remedy = "Use a monochrome camera or, to go on regardless, set `allow_mosaic = true`."
            raise DeviceError(self.name, problem, remedy)
        _log.warning("%s: %s.", self.name, problem)

    def _set_up(self) -> None:
        """The camera keeps what its last user set, so everything that matters is set again."""
        camera, options = self._camera, self._options
        camera.disarm()
        self._set("operation_mode", _SOFTWARE_TRIGGERED)
        self._set("frames_per_trigger_zero_for_unlimited", 1)
        self._set("image_poll_timeout_ms", 0)
        self._set("binx", 1)
        self._set("biny", 1)
        # The camera moves a region onto its own grid and loses frames of narrow ones, so we
        # take the whole sensor and crop it here.
        rows, columns = camera.sensor_height_pixels, camera.sensor_width_pixels
        self._set("roi", (0, 0, columns - 1, rows - 1))
        top, left, height, width = options.region_px or (0, 0, rows, columns)
        if top + height > rows or left + width > columns:
            raise DeviceError(
                self.name,
                f"`region_px` does not fit on its {rows} rows and {columns} columns",
                "Give top, left, height and width in the bench file.",
            )
        self._region = np.s_[top : top + height, left : left + width]
        if camera.gain_range.max > 0 or options.gain_db:
            self._set("gain", camera.convert_decibels_to_gain(options.gain_db))
        if options.black_level is not None:
            self._set("black_level", options.black_level)
        # The lamp is stray light, and the correction would take a sharp focus for a hot pixel.
        for nicety in ("is_led_on", "is_hot_pixel_correction_enabled"):
            try:
                setattr(camera, nicety, False)
            except Exception as error:  # Not every model has them.
                _log.info("%s: %s is not supported (%s)", self.name, nicety, error)
        limits_us = camera.exposure_time_range_us
        self.spec = CameraSpec(
            (height, width),
            camera.sensor_pixel_width_um / 1e6,
            camera.bit_depth,
            limits_us.min / 1e6,
            limits_us.max / 1e6,
        )
        self._write_exposure_s(max(1e-3, self.spec.min_exposure_s))

    def _set(self, setting: str, value: object) -> None:
        setattr(self._camera, setting, value)
        if (found := getattr(self._camera, setting)) != value:
            raise DeviceError(self.name, f"it changed {setting} from {value} to {found}", _REPLUG)

    def _arm(self) -> None:
        """Arming, unlike disarming, empties the queue of frames."""
        self._owes_frame = True
        self._camera.disarm()
        self._camera.arm(2)
        self._owes_frame = False

    def _read_exposure_s(self) -> float:
        with self._calling("reading the exposure"):
            return self._camera.exposure_time_us / 1e6

    def _write_exposure_s(self, exposure_s: float) -> None:
        if exposure_s == self._read_exposure_s():
            return
        self.clock.sleep(self._triggered_s + _EXPOSURE_GUARD_S - self.clock.now_s())
        with self._calling("setting the exposure"):
            self._camera.exposure_time_us = round(exposure_s * 1e6)
        found_s = self._read_exposure_s()
        if not math.isclose(found_s, exposure_s, rel_tol=0.02, abs_tol=50e-6):
            problem = f"it kept an exposure of {found_s:g} s when asked for {exposure_s:g} s"
            raise DeviceError(self.name, problem, _REPLUG)

    def _grab(self) -> NDArray[np.uint16]:
        patience_s = self._read_exposure_s() + self._options.timeout_s
        with self._calling("taking a frame"):
            for _ in range(_ATTEMPTS):
                # A frame that is waiting, or still on its way, was exposed before this call.
                if self._owes_frame or self._camera.get_pending_frame_or_null() is not None:
                    self._arm()
                if (counts := self._trigger(patience_s)) is not None:
                    return counts
                _log.warning("%s: a trigger gave no frame.", self.name)
        raise DeviceTimeout(self.name, f"{_ATTEMPTS} triggers in a row gave no frame", _REPLUG)

    def _trigger(self, patience_s: float) -> NDArray[np.uint16] | None:
        self._owes_frame = True
        self._camera.issue_software_trigger()
        self._triggered_s = self.clock.now_s()
        # We wait here and not in the SDK, where Ctrl-C could not reach us.
        last_look = False
        while (frame := self._camera.get_pending_frame_or_null()) is None:
            if last_look:
                return None
            self.clock.sleep(0.001)
            last_look = self.clock.now_s() > self._triggered_s + patience_s
        self._owes_frame = False
        return np.array(frame.image_buffer[self._region], np.uint16)  # The buffer is the SDK's.

    def _readings(self) -> dict[str, Callable[[], Any]]:
        def reader(setting: str) -> Callable[[], Any]:
            def read() -> Any:
                with self._calling(f"reading {setting}"):
                    return getattr(self._camera, setting)

            return read

        settings = ("model", "serial_number", "firmware_version", "gain", "black_level")
        return super()._readings() | {setting: reader(setting) for setting in settings}

    def _calling(self, doing: str) -> AbstractContextManager[None]:
        return translated(self.name, f"{doing} failed", _REPLUG)


def _discover(known: Mapping[str, Any], _: Geometry) -> list[Attached]:
    options = _Options.parse(known, "[camera] in the bench file")
    listing = translated("camera", "listing the cameras failed", _REPLUG)
    with listing, _loaded_sdk("camera", options) as sdk:
        serials = sdk.discover_available_cameras()
    return [Attached(f"Thorlabs camera {one}", {**known, "serial": one}) for one in serials]


CAMERA = Backend(_Options, ThorlabsCamera, _discover)

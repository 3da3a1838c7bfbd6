"""The `slmsuite` drivers: any SLM or camera that the slmsuite library drives."""

import logging
import math
import sys
from collections.abc import Callable
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from drivers import slmsuite_makers as makers
from drivers.saturation import checked_counts
from drivers.vendor import import_sdk, translated
from labctl.core.errors import InputError
from labctl.core.settings import Settings
from labctl.devices import (
    Backend,
    BackendContext,
    Camera,
    CameraSpec,
    Device,
    DeviceError,
    DeviceNotFound,
    Slm,
    SlmSpec,
)

_RECONNECT = "Check its cable, close the maker's program and connect again."
# Basler gives its emulated cameras serial numbers that begin so.
_BASLER_EMULATOR = "0815-"


class _Options(Settings):
    # The class with its module, such as "slmsuite.hardware.cameras.basler.Basler".
    device: str = Field(pattern=r"^\w+(\.\w+)+$")
    # The arguments of that class.
    arguments: dict[str, Any] = Field(default_factory=dict)


class _SlmOptions(_Options):
    settle_s: float = Field(default=SlmSpec.settle_s, ge=0, le=60)


class _CameraOptions(_Options):
    # Most of the library's cameras do not report these three.
    pixel_m: float = Field(ge=1e-7, le=1e-3)
    min_exposure_s: float = Field(default=1e-4, gt=0)
    max_exposure_s: float = Field(default=1, gt=0)
    # For a camera of which the library states more bits than it has.
    bit_depth: int | None = Field(default=None, ge=8, le=16)
    # How often the library empties the camera's buffers before a frame. With none, every frame
    # could be one behind.
    flushes: int = Field(default=1, ge=1, le=100)
    timeout_s: float = Field(default=3, gt=0, le=600)


class _Adapter(Device):
    _options: _Options
    _device: Any = None

    def _take(self, options: _Options) -> None:
        if reason := makers.REFUSED.get(options.device):
            raise InputError(f"[{self.name}] in the bench file: {reason}")
        self._options = options

    def _addresses(self) -> set[str]:
        arguments = sorted(self._options.arguments.items())
        return makers.addresses_of(self._device) or {f"{self._options.device} with {arguments}"}

    def _connect(self, module: str, base: str, **defaults: Any) -> None:
        # With its dependencies, it would install a second OpenCV over ours.
        remedy = 'Run: pip install --no-deps "slmsuite==0.5.*" tqdm'
        library = import_sdk(self.name, "slmsuite", remedy)
        # Left alone, it logs to standard output, where only results belong.
        library.configure_logging(None)
        log = logging.getLogger("slmsuite")
        log.setLevel(logging.WARNING)
        log.propagate = True
        wanted = getattr(import_sdk(self.name, f"slmsuite.hardware.{module}", remedy), base)
        path, _, name = self._options.device.rpartition(".")
        remedy = "Check `device` and `arguments` in the bench file, and install the maker's SDK."
        kind = getattr(import_sdk(self.name, path, remedy), name, None)
        if not (isinstance(kind, type) and issubclass(kind, wanted)):
            raise DeviceNotFound(self.name, f"{path} has no {base} class called {name}", remedy)
        opening = translated(self.name, "slmsuite cannot open it", remedy, DeviceNotFound)
        with opening, redirect_stdout(sys.stderr):
            self._device = kind(**defaults | self._options.arguments)
        if path.endswith(".simulated"):
            self.nature = "simulated"
        elif str(self._device.name).startswith(_BASLER_EMULATOR):
            self.nature = "emulated"

    def _close(self) -> None:
        device, self._device = self._device, None
        if device is not None:
            # The library closes it again when it is collected, by when it may have been reopened.
            close, device.close = device.close, lambda: None
            with translated(self.name, "closing it failed", _RECONNECT):
                close()

    def _readings(self) -> dict[str, Callable[[], Any]]:
        return super()._readings() | {
            "device": lambda: self._options.device,
            "identity": lambda: self._device.name,
        }


class SlmsuiteSlm(_Adapter, Slm):
    """The library sends integers as they are. Only floats go through its tables and corrections."""

    def __init__(self, options: _SlmOptions, context: BackendContext) -> None:
        super().__init__(context.name, SlmSpec(context.geometry.panel_shape, options.settle_s))
        self._take(options)
        self._laser_m = context.geometry.wavelength_m

    def _open(self) -> None:
        # Some controllers are set up for this wavelength, which by default would be 1 µm.
        self._connect("slms.slm", "SLM", wav_um=round(self._laser_m * 1e6, 6))
        shape, bits = tuple(map(int, self._device.shape)), self._device.bitdepth
        if shape != self.spec.shape:
            raise DeviceError(
                self.name,
                f"it has {shape[0]} rows and {shape[1]} columns, not {self.spec.shape}",
                "Correct `panel_shape` in the bench file.",
            )
        if bits < 8:
            problem = f"it has only {2**bits} grey levels"
            raise DeviceError(self.name, problem, "labctl needs a panel of 8 bits or more.")
        makers.check_panel(self.name, self._device)

    def _readings(self) -> dict[str, Callable[[], Any]]:
        return super()._readings() | {"bit_depth": lambda: self._device.bitdepth}

    def _write(self, levels: NDArray[np.uint8]) -> None:
        # On a deeper panel our levels are the top eight bits, and so span its whole range.
        words = levels.astype(self._device.dtype) << (self._device.bitdepth - 8)
        showing = translated(self.name, "showing a frame failed", _RECONNECT)
        with showing, makers.failed_writes_raising(self._device):
            self._device.set_phase(words, settle=False)


class SlmsuiteCamera(_Adapter, Camera):
    """Not every camera of the library waits for a trigger, so each frame begins with a flush."""

    _options: _CameraOptions

    def __init__(self, options: _CameraOptions, context: BackendContext) -> None:
        super().__init__(context.name)
        self._take(options)

    def _open(self) -> None:
        self._connect("cameras.camera", "Camera")
        camera, options = self._device, self._options
        limits_s = camera.exposure_bounds_s or (0, math.inf)
        shortest_s = max(options.min_exposure_s, float(limits_s[0]))
        longest_s = min(options.max_exposure_s, float(limits_s[1]))
        self._write_exposure_s(shortest_s)
        with translated(self.name, "taking a frame failed", _RECONNECT):
            raw = np.asarray(camera._get_image_hw(timeout_s=options.timeout_s))
        # `get_image` would hand out a colour camera's red channel, and say nothing.
        if raw.ndim == 3 and camera.color_channel is None:
            remedy = "Put it in a monochrome mode, or add `color_channel` to its `arguments`."
            raise DeviceError(self.name, "it gives colour frames", remedy)
        with translated(self.name, "reading its pixel format failed", _RECONNECT):
            stated = camera.bitdepth if raw.ndim == 3 else makers.bit_depth_of(self.name, camera)
        self._bits = min(options.bit_depth or stated, 8 * raw.itemsize, 16)
        height, width = self._grab().shape
        self.spec = CameraSpec((height, width), options.pixel_m, self._bits, shortest_s, longest_s)

    def _read_exposure_s(self) -> float:
        with translated(self.name, "reading the exposure failed", _RECONNECT):
            return self._device.get_exposure()

    def _write_exposure_s(self, exposure_s: float) -> None:
        remedy = "Turn automatic exposure off, and check `min_exposure_s` and `max_exposure_s`."
        with translated(self.name, "setting the exposure failed", remedy):
            found_s = self._device.set_exposure(exposure_s)
        if not math.isclose(found_s, exposure_s, rel_tol=0.02, abs_tol=50e-6):
            problem = f"it kept an exposure of {found_s:g} s when asked for {exposure_s:g} s"
            raise DeviceError(self.name, problem, remedy)

    def _grab(self) -> NDArray[np.uint16]:
        camera, timeout_s = self._device, self._options.timeout_s
        with translated(self.name, "taking a frame failed", _RECONNECT):
            for _ in range(self._options.flushes):
                camera.flush(timeout_s)
            image = camera.get_image(timeout_s, hdr=False, averaging=1)
        return checked_counts(self.name, image, self._bits)


SLM = Backend(_SlmOptions, SlmsuiteSlm)
CAMERA = Backend(_CameraOptions, SlmsuiteCamera)

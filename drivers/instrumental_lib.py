"""The `instrumental` drivers: any camera or power meter of instrumental-lib."""

import logging
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from drivers.saturation import checked_counts
from drivers.vendor import import_sdk, translated
from labctl.core.settings import Settings
from labctl.devices import (
    Backend,
    BackendContext,
    Camera,
    CameraSpec,
    Device,
    DeviceError,
    DeviceNotFound,
    PowerMeter,
)

_RECONNECT = "Check its cable, close the vendor's program and connect again."

_log = logging.getLogger(__name__)


class _Options(Settings):
    # The arguments of `instrumental.instrument`. An alias is not taken: for one that it does
    # not know, the library would search every interface, the network too.
    instrument: dict[str, Any] = Field(min_length=1)
    timeout_s: float = Field(default=3, gt=0, le=600)


class _CameraOptions(_Options):
    # The library's cameras do not report these.
    pixel_m: float = Field(ge=1e-7, le=1e-3)
    bit_depth: int = Field(ge=1, le=16)
    min_exposure_s: float = Field(default=1e-4, gt=0)
    max_exposure_s: float = Field(default=1, gt=0)


class _Instrument(Device):
    def __init__(self, options: _Options, context: BackendContext) -> None:
        super().__init__(context.name)
        self._parameters, self._timeout_s = options.instrument, options.timeout_s
        self._instrument: Any = None

    def _open(self) -> None:
        library = import_sdk(self.name, "instrumental", "Run: pip install instrumental-lib")
        remedy = f"Check `instrument` in the bench file. {_RECONNECT}"
        with translated(self.name, "instrumental-lib cannot open it", remedy, DeviceNotFound):
            self._quantity = library.Q_
            # By default the library refuses an instrument that was closed but not yet collected.
            self._instrument = library.instrument(dict(self._parameters), reopen_policy="new")

    def _close(self) -> None:
        instrument, self._instrument = self._instrument, None
        if hasattr(instrument, "resource"):
            # Its `close` only leaves remote mode, which not every VISA can do.
            with suppress(Exception):
                instrument.close()
            instrument = instrument.resource
        if instrument is not None:
            with translated(self.name, "closing it failed", _RECONNECT):
                instrument.close()

    def _readings(self) -> dict[str, Callable[[], Any]]:
        return super()._readings() | {"instrument": lambda: type(self._instrument).__name__}


class InstrumentalCamera(_Instrument, Camera):
    """The library cannot read an exposure back, so this reports the one that was asked for."""

    def __init__(self, options: _CameraOptions, context: BackendContext) -> None:
        super().__init__(options, context)
        self._options = options

    def _open(self) -> None:
        super()._open()
        options = self._options
        self._exposure_s = options.min_exposure_s
        height, width = self._grab().shape
        limits_s = (options.min_exposure_s, options.max_exposure_s)
        self.spec = CameraSpec((height, width), options.pixel_m, options.bit_depth, *limits_s)

    def _read_exposure_s(self) -> float:
        return self._exposure_s

    def _write_exposure_s(self, exposure_s: float) -> None:
        self._exposure_s = exposure_s

    def _grab(self) -> NDArray[np.uint16]:
        with translated(self.name, "taking a frame failed", _RECONNECT):
            # The time-out goes by position, since its name varies between the library's classes.
            image = np.asarray(
                self._instrument.grab_image(
                    self._quantity(self._exposure_s + self._timeout_s, "s"),
                    exposure_time=self._quantity(self._exposure_s, "s"),
                )
            )
        return checked_counts(self.name, image, self._options.bit_depth)


class InstrumentalMeter(_Instrument, PowerMeter):
    """The library has no zeroing, so that is done here by subtraction."""

    def __init__(self, options: _Options, context: BackendContext) -> None:
        super().__init__(options, context)
        self._laser_m = context.geometry.wavelength_m

    def _open(self) -> None:
        super()._open()
        self._zero_w, self._in_step = 0.0, True
        if hasattr(self._instrument, "resource"):
            with self._calling("setting it up"):
                resource = self._instrument.resource
                resource.timeout = self._timeout_s * 1e3  # The library allows only 200 ms.
                resource.read_termination = resource.read_termination or "\n"
                if type(self._instrument).__name__ == "PM100D":
                    resource.write("SENS:POW:REF:STAT 0")  # Delta mode would offset every reading.
        self._write_wavelength_m(self._laser_m)
        self._write_range_w(None)

    @contextmanager
    def _calling(self, doing: str) -> Iterator[None]:
        """After one failure a late reply might answer the next query, so we ask no more."""
        if not self._in_step:
            raise DeviceError(self.name, "an earlier call to it did not finish", _RECONNECT)
        self._in_step = False
        with translated(self.name, f"{doing} failed", _RECONNECT):
            yield
        self._in_step = True

    def _read_power_w(self) -> float:
        meter = self._instrument
        with self._calling("reading the power"):
            power = meter.power if hasattr(type(meter), "power") else meter.get_power()
            return float(self._quantity(power, "W").magnitude) - self._zero_w

    def _read_wavelength_m(self) -> float:
        with self._calling("reading the wavelength"):
            return float(self._instrument.get("wavelength", use_cache=False).m_as("m"))

    def _write_wavelength_m(self, wavelength_m: float) -> None:
        with self._calling("setting the wavelength"):
            self._instrument.wavelength = self._quantity(round(wavelength_m * 1e9), "nm")
        if not math.isclose(self._read_wavelength_m(), wavelength_m, abs_tol=1e-9):
            raise DeviceError(self.name, "it ignored the wavelength setting", _RECONNECT)

    def _write_range_w(self, power_w: float | None) -> None:
        meter = self._instrument
        with self._calling("setting the range"):
            if type(meter).__name__ == "PM100D":
                meter.auto_range = power_w is None
                if power_w is not None:  # The library's own `range` is read-only.
                    meter.write(f"SENS:POW:RANG {power_w:.6e}")
            elif power_w is not None:
                _log.warning("%s: its range cannot be set in watts. Hold one by hand.", self.name)

    def _zero(self) -> None:
        self._zero_w += self.read_power_w(samples=5)


CAMERA = Backend(_CameraOptions, InstrumentalCamera)
METER = Backend(_Options, InstrumentalMeter)

"""One interface per role. Drivers and simulators share the guards and fill in the hooks."""

from labctl.devices.backend import Attached, Backend, BackendContext
from labctl.devices.base import Device, DeviceKind
from labctl.devices.camera import Camera, CameraSpec
from labctl.devices.clock import Clock, VirtualClock, WallClock
from labctl.devices.errors import (
    DeviceBusy,
    DeviceError,
    DeviceNotFound,
    DeviceTimeout,
    OverRange,
    SdkMissing,
)
from labctl.devices.mechanics import RotationMount, Shutter
from labctl.devices.meter import PowerMeter
from labctl.devices.operator import RestoreBeamPath
from labctl.devices.slm import Slm, SlmSpec

__all__ = [
    "Attached",
    "Backend",
    "BackendContext",
    "Camera",
    "CameraSpec",
    "Clock",
    "Device",
    "DeviceBusy",
    "DeviceError",
    "DeviceKind",
    "DeviceNotFound",
    "DeviceTimeout",
    "OverRange",
    "PowerMeter",
    "RestoreBeamPath",
    "RotationMount",
    "SdkMissing",
    "Shutter",
    "Slm",
    "SlmSpec",
    "VirtualClock",
    "WallClock",
]

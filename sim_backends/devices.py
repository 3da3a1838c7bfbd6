"""The simulated devices: the device interfaces, straight onto a `World`."""

import numpy as np
from numpy.typing import NDArray

from labctl.devices import (
    Camera,
    Device,
    DeviceKind,
    PowerMeter,
    RotationMount,
    Shutter,
    Slm,
    SlmSpec,
)
from labctl.devices.operator import Operator, Optic, Request
from sim_backends.world import World


class _Simulated(Device):
    nature: DeviceKind = "simulated"

    def __init__(self, name: str, world: World) -> None:
        Device.__init__(self, name, world.clock)
        self.world = world

    def _open(self) -> None:
        """There is nothing to take hold of."""

    def _close(self) -> None:
        """Nor anything to release."""


class SimulatedSlm(_Simulated, Slm):
    def __init__(self, index: int, world: World, settle_s: float) -> None:
        super().__init__(f"slm{index}", world)
        self.spec = SlmSpec(world.geometry.planes_on(index)[0].panel_shape, settle_s)
        self._index = index

    def _write(self, levels: NDArray[np.uint8]) -> None:
        self.world.show(self._index, levels)


class SimulatedCamera(_Simulated, Camera):
    def _open(self) -> None:
        self.spec = self.world.image_sensor.spec
        self._write_exposure_s(1e-3)

    def _read_exposure_s(self) -> float:
        return self._exposure_s

    def _write_exposure_s(self, exposure_s: float) -> None:
        self._exposure_s = self.world.image_sensor.round_exposure_s(exposure_s)

    def _grab(self) -> NDArray[np.uint16]:
        frame = self.world.expose(self._exposure_s)
        self.clock.sleep(self._exposure_s + self.world.image_sensor.READOUT_S)
        return frame


class SimulatedMeter(_Simulated, PowerMeter):
    def _open(self) -> None:
        self._sensor = self.world.power_sensor

    def _read_power_w(self) -> float:
        power_w = self.world.read_meter_w()
        self.clock.sleep(self._sensor.READING_S)
        return power_w

    def _read_wavelength_m(self) -> float:
        return self._sensor.wavelength_m

    def _write_wavelength_m(self, wavelength_m: float) -> None:
        self._sensor.wavelength_m = wavelength_m

    def _write_range_w(self, power_w: float | None) -> None:
        self._sensor.held_range_w = None if power_w is None else self._sensor.range_for_w(power_w)

    def _zero(self) -> None:
        self._sensor.zero(self.world.power_on_meter_w())
        self.clock.sleep(1.0)


class SimulatedShutter(_Simulated, Shutter):
    def _read_blocking(self) -> bool:
        return self.world.shutter_blocking

    def _write_blocking(self, blocking: bool) -> None:
        self.world.shutter_blocking = blocking
        self.clock.sleep(0.05)


class SimulatedMount(_Simulated, RotationMount):
    def __init__(self, optic: Optic, world: World) -> None:
        super().__init__(optic, world)
        self._optic = optic

    def _read_angle_rad(self) -> float:
        return self.world.angles_rad[self._optic]

    def _write_angle_rad(self, angle_rad: float) -> None:
        self.world.angles_rad[self._optic] = angle_rad
        self.clock.sleep(0.35)


class SimulatedOperator(_Simulated, Operator):
    def _carry_out(self, request: Request) -> None:
        self.world.carry_out(request)
        self.clock.sleep(10.0)  # Hands are slow, and the bench drifts meanwhile.

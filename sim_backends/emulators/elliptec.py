"""Thorlabs Elliptec modules on one bus: ELL14 rotation mounts and an ELL6 slider."""

import math
import random
import re
import time
from collections.abc import Mapping

from labctl.devices.operator import Optic
from sim_backends.emulators.faults import Faults
from sim_backends.emulators.port import Port
from sim_backends.emulators.scene import Scene

_PULSES_PER_TURN = 143_360
_SLIDER_FORWARD = 31
_DATA_DIGITS = {"ma": 8, "mr": 8, "ho": 1}
_BAD_COMMAND, _MECHANICAL_TIMEOUT, _BUSY = 0x03, 0x02, 0x09


class ElliptecEmulator(Port):
    """Each address holds the mount of an optic, or None for a slider that blocks when forward."""

    def __init__(self, scene: Scene, modules: Mapping[str, Optic | None]) -> None:
        self.faults = Faults("pieces", "unasked", "busy_first", "jammed", "goes_to_zero", "silent")
        self._scene, self._modules = scene, modules
        angles_rad = scene.world.angles_rad
        # The counter does not wrap, and these have been turned backwards past zero.
        self._positions = {
            address: round((angles_rad[optic] / math.tau - 1) * _PULSES_PER_TURN) if optic else 0
            for address, optic in modules.items()
        }
        self._statuses = dict.fromkeys(modules, 0)
        self._stopped_s = dict.fromkeys(modules, -math.inf)
        self._pending, self._heard_s = "", 0.0
        self._random = random.Random(0)
        super().__init__()

    def _receive(self, text: str) -> None:
        """Requests have no terminator. A carriage return, or two idle seconds, starts afresh."""
        if time.perf_counter() - self._heard_s > 2:
            self._pending = ""
        self._heard_s = time.perf_counter()
        for character in text:
            self._pending = "" if character == "\r" else self._pending + character
            if len(self._pending) == 3 + _DATA_DIGITS.get(self._pending[1:3], 0):
                request, self._pending = self._pending, ""
                self.transcript.append(request)
                if request[0] in self._modules and not self.faults.strikes("silent"):
                    self._execute(request[0], request[1:3], request[3:])

    def _execute(self, address: str, command: str, data: str) -> None:
        if self.faults.strikes("unasked"):
            self._send(f"{address}BS00\r\n{address}BO00001234\r\nFPO00005678\r\n")
        is_mount, position = self._modules[address] is not None, self._positions[address]
        if not re.fullmatch("[0-9A-F]*", data):
            self._fail(address, _BAD_COMMAND)
        elif command == "in":
            kind, scale = ("0E", "016800023000") if is_mount else ("06", "001F00000001")
            self._reply(f"{address}IN{kind}1140{int(address, 16):04d}20251801{scale}")
        elif command == "gs":
            self._reply(f"{address}GS{self._statuses[address]:02X}")
            self._statuses[address] = 0
        elif command == "gp":
            self._report(address)
        elif is_mount and command in ("ma", "mr"):
            pulses = int.from_bytes(bytes.fromhex(data), "big", signed=True)
            self._move(address, position + pulses if command == "mr" else pulses)
        elif command == "ho":
            self._move(address, 0)
        elif not is_mount and command in ("fw", "bw"):
            self._move(address, _SLIDER_FORWARD if command == "fw" else 0)
        else:
            self._fail(address, _BAD_COMMAND)

    def _move(self, address: str, target: int) -> None:
        if self._statuses[address] or self.faults.strikes("jammed"):
            self._fail(address, self._statuses[address] or _MECHANICAL_TIMEOUT)
            return
        too_soon = time.perf_counter() - self._stopped_s[address] < 0.05
        if too_soon or self.faults.strikes("goes_to_zero"):
            target = 0
        if self.faults.strikes("busy_first"):
            self._reply(f"{address}GS{_BUSY:02X}")
        self._scene.pause(0.2 + 0.8 * abs(target - self._positions[address]) / _PULSES_PER_TURN)
        with self._scene.now() as world:
            if (optic := self._modules[address]) is None:
                world.shutter_blocking = target == _SLIDER_FORWARD
            else:
                target += self._random.randint(-3, 3)
                world.angles_rad[optic] = math.tau * target / _PULSES_PER_TURN
        self._positions[address], self._stopped_s[address] = target, time.perf_counter()
        self._report(address)

    def _report(self, address: str) -> None:
        self._reply(f"{address}PO{self._positions[address] & 0xFFFFFFFF:08X}")

    def _fail(self, address: str, status: int) -> None:
        self._statuses[address] = status
        self._reply(f"{address}GS{status:02X}")

    def _reply(self, text: str) -> None:
        (self._send_in_pieces if self.faults.strikes("pieces") else self._send)(f"{text}\r\n")

"""The devices of one bench, and the changes that a routine may ask for."""

import logging
import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from labctl.bench.claims import Claims
from labctl.bench.config import BenchConfig
from labctl.bench.regions import slm_for_each_plane
from labctl.bench.temper import Temper
from labctl.core.errors import InputError, LabctlError
from labctl.core.hang_ups import hang_ups_as_ctrl_c
from labctl.devices import (
    Camera,
    Device,
    DeviceError,
    DeviceKind,
    PowerMeter,
    RotationMount,
    Shutter,
)
from labctl.devices.operator import (
    BlockBeam,
    FitFilter,
    MovePart,
    Operator,
    Optic,
    Request,
    RestoreBeamPath,
    Setup,
    TurnOptic,
)

Ask = Callable[[Request], None]

_log = logging.getLogger(__name__)


class OperatorNeeded(LabctlError):
    def __init__(self, request: Request) -> None:
        super().__init__(f"This step needs a person at the bench: {request.instruction}")


class Bench:
    """The devices of one bench: its `slms`, a `camera`, and any meter, `shutter` and `mounts`.

    `slms` has one entry for each plane, whose frames have that plane's shape in neurons.
    Use it as a context manager, on one thread. `ask` is called with each request that needs a
    person, and returns once that is done. The shutter is closed while they work near the beam.
    """

    def __init__(
        self,
        config: BenchConfig,
        devices: Mapping[str, Device],
        ask: Ask | None = None,
        path: Path | None = None,
    ) -> None:
        self.config = config
        self.geometry = config.geometry
        self.devices = dict(devices)
        self.slms = slm_for_each_plane(self.geometry, devices)
        self.camera = cast(Camera, devices["camera"])
        self.shutter = cast(Shutter | None, devices.get("shutter"))
        self.mounts = {optic: cast(RotationMount, devices[optic]) for optic in config.mounts}
        # What we have asked for so far. A bench is taken to start as the plain network.
        self.setup: Setup = RestoreBeamPath()
        self.optical_density = 0.0
        # Whether a measurement only warns, and goes on, if a part has moved before it began.
        self.allow_drift = False
        # Whether nobody is expected to be there, so that a dim frame is better than a request.
        self.unattended = False
        # While this is a list, the first dark frames go into it with their exposures, and stand
        # for all later ones.
        self.kept_darks: list[tuple[float, NDArray[np.float32]]] | None = None
        # If it is known, waits and exposures follow it.
        self.temper: Temper | None = None
        # When each plane that has been sent a frame will have settled, by its own clock.
        self._settled_s: dict[int, float] = {}
        self._blocked_by_hand = False
        self._angles_rad = {o: math.radians(deg) for o, deg in config.angles_deg.items()}
        # Told of each request once it has been carried out.
        self.observer: Callable[[Request], None] | None = None
        self._ask = ask
        self.claims = Claims(config, path)
        self._while_open = ExitStack()
        # A mask is sent once and then trusted for hours, so each measurement checks on it.
        for device in self.devices.values():
            device.bench_devices = self.devices.values()
            device.was_disturbed, device.wait_for_light = self.restore_slms, self.settle

    @property
    def meter(self) -> PowerMeter:
        """The power meter. Raises InputError if the bench file has none."""
        if "meter" not in self.devices:
            raise InputError("This needs a power meter. Add a [meter] table to the bench file.")
        return cast(PowerMeter, self.devices["meter"])

    @property
    def nature(self) -> DeviceKind:
        """Whether the bench is simulated, emulated or real. It is real only if every device is."""
        natures = {device.nature for device in self.devices.values()}
        return next(nature for nature in ("simulated", "emulated", "real") if nature in natures)

    def claim(self) -> None:
        """Keep other programs out, and catch hang-ups, until it is closed. `open` does this too."""
        self.claims.take()
        if self.shutter is not None:  # So that whoever opened the bench gets to close it.
            self._while_open.enter_context(hang_ups_as_ctrl_c())

    def open(self) -> None:
        """Open every device or none, and report all failures together."""
        self.claim()
        failures: list[DeviceError] = []
        with ExitStack() as opened:
            opened.callback(self.close)
            for device in self.devices.values():
                try:
                    device.open()
                except DeviceError as error:
                    failures.append(error)
            if len(failures) == 1:
                raise failures[0]
            if failures:
                details = "".join(f"\n{failure}" for failure in failures)
                raise DeviceError("bench", f"{len(failures)} devices did not open", details)
            opened.pop_all()

    def close(self) -> None:
        """Block the beam and release every device, whichever of them fails."""
        with ExitStack() as closing:
            closing.callback(self._while_open.close)
            closing.callback(self.claims.release)
            for device in self.devices.values():
                closing.callback(_attempt, device.close)
            if self.shutter is not None and self.shutter.is_open:
                _attempt(partial(self.shutter.set_blocking, True))

    def make_safe(self) -> None:
        """Block the beam and blank the SLMs, as far as the devices still answer."""
        if self.shutter is not None and self.shutter.is_open:
            _attempt(partial(self.shutter.set_blocking, True))
        for slm in self.slms:
            if slm.is_open:
                _attempt(partial(slm.fill, 0, settle=False))

    def snapshot(self) -> dict[str, Any]:
        """The identity and settings of each open device, by its name."""
        # A real driver cannot tell that an emulator is at the other end.
        mark = {"nature": "emulated"} if self.nature == "emulated" else {}
        devices = self.devices.items()
        return {name: device.snapshot() | mark for name, device in devices if device.is_open}

    def restore_slms(self) -> bool:
        """Put back any frame that an SLM has lost, and say whether there was one."""
        restored = [slm.restore() for slm in self.slms if slm.is_open]
        return any(restored)

    def show(self, frames: Mapping[int, NDArray[np.uint8] | int]) -> None:
        """Put a frame, or one grey level, on each numbered plane, and wait once for them all."""
        self.send(frames)
        self.settle()

    def send(self, frames: Mapping[int, NDArray[np.uint8] | int]) -> None:
        """As `show`, but it returns at once. The next measurement waits for what time is left."""
        for index, frame in frames.items():
            slm = self.slms[index]
            if isinstance(frame, np.ndarray):
                slm.show(frame, settle=False)
            else:
                slm.fill(frame, settle=False)
            wait_s = slm.spec.settle_s
            if self.temper is not None:
                wait_s = self.temper.wait_s(index, wait_s)
            self._settled_s[index] = slm.clock.now_s() + wait_s

    def settle(self) -> None:
        """Return once every frame that was sent has settled."""
        while self._settled_s:
            index, settled_s = self._settled_s.popitem()
            if (left_s := settled_s - self.slms[index].clock.now_s()) > 0:
                self.slms[index].clock.sleep(left_s)

    def arrange(self, setup: Setup) -> None:
        """Have the bench rearranged if it has to be, and let the light in."""
        self._rearrange(setup)
        if self.shutter is not None or self._blocked_by_hand:
            self._block(False)

    def put_back(self) -> None:
        """Close the shutter, and leave the plain network with no filter for the next program."""
        if self.shutter is not None:
            self.shutter.set_blocking(True)
        self._rearrange(RestoreBeamPath())
        self.fit_filter(0.0)

    @contextmanager
    def beam_blocked(self) -> Iterator[None]:
        """Block the beam for a `with` block. After an error it stays blocked, which is safer."""
        self._block(True)
        yield
        self._block(False)

    def fit_filter(self, optical_density: float) -> None:
        """Have a neutral-density filter put behind the laser. A density of 0 takes it out."""
        if optical_density != self.optical_density:
            with self._hands_near_beam():
                self._request(FitFilter(optical_density))
                self.optical_density = optical_density

    def angle_rad(self, optic: Optic) -> float | None:
        """None for an optic that has no mount, no entry in the bench file and was never turned."""
        return self.mounts[optic].angle_rad if optic in self.mounts else self._angles_rad.get(optic)

    def turn(self, optic: Optic, angle_rad: float) -> None:
        """Turn a polariser or a plate to an angle: by its mount, or else by asking for it."""
        if optic in self.mounts:
            self.mounts[optic].turn_to(angle_rad)
        elif self._angles_rad.get(optic) != angle_rad:
            with self._hands_near_beam():
                self._request(TurnOptic(optic, angle_rad))
                self._angles_rad[optic] = angle_rad

    def move(self, move: MovePart) -> None:
        """Have a part moved on its screws, as on a simulated bench that is used for practice."""
        with self._hands_near_beam():
            self._request(move)

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _rearrange(self, setup: Setup) -> None:
        if setup != self.setup:
            with self._hands_near_beam():
                self._request(setup)
                self.setup, self.temper = setup, None

    @contextmanager
    def _hands_near_beam(self) -> Iterator[None]:
        """Close the shutter meanwhile. It opens again only if it was open, and all went well."""
        if self.shutter is None or not self.shutter.is_open or self.shutter.blocking:
            yield
            return
        self.shutter.set_blocking(True)
        yield
        self.shutter.set_blocking(False)

    def _block(self, blocked: bool) -> None:
        if self.shutter is not None:
            self.shutter.set_blocking(blocked)
        else:
            self._request(BlockBeam(blocked))
            self._blocked_by_hand = blocked

    def _request(self, request: Request) -> None:
        if "operator" in self.devices:
            cast(Operator, self.devices["operator"]).carry_out(request)
        elif self._ask is not None:
            self._ask(request)
        else:
            raise OperatorNeeded(request)
        if self.observer is not None:
            self.observer(request)


def _attempt(step: Callable[[], None]) -> None:
    """A failed clean-up must neither stop the next one nor hide the error that led to it."""
    try:
        step()
    except Exception as error:
        _log.warning("Clean-up failed: %s", error)

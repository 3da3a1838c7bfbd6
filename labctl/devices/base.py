"""What every device shares: opening, closing, one owning thread and a snapshot."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any, Literal, Self, TypeVar

from labctl.devices.clock import Clock, WallClock
from labctl.devices.errors import DeviceBusy, DeviceError

DeviceKind = Literal["real", "emulated", "simulated"]

_T = TypeVar("_T")
_MEASURING_ATTEMPTS = 3


class Device(ABC):
    """Calls block and time out. The thread that opens a device is the only one that may use it."""

    nature: DeviceKind = "real"

    def __init__(self, name: str, clock: Clock | None = None) -> None:
        self.name = name
        self.clock = clock or WallClock()
        # Told of each frame shown, frame grabbed, power read and move of a shutter.
        self.observer: Callable[[Device, Any], None] | None = None
        # Asked after each measurement. True means that the light was not as it should have been,
        # but now is again.
        self.was_disturbed: Callable[[], bool] | None = None
        # The devices of its bench. No two of them may be one instrument.
        self.bench_devices: Collection[Device] = ()
        # What its table asks for, in words. They are the same for tables that are alike.
        self.bench_address: str | None = None
        # Called before each measurement. It returns once the light is ready.
        self.wait_for_light: Callable[[], None] | None = None
        self._owner: int | None = None

    @property
    def is_open(self) -> bool:
        """Whether the device is connected. For a shutter's blade, see `Shutter.blocking`."""
        return self._owner is not None

    def open(self) -> None:
        """Connect, or raise a DeviceError. From now on only the calling thread may use it."""
        if self.is_open:
            self._require_owner()
            return
        self._owner = threading.get_ident()
        try:
            self._open()
            self._require_own_instrument()
        except BaseException:
            # Release whatever half was taken, and keep the first error as the one reported.
            with suppress(Exception):
                self.close()
            raise

    def close(self) -> None:
        """Release the device. Closing twice is harmless."""
        if not self.is_open:
            return
        self._require_owner()
        try:
            self._close()
        finally:
            self._owner = None

    def snapshot(self) -> dict[str, Any]:
        """Identity and settings for a record. A value that cannot be read is marked so."""
        self._require_owner()
        values: dict[str, Any] = {"driver": type(self).__name__, "nature": self.nature}
        for key, read in self._readings().items():
            try:
                values[key] = read()
            except DeviceError as error:
                values[key] = {"unreadable": str(error)}
        return values

    def __enter__(self) -> Self:
        self.open()
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _require_owner(self) -> None:
        if self._owner is None:
            raise DeviceError(self.name, "it is not open", "Connect the bench first.")
        if self._owner != threading.get_ident():
            raise DeviceError(
                self.name,
                "it was called from a thread that did not open it",
                "Open, use and close a bench on one thread.",
            )

    def _require_own_instrument(self) -> None:
        for other in self.bench_devices:
            if other is self or not other.is_open or other.nature == "simulated":
                continue
            if same := self._addresses() & other._addresses():
                raise DeviceBusy(
                    self.name,
                    f"it is the same instrument as {other.name}, namely {min(same)}",
                    "Give each table of the bench file its own instrument. If this driver cannot "
                    "choose among them, use another, such as `screen` for a panel on HDMI.",
                )

    def _addresses(self) -> set[str]:
        """Words for what is open. Unless a driver knows better, its table decides that."""
        return {self.bench_address} if self.bench_address else set()

    def _undisturbed(self, measure: Callable[[], _T]) -> _T:
        if self.wait_for_light is not None:
            self.wait_for_light()
        for _ in range(_MEASURING_ATTEMPTS):
            value = measure()
            if self.was_disturbed is None or not self.was_disturbed():
                return value
        raise DeviceError(
            self.name,
            "an SLM lost its frame during each attempt to measure",
            "Check the SLMs' cables, and close programs that rearrange screens or windows.",
        )

    def _notify(self, value: Any) -> None:
        if self.observer is not None:
            self.observer(self, value)

    def _readings(self) -> dict[str, Callable[[], Any]]:
        """The snapshot's entries. Subclasses add to their parent's."""
        return {}

    @abstractmethod
    def _open(self) -> None: ...

    @abstractmethod
    def _close(self) -> None:
        """Must cope with an `_open` that stopped halfway."""

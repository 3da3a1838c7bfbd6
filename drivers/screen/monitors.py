"""Which screen an SLM may take."""

from collections.abc import Sequence
from dataclasses import dataclass

from labctl.devices import DeviceError, DeviceNotFound

_FIND_AGAIN = "After changing cables, run `labctl init --like` with the bench file."


@dataclass(frozen=True)
class Monitor:
    # Follows the socket on the graphics card, whatever order the screens are numbered in.
    identity: str
    model: str
    serial: str
    left: int
    top: int
    width: int
    height: int
    pixel_ratio: float
    primary: bool

    def __str__(self) -> str:
        details = [self.model, self.serial, f"{self.width} x {self.height}"]
        if self.primary:
            details.append("the main desktop")
        # On Windows an identity holds & and #, which a shell would not pass on unquoted.
        return f'screen "{self.identity}" ({", ".join(filter(None, details))})'

    def overlaps(self, other: "Monitor") -> bool:
        across = -self.width < self.left - other.left < other.width
        return across and -self.height < self.top - other.top < other.height


def choose(
    device: str,
    monitors: Sequence[Monitor],
    identity: str,
    shape: tuple[int, int],
    serial: str = "",
    allow_primary: bool = False,
) -> Monitor:
    """The named screen if it can show a frame exactly, and never another in its place."""
    monitor = next((monitor for monitor in monitors if monitor.identity == identity), None)
    if monitor is None:
        others = ", ".join(f'"{monitor.identity}"' for monitor in monitors)
        raise DeviceNotFound(
            device,
            f'screen "{identity}" is not connected (there are: {others})',
            f"Check the SLM's video cable and power. {_FIND_AGAIN}",
        )
    if serial and monitor.serial != serial:
        raise DeviceNotFound(
            device,
            f"{monitor} is not the panel with serial number {serial}",
            f"Put the cables back as they were. {_FIND_AGAIN}",
        )
    if monitor.primary and not allow_primary:
        raise DeviceError(
            device,
            f"{monitor} is where the taskbar and new windows go",
            "Make your own monitor the main display, or correct `screen` in the bench file.",
        )
    if any(other is not monitor and monitor.overlaps(other) for other in monitors):
        raise DeviceError(
            device,
            f"{monitor} mirrors another screen",
            "In the display settings, extend the desktop to it instead of duplicating.",
        )
    if (monitor.height, monitor.width) != shape or monitor.pixel_ratio != 1:
        raise DeviceError(
            device,
            f"{monitor} at {monitor.pixel_ratio:.0%} scaling would resample the pattern",
            f"In the display settings, give it {shape[1]} x {shape[0]} and 100% scaling.",
        )
    return monitor

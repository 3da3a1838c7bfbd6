"""Another lab's SLM and camera drivers, written against release 02b6d4a. Never edit them.

They use all that a driver was told then. The camera's first row holds each panel's top left pixel.
"""

import numpy as np

from labctl import Geometry, Settings
from labctl.devices import (
    Attached,
    Backend,
    BackendContext,
    Camera,
    CameraSpec,
    DeviceKind,
    Slm,
    SlmSpec,
    VirtualClock,
)


class SlmOptions(Settings):
    channel: int


class AcmeSlm(Slm):
    nature: DeviceKind = "emulated"

    def __init__(self, options: SlmOptions, context: BackendContext) -> None:
        clock = context.shared.setdefault("acme clock", VirtualClock())
        super().__init__(context.name, SlmSpec(context.geometry.panel_shape, 0.1), clock)
        self.channel, self.frames = options.channel, context.shared.setdefault("acme", {})
        self.gap_m = context.geometry.gaps_m[int(context.name.removeprefix("slm"))]
        self.angles_deg, self.seed = dict(context.angles_deg), context.simulation.get("seed")

    def _open(self) -> None:
        self._write(np.zeros(self.spec.shape, np.uint8))

    def _close(self) -> None:
        self.frames.pop(self.channel, None)

    def _write(self, levels) -> None:
        self.frames[self.channel] = levels.copy()


class AcmeCamera(Camera):
    def __init__(self, options: Settings, context: BackendContext) -> None:
        super().__init__(context.name, context.shared.setdefault("acme clock", VirtualClock()))
        self.frames = context.shared.setdefault("acme", {})
        self.geometry = Geometry(**context.geometry.model_dump())

    def _open(self) -> None:
        self.spec = CameraSpec((60, 80), self.geometry.pitch_m / 4, 12, 1e-5, 2.0)
        self.seconds = 1e-3

    def _close(self) -> None:
        pass

    def _read_exposure_s(self) -> float:
        return self.seconds

    def _write_exposure_s(self, exposure_s: float) -> None:
        self.seconds = exposure_s

    def _grab(self):
        counts = np.zeros(self.spec.shape, np.uint16)
        for channel, levels in self.frames.items():
            counts[0, channel] = levels[0, 0]
        return counts


def discover(known, geometry: Geometry) -> list[Attached]:
    return [Attached(f"Acme SLM of {geometry.panel_shape}", {"channel": 0})]


SLM = Backend(SlmOptions, AcmeSlm, discover)
CAMERA = Backend(Settings, AcmeCamera)

"""A bench's SLMs as HOLOEYE's SLM Display SDK presents them."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from labctl.core.planes import MOST_LAYERS
from sim_backends.emulators.faults import Faults
from sim_backends.emulators.link import Refused
from sim_backends.emulators.scene import Scene
from sim_backends.truth import FRAME_RATE_HZ

PRESELECTS = tuple(f"serial:700{index}" for index in range(MOST_LAYERS + 1))

_LATENCY_S = 3 / FRAME_RATE_HZ
# Video memory is finite, so a driver that never releases a frame runs out.
_FRAME_LIMIT = 16


@dataclass
class _Frame:
    panel: int
    levels: NDArray[np.uint8]
    visible_s: float = math.inf


class HoloeyeEmulator:
    def __init__(self, scene: Scene) -> None:
        self.faults = Faults("never_visible", "unplugged", "wrong_resolution")
        self.scene = scene
        self.preselects = PRESELECTS[: len(scene.blacks)]
        # The panels that have a window.
        self.windows: set[int] = set()


class HoloeyeSession:
    """One program's use of the library."""

    def __init__(self, emulator: HoloeyeEmulator) -> None:
        self._emulator, self._scene = emulator, emulator.scene
        self._panels: set[int] = set()
        self._frames: dict[int, _Frame] = {}
        self._loads = 0

    def open(self, preselect: str) -> tuple[int, tuple[int, ...]]:
        if preselect not in self._emulator.preselects or self._emulator.faults.strikes("unplugged"):
            raise Refused("No SLM connected")
        panel = self._emulator.preselects.index(preselect)
        if panel in self._emulator.windows:
            raise Refused("The SLM window is in use")
        self._emulator.windows.add(panel)
        self._panels.add(panel)
        wrong = self._emulator.faults.strikes("wrong_resolution")
        return panel, (600, 800) if wrong else self._scene.blacks[panel].shape

    def load(self, panel: int, levels: NDArray[np.uint8]) -> int:
        if panel not in self._panels or self._emulator.faults.strikes("unplugged"):
            raise Refused("The SLM window was closed")
        if levels.dtype != np.uint8 or len(self._frames) >= _FRAME_LIMIT:
            raise Refused("Out of video memory, or not 8-bit data")
        self._loads += 1
        self._frames[self._loads] = _Frame(panel, levels)
        return self._loads

    def show(self, handle: int) -> None:
        frame, scene = self._frames[handle], self._scene
        if not self._emulator.faults.strikes("never_visible"):
            before = scene.videos[frame.panel]()
            frame.visible_s = scene.now_s() + _LATENCY_S
            scene.videos[frame.panel] = lambda: (
                frame.levels if scene.now_s() >= frame.visible_s else before
            )

    def is_visible(self, handle: int) -> bool:
        return self._scene.now_s() >= self._frames[handle].visible_s

    def release(self, handle: int) -> None:
        self._frames.pop(handle, None)

    def close_window(self, panel: int) -> None:
        if panel in self._panels:
            self._panels.remove(panel)
            self._emulator.windows.remove(panel)
            self._frames = {key: kept for key, kept in self._frames.items() if kept.panel != panel}
            self._scene.videos[panel] = lambda: self._scene.blacks[panel]

    def close(self) -> None:
        for panel in list(self._panels):
            self.close_window(panel)

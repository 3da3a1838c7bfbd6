"""The simulated bench in real time, shared between the emulators' threads."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices import VirtualClock
from sim_backends.emulators.faults import Faults
from sim_backends.presets import Simulation
from sim_backends.sampling import simulated_px
from sim_backends.truth import FRAME_RATE_HZ
from sim_backends.world import World

Video = Callable[[], NDArray[np.uint8]]

# Only the simulated part of a panel is watched for changes, and these neurons round it.
_WATCHED_MARGIN_PX = 30
_GREYS = np.arange(256)
# What a panel takes each grey level to be, for each fault of its video link.
_DISTORTIONS = {
    "blank": 0 * _GREYS,
    "limited_range_sent": np.rint(16 + _GREYS * 219 / 255),
    "limited_range_expected": np.rint((_GREYS - 16) * 255 / 219).clip(0, 255),
}


class Scene:
    """Time on the bench runs `speed` times as fast as on the wall."""

    def __init__(self, simulation: Simulation, geometry: Geometry, speed: float) -> None:
        self.speed = speed
        self._started_s = time.perf_counter()
        self._clock = VirtualClock()
        self.world = World(simulation, geometry, self._clock)
        panels = [geometry.planes_on(slm) for slm in range(geometry.slm_count)]
        self.blacks = [np.zeros(planes[0].panel_shape, np.uint8) for planes in panels]
        # Where each panel's picture comes from, and what may go wrong on the way.
        self.videos: list[Video] = [black.view for black in self.blacks]
        self.links = [Faults(*_DISTORTIONS) for _ in panels]
        self._watched = [_lit_part(geometry, planes) for planes in panels]
        self._seen = [black[part] for black, part in zip(self.blacks, self._watched, strict=True)]
        self._lock = threading.RLock()
        self._stopped = threading.Event()
        self._scanner = threading.Thread(target=self._scan, name="scan-out", daemon=True)
        self._scanner.start()

    def close(self) -> None:
        self._stopped.set()
        self._scanner.join()

    def now_s(self) -> float:
        return (time.perf_counter() - self._started_s) * self.speed

    def pause(self, duration_s: float) -> None:
        time.sleep(duration_s / self.speed)

    @contextmanager
    def now(self) -> Iterator[World]:
        """The world as it is at this moment, for this thread alone."""
        with self._lock:
            now_s = self.now_s()
            # The world's clock still stands at the last scan. A panel takes one frame period
            # to pick a picture up, so its crystal starts to move at this one.
            for index, video in enumerate(self.videos):
                levels = video()
                if not np.array_equal(levels[self._watched[index]], self._seen[index]):
                    levels = levels.copy()
                    self._seen[index] = levels[self._watched[index]]
                    self.world.show(index, self._as_received(index, levels))
            self._clock.sleep(now_s - self._clock.now_s())
            yield self.world

    def expose(self, exposure_s: float) -> NDArray[np.uint16]:
        with self.now() as world:
            return world.expose(exposure_s)

    def _as_received(self, index: int, levels: NDArray[np.uint8]) -> NDArray[np.uint8]:
        for fault, table in _DISTORTIONS.items():
            if self.links[index].strikes(fault):
                levels = table.astype(np.uint8)[levels]
        return levels

    def _scan(self) -> None:
        while not self._stopped.wait(1 / FRAME_RATE_HZ):
            with self.now():
                pass


def _lit_part(geometry: Geometry, planes: tuple[Plane, ...]) -> tuple[slice, ...]:
    """The rows and columns of a panel that hold all of these planes' light."""
    corners = [
        [(part.start + part.stop) // 2 + side * half for part in plane.pixels]
        for plane in planes
        for half in [(simulated_px(geometry, plane) // 2 + _WATCHED_MARGIN_PX) * plane.neuron_px]
        for side in (-1, 1)
    ]
    return tuple(map(slice, np.min(corners, axis=0).clip(0), np.max(corners, axis=0)))

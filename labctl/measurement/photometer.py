"""Camera frames as light: well exposed, less the dark frame, and free of hot pixels."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault, MeasurementError
from labctl.devices import DeviceError

Frame = NDArray[np.float32]

_DARK_EXPOSURE_S = 0.01
_LONGEST_EXPOSURE_S = 1.0
# Shares of full scale: the peak that we aim at, and the lowest that we keep or believe.
_AIM, _KEEP_ABOVE, _LIGHT_ABOVE = 0.5, 0.12, 0.03
# A peak of this many counts is enough for a sum over a detector, in which noise averages out.
_SUMMED_COUNTS = 40
_HOT_ABOVE = 0.025
_DENSEST_FILTER = 4
_ATTEMPTS = 16
# A driver that has stalled may go round its buffers, so we remember more frames than it has.
_REMEMBERED_FRAMES = 64
# With noise in this share of the pixels, no two frames are alike by chance.
_NOISY_SHARE = 0.1


class NoLight(BenchFault):
    def __init__(self, instrument: str) -> None:
        super().__init__(
            f"No light reaches the {instrument}. Check that the laser is on, that the beam is not "
            f"blocked, and that it falls on the {instrument}."
        )


class FrozenCamera(BenchFault):
    def __init__(self) -> None:
        super().__init__(
            "The camera is frozen: it gives the same frame again, whatever the exposure. "
            "Check its cable, or switch it off and on."
        )


@dataclass(frozen=True)
class Shot:
    # Counts per second, as if there were no filter.
    rate: Frame
    exposure_s: float
    counts: NDArray[np.uint16]


class Photometer:
    """Making one blocks the beam, once, to learn the dark frame at every exposure.

    No shot repeats an earlier frame: a camera that has no other to give raises FrozenCamera.
    """

    def __init__(self, bench: Bench) -> None:
        self._bench, self._camera = bench, bench.camera
        self._full_scale = self._camera.spec.full_scale
        start_s = self._camera.exposure_s
        darks = bench.kept_darks or self._dark_frames()
        if bench.kept_darks is not None:
            bench.kept_darks = darks
        (short_s, short), (long_s, long) = darks
        # What a longer exposure adds to a dark frame is smooth, but for the noise.
        self._noisy = np.mean(np.diff((long - short)[::8]) != 0) > _NOISY_SHARE
        self._seen: deque[int] = deque(maxlen=_REMEMBERED_FRAMES if self._noisy else 1)
        self._seen.extend(_checksum(dark.astype(np.uint16)) for dark in (short, long))
        # A frame with a pattern in it that has not changed since before the beam came on.
        self._never_changed = bool(long.min() < long.max()) and np.array_equal(short, long)
        smooth_short, smooth_long = cv2.medianBlur(short, 3), cv2.medianBlur(long, 3)
        hot = np.maximum(short - smooth_short, long - smooth_long) > _HOT_ABOVE * self._full_scale
        self._hot = np.nonzero(hot)
        self._around_hot = tuple(
            np.clip(where[:, None] + steps.ravel(), 0, size - 1)
            for where, steps, size in zip(self._hot, np.mgrid[-1:2, -1:2], hot.shape, strict=True)
        )
        # Medians only stand in for the hot pixels: of whole counts, they are too coarse.
        short, long = np.where(hot, smooth_short, short), np.where(hot, smooth_long, long)
        # Room light is smooth, and noise in its rate would be multiplied by a long exposure.
        self._dark_rate = cv2.blur(long - short, (31, 31)) / (long_s - short_s)
        self._dark_offset = short - self._dark_rate * short_s
        self._dark_at: tuple[float, Frame] | None = None
        room_s = 0.25 * self._full_scale / max(float(np.percentile(self._dark_rate, 99)), 1e-9)
        self._longest_s = min(_LONGEST_EXPOSURE_S, room_s, self._camera.spec.max_exposure_s)
        self._set_exposure(start_s)

    @property
    def exposure_s(self) -> float:
        """Where the next shot starts. The camera is asked, since others may have changed it."""
        return self._camera.exposure_s

    def shoot(
        self,
        watched: NDArray[np.intp] | None = None,
        dim: Callable[[], bool] | None = None,
        faint: bool = False,
        summed: bool = False,
    ) -> Shot:
        """A frame exposed for the `watched` pixels (flat indices; by default all).

        If the shortest exposure saturates, `dim` is called until it returns False, and after that
        the operator is asked for a filter. With `faint`, darkness is a result and not an error.
        Pixels that are `summed` can be dimmer, which spares many frames as the light varies.
        """
        keep_above = _KEEP_ABOVE
        if summed:
            keep_above = float(np.clip(_SUMMED_COUNTS / self._full_scale, _LIGHT_ABOVE, keep_above))
        for _ in range(_ATTEMPTS):
            shot = self.shoot_as_set()
            counts, rate = (
                a if watched is None else a.take(watched) for a in (shot.counts, shot.rate)
            )
            peak = rate.max() * shot.exposure_s / self._filter_factor / self._full_scale
            if counts.max() >= self._full_scale:
                if self._expose_longer(1 / 5):
                    continue
                if not (dim and dim()):
                    self._add_filter()
            elif peak >= keep_above:
                return shot
            elif not self._expose_longer(_AIM / max(peak, 0.01)):
                if faint or (self._bench.unattended and peak >= _LIGHT_ABOVE):
                    return shot
                if self._bench.optical_density:
                    self._bench.fit_filter(max(self._bench.optical_density - 1, 0))
                elif peak < _LIGHT_ABOVE:
                    raise FrozenCamera() if self._never_changed else NoLight("camera")
                else:
                    return shot
        raise MeasurementError("The light changes too quickly for any exposure to suit it.")

    def shoot_as_set(self) -> Shot:
        """One frame at the present exposure, however it turns out."""
        exposure_s = self.exposure_s
        counts = self._mended(self._fresh_frame(exposure_s))
        rate = counts.astype(np.float32)
        rate -= self._dark_counts(exposure_s)
        rate *= np.float32(self._filter_factor / exposure_s)
        return Shot(rate, exposure_s, counts)

    @contextmanager
    def exposure_set_to(self, exposure_s: float) -> Iterator[None]:
        """Shots in the block start from this exposure, and those after it keep their own."""
        before_s = self.exposure_s
        self._set_exposure(exposure_s)
        try:
            yield
        finally:
            # If the camera has failed, its first error is the one that the user needs.
            with suppress(DeviceError):
                self._set_exposure(before_s)

    def _fresh_frame(self, exposure_s: float) -> NDArray[np.uint16]:
        counts = self._camera.grab()
        if self._is_new(counts):
            return counts
        # A camera without noise repeats itself too, but not at another exposure.
        spec = self._camera.spec
        can_halve = exposure_s / 2 >= spec.min_exposure_s
        self._camera.set_exposure_s(exposure_s / 2 if can_halve else exposure_s * 2)
        answers = _checksum(self._camera.grab()) not in self._seen
        # The camera may have rounded an exposure to just beyond what can be asked of it.
        self._camera.set_exposure_s(min(max(exposure_s, spec.min_exposure_s), spec.max_exposure_s))
        # A frame that is all black or all saturated is the same at any exposure.
        if not answers and counts.min() < counts.max():
            light = self._mended(counts) - self._dark_counts(exposure_s)
            if self._noisy or light.max() > _LIGHT_ABOVE * self._full_scale:
                raise FrozenCamera
        again = self._camera.grab()
        if answers and np.array_equal(again, counts):
            # It has no noise after all, so only the very next frame needs to differ.
            self._noisy, self._seen = False, deque([_checksum(again)], maxlen=1)
        self._is_new(again)
        return again

    def _is_new(self, counts: NDArray[np.uint16]) -> bool:
        if (checksum := _checksum(counts)) in self._seen:
            return False
        self._seen.append(checksum)
        self._never_changed = False
        return True

    @property
    def _filter_factor(self) -> float:
        return 10**self._bench.optical_density

    def _dark_counts(self, exposure_s: float) -> Frame:
        """The dark frame at that exposure, which seldom changes."""
        if self._dark_at is None or self._dark_at[0] != exposure_s:
            dark = self._dark_offset + self._dark_rate * exposure_s
            self._dark_at = exposure_s, dark.astype(np.float32, copy=False)
        return self._dark_at[1]

    def _dark_frames(self) -> list[tuple[float, Frame]]:
        """At the shortest exposure, and at a long one that room light does not fill."""
        with self._bench.beam_blocked():
            short_s, short = self._dark_frame(self._camera.spec.min_exposure_s)
            long_s, long = self._dark_frame(max(_DARK_EXPOSURE_S, 4 * short_s))
            while np.percentile(long[::8, ::8], 99) > _AIM * self._full_scale:
                if long_s < 16 * short_s:
                    if np.array_equal(short, long) and long.min() < long.max():
                        raise FrozenCamera
                    raise MeasurementError(
                        "The camera is bright with the beam blocked. Shield it from room light."
                    )
                long_s, long = self._dark_frame(long_s / 4)
        return [(short_s, short), (long_s, long)]

    def _dark_frame(self, exposure_s: float) -> tuple[float, Frame]:
        exposure_s = self._camera.set_exposure_s(exposure_s)
        return exposure_s, self._camera.grab().astype(np.float32)

    def _mended(self, counts: NDArray[np.uint16]) -> NDArray[np.uint16]:
        """Each hot pixel takes the median of the nine around it."""
        mended = counts.copy()  # A live view may still be drawing the original.
        mended[self._hot] = np.sort(counts[self._around_hot], axis=1)[:, 4]
        return mended

    def _set_exposure(self, exposure_s: float) -> float:
        shortest_s = self._camera.spec.min_exposure_s
        return self._camera.set_exposure_s(max(min(exposure_s, self._longest_s), shortest_s))

    def _expose_longer(self, factor: float) -> bool:
        """False if the exposure is already at its limit in that direction."""
        before_s = self.exposure_s
        return self._set_exposure(before_s * factor) != before_s

    def _add_filter(self) -> None:
        if self._bench.optical_density >= _DENSEST_FILTER:
            raise MeasurementError(
                "The camera saturates at its shortest exposure, even behind a filter of optical "
                f"density {_DENSEST_FILTER}. Check that the filter is in the beam."
            )
        self._bench.fit_filter(self._bench.optical_density + 1)


def _checksum(counts: NDArray[np.uint16]) -> int:
    return zlib.crc32(np.ascontiguousarray(counts).data)

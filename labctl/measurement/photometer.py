"""Camera frames as light: well exposed, less the dark frame, and free of hot pixels."""

import zlib
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.core.errors import BenchFault, MeasurementError
from labctl.devices import DeviceError

Frame = NDArray[np.float32]
T = TypeVar("T")
_Count = TypeVar("_Count", np.uint16, np.float32)

_DARK_EXPOSURE_S = 0.01
_LONGEST_EXPOSURE_S = 1.0
# Shares of full scale: the peak that we aim at, and the lowest that we keep or believe.
_AIM, _KEEP_ABOVE, _LIGHT_ABOVE = 0.5, 0.12, 0.03
# A peak of this many counts is enough for a sum over a detector, in which noise averages out.
_SUMMED_COUNTS = 40
# Each period of the flicker costs the bench's time, so those exposures aim lower, and are few.
_AIM_IN_PERIODS, _KEEP_PERIODS_ABOVE, _LONGEST_PERIODS_S = 0.25, 0.06, 0.1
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


def expose_for(bench: Bench, exposure_s: float) -> float:
    """Set the nearest exposure that the camera and the bench's flicker allow, and return it."""
    spec, temper = bench.camera.spec, bench.temper
    exposure_s = exposure_s if temper is None else temper.whole_periods_s(exposure_s)
    return bench.camera.set_exposure_s(
        min(max(exposure_s, spec.min_exposure_s), spec.max_exposure_s)
    )


def steady_frames(bench: Bench, grab: Callable[[], T]) -> list[T]:
    """What `grab` gives, as often as it takes to average the bench's flicker out.

    One exposure of whole periods does. A shorter one is taken again, half a period out of step.
    """
    camera, temper = bench.camera, bench.temper
    bench.settle()
    began_s, frames = camera.clock.now_s(), [grab()]
    if temper is not None and temper.period_s and not temper.periods_in(camera.exposure_s):
        bench.settle()
        camera.clock.sleep((began_s + temper.period_s / 2 - camera.clock.now_s()) % temper.period_s)
        frames.append(grab())
    return frames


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
        short, long = darks[0][1], darks[1][1]
        # What a longer exposure adds to a dark frame is smooth, but for the noise.
        self._noisy = np.mean(np.diff((long - short)[::8]) != 0) > _NOISY_SHARE
        self._seen: deque[int] = deque(maxlen=_REMEMBERED_FRAMES if self._noisy else 1)
        self._seen.extend(_checksum(dark.astype(np.uint16)) for _, dark in darks)
        # A frame with a pattern in it that has not changed since before the beam came on.
        self._never_changed = bool(long.min() < long.max()) and np.array_equal(short, long)
        smooth_short, smooth_long = cv2.medianBlur(short, 3), cv2.medianBlur(long, 3)
        hot = np.maximum(short - smooth_short, long - smooth_long) > _HOT_ABOVE * self._full_scale
        self._hot = np.nonzero(hot)
        self._around_hot = tuple(
            np.clip(where[:, None] + steps.ravel(), 0, size - 1)
            for where, steps, size in zip(self._hot, np.mgrid[-1:2, -1:2], hot.shape, strict=True)
        )
        mended = [self._mended(dark) for _, dark in darks]
        # Room light is smooth, and noise in its rate would be multiplied by a long exposure.
        box = (max(len(short) // 12, 31),) * 2
        self._darks = [mended[0] + cv2.blur(dark - mended[0], box) for dark in mended]
        self._dark_exposures_s = [exposure_s for exposure_s, _ in darks]
        self._dark_at: tuple[float, Frame] | None = None
        self.longest_s = self._half_full_s(darks[0], darks[-1])
        self.start_at(self._period_s or start_s)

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
        period_s = self._period_s
        aim, keep_above = (
            (_AIM_IN_PERIODS, _KEEP_PERIODS_ABOVE) if period_s else (_AIM, _KEEP_ABOVE)
        )
        if summed:
            keep_above = float(np.clip(_SUMMED_COUNTS / self._full_scale, _LIGHT_ABOVE, keep_above))
        for _ in range(_ATTEMPTS):
            shot = self.shoot_as_set()
            counts, rate = (
                a if watched is None else a.take(watched) for a in (shot.counts, shot.rate)
            )
            peak = rate.max() * shot.exposure_s / self._filter_factor / self._full_scale
            if counts.max() >= self._full_scale:
                # Two halves of a period are as good as a whole one, so those come next.
                is_in_periods = period_s and shot.exposure_s > 0.75 * period_s
                if self._expose_longer(1 / 2 if is_in_periods else 1 / 5):
                    continue
                if not (dim and dim()):
                    self._add_filter()
            elif peak >= keep_above:
                if counts.max() / self._full_scale * period_s < shot.exposure_s < period_s:
                    self.start_at(period_s)  # The light has room for a whole period again.
                return shot
            elif not self._expose_longer(aim / max(peak, 0.01)):
                if faint or ((self._bench.unattended or period_s) and peak >= _LIGHT_ABOVE):
                    return shot
                if self._bench.optical_density:
                    self._bench.fit_filter(max(self._bench.optical_density - 1, 0))
                elif peak < _LIGHT_ABOVE:
                    raise FrozenCamera() if self._never_changed else NoLight("camera")
                else:
                    return shot
        raise MeasurementError("The light changes too quickly for any exposure to suit it.")

    def shoot_as_set(self) -> Shot:
        """The light at the present exposure, however it turns out."""
        exposure_s = self.exposure_s
        frames = steady_frames(self._bench, lambda: self._mended(self._fresh_frame(exposure_s)))
        counts, rate = frames[0], frames[0].astype(np.float32)
        if len(frames) > 1:
            counts, rate = max(frames, key=np.max), np.mean(frames, axis=0, dtype=np.float32)
        rate -= self._dark_counts(exposure_s)
        rate *= np.float32(self._filter_factor / exposure_s)
        return Shot(rate, exposure_s, counts)

    def start_at(self, exposure_s: float) -> float:
        """Set the exposure that is nearest to this one and suits the bench, and return it."""
        limit_s = min(self.longest_s / 2, _LONGEST_EXPOSURE_S)
        if period_s := self._period_s:
            limit_s = min(self.longest_s, max(_LONGEST_PERIODS_S, period_s))
        return expose_for(self._bench, min(exposure_s, limit_s))

    @contextmanager
    def exposure_set_to(self, exposure_s: float) -> Iterator[None]:
        """Shots in the block start from this exposure, and those after it keep their own."""
        before_s = self.exposure_s
        self.start_at(exposure_s)
        try:
            yield
        finally:
            # If the camera has failed, its first error is the one that the user needs.
            with suppress(DeviceError):
                self.start_at(before_s)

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
    def _period_s(self) -> float:
        """Of the flicker, or 0 if exposures need not follow one."""
        return (self._bench.temper and self._bench.temper.period_s) or 0.0

    @property
    def _filter_factor(self) -> float:
        return 10**self._bench.optical_density

    def _dark_counts(self, exposure_s: float) -> Frame:
        """The dark frame at that exposure, which seldom changes."""
        if self._dark_at is None or self._dark_at[0] != exposure_s:
            times_s = self._dark_exposures_s
            after = int(np.clip(np.searchsorted(times_s, exposure_s), 1, len(times_s) - 1))
            share = (exposure_s - times_s[after - 1]) / (times_s[after] - times_s[after - 1])
            dark = (1 - share) * self._darks[after - 1] + share * self._darks[after]
            self._dark_at = exposure_s, dark.astype(np.float32, copy=False)
        return self._dark_at[1]

    def _dark_frames(self) -> list[tuple[float, Frame]]:
        """At the shortest exposure, and at longer ones that room light does not fill.

        A quiet sensor rounds all the pixels of a short dark frame alike, so the longest exposures
        need one of their own.
        """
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
            if self._is_stale(short, long):
                raise FrozenCamera
            darks = [(short_s, short), (long_s, long)]
            if (longest_s := min(self._half_full_s(*darks), _LONGEST_PERIODS_S)) > 2 * long_s:
                darks.append(self._dark_frame(longest_s))
        return darks

    def _is_stale(self, short: Frame, long: Frame) -> bool:
        """Whether the short dark frame shows light that a longer exposure did not add to."""
        short, long = (np.asarray(cv2.medianBlur(one, 3), np.float32) for one in (short, long))
        excess = np.ptp(short) if np.array_equal(short, long) else (short - long).max()
        return bool(excess > _LIGHT_ABOVE * self._full_scale)

    def _half_full_s(self, short: tuple[float, Frame], long: tuple[float, Frame]) -> float:
        """The exposure in which room light fills half of the scale, by these dark frames."""
        added = cv2.medianBlur(np.ascontiguousarray((long[1] - short[1])[::8, ::8]), 3)
        rate = max(float(np.percentile(added, 99)), 1e-9) / (long[0] - short[0])
        return min(0.5 * self._full_scale / rate, self._camera.spec.max_exposure_s)

    def _dark_frame(self, exposure_s: float) -> tuple[float, Frame]:
        exposure_s = self._camera.set_exposure_s(exposure_s)
        return exposure_s, self._camera.grab().astype(np.float32)

    def _mended(self, counts: NDArray[_Count]) -> NDArray[_Count]:
        """Each hot pixel takes the median of the nine around it."""
        mended = counts.copy()  # A live view may still be drawing the original.
        mended[self._hot] = np.sort(counts[self._around_hot], axis=1)[:, 4]
        return mended

    def _expose_longer(self, factor: float) -> bool:
        """False if the exposure is already at its limit in that direction."""
        before_s = self.exposure_s
        return self.start_at(before_s * factor) != before_s

    def _add_filter(self) -> None:
        if self._bench.optical_density >= _DENSEST_FILTER:
            raise MeasurementError(
                "The camera saturates at its shortest exposure, even behind a filter of optical "
                f"density {_DENSEST_FILTER}. Check that the filter is in the beam."
            )
        self._bench.fit_filter(self._bench.optical_density + 1)


def _checksum(counts: NDArray[np.uint16]) -> int:
    return zlib.crc32(np.ascontiguousarray(counts).data)

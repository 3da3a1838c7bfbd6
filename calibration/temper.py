"""Measuring a bench's temper: how its picture flickers and shakes, and how its panels settle.

It needs no curves, and nothing of the devices but frames and their clock.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from calibration.alignment.beam import in_bins
from calibration.camera_references import Levels, grains, speckle_grain_m
from calibration.monitored import monitored
from calibration.sweeps import CalibrationInputs
from labctl.bench import Bench, OperatorNeeded
from labctl.bench.temper import Temper
from labctl.devices import SlmSpec
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Frame, Photometer
from labctl.measurement.registration import shift_between, shifted
from labctl.models.calibration import Calibration
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

_GREYS = (0, 128, 255)
# Repeats that show the flicker's period, and that try out an exposure.
_SERIES, _TRIAL = 24, 6
_SLOWEST_HZ, _FASTEST_HZ = 20, 400
# A period is believed if it explains this share of the flicker, which chance does not.
_PERIODIC_SHARE = 0.7
# A panel's flicker follows its frame rate, so these are tried if no period shows.
_FRAME_RATES_HZ = (60, 50, 75)
# Less flicker than this is not worth a filter. These frames are gentler than trained masks.
_HARMLESS_FLICKER = 0.02
# A period that was only guessed must leave less than this share of the flicker.
_CURED_SHARE = 0.7
# Of full scale, for the plain beam in one period. Speckle and detectors are far dimmer. So if the
# flicker keeps time, the filter suits those, and the few plain frames are taken in pairs.
_PLAIN_PEAK, _PLAIN_PEAK_IN_PAIRS = 0.7, 3.0
# The largest shift that is undone, in bins of half a cell.
_REACH_PX = 6
# The least change of the picture that can be timed. Unrelated pictures are 1.4 apart.
_CLEAR_STEP = 0.1
# The shares of that change that are left when a panel has settled, and when it nearly has.
_SETTLED_SHARE, _NEARLY_SETTLED_SHARE = 0.02, 0.1
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.02, 3.0
_STEPS = 4


@dataclass(frozen=True)
class TemperFound(Event):
    # A `Temper`, as JSON.
    temper: str


@dataclass(frozen=True)
class StepResponse(Event):
    """The share of the picture's change that was still to come, at each wait after a frame."""

    slm: int
    waits_s: Vector
    shares_left: Vector


@emits(monitored, TemperFound, StepResponse)
def learn_temper(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Measure the settling times, the flicker and the shaking, and choose a filter to suit."""
    set_up_network(bench, replace(params.calibration, temper=None))
    first_s = tuple(max(slm.spec.settle_s, SlmSpec.settle_s) for slm in bench.slms)
    temper = monitored(bench, None, run, partial(_measure, bench, first_s))
    if np.greater(temper.settle_s, first_s).any():
        # Its other figures are from frames that came too soon.
        temper = monitored(bench, None, run, partial(_measure, bench, temper.settle_s))
    bench.temper = temper
    run.emit(TemperFound(temper.model_dump_json()))
    run.say(temper.in_words())
    return replace(params.calibration, temper=temper)


def _measure(bench: Bench, waits_s: tuple[float, ...], run: RunContext) -> Temper:
    bench.temper = temper = Temper(settle_s=waits_s)
    viewer = _Viewer(bench, run)
    temper = temper.replace(peak_rate=viewer.find_light())
    bench.show(viewer.frames[0])
    viewer.expose()
    series = viewer.repeats(_SERIES)
    temper = temper.replace(
        flicker=series.flicker, flicker_left=series.flicker, shake_m=series.shake_m
    )
    if series.flicker > _HARMLESS_FLICKER:
        temper = _without_flicker(bench, viewer, temper, _period_s(series))
    viewer.look()
    planes, by_panel = bench.geometry.beam_path, dict[int, float]()
    for plane in run.steps(planes, "Timing the panels"):
        if plane.slm not in by_panel:
            by_panel[plane.slm] = _settling_s(bench, viewer, plane.index, temper.flicker_left, run)
    return temper.replace(
        settle_s=tuple(by_panel[plane.slm] for plane in planes),
        stated_s=tuple(slm.spec.settle_s for slm in bench.slms),
    )


@dataclass(frozen=True)
class _Repeats:
    """Frames of one pattern. `changes` (frame, bin) are what their shifts do not explain."""

    times_s: Vector
    changes: NDArray[np.float64]
    shake_m: float

    @property
    def flicker(self) -> float:
        """A median, which a spoilt frame cannot inflate."""
        return float(np.median(np.linalg.norm(self.changes, axis=1)))


class _Viewer:
    """It shows two sets of random frames, and looks at their speckle."""

    last: Frame

    def __init__(self, bench: Bench, run: RunContext) -> None:
        self._bench, self._run, self._rng = bench, run, np.random.default_rng(0)
        self.photometer, self._bin_m = Photometer(bench), min(bench.geometry.cell_m) / 2
        self.frames: list[dict[int, Levels]] = [
            {
                plane.index: grains(plane, speckle_grain_m(plane, bench.geometry), 2, self._rng)
                for plane in bench.geometry.beam_path
            }
            for _ in range(2)
        ]

    def find_light(self) -> float:
        """The plain beam's peak rate. From now on, two grains in three pass the most light."""
        bench, planes = self._bench, range(len(self._bench.slms))

        def light(plane: int, grey: int) -> float:
            bench.show({plane: grey})
            return float(self.photometer.shoot(faint=True).rate.mean())

        bench.send(dict.fromkeys(planes, _GREYS[-1]))
        for plane in self._run.steps(planes, "Looking for the brightest light"):
            darkest, *_, brightest = sorted(_GREYS, key=partial(light, plane))
            bench.send({plane: brightest})
            for frames in self.frames:
                others = frames[plane] if plane else np.uint8(darkest)
                frames[plane] = np.where(frames[plane] % 3, np.uint8(brightest), others)
        return float(self.photometer.shoot().rate.max())

    def expose(self) -> None:
        """For one period at most, since a longer exposure would blur a step."""
        photometer, period_s = self.photometer, self._bench.temper and self._bench.temper.period_s
        if period_s:
            photometer.start_at(period_s)
        photometer.shoot(faint=True)
        if period_s:
            photometer.start_at(min(photometer.exposure_s, period_s))

    def look(self) -> Frame:
        self._run.check_cancelled()
        rate, camera = self.photometer.shoot_as_set().rate, self._bench.camera.spec
        bins = in_bins(rate, camera.pixel_m, self._bin_m)
        self.last = np.asarray(cv2.GaussianBlur(bins, (0, 0), 2), np.float32)
        return self.last

    def repeats(self, count: int) -> _Repeats:
        camera, times_s, looks = self._bench.camera, [], []
        for _ in range(count):
            # At an even pace, many periods would look alike.
            camera.clock.sleep(self._rng.uniform(0, 1 / _FRAME_RATES_HZ[0]))
            times_s.append(camera.clock.now_s())
            looks.append(self.look())
        usual = np.median(looks, axis=0)
        shifts_px = np.array([shift_between(usual, one, _REACH_PX) for one in looks])
        patterns = np.array(list(map(_pattern, looks, shifts_px)))
        bin_m = camera.spec.shape[0] * camera.spec.pixel_m / len(usual)
        shake_m = bin_m * math.sqrt(shifts_px.var(axis=0, ddof=1).mean())
        return _Repeats(np.array(times_s), patterns - patterns.mean(axis=0), shake_m)


def _pattern(look: Frame, shift_px: Vector) -> Vector:
    """Moved back by its shift, with a mean of zero and a length of one."""
    inner = (slice(_REACH_PX // 2, -_REACH_PX // 2),) * 2
    values = shifted(look, -shift_px)[inner].ravel().astype(float)
    values -= values.mean()
    return values / max(float(np.linalg.norm(values)), 1e-30)


def _distance(one: Frame, other: Frame) -> float:
    moved = _pattern(other, shift_between(one, other, _REACH_PX))
    return float(np.linalg.norm(moved - _pattern(one, np.zeros(2))))


def _period_s(series: _Repeats) -> float | None:
    """That of the sine which explains most of the changes, if it explains enough of them."""
    times_s, products = series.times_s - series.times_s[0], series.changes @ series.changes.T
    rates_hz = np.arange(_SLOWEST_HZ, _FASTEST_HZ, 0.02 / times_s[-1])
    angles_rad = math.tau * np.outer(rates_hz, times_s)
    waves = np.stack([np.cos(angles_rad), np.sin(angles_rad)], axis=-1)
    bases = np.linalg.qr(waves - waves.mean(axis=1, keepdims=True))[0]
    shares = np.sum(bases * (products @ bases), axis=(1, 2)) / np.trace(products)
    return float(1 / rates_hz[shares.argmax()]) if shares.max() > _PERIODIC_SHARE else None


def _without_flicker(bench: Bench, viewer: _Viewer, temper: Temper, seen_s: float | None) -> Temper:
    """With the period and the filter that leave the least flicker, if any is a cure."""
    periods_s = [1 / rate_hz for rate_hz in _FRAME_RATES_HZ]
    if seen_s is not None:
        # A quick flicker may be the overtone of a slower one.
        periods_s = [seen_s, 2 * seen_s] if 2 * seen_s < max(periods_s) else [seen_s]
    before, spec = bench.optical_density, bench.camera.spec
    exposure_s = min(periods_s[0], viewer.photometer.longest_s)
    peak = _PLAIN_PEAK if seen_s is None else _PLAIN_PEAK_IN_PAIRS
    excess = temper.peak_rate * exposure_s / (peak * spec.full_scale)
    with suppress(OperatorNeeded):
        bench.fit_filter(max(round(math.log10(excess), 1), 0))
    best, most = temper, math.inf if seen_s else _CURED_SHARE * temper.flicker
    for period_s in periods_s:
        bench.temper = tried = temper.replace(
            period_s=period_s, optical_density=bench.optical_density
        )
        viewer.expose()
        if (left := viewer.repeats(_TRIAL).flicker) < most:
            best, most = tried.replace(flicker_left=left), _CURED_SHARE * left
    bench.temper = best
    if best.period_s is None:
        bench.fit_filter(before)
    viewer.expose()
    return best


def _settling_s(bench: Bench, viewer: _Viewer, index: int, noise: float, run: RunContext) -> float:
    """A panel that shows no clear step keeps the wait that its bench file gives it."""
    found_s = []
    for step in range(_STEPS):
        frame, first_s = viewer.frames[1 - step % 2][index], _FIRST_WAIT_S * 2 ** (step / _STEPS)
        if (response := _step_response(bench, viewer, index, frame, first_s, noise)) is None:
            bench.show({index: viewer.frames[0][index]})
            return bench.slms[index].spec.settle_s
        run.emit(response)
        # A change that dies away, after any delay, has settled by each of these times.
        left = response.shares_left.clip(_SETTLED_SHARE, 0.99)
        found_s.append(np.min(response.waits_s * math.log(_SETTLED_SHARE) / np.log(left)))
    # Rising and falling take different times.
    return float(max(min(found_s[::2]), min(found_s[1::2])))


def _step_response(
    bench: Bench, viewer: _Viewer, index: int, frame: Levels, wait_s: float, noise: float
) -> StepResponse | None:
    """Send that frame, and look at doubling waits until the picture has moved and stopped."""
    slm, waits_s, looks, start = bench.slms[index], [], list[Frame](), viewer.last
    slm.show(frame, settle=False)
    sent_s = slm.clock.now_s()
    while wait_s < max(_LONGEST_WAIT_S, 4 * slm.spec.settle_s):
        slm.clock.sleep(max(sent_s + wait_s - slm.clock.now_s(), 0))
        waits_s.append(slm.clock.now_s() - sent_s + bench.camera.exposure_s / 2)
        looks.append(last := viewer.look())
        span = _distance(start, last)
        if len(looks) > 1 and span > max(_CLEAR_STEP, 5 * noise):
            shares_left = np.array([_distance(last, one) for one in looks[:-1]]) / span
            if shares_left[-1] < max(_NEARLY_SETTLED_SHARE, 2 * noise / span):
                # The last wait is twice as long, so it leaves the square of that share.
                shares_left = np.append(shares_left, shares_left[-1] ** 2)
                return StepResponse(index, np.array(waits_s), shares_left)
        while wait_s < 1.5 * waits_s[-1]:
            wait_s *= 2
    return None

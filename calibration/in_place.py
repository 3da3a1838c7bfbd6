"""Both curves, with the bench left as it is: no meter, no slits and no alignment.

Flat frames give the amplitude. For the phase, a panel shows stripes of a reference level r and a
swept level g. A quarter of a Talbot distance on, the stripes' contrast is in proportion to
Im(t_g·conj(t_r)). Two references give two projections of t_g, and since its length is known, they
also give their own angle and the scale. A hologram then settles the sign.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft, optimize

from calibration.alignment.beam import in_bins
from calibration.alignment.layouts import check_layout, stripe_width_m
from calibration.alignment.signs import settle_signs
from calibration.amplitude import amplitude_curve, encoding_for
from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.phase import signed
from calibration.quality import judge, report_verdict
from calibration.smoothing import between_references, smooth_curve
from calibration.sweeps import CalibrationInputs, CurveFound, plain_input_grey, with_curves
from labctl.bench import Bench
from labctl.core.geometry import Geometry
from labctl.core.options.sampling import GreyLevelSampling
from labctl.core.planes import Plane
from labctl.measurement.deployment import set_up_network
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import Frame, Photometer
from labctl.measurement.registration import without_shaking
from labctl.models.calibration import Calibration
from labctl.optics.response import GREYS
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector

# Each level takes four frames here, so half as many are measured.
_THINNING = 2
# The laser drifts slowly, so the reference level is shown again only after so many others.
_REFERENCE_EVERY = 3
_DISAGREEMENT_RAD = 0.15
# A reference level may fall this far short of the best, to lie nearer the levels beside it.
_NEARLY = 0.85
# Stripes are there if they change the frame by this many times the noise.
_SEEN_ABOVE = 8
# Every so many levels are tried with the stripes swapped. If that shows a false contrast of this
# share, which can bend the phase by about 0.1 rad, all levels are.
_SWAPPED_EVERY, _FALSE_SHARE = 5, 0.03


@dataclass(frozen=True)
class FlatSample(Event):
    slm: int
    grey: int
    reference: bool
    mean_rate: float


@dataclass(frozen=True)
class StripeSweep(Event):
    slm: int
    reference_grey: int
    greys: Vector
    # Signed, in counts per second.
    contrasts: Vector


@dataclass(frozen=True)
class CurvesCompared(Event):
    """The rms difference between the curves measured in place and those known before."""

    slm: int
    amplitude: float
    phase_rad: float


@emits(monitored, FlatSample, StripeSweep, CurveFound, CurvesCompared, settle_signs, report_verdict)
def calibrate_in_place(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Measure each plane's amplitude and each layer's phase, with the camera alone."""
    before, planes = params.calibration, bench.geometry.beam_path
    check_layout(bench.geometry, bench.camera.spec)
    set_up_network(bench, before)
    greys = np.rint(np.linspace(0, 255, _levels(params.sampling))).astype(int)

    def measure(run: RunContext) -> tuple[list[CurveFound], list[CurveFound]]:
        bench.show({0: before.encoding.bright_grey} | {plane.index: 0 for plane in planes[1:]})
        sweeper = Sweeper(bench, greys.tolist(), run)
        amplitudes = [sweeper.amplitude(planes[0])]
        bench.send({0: plain_input_grey(bench, amplitudes[0].values)})
        amplitudes += [sweeper.amplitude(plane) for plane in planes[1:]]
        return amplitudes, [sweeper.phase(plane, amplitudes[plane.index]) for plane in planes[1:]]

    amplitudes, phases = monitored(bench, CameraReferences(bench, before), run, measure)
    unsigned = with_curves(before, amplitudes + phases)
    phases = signed(phases, settle_signs(bench, unsigned, run))
    after = with_curves(before, amplitudes + phases)
    for curve in amplitudes + phases:
        run.emit(curve)
    for plane, response in zip(planes, after.responses, strict=True):
        report_verdict(judge(plane.index, response), run, plane)
    if "phase" in before.provenance.steps:
        _compare(before, after, run)
    encoding = encoding_for(after.responses[0], before.encoding)
    return after.with_steps("amplitude", "phase", "in-place", encoding=encoding)


@emits(calibrate_in_place)
def cross_check(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Measure in place and compare, but keep the curves from the meter and the fringes."""
    calibrate_in_place(bench, params, run)
    return params.calibration.with_steps("cross-check")


def frames_in_place(geometry: Geometry, sampling: GreyLevelSampling) -> int:
    """At most, without the holograms and the monitor's frames."""
    levels = _levels(sampling)
    flats = levels + levels // _REFERENCE_EVERY + 5
    return len(geometry.beam_path) * flats + len(geometry.layers) * 2 * (2 * levels + 1)


def _levels(sampling: GreyLevelSampling) -> int:
    return max(sampling.levels // _THINNING + 1, 13)


class Sweeper:
    """Goes through a plane's grey levels with flat frames or with stripes."""

    def __init__(self, bench: Bench, greys: list[int], run: RunContext) -> None:
        self._bench, self._greys, self._run = bench, greys, run
        self._photometer = Photometer(bench)

    def amplitude(self, plane: Plane) -> CurveFound:
        """It leaves the plane at its brightest."""
        slm, send = plane.index, self._bench.send

        def sample(grey: int, reference: bool) -> float:
            send({slm: grey})
            mean_rate = float(self._photometer.shoot(faint=True).rate.mean(dtype=float))
            self._run.emit(FlatSample(slm, grey, reference, mean_rate))
            return mean_rate

        reference = max((0, 255), key=lambda grey: sample(grey, True))
        send({slm: reference})
        self._photometer.shoot()  # This one insists on light.
        greys = [255 - reference] * 4 if plane.kind == "dmd" else self._greys
        references, swept = [sample(reference, True)], []
        groups = np.array_split(greys, max(len(greys) // _REFERENCE_EVERY, 4))
        for group in self._run.steps(groups, f"{plane.name}: amplitude in place"):
            swept += [sample(grey, False) for grey in group.tolist()]
            references.append(sample(reference, True))
        levels, miss = between_references(np.array(references))
        levels = levels.repeat([len(group) for group in groups])
        ratios = np.maximum(swept / levels, 0)
        # The levels of a group share the error of their reference.
        errors = np.hypot(ratios * miss / levels * _REFERENCE_EVERY**0.5, 1e-5)
        if plane.kind == "dmd":
            curve = _switch_curve(plane, reference, ratios, errors)
        else:
            curve = amplitude_curve(slm, np.array(greys, float), ratios, errors, reference)
        send({slm: int(curve.values.argmax())})
        return curve

    def phase(self, plane: Plane, amplitude: CurveFound) -> CurveFound:
        lengths, greys = amplitude.samples, amplitude.sampled_greys
        # Crosstalk does least harm between levels that lie close together.
        first = _best_near(lengths, len(greys) / 2)
        across_first = self._contrasts(plane, first)
        second = _best_near(np.abs(across_first), first)
        across_second = self._contrasts(plane, second)
        self._bench.send({plane.index: int(amplitude.values.argmax())})

        found = solve_projections(lengths, (first, second), (across_first, across_second))
        phases_rad = np.unwrap(np.angle(found / found[0]))
        # Nothing tests the angles directly, but the lengths that come with them can be.
        errors_rad = np.sqrt(2 * np.mean((np.abs(found) - lengths) ** 2)) / np.maximum(
            lengths, 0.05
        )
        values, intervals = smooth_curve(greys, phases_rad, errors_rad, flickers=True)
        # A misfit bends neighbouring levels alike, and grey 0 too, so no smoothing averages it out.
        shared_rad = np.interp(GREYS, greys, np.hypot(errors_rad, errors_rad[0]))
        intervals = np.hypot(intervals, 2 * shared_rad)
        return CurveFound(
            plane.index, "phase_rad", values - values[0], intervals, greys, phases_rad
        )

    def _contrasts(self, plane: Plane, own: int) -> Vector:
        """Of each level's stripes against the level numbered `own`, up to a common sign."""
        reference = self._greys[own]
        width_px = round(stripe_width_m(plane, self._bench.geometry) / plane.pitch_m[1])
        width_m, camera = width_px * plane.pitch_m[1], self._bench.camera.spec
        odd = np.broadcast_to(np.arange(plane.shape[1]) // width_px % 2 == 1, plane.shape)
        periods = np.array(camera.shape) * camera.pixel_m / (2 * width_m)

        def shoot(greys: list[int], stripes: NDArray[np.bool_]) -> list[Frame]:
            frames = []
            for grey in self._run.steps(greys, f"{plane.name}: phase in place"):
                self._bench.send({plane.index: np.where(stripes, grey, reference).astype(np.uint8)})
                frames.append(in_bins(self._photometer.shoot().rate, camera.pixel_m, width_m / 4))
            return frames

        def strengths_in(frames: list[Frame]) -> Vector:
            if (found := _stripe_strengths([*frames, plain], own, periods)) is None:
                raise DeadPanel(plane.name)
            return found

        # The last frame is plain for a second time, and so shows the noise.
        *frames, plain = shoot([*self._greys, reference], odd)
        # Ripple in the glass adds a false contrast, which stays when the two levels change places.
        tried = self._greys[::_SWAPPED_EVERY]
        others = dict(zip(tried, shoot(tried, ~odd), strict=True))
        strengths, swapped = np.split(strengths_in([*frames, *others.values()]), [len(frames)])
        false = np.abs(strengths[::_SWAPPED_EVERY] + swapped).max() / 2
        if false > _FALSE_SHARE * np.abs(strengths).max():
            rest = [grey for grey in self._greys if grey not in others]
            others |= zip(rest, shoot(rest, ~odd), strict=True)
            pairs = zip(frames, self._greys, strict=True)
            strengths = strengths_in([plain + (one - others[grey]) / 2 for one, grey in pairs])
        self._run.emit(StripeSweep(plane.index, reference, np.array(self._greys, float), strengths))
        return strengths


def _switch_curve(plane: Plane, bright_grey: int, ratios: Vector, errors: Vector) -> CurveFound:
    """A DMD's mirrors are on for one half of the grey levels, and off for the other."""
    if (ratio := float(ratios.mean())) > 0.5:
        raise DeadPanel(plane.name)
    dark, interval = ratio**0.5, (ratio + 2 * errors.mean()) ** 0.5 - ratio**0.5
    on = np.abs(GREYS - bright_grey) < len(GREYS) / 2
    values, ends = np.where(on, 1, dark), GREYS[[0, -1]]
    intervals = np.where(on, 0, interval)
    return CurveFound(plane.index, "amplitude", values, intervals, ends.astype(float), values[ends])


def _best_near(merits: Vector, index: float) -> int:
    good = np.flatnonzero(merits >= _NEARLY * merits.max())
    return int(good[np.abs(good - index).argmin()])


def _stripe_strengths(frames: list[Frame], plain: int, periods: Vector) -> Vector | None:
    """The signed strength of the stripes in all frames but the last, or None if there are none.

    `periods` would fit down and across the sensor. The stripes may run any way, and may be bent
    or spread by the beam, so their shape is learned: it is what the frames share near that period.
    """
    images = np.array(frames, float)
    # Dust, ripple and the sensor's own fringes are in every frame, in proportion to its light.
    lit = images[plain] * (images.mean(axis=(1, 2)) / images[plain].mean())[:, None, None]
    images = without_shaking(images - lit, of=images[plain])
    down, across = (np.hanning(count + 2)[1:-1] ** 0.5 for count in images.shape[1:])
    spectra = fft.fft2(images * np.outer(down, across), norm="forward")
    rows, columns = (fft.fftfreq(n) * n / p for n, p in zip(images.shape[1:], periods, strict=True))
    frequencies = rows[:, None] + 1j * columns
    powers = np.sum(np.abs(spectra) ** 2, axis=0) * (np.abs(np.abs(frequencies) - 1) < 0.4)
    carrier = frequencies.flat[powers.argmax()]
    band = spectra[:, np.abs(frequencies - carrier) < 0.35]
    parts = np.hstack([band.real, band.imag])
    if np.linalg.norm(parts, axis=1).max() <= _SEEN_ABOVE * np.linalg.norm(parts[-1]):
        return None
    return 2 * parts[:-1] @ np.linalg.svd(parts, full_matrices=False)[2][0]


def solve_projections(
    lengths: Vector, references: tuple[int, int], contrasts: tuple[Vector, Vector]
) -> NDArray[np.complex128]:
    """Complex transmissions of these lengths, up to a common phase and a mirror.

    Away from the exact distance, a contrast also holds a share of |t_r|² − |t_g|².
    """
    (first, second), scale = references, np.abs(contrasts[0]).max()
    # Swapping the two levels reverses the contrast, which ties the two sweeps' signs together.
    one = contrasts[0] / scale
    other = contrasts[1] / scale * -np.sign(contrasts[0][second] * contrasts[1][first])

    def transmissions(values: Vector) -> NDArray[np.complex128]:
        gain, leak, angle_rad, drift = values
        across = [
            (contrast / g - leak * (lengths[r] ** 2 - lengths**2)) / lengths[r]
            for contrast, r, g in ((one, first, gain), (other, second, gain * (1 + drift)))
        ]
        return (across[0] * np.cos(angle_rad) - across[1]) / np.sin(angle_rad) + 1j * across[0]

    def misses(values: Vector) -> Vector:
        found = transmissions(values)
        own = found[second] - lengths[second] * np.exp(1j * values[2])
        return np.r_[np.abs(found) - lengths, own.real, own.imag, 0.1 * values[3], 0.01 * values[1]]

    gain = 1 / (lengths[first] * lengths[second])
    starts = ([gain, 0, np.sign(one[second]) * angle_rad, 0] for angle_rad in (0.8, 1.5, 2.3))
    fits = (optimize.least_squares(misses, start) for start in starts)
    return transmissions(min(fits, key=lambda fit: fit.cost).x)


def _compare(before: Calibration, after: Calibration, run: RunContext) -> None:
    for slm, (old, new) in enumerate(zip(before.responses, after.responses, strict=True)):
        name = after.geometry.beam_path[slm].name
        amplitude = float(np.sqrt(np.mean((abs(old.transmission) - abs(new.transmission)) ** 2)))
        phase_rad = float(np.std(old.phase_rad - new.phase_rad))
        run.emit(CurvesCompared(slm, amplitude, phase_rad))
        in_phase = f" and {phase_rad:.3f} rad in phase" if slm else ""
        (run.warn if phase_rad > _DISAGREEMENT_RAD else run.say)(
            f"{name} in place differs from its earlier curves by {amplitude:.1%} rms "
            f"in amplitude{in_phase}."
        )

"""The angles of the polarisers and half-wave plates, found from upstream down.

A panel's field is linear in the polarisation that it receives and in the one that its analyser
passes. So whatever is quadratic in the field, as power and fringes are, is a constant plus one
sinusoid in each of the two angles. Three angles of each, nine settings in all, then predict every
other setting, with no model of the liquid crystal.

Going back to a reference would mean more turning, so the monitor has none here. Instead, grey 0
must repeat at each setting, and the settings that are tried last must bear the predictions out.
"""

import itertools
import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import ndimage
from scipy.interpolate import CubicSpline

from calibration.camera_references import POWER_TOLERANCE
from calibration.fringes import NoFringes, find_carrier, fit_fringes
from calibration.meter_references import check_zero, require_light, zero_meter
from calibration.monitored import monitored
from calibration.phase import binned, show_on_one_slit, slits_for
from calibration.sweeps import CalibrationInputs, blank_calibration
from labctl.bench import Bench
from labctl.core.errors import BenchFault, InputError
from labctl.core.planes import Plane
from labctl.devices.operator import ALL_OPTICS, MeterBehind, Optic
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import Frame, Photometer
from labctl.models.calibration import Calibration
from labctl.models.input_modes import LEAST_AMPLITUDE, phase_stretch
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image

# Angles of polarisation. A half-wave plate is turned by half as much.
_TRIED_RAD = np.radians([0.0, 60.0, 120.0])
_PREDICTED_RAD = np.radians(np.arange(0.0, 180.0, 2.0))
_GREYS = np.rint(np.linspace(0, 255, 9)).astype(int).tolist()
_FINALISTS = 3
# For a phase input: the share of the best null's merit that will do, and then of the most phase.
_FAIR_NULL, _NEARLY_ALL = 0.4, 0.98
_NULLING_STEPS_RAD = np.radians([-3.0, 0.0, 3.0])
# As a share of the full light. A prediction adds up the drift of nine settings.
_PREDICTED_WITHIN = 2 * POWER_TOLERANCE
_SCATTERS = 5


@dataclass(frozen=True)
class AnglesChosen(Event):
    slm: int
    # On the scales of the polariser or plate before the panel, and of its analyser.
    before_deg: float
    analyser_deg: float
    # SLM0's contrast, or another panel's phase range in radians, at each pair of angles: the
    # first down the rows over one period, the analyser along the columns from 0° to 180°.
    merit: Image


@emits(monitored, AnglesChosen)
def search_angles(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """All curves change with the angles, so only the alignment outlives this step."""
    planes = bench.geometry.beam_path
    if not any(plane.has_polarisers for plane in planes):
        raise InputError("No plane of this bench stands between polarisers, so it has no angles.")
    angles_deg: dict[Optic, float] = {}
    for plane in planes:
        if not plane.has_polarisers:
            bench.slms[plane.index].fill(255)
            continue
        before, analyser = _optics(plane)
        if plane.index:
            start_rad = bench.angle_rad(before), bench.angle_rad(analyser)
            bench.arrange(slits_for(plane, bench.geometry))
            search = partial(_for_phase, bench, plane, start_rad)
        else:
            ranges_rad = None
            if params.input_mode == "phase":
                bench.arrange(slits_for(plane, bench.geometry))
                ranges_rad = monitored(bench, None, run, partial(_input_phase_ranges, bench, plane))
            bench.meter.set_wavelength_m(bench.geometry.wavelength_m)
            bench.arrange(MeterBehind(0, plane=plane))
            search = partial(_for_contrast, bench, plane, ranges_rad)
        chosen, brightest = monitored(bench, None, run, search)
        _turn(bench, plane, math.radians(chosen.before_deg), math.radians(chosen.analyser_deg))
        bench.slms[plane.index].fill(brightest)
        run.emit(chosen)
        angles_deg |= {before: chosen.before_deg, analyser: chosen.analyser_deg}
        run.say(
            f"{plane.name}: {before} at {chosen.before_deg:g}°, "
            f"{analyser} at {chosen.analyser_deg:g}°."
        )
    blank = blank_calibration(bench)
    cleared = replace(params.calibration, responses=blank.responses, encoding=blank.encoding)
    outdated = ["amplitude", "phase", "in-place", "slm0-phase", "input-curve"]
    return cleared.with_steps("angles", outdates=outdated, angles_deg=angles_deg)


def predict(
    measured: NDArray[Any],
    before_rad: ArrayLike = _PREDICTED_RAD,
    analyser_rad: ArrayLike = _PREDICTED_RAD,
) -> NDArray[Any]:
    """From values at the tried angles (3, 3, ...) to those at each pair of these."""
    before, analyser = (
        (1 + 2 * np.cos(2 * (np.reshape(angles_rad, (-1, 1)) - _TRIED_RAD))) / 3
        for angles_rad in (before_rad, analyser_rad)
    )
    return np.einsum("ai,bj,ij...->ab...", before, analyser, measured, optimize=True)


def _optics(plane: Plane) -> tuple[Optic, Optic]:
    return ALL_OPTICS[2 * plane.index], ALL_OPTICS[2 * plane.index + 1]


def _turn(bench: Bench, plane: Plane, before_rad: float, analyser_rad: float) -> None:
    for optic, angle_rad in zip(_optics(plane), (before_rad, analyser_rad), strict=True):
        bench.turn(optic, angle_rad)


def _require_small(misses: NDArray[Any], allowed: float, plane: Plane) -> None:
    if not np.abs(misses).max() <= allowed:
        raise BenchFault(
            f"The light behind {plane.name} changed while its angles were tried. Check that the "
            "laser and the room's light are steady, that no panel or instrument is frozen, and "
            "that each angle was set as asked."
        )


def _require_repeats(changes: NDArray[Any], plane: Plane) -> None:
    """`changes` are those of one reading at each setting, as shares of the full light."""
    usual = float(np.median(np.abs(changes)))
    allowed = min(max(_SCATTERS * usual, POWER_TOLERANCE), _PREDICTED_WITHIN)
    _require_small(changes, allowed, plane)


def _for_contrast(
    bench: Bench, plane: Plane, ranges_rad: NDArray[np.float64] | None, run: RunContext
) -> tuple[AnglesChosen, int]:
    """With a phase input's `ranges_rad`, only the nulls that leave it most phase are considered."""
    zero_meter(bench)

    def read_w(before_rad: float, analyser_rad: float) -> NDArray[np.float64]:
        """At both ends of the grey scale, twice over."""
        _turn(bench, plane, before_rad, analyser_rad)
        powers_w = []
        for grey in (0, 255, 0, 255):
            bench.slms[0].fill(grey)
            powers_w.append(bench.meter.read_power_w())
        return np.reshape(powers_w, (2, 2))

    settings_rad = list(itertools.product(_TRIED_RAD.tolist(), repeat=2))
    twice_w = np.array(
        [read_w(*one) for one in run.steps(settings_rad, f"{plane.name}: trying angles")]
    )
    require_light(twice_w, plane)
    powers_w, full_w = twice_w.mean(axis=1).reshape(3, 3, 2), twice_w.max()
    if np.ptp(powers_w, axis=-1).max() < 0.05 * full_w:
        raise DeadPanel(plane.name)
    _require_repeats(np.diff(twice_w, axis=1) / full_w, plane)

    # A polarised laser also dims as the polariser turns. That is taken out, predicted by itself,
    # and put back.
    totals_w = powers_w.mean(axis=1, keepdims=True) + 1e-3 * powers_w.max()
    shares = np.maximum(predict(powers_w / totals_w), 0)
    light = predict(np.broadcast_to(totals_w / totals_w.max(), powers_w.shape)).mean(axis=-1)
    # The floor stands for the prediction's errors: between good nulls, prefer the brighter.
    contrasts = shares[..., ::-1] / (shares + 0.05)
    merits = contrasts * light[..., None] * (1, 0.5)  # Other things equal, grey 0 is the dark one.
    if ranges_rad is not None:
        merits *= _with_most_phase(merits.max(axis=-1), ranges_rad)[:, None, None]
    i, j, dark = np.unravel_index(merits.argmax(), merits.shape)

    # Near the null, the power is a parabola in the analyser's angle.
    before_rad, analyser_rad = _PREDICTED_RAD[i], _PREDICTED_RAD[j]
    near_rad = analyser_rad + _NULLING_STEPS_RAD
    task = f"{plane.name}: finding the null"
    near_w = np.array([read_w(before_rad, angle_rad) for angle_rad in run.steps(near_rad, task)])
    expected_w = predict(powers_w, before_rad, near_rad)[0, :, None]
    _require_small(near_w - expected_w, _PREDICTED_WITHIN * full_w, plane)
    leaks_w = near_w[..., dark]
    # The smallest fault would move the null, so there the two readings are held to more.
    _require_small(np.diff(np.sqrt(np.abs(leaks_w) / full_w + 1e-3)), POWER_TOLERANCE / 2, plane)
    check_zero(bench, full_w)
    bend, slope, _ = np.polyfit(_NULLING_STEPS_RAD, leaks_w.mean(axis=1), 2)
    analyser_rad += np.clip(-slope / (2 * bend), -0.2, 0.2) if bend > 0 else 0
    merit = contrasts[..., dark].astype(np.float32)
    chosen = AnglesChosen(0, _degrees(before_rad), _degrees(analyser_rad), merit)
    return chosen, 0 if dark else 255


def _with_most_phase(
    merits: NDArray[np.float64], ranges_rad: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """The polariser's angles whose null leaves a phase input nearly the most phase.

    A phase input needs a null too, to keep the light out round the image. The fringes' drift
    scatters the ranges, so they are taken to follow one sinusoid in the polariser's angle.
    """
    fair = merits.max(axis=1) > _FAIR_NULL * merits.max()
    at_nulls_rad = ranges_rad[np.arange(len(merits)), merits.argmax(axis=1)]
    terms = np.array([np.ones(len(merits)), np.cos(2 * _PREDICTED_RAD), np.sin(2 * _PREDICTED_RAD)])
    smooth_rad = np.linalg.lstsq(terms.T[fair], at_nulls_rad[fair], rcond=None)[0] @ terms
    return fair & (smooth_rad >= _NEARLY_ALL * smooth_rad[fair].max())


class _Fringes:
    """A plane's double-slit fringes at each of nine grey levels, against one of them.

    Making one tries the nine settings, whose `products` (3, 3, level) predict all others.
    """

    def __init__(self, bench: Bench, plane: Plane, reference: int, run: RunContext) -> None:
        self._bench, self._plane, self._run = bench, plane, run
        self._photometer = Photometer(bench)
        self._greys = [reference, *(grey for grey in _GREYS if grey != reference)]
        before_rad = _TRIED_RAD / 2 if plane.index else _TRIED_RAD
        bands = self._sweep(list(itertools.product(before_rad, _TRIED_RAD)), "trying angles")
        brightest = max(bands[:: len(_GREYS) + 1], key=lambda band: band.mean())
        try:
            self._carrier = find_carrier([brightest], f"the camera's view of {plane.name}")
        except NoFringes:
            self._photometer.shoot()  # If it is the light that is missing, this says so.
            raise
        products, self.drift = _products(bands, self._carrier, plane)
        self.products = products[:, np.argsort(self._greys)].reshape(3, 3, -1)

    def at(self, settings_rad: list[tuple[float, float]], task: str) -> NDArray[np.complex128]:
        """The products (setting, level) at these further settings."""
        found, _ = _products(self._sweep(settings_rad, task), self._carrier, self._plane)
        return found[:, np.argsort(self._greys)]

    def _sweep(self, settings_rad: list[tuple[float, float]], task: str) -> list[Frame]:
        bench, plane, reference, bands = self._bench, self._plane, self._greys[0], []
        for before_rad, analyser_rad in self._run.steps(settings_rad, f"{plane.name}: {task}"):
            _turn(bench, plane, before_rad, analyser_rad)
            for grey in (*self._greys, reference):
                show_on_one_slit(bench.slms[plane.index], grey, reference)
                bands.append(binned(self._photometer.shoot(faint=True).rate))
        return bands


def _input_phase_ranges(bench: Bench, plane: Plane, run: RunContext) -> NDArray[np.float64]:
    """The range that a phase input would have at each pair of angles.

    The meter cannot tell it: light along the crystal's axis and light across it are dimmed alike,
    and only the first is much delayed. The reference is a middle grey, since an end will be dark.
    """
    middle = len(_GREYS) // 2
    products = _Fringes(bench, plane, _GREYS[middle], run).products
    # A polarised laser also dims as the polariser turns, which changes no phase.
    totals = products[..., middle].real.sum(axis=1)[:, None, None]
    shares = products / (totals + 1e-3 * totals.max())
    curves = CubicSpline(_GREYS, predict(shares), axis=-1)(np.linspace(0, 255, 52))
    ranges_rad = np.empty(curves.shape[:2])
    for setting in np.ndindex(ranges_rad.shape):
        amplitude = np.abs(curve := curves[setting])
        order = slice(None, None, 1 if amplitude[0] <= amplitude[-1] else -1)
        phase_rad = np.unwrap(np.angle(curve[order]))
        ranges_rad[setting] = np.ptp(phase_rad[phase_stretch(amplitude[order], phase_rad)])
    return ranges_rad


def _for_phase(
    bench: Bench, plane: Plane, start_rad: tuple[float | None, float | None], run: RunContext
) -> tuple[AnglesChosen, int]:
    fringes = _Fringes(bench, plane, 0, run)
    products = fringes.products
    # Three analysers 60° apart pass the same light in all, however the plate is turned.
    totals = products[..., 0].real.sum(axis=1)
    _require_small(totals / totals.mean() - 1, _PREDICTED_WITHIN, plane)
    predicted = predict(products)
    full = predicted[..., 0].real.max()
    merits, ranges_rad, _ = _rate(predicted, full)

    # Drift blurs the predictions, so the best few are tried, beside the setting that we found.
    finalists = [(_PREDICTED_RAD[i] / 2, _PREDICTED_RAD[j]) for i, j in _peaks(merits)]
    if start_rad[0] is not None and start_rad[1] is not None:
        finalists.append((start_rad[0], start_rad[1]))
    tried = fringes.at(finalists, "trying the best")
    expected = np.array(
        [predict(products, 2 * plate, analyser)[0, 0] for plate, analyser in finalists]
    )
    _require_small(tried - expected, (_PREDICTED_WITHIN + 2 * fringes.drift) * full, plane)
    merits, _, brightest_greys = _rate(tried, full)
    best = int(merits.argmax())
    plate_deg, analyser_deg = map(_degrees, finalists[best])
    chosen = AnglesChosen(plane.index, plate_deg, analyser_deg, ranges_rad.astype(np.float32))
    return chosen, int(brightest_greys[best])


def _products(
    bands: list[Frame], carrier: NDArray[np.float64], plane: Plane
) -> tuple[NDArray[np.complex128], float]:
    """(setting, level): t(g)·conj(t(reference)), less the drift from first frame to last.

    It also gives that drift's usual size, as a share of the strongest fringes.
    """
    fits = [fit_fringes(band, carrier, passes=1) for band in bands]
    phasors = np.array([fit.amplitude * np.exp(1j * fit.phase_rad) for fit in fits])
    phasors = phasors.reshape(-1, len(_GREYS) + 1)
    first, last = phasors[:, [0, -1]].T / max(np.abs(phasors).max(), 1e-12)
    _require_repeats(abs(last) - abs(first), plane)
    drift = float(np.median(abs(last - first)))
    _require_small(last - first, 2 * _PREDICTED_WITHIN + _SCATTERS * drift, plane)
    drift_rad = np.angle(last * first.conj())[:, None]
    zero_rad = np.angle(first)[:, None] + drift_rad * np.linspace(0, 1, phasors.shape[-1])
    products = (phasors * np.exp(-1j * zero_rad))[:, :-1]
    if np.abs(products - products[:, :1]).max() < 0.2 * np.abs(products).max():
        raise DeadPanel(plane.name)
    return products, drift


def _rate(products: NDArray[np.complex128], full: float) -> tuple[NDArray[Any], ...]:
    """Each setting's merit, phase range and brightest level. `full` is the largest |t(0)|²."""
    greys = np.linspace(0, 255, 52)
    curves = CubicSpline(_GREYS, products, axis=-1)(greys)
    amplitudes = np.abs(curves) / np.sqrt(full * np.maximum(curves[..., :1].real, 0.05 * full))
    ranges_rad = np.ptp(np.unwrap(np.angle(curves)), axis=-1)
    # The phase swings furthest where the panel goes dark, and is of no use there.
    lit = np.minimum(amplitudes.min(axis=-1) / LEAST_AMPLITUDE, 1)
    merits = lit * np.minimum(ranges_rad / (2 * np.pi), 1) + 0.5 * amplitudes.mean(axis=-1)
    return merits, ranges_rad, np.rint(greys[amplitudes.argmax(axis=-1)])


def _peaks(merits: NDArray[np.float64]) -> list[tuple[int, int]]:
    """The highest local maxima, best first."""
    rows, columns = np.nonzero(merits == ndimage.maximum_filter(merits, 7, mode="wrap"))
    order = np.argsort(-merits[rows, columns])[:_FINALISTS]
    return list(zip(rows[order].tolist(), columns[order].tolist(), strict=True))


def _degrees(angle_rad: float) -> float:
    """To a tenth of a degree, which is as finely as a mount is set by hand."""
    return round(math.degrees(angle_rad) % 180, 1)

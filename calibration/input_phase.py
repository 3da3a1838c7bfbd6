"""SLM0's phase, as the paper finds it: from the rings that a small bright square makes with the
light that leaks through the dark pixels round it. Squares of the levels between dark and bright
give the curve that grey-scale inputs need."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import optimize, signal

from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.phase import wait_for_slot
from calibration.sweeps import CalibrationInputs, require_step
from labctl.bench import Bench
from labctl.core.geometry import Geometry
from labctl.devices.operator import FarCamera
from labctl.measurement.deployment import restore_angles
from labctl.measurement.monitor.causes import DeadPanel
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.optics.response import GREYS, InputEncoding, Response, interpolated
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Vector

Array = NDArray[np.float64]

# In radii of the first ring, √(λz): the square's side, which is the paper's 6 pixels on its bench,
# and the side of a bin of camera pixels.
_SQUARE, _BIN = 0.28, 0.054
# The rings are there if they change the frame by this many times the noise.
_SEEN_ABOVE = 4
# The amplitudes at which the phase is measured on the way from dark to bright.
_BETWEEN = (0.15, 0.3, 0.5, 0.7, 0.85, 0.95, 0.99)
# A phase fits if it leaves no more than this many times the least squared error.
_FITS_WITHIN = 2.0
_TRIED_RAD = np.linspace(-np.pi, np.pi, 361)


@dataclass(frozen=True)
class InputPhaseFound(Event):
    phase_rad: float
    lowest_rad: float
    highest_rad: float
    measured: Image
    matched: Image
    tried_rad: Vector
    # The rms error at each, as a share of the measured pattern's rms.
    errors: Vector


@emits(monitored, InputPhaseFound)
def calibrate_input_phase(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    calibration, setup = params.calibration, FarCamera()
    require_step(calibration, "amplitude", "SLM0's phase")
    encoding, pose = calibration.encoding, calibration.alignment.panels[0]
    restore_angles(bench, calibration)
    bench.arrange(setup)
    greys = _levels(calibration.responses[0], encoding)
    side_px = _square_px(bench.geometry, setup.distance_m)
    ring_m = (bench.geometry.wavelength_m * setup.distance_m) ** 0.5
    binning = max(round(_BIN * ring_m / bench.camera.spec.pixel_m), 1)

    def measure(run: RunContext) -> list[Array]:
        photometer, images = Photometer(bench), []
        # The second dark frame shows the noise.
        for grey in run.steps([greys[0], *greys], "SLM0: phase"):
            square = np.full((side_px, side_px), grey, np.uint8)
            bench.slms[0].show(pose.place(square, encoding.dark_grey, bench.slms[0].spec.shape))
            rates = []
            for slot in (0, 0.5):
                wait_for_slot(bench.camera.clock, slot)
                rates.append(photometer.shoot().rate)
            rate = (rates[0] + rates[1]) / 2
            binned = cv2.resize(rate, None, None, 1 / binning, 1 / binning, cv2.INTER_AREA)
            images.append(np.maximum(binned, 0).astype(float))
        return images

    references = CameraReferences(bench, calibration)
    again, leak, *between, rings = monitored(bench, references, run, measure)
    if np.std(rings - leak) <= _SEEN_ABOVE * np.std(again * leak.sum() / again.sum() - leak):
        raise DeadPanel(bench.geometry.beam_path[0].name)

    cell_m = binning * bench.camera.spec.pixel_m
    found, transmissions = match_rings(
        leak, rings, between, cell_m, setup.distance_m, encoding.dark_amplitude, bench.geometry
    )
    run.emit(found)
    run.say(
        f"SLM0's bright pixels lead its dark ones by {found.phase_rad / np.pi:.2f}π; "
        f"{found.lowest_rad / np.pi:.2f}π to {found.highest_rad / np.pi:.2f}π fit."
    )
    fits_rad = (found.lowest_rad, found.highest_rad)
    encoding = encoding.replace(phase_rad=found.phase_rad, phase_range_rad=fits_rad)
    slm0, *others = calibration.responses
    phases_rad = np.unwrap([0, *np.angle(transmissions), found.phase_rad])
    curve = interpolated(greys, phases_rad)
    responses = (replace(slm0, phase_rad=curve - curve[0]), *others)
    return calibration.with_steps("slm0-phase", encoding=encoding, responses=responses)


def _square_px(geometry: Geometry, distance_m: float) -> int:
    side_m = _SQUARE * (geometry.wavelength_m * distance_m) ** 0.5
    return max(round(side_m / geometry.beam_path[0].pitch_m[0]), 1)


def _levels(slm0: Response, encoding: InputEncoding) -> list[int]:
    """From the dark level to the bright one."""
    dark, bright = encoding.dark_grey, encoding.bright_grey
    inside = GREYS[min(dark, bright) + 1 : max(dark, bright)]
    amplitude = slm0.amplitude[inside] / slm0.amplitude[bright]
    chosen = {int(inside[np.abs(amplitude - a).argmin()]) for a in _BETWEEN if inside.size}
    return sorted({dark, bright, *chosen}, reverse=dark > bright)


def match_rings(
    leak: Array,
    rings: Array,
    between: list[Array],
    cell_m: float,
    distance_m: float,
    dark: float,
    geometry: Geometry,
) -> tuple[InputPhaseFound, list[complex]]:
    """The bright square's phase, and the transmissions of the squares in `between`.

    `leak` is the image without a square, which gives the beam's amplitude as it is.
    """
    zone_m2 = geometry.wavelength_m * distance_m
    side_m = _square_px(geometry, distance_m) * geometry.beam_path[0].pitch_m[0]
    y_m, x_m = ((np.arange(count) - (count - 1) / 2) * cell_m for count in leak.shape)
    leak, rings, *between = (one / rings.max() for one in (leak, rings, *between))
    # On the axis the square's wave lags a plane wave by π/2, less its own Fresnel phase, and the
    # beam lags by its Gouy phase.
    gouy_rad = np.arctan(zone_m2 / (np.pi * (geometry.beam_diameter_m / 2) ** 2))
    lag_rad = np.pi / 2 - np.pi * side_m**2 / (6 * zone_m2) - gouy_rad
    middle_m = [np.average(u, weights=(leak**2).sum(1 - i)) for i, u in enumerate((y_m, x_m))]

    def wave(centre_y_mm: float, centre_x_mm: float, tightness: float) -> NDArray[np.complex128]:
        along = (y_m - 1e-3 * centre_y_mm, x_m - 1e-3 * centre_x_mm)
        along_y, along_x = (
            np.sinc(side_m * u / zone_m2) * np.exp(1j * np.pi * tightness * u**2 / zone_m2)
            for u in along
        )
        # A narrow beam spreads, so a square that lies off its middle lags a little more.
        aside_m = tightness * np.hypot(*(1e-3 * np.array([centre_y_mm, centre_x_mm]) - middle_m))
        aside_rad = np.pi * tightness * (aside_m * np.tan(gouy_rad)) ** 2 / zone_m2
        return np.outer(along_y, along_x) * np.exp(-1j * (lag_rad + aside_rad))

    def image(values: Array) -> Array:
        phase_rad, strength, gain, *shape = values
        square = strength * (np.exp(1j * phase_rad) - dark) * wave(*shape)
        return np.abs(gain * np.sqrt(leak) + square) ** 2

    # The rings are a hologram of the square, so focusing them finds it. A curved beam loosens them.
    change = rings - leak - cv2.GaussianBlur(rings - leak, (0, 0), zone_m2**0.5 / cell_m / 2)
    tightnesses = np.linspace(0.7, 1.4, 15)
    foci = np.array([signal.correlate(change, wave(0, 0, t), "same") for t in tightnesses])
    best, row, column = np.unravel_index(np.abs(foci).argmax(), foci.shape)
    place = [1e3 * y_m[row], 1e3 * x_m[column], tightnesses[best]]
    start = [np.angle(foci[best, row, column]), 0.5, 1, *place]
    lower = [-np.inf, 0, 0, *[-np.inf] * 3]
    fit = optimize.least_squares(
        lambda v: (image(v) - rings).ravel(), start, bounds=(lower, np.inf)
    )

    phase_rad = float(fit.x[0] % (2 * np.pi))
    tried_rad = phase_rad + _TRIED_RAD
    errors = np.array([np.mean((image(np.r_[p, fit.x[1:]]) - rings) ** 2) for p in tried_rad])
    # The image cannot show what the beam's own wavefront adds on its way, which is of the order
    # of the Gouy phase.
    fitting_rad = tried_rad[errors <= _FITS_WITHIN * errors.min()]
    found = InputPhaseFound(
        phase_rad,
        float(fitting_rad.min() - gouy_rad),
        float(fitting_rad.max() + gouy_rad),
        rings.astype(np.float32),
        image(fit.x).astype(np.float32),
        tried_rad,
        np.sqrt(errors / np.mean(rings**2)),
    )

    # With the rings' shape known, a fainter square's image is linear in its own wave.
    _, strength, gain, *shape = fit.x
    square = strength * wave(*shape)
    beats = 2 * gain * np.sqrt(leak) * square
    terms = np.stack([beats.real, -beats.imag, np.abs(square) ** 2, leak]).reshape(4, -1).T
    solved = (np.linalg.lstsq(terms, one.ravel(), rcond=None)[0] for one in between)
    return found, [dark + complex(real, imaginary) for real, imaginary, *_ in solved]

"""Random patterns on all planes, and the speckle that they make on the camera."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from labctl.bench import Bench
from labctl.core.geometry import Geometry
from labctl.devices import CameraSpec
from labctl.measurement.photometer import Photometer
from labctl.models.calibration import Calibration
from labctl.models.model import Model, stacked
from labctl.runs import Event
from labctl.runs.events import Image, Levels, Masks

PHASE_RMS_RAD = 2.5
_BLOB_SHARE = 0.025
# A finer grain would have detail within a neuron, which the model has not.
_FINEST_GRAIN_PX = 2.5
# How far the speckle may spread, as an rms in beam radii.
_WIDEST_SPREAD = 1.2
# Of full scale. If no exposure brings a sparse probe up to this, a full one takes its place.
_FAINTEST_SPARSE = 0.1


@dataclass(frozen=True)
class Probe(Event):
    # 1 where the input is bright.
    lit: Levels
    levels: Masks
    # The camera's frame, binned, in counts per second.
    frame: Image


def binning_for(geometry: Geometry, camera: CameraSpec) -> int:
    """Speckle is no finer than a neuron, so three or four bins to a neuron lose none of it."""
    return max(round(min(geometry.cell_m) / camera.pixel_m / 3.5), 1)


def fine_grain_px(geometry: Geometry) -> float:
    """The finest grain whose light, scattered by every layer, still stays near the beam."""
    levers = [sum(geometry.gaps_m[plane.index :]) / plane.pitch_m[0] for plane in geometry.layers]
    cycles_per_px = PHASE_RMS_RAD / math.sqrt(2) / math.tau
    spread_m = geometry.wavelength_m * cycles_per_px * math.hypot(*levers)
    return max(_FINEST_GRAIN_PX, spread_m / (_WIDEST_SPREAD * geometry.beam_diameter_m / 2))


def smooth_noise(size_px: int, width_px: float, rng: np.random.Generator) -> NDArray[np.float64]:
    """A square of blurred noise, with a mean of zero and an rms of one."""
    noise = ndimage.gaussian_filter(rng.normal(size=(size_px, size_px)), width_px, mode="wrap")
    return (noise - noise.mean()) / noise.std()


def take_probe(
    bench: Bench,
    photometer: Photometer,
    calibration: Calibration,
    grain_px: float,
    rng: np.random.Generator,
    sparse: bool = False,
) -> Probe:
    """A finer grain tells smaller shifts apart. A coarser one forgives a worse first guess.

    A `sparse` input is mostly dark, as a digit is, and so shows what the dark pixels leak.
    """
    geometry = calibration.geometry
    blobs = smooth_noise(geometry.input_px, _BLOB_SHARE * geometry.input_px, rng)
    lit = blobs > (1.2 if sparse else -0.3)
    levels = stacked(
        [
            response.levels_for(PHASE_RMS_RAD * smooth_noise(plane.window_px, grain_px, rng))
            for plane, response in zip(geometry.layers, calibration.responses[1:], strict=True)
        ]
    )
    shown = Model(levels, (), (), calibration)
    bench.show({0: shown.input_frame(lit), **shown.frames()})
    # Behind many layers, speckle can be fainter than the room's light and still be of use.
    shot, camera = photometer.shoot(faint=True), bench.camera.spec
    peak = shot.rate.max() * shot.exposure_s / 10**bench.optical_density / camera.full_scale
    if sparse and peak < _FAINTEST_SPARSE:
        return take_probe(bench, photometer, calibration, grain_px, rng)
    rate, binning = shot.rate, binning_for(geometry, camera)
    size = [count // binning for count in rate.shape]
    whole_bins = rate[: size[0] * binning, : size[1] * binning]
    frame = cv2.resize(whole_bins, size[::-1], interpolation=cv2.INTER_AREA)
    return Probe(lit.astype(np.uint8), levels, np.asarray(frame, np.float32))

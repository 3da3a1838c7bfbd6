"""The frames that a twin learns from: several inputs behind each set of masks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from calibration.fitting.probes import PHASE_RMS_RAD, fine_grain_px, smooth_noise
from labctl.bench import Bench
from labctl.measurement.photometer import Photometer
from labctl.measurement.readout import Readout
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import sensor_view
from labctl.models.input_modes import Inputs
from labctl.models.model import Model, stacked
from labctl.optics.alignment import Region
from labctl.runs import RunContext

# Masks cost as much to model as a few inputs do, so each set of them serves this many.
INPUTS_PER_SCENE = 4
# Trained masks also change from one neuron to the next, which is where crosstalk shows.
_MOST_ROUGHNESS_RAD = 0.8
# The size of an input's blobs as a share of its side, and how far above the mean they are lit.
_BLOBS = ((0.025, -0.3), (0.015, 0.0), (0.04, 0.3), (0.025, 1.0))

# Whole frames, by their planes' numbers.
Showing = dict[int, NDArray[np.uint8]]


@dataclass(frozen=True)
class Scene:
    """One set of masks, and the inputs (input, y, x) that are shown with it."""

    masks: Model
    inputs: Inputs


def cells_seen(calibration: Calibration) -> Region:
    """The cells round the sensor's centre that the windows can light."""
    view, half_px = sensor_view(calibration), calibration.geometry.layers[-1].window_px // 2
    rows, columns = (min(size // 2, half_px) for size in view[2:])
    centre_y, centre_x = calibration.alignment.sensor_centre_px(calibration.geometry)
    return Region(centre_y - rows, centre_x - columns, 2 * rows, 2 * columns)


def random_scenes(
    calibration: Calibration, frames: int, rng: np.random.Generator
) -> Iterator[Scene]:
    """Random masks spread the light over all the neurons that a trained network could use."""
    geometry, grain_px = calibration.geometry, fine_grain_px(calibration.geometry)
    for _ in range(frames // INPUTS_PER_SCENE):
        masks = [
            response.levels_for(
                PHASE_RMS_RAD * smooth_noise(plane.window_px, grain_px * rng.uniform(1, 1.5), rng)
                + rng.uniform(0, _MOST_ROUGHNESS_RAD) * smooth_noise(plane.window_px, 0, rng)
            )
            for plane, response in zip(geometry.layers, calibration.responses[1:], strict=True)
        ]
        size_px = geometry.input_px
        lit = [smooth_noise(size_px, share * size_px, rng) > above for share, above in _BLOBS]
        yield Scene(Model(stacked(masks), (), (), calibration), np.array(lit))


def trained_scenes(model: Model, inputs: Inputs) -> Iterator[Scene]:
    """Frames like those in use, where the twin has to be most right."""
    for first in range(0, len(inputs) - INPUTS_PER_SCENE + 1, INPUTS_PER_SCENE):
        yield Scene(model, inputs[first : first + INPUTS_PER_SCENE])


def take_frames(
    bench: Bench, calibration: Calibration, scenes: list[Scene], run: RunContext
) -> NDArray[np.float32]:
    """(scene, input, y, x), as `pictures_of` gives them."""

    def showings() -> Iterator[Showing]:
        for index in run.steps(range(len(scenes)), "Taking frames for the twin"):
            masks = scenes[index].masks
            if not index or masks is not scenes[index - 1].masks:
                bench.send(masks.frames())
            yield from ({0: masks.input_frame(image)} for image in scenes[index].inputs)

    pictures = pictures_of(showings(), bench, calibration)
    return pictures.reshape(len(scenes), INPUTS_PER_SCENE, *pictures.shape[1:])


def pictures_of(
    showings: Iterable[Showing], bench: Bench, calibration: Calibration
) -> NDArray[np.float32]:
    """(showing, y, x): counts per second in `cells_seen`, and NaN in cells off the sensor."""
    region, spec, photometer = cells_seen(calibration), bench.camera.spec, Photometer(bench)
    middle = Region(region.top + region.height // 2, region.left + region.width // 2, 1, 1)
    readout = Readout(spec, calibration.alignment, calibration.geometry.cell_m, region, [middle])
    pictures, rate = [], np.ones(spec.shape, np.float32)
    for frames in showings:
        bench.send(frames)
        # Each frame is summed into cells while the panels settle for the next. Before the first,
        # an even frame finds the cells that are on the sensor.
        pictures.append(readout.pattern(rate))
        rate = photometer.shoot(summed=True).rate
    even, *lit = *pictures, readout.pattern(rate)
    return np.where(ndimage.binary_erosion(even > 0), lit, np.float32("nan"))

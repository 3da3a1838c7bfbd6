"""SLM0's curve between dark and bright, which grey and phase inputs need, with nothing rearranged.

SLM0 shows random cells of one grey level among cells of its bright level, with the layers flat, and
then the same with the two sets of cells swapped. The sum of the two frames depends on the real part
of the level's transmission, and is a mixture of the sums for the dark and the bright level. Their
difference holds the imaginary part, in a pattern that the model predicts. The model is needed for
nothing else, so light that it does not know of does no harm.
"""

from dataclasses import replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize

from calibration.alignment.holograms import choose_cells
from calibration.amplitude import encoding_for
from calibration.camera_references import CameraReferences
from calibration.in_place import FlatSample, Sweeper
from calibration.monitored import monitored
from calibration.smoothing import smooth_curve
from calibration.sweeps import (
    CalibrationInputs,
    CurveFound,
    brightest_levels,
    require_step,
    with_curves,
)
from calibration.twin.frames import cells_seen, pictures_of
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.deployment import set_up_network
from labctl.models.calibration import Calibration
from labctl.models.input_modes import input_table, is_input_assumed
from labctl.models.model import Model, levels_shape
from labctl.models.prediction import optics_of
from labctl.optics.bench_optics import CameraStage
from labctl.runs import RunContext, emits

Array = NDArray[np.float64]

# An error of this share of the bright amplitude would leave the dimmer phases half a radian out.
_MOST_MISS = 0.15
_CELLS_ACROSS = 6


@emits(monitored, FlatSample, CurveFound)
def calibrate_input_curve(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Measure SLM0's phase at each grey level, and its amplitude too if that was only assumed."""
    calibration = params.calibration
    require_step(calibration, "fit", "SLM0's curve")
    set_up_network(bench, calibration)
    if is_input_assumed(calibration):
        calibration = _with_amplitude(bench, params, run)
    ends = calibration.encoding.dark_grey, calibration.encoding.bright_grey
    greys = sorted({*params.sampling.greys, *ends})
    flat = Model(np.zeros(levels_shape(calibration.geometry), np.uint8), (), (), calibration)
    flat = replace(flat, levels=flat.blank_levels())
    cells = _random_cells(bench, calibration, np.random.default_rng([params.seed, 4]))
    measure = partial(_take_frames, bench, flat, cells, greys)
    frames = monitored(bench, CameraReferences(bench, calibration), run, measure)
    amplitude = calibration.responses[0].amplitude
    lengths = amplitude[greys] / amplitude[ends[1]]
    found = _transmissions(frames, _beat(flat, cells), lengths, *map(greys.index, ends))
    run.emit(curve := _phase_curve(np.array(greys, float), found, lengths))
    calibration = with_curves(calibration, [curve]).with_steps("input-curve")
    range_rad = abs(input_table(calibration, "phase").phases_rad[-1])
    run.say(f"SLM0 can show a phase input with {range_rad / np.pi:.2f}π from black to white.")
    return calibration


def _with_amplitude(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """The calibration with SLM0's amplitude from flat frames, and its dark and bright levels."""
    before = params.calibration

    def measure(run: RunContext) -> CurveFound:
        bench.show(brightest_levels(before))
        return Sweeper(bench, params.sampling.greys, run).amplitude(bench.geometry.beam_path[0])

    run.emit(curve := monitored(bench, CameraReferences(bench, before), run, measure))
    after = with_curves(before, [curve])
    return replace(after, encoding=encoding_for(after.responses[0], before.encoding))


def _random_cells(
    bench: Bench, calibration: Calibration, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """(2, input, input): half of the cells, and the other half."""
    geometry = calibration.geometry
    cell_px, _ = choose_cells(geometry.beam_path[0], geometry, bench.camera.spec)
    # Crosstalk mixes the two levels along the cells' edges, so the cells are large.
    cell_px = max(cell_px, geometry.input_px // _CELLS_ACROSS)
    count = geometry.input_px // cell_px + 1
    chosen = rng.permutation(count**2).reshape(count, count) % 2 == 1
    half = chosen.repeat(cell_px, 0).repeat(cell_px, 1)[: geometry.input_px, : geometry.input_px]
    return np.array([half, ~half])


def _take_frames(
    bench: Bench, flat: Model, cells: NDArray[np.bool_], greys: list[int], run: RunContext
) -> Array:
    """(level, set of cells, y, x) in `cells_seen`, and NaN in cells that are off the sensor."""
    calibration, encoding = flat.calibration, flat.calibration.encoding
    pose, shape = calibration.alignment.panels[0], flat.geometry.beam_path[0].shape
    bench.send(flat.frames())
    levels = (
        np.where(at, grey, encoding.bright_grey).astype(np.uint8)
        for grey in run.steps(greys, "SLM0: curve in place")
        for at in cells
    )
    showings = ({0: pose.place(one, encoding.dark_grey, shape)} for one in levels)
    pictures = pictures_of(showings, bench, calibration).astype(float)
    return pictures.reshape(len(greys), len(cells), *pictures.shape[1:])


def _beat(flat: Model, cells: NDArray[np.bool_]) -> NDArray[np.complex128]:
    """The model's product of the two sets' fields, over their mean intensity together."""
    optics = optics_of(flat)
    masks = torch.from_numpy(flat.transmissions()).to(torch.complex64)
    leaving = optics.behind_layers(torch.from_numpy(cells.astype(np.complex64)), masks)
    one, other = CameraStage.over(optics, cells_seen(flat.calibration)).fields(leaving).numpy()
    return (one * other.conj() / np.mean(abs(one + other) ** 2)).astype(complex)


def _transmissions(
    frames: Array, beat: NDArray[np.complex128], lengths: Array, dark: int, bright: int
) -> NDArray[np.complex128]:
    """Each level's, if the bright one's is 1. `dark` and `bright` are indices of levels.

    Two things are fitted so that the results have the known `lengths`: the scale of the imaginary
    parts, and the phase of the little light that the dark level passes.
    """
    seen = np.isfinite(frames[0, 0])
    first, second = np.moveaxis(frames[..., seen], 1, 0) / frames[bright][:, seen].mean()
    sums, differences = first + second, first - second
    of_dark, of_bright = np.linalg.lstsq(sums[[dark, bright]].T, sums.T, rcond=None)[0]
    terms = np.array([differences[dark], -4 * beat.imag[seen]]).T
    like_dark, like_model = np.linalg.lstsq(terms, differences.T, rcond=None)[0]
    # The laser may have drifted between the frames.
    lasers = (of_dark * (1 + lengths[dark] ** 2) + 2 * of_bright) / (1 + lengths**2)

    def transmissions(values: Array) -> NDArray[np.complex128]:
        scale, leak = np.exp(values[0]), lengths[dark] * np.exp(1j * values[1])
        real = of_dark * leak.real + of_bright
        return (real + 1j * (like_dark * leak.imag + scale * like_model)) / lasers

    fits = (
        optimize.least_squares(lambda values: abs(transmissions(values)) - lengths, [0, start_rad])
        for start_rad in (-2, 0, 2)
    )
    return transmissions(min(fits, key=lambda fit: fit.cost).x)


def _phase_curve(greys: Array, found: NDArray[np.complex128], lengths: Array) -> CurveFound:
    """Nothing tests the angles directly, but the lengths that come with them can be."""
    if (miss := np.sqrt(2 * np.mean((abs(found) - lengths) ** 2))) > _MOST_MISS:
        raise MeasurementError(
            "The light from SLM0's cells does not fit its amplitude curve, so it does not tell "
            "SLM0's phase. Run `labctl calibrate check` to see whether the bench has changed."
        )
    phases_rad = np.unwrap(np.angle(found))
    values, intervals = smooth_curve(greys, phases_rad, miss / np.maximum(lengths, 0.01))
    return CurveFound(0, "phase_rad", values - values[0], intervals, greys, phases_rad - values[0])

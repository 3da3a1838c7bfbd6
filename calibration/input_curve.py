"""SLM0's curve between dark and bright, which grey and phase inputs need, with nothing rearranged.

SLM0 shows random cells of one grey level among cells of its bright level, with the layers flat.
The twin gives the field that each of the two sets of cells sends to the camera. A frame is
linear in their two intensities and their beat, and the beat's weight is the level's complex
transmission. Each level is shown again with the two sets swapped, which cancels most of what the
model gets wrong.
"""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from calibration.alignment.holograms import choose_cells
from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.smoothing import smooth_curve
from calibration.sweeps import CalibrationInputs, CurveFound, require_step, with_curves
from calibration.twin.frames import cells_seen
from labctl.bench import Bench
from labctl.core.errors import MeasurementError
from labctl.measurement.deployment import set_up_network
from labctl.measurement.photometer import Photometer
from labctl.measurement.readout import Readout
from labctl.models.calibration import Calibration
from labctl.models.input_modes import input_table, is_input_assumed
from labctl.models.model import Model, levels_shape
from labctl.models.prediction import optics_of
from labctl.optics.bench_optics import CameraStage
from labctl.runs import RunContext, emits

Array = NDArray[np.float64]

# Frames tell nothing of SLM0 unless the model explains this share of their variance.
_LEAST_EXPLAINED = 0.5


@emits(monitored, CurveFound)
def calibrate_input_curve(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Measure SLM0's phase at each grey level, and its amplitude too if that was only assumed."""
    calibration, greys = params.calibration, np.array(params.sampling.greys)
    require_step(calibration, "twin", "SLM0's curve")
    set_up_network(bench, calibration)
    flat = Model(np.zeros(levels_shape(calibration.geometry), np.uint8), (), (), calibration)
    flat = replace(flat, levels=flat.blank_levels())
    cells = _random_cells(bench, calibration, np.random.default_rng([params.seed, 4]))

    def measure(run: RunContext) -> Array:
        return _take_frames(bench, flat, cells, greys.tolist(), run)

    frames = monitored(bench, CameraReferences(bench, calibration), run, measure)
    found = np.array([_transmissions(flat, at, frames[:, i]) for i, at in enumerate(cells)])
    curves = [_phase_curve(greys, found)]
    if is_input_assumed(calibration):
        curves.append(_amplitude_curve(greys, found))
    for curve in curves:
        run.emit(curve)
    calibration = with_curves(calibration, curves).with_steps("input-curve")
    range_rad = abs(input_table(calibration, "phase").phases_rad[-1])
    run.say(f"SLM0 can show a phase input with {range_rad / np.pi:.2f}π from black to white.")
    return calibration


def _random_cells(
    bench: Bench, calibration: Calibration, rng: np.random.Generator
) -> NDArray[np.bool_]:
    """(2, input, input): half of the cells, and the other half."""
    geometry = calibration.geometry
    cell_px, _ = choose_cells(geometry.beam_path[0], geometry, bench.camera.spec)
    count = geometry.input_px // cell_px + 1
    chosen = rng.permutation(count**2).reshape(count, count) % 2 == 1
    half = chosen.repeat(cell_px, 0).repeat(cell_px, 1)[: geometry.input_px, : geometry.input_px]
    return np.array([half, ~half])


def _take_frames(
    bench: Bench, flat: Model, cells: NDArray[np.bool_], greys: list[int], run: RunContext
) -> Array:
    """(level, set of cells, y, x) in `cells_seen`, and NaN in cells that are off the sensor."""
    calibration, spec, photometer = flat.calibration, bench.camera.spec, Photometer(bench)
    encoding, region = calibration.encoding, cells_seen(calibration)
    middle = region._replace(
        top=region.top + region.height // 2, left=region.left + region.width // 2, height=1, width=1
    )
    readout = Readout(spec, calibration.alignment, flat.geometry.cell_m, region, [middle])
    on_sensor = ndimage.binary_erosion(readout.pattern(np.ones(spec.shape, np.float32)) > 0)
    pose, shape = calibration.alignment.panels[0], flat.geometry.beam_path[0].shape
    bench.show(flat.frames())
    frames = np.empty((len(greys), len(cells), *on_sensor.shape))
    for index in run.steps(range(len(greys)), "SLM0: curve in place"):
        for frame, at in zip(frames[index], cells, strict=True):
            levels = np.where(at, greys[index], encoding.bright_grey).astype(np.uint8)
            bench.send({0: pose.place(levels, encoding.dark_grey, shape)})
            frame[:] = readout.pattern(photometer.shoot(summed=True).rate)
    return np.where(on_sensor, frames, np.nan)


def _transmissions(flat: Model, at: NDArray[np.bool_], frames: Array) -> NDArray[np.complex128]:
    """For each frame, that of the cells `at`, if the other cells' is 1."""
    optics = optics_of(flat)
    masks = torch.from_numpy(flat.transmissions()).to(torch.complex64)
    leaving = optics.behind_layers(torch.from_numpy(np.array([at, ~at], np.complex64)), masks)
    camera = CameraStage.over(optics, cells_seen(flat.calibration))
    seen = np.isfinite(frames[0])
    swept, bright = camera.fields(leaving).numpy().astype(complex)[:, seen]
    beat = 2 * swept * bright.conj()
    terms = np.array([beat.real, -beat.imag, abs(bright) ** 2, abs(swept) ** 2]).T
    measured = frames[:, seen].T
    weights = np.linalg.lstsq(terms, measured, rcond=None)[0]
    if np.var(measured - terms @ weights) > (1 - _LEAST_EXPLAINED) * np.var(measured):
        raise MeasurementError(
            "The light from SLM0's cells is not what the model predicts, so it does not tell "
            "SLM0's curve. Run `labctl calibrate check` to see whether the bench has moved."
        )
    return (weights[0] + 1j * weights[1]) / weights[2]


def _phase_curve(greys: NDArray[np.int64], found: NDArray[np.complex128]) -> CurveFound:
    """`found` is (set of cells, level). The dimmer a level is, the less its phase is known."""
    mean, apart = found.mean(axis=0), (found[0] - found[1]) / 2
    errors_rad = np.sqrt(np.mean(abs(apart) ** 2) / 2) / abs(mean)
    phases_rad = np.unwrap(np.angle(mean))
    values, intervals = smooth_curve(greys.astype(float), phases_rad, errors_rad)
    samples = phases_rad - values[0]
    return CurveFound(0, "phase_rad", values - values[0], intervals, greys.astype(float), samples)


def _amplitude_curve(greys: NDArray[np.int64], found: NDArray[np.complex128]) -> CurveFound:
    samples = abs(found.mean(axis=0))
    errors = np.full(len(greys), np.sqrt(np.mean(abs(found[0] - found[1]) ** 2) / 8))
    values, intervals = smooth_curve(greys.astype(float), samples, errors)
    top = values.max()
    return CurveFound(
        0,
        "amplitude",
        values.clip(min=0) / top,
        intervals / top,
        greys.astype(float),
        samples / top,
    )

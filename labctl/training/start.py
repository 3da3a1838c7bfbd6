"""Where training starts: nearly flat, or from an earlier model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.core.errors import InputError
from labctl.core.options.training import TrainingSettings
from labctl.models.calibration import Calibration
from labctl.models.classifier_base import sensor_view
from labctl.models.feasibility import check_phase_range
from labctl.models.model import Model, lay_out_detectors, levels_shape
from labctl.models.prediction import optics_of
from labctl.optics.response import Response
from labctl.training.readout_fitting import first_readout


def check_trainable(calibration: Calibration, settings: TrainingSettings) -> None:
    """Raise InputError if the settings contradict each other, or the curves cannot serve."""
    if settings.readout == "none" and settings.readout_detectors:
        raise InputError("readout_detectors is for a read-out. Choose the readout linear too.")
    if settings.readout != "none" and settings.differential:
        raise InputError("A read-out weighs detectors both ways itself. Leave out differential.")
    if calibration.provenance.bench and "phase" not in calibration.provenance.steps:
        raise InputError("This calibration has no phase curves. Run `labctl calibrate phase`.")
    check_phase_range(calibration)


def untrained_model(
    labels: tuple[str, ...],
    calibration: Calibration,
    settings: TrainingSettings,
    earlier: Model | None,
) -> Model:
    """All but the grey levels."""
    count, side_px, readout = settings.detector_count(len(labels)), None, None
    if settings.readout == "linear":
        # There are many, and the cost of an exact prediction follows their cells.
        side_px = (calibration.geometry.detector_px + 1) // 2
        readout = first_readout(len(labels), count, np.random.default_rng([settings.seed, 2]))
    detectors = lay_out_detectors(count, calibration, side_px)
    blank = np.zeros(levels_shape(calibration.geometry), np.uint8)
    if earlier is not None:
        _check_alike(earlier, labels, calibration, settings)
        # The masks aim at the old detectors, so those stay unless the camera has left them.
        view = sensor_view(calibration)
        if all(_is_inside(*detector.within(view), *view[2:]) for detector in earlier.detectors):
            detectors = earlier.detectors
        readout = earlier.readout
    propagator, mode = settings.propagator, settings.input_mode
    return Model(
        blank, labels, detectors, calibration, propagator, input_mode=mode, readout=readout
    )


def first_phases(model: Model, earlier: Model | None, rng: np.random.Generator) -> Tensor:
    if earlier is None:
        # Flat and bright, so that light reaches the camera from the first step.
        flat_rad = [r.phase_rad[r.brightest] for r in model.calibration.responses[1:]]
        start_rad = rng.normal(np.array(flat_rad)[:, None, None], 0.1, model.levels.shape)
        return torch.from_numpy(start_rad).float()
    # Nearest to what the light met before, whatever grey levels and wavefronts give that now.
    old, new = optics_of(earlier).aberrations, optics_of(model).aberrations
    # Crosstalk will act on the new grey levels as it did on the old.
    by_curves = replace(earlier, calibration=replace(earlier.calibration, twin=None))
    wanted = by_curves.transmissions() * (old * new.conj()).sgn().numpy()
    responses = model.calibration.responses[1:]
    levels = [
        [np.abs(row[:, None] - response.transmission).argmin(1) for row in layer]
        for layer, response in zip(wanted, responses, strict=True)
    ]
    return phases_showing(responses, np.array(levels, np.uint8), rng)


def phases_showing(
    responses: Sequence[Response], levels: NDArray[np.uint8], rng: np.random.Generator
) -> Tensor:
    """For each pixel, a random one of the phases that snap to its level, or to one nearest it."""
    tried_rad = np.linspace(0, 2 * np.pi, 1024, endpoint=False)
    phases_rad = np.empty(levels.shape, np.float32)
    for phases, response, mask in zip(phases_rad, responses, levels, strict=True):
        snapped = response.levels_for(tried_rad)
        for level in np.unique(mask):
            own = tried_rad[snapped == level] if level in snapped else response.phase_rad[[level]]
            phases[mask == level] = rng.choice(own, np.count_nonzero(mask == level))
    return torch.from_numpy(phases_rad)


def _is_inside(rows: slice, columns: slice, height: int, width: int) -> bool:
    # A rolled sensor does not quite cover the view's edge.
    return min(rows.start, columns.start, height - rows.stop, width - columns.stop) >= 3


def _check_alike(
    earlier: Model, labels: tuple[str, ...], calibration: Calibration, settings: TrainingSettings
) -> None:
    pairs: dict[str, tuple[object, object]] = {
        "labels": (",".join(earlier.labels), ",".join(labels)),
        "input mode": (earlier.input_mode, settings.input_mode),
        "differential": (earlier.differential, settings.differential),
        "readout": ("none" if earlier.readout is None else "linear", settings.readout),
        "detectors": (len(earlier.detectors), settings.detector_count(len(labels))),
    }
    old, new = earlier.geometry.layers, calibration.geometry.layers
    pairs["layers"] = len(old), len(new)
    # The first window that differs, if one does.
    windows = [(one.window_px, other.window_px) for one, other in zip(old, new, strict=False)]
    pairs["window_px"] = max(windows, key=lambda pair: pair[0] != pair[1])
    for key in ("input_px", "detector_px"):
        pairs[key] = getattr(earlier.geometry, key), getattr(calibration.geometry, key)
    for name, (theirs, ours) in pairs.items():
        if theirs != ours:
            raise InputError(
                f"The model to start from has {name} = {theirs}, but this training has {ours}."
            )

"""Whether a model can be computed, and can mean anything, wherever its masks came from."""

import itertools
import math

import numpy as np
import psutil

from labctl.core.errors import InputError
from labctl.core.planes import Plane
from labctl.models.calibration import Calibration
from labctl.models.classifier import Classifier
from labctl.models.model import Model
from labctl.optics.bench_optics import HAZE_SAMPLES, check_propagator

# At gaps shorter than this allows, steep light has more than 32 fringes across each neuron.
_MOST_FRINGES = 32
# With the first, a grating sends under 0.1 % of the light into its first order; with the second,
# a fifth.
_NO_RANGE_RAD, _SHORT_RANGE_RAD = 0.1, math.pi / 2


def check_runnable(model: Model) -> None:
    """Raise InputError if predicting with this model would be wrong, or would not fit in memory."""
    needs_levels = model.input_mode != "binary" and not model.ideal_input
    if needs_levels and model.geometry.beam_path[0].kind == "dmd":
        raise InputError("A DMD has only two levels, so it needs the input mode binary.")
    if overlap := overlapping_detectors(model):
        raise InputError(f"{overlap} Move them apart, or make them smaller.")
    check_propagator(model.geometry, model.propagator)
    planes, gaps_m = model.geometry.beam_path, model.calibration.alignment.gaps_m
    for index, gap_m in enumerate(gaps_m):
        _check_sampling(model, planes[index : index + 2], gap_m)
    require_memory("This model", memory_to_predict(model))


def overlapping_detectors(model: Classifier) -> str:
    """A sentence about the first two detectors that share a cell, or nothing if none do."""
    named = zip(model.detector_names, model.detectors, strict=True)
    for (name, one), (other_name, other) in itertools.combinations(named, 2):
        if all(one[i] < other[i] + other[i + 2] and other[i] < one[i] + one[i + 2] for i in (0, 1)):
            return (
                f"The detectors '{name}', at {list(one)}, and '{other_name}', at {list(other)}, "
                "overlap, so the same light counts for both."
            )
    return ""


def check_phase_range(calibration: Calibration) -> None:
    """Raise InputError if no layer can change the light's phase."""
    if (widest_rad := max(_phase_ranges_rad(calibration))) < _NO_RANGE_RAD:
        raise InputError(
            f"These curves have no phase range: it is {widest_rad:.2g} rad over all grey levels, "
            "so the masks cannot steer light. Check that the phase column is the right one and is "
            "in radians, or measure the phase again."
        )


def phase_range_warnings(calibration: Calibration) -> list[str]:
    """A warning if any layer's phase range is too short to steer much light."""
    pairs = zip(calibration.geometry.layers, _phase_ranges_rad(calibration), strict=True)
    short = [f"{span:.2g} rad on {plane.name}" for plane, span in pairs if span < _SHORT_RANGE_RAD]
    if not short:
        return []
    return [
        f"The phase range is only {', '.join(short)}, which steers little light. If the curves "
        "are in waves or in units of π, import them again with --phase-unit."
    ]


def input_warnings(model: Model) -> list[str]:
    """Warnings if SLM0's curve has not been measured, or has too little phase for a phase input."""
    calibration = model.calibration
    if model.input_mode == "binary":
        return []
    is_table = calibration.provenance.bench is None
    if not is_table and not np.ptp(calibration.responses[0].phase_rad):
        return [
            "SLM0's phase has not been measured between dark and bright, so the "
            "input rests on a guess, and the bench may answer differently from the model. Run "
            "`labctl calibrate input-curve`, or let `labctl prepare` do it."
        ]
    range_rad = abs(model.input_table.phases_rad[-1])
    if model.input_mode == "phase" and range_rad < _SHORT_RANGE_RAD:
        return [
            f"SLM0 gives too little phase for a phase input: {range_rad / math.pi:.2f}π from black "
            "to white, where π is wanted. Run `labctl calibrate angles --input-mode phase` to find "
            "polariser angles that give more, and then measure the curves again."
        ]
    return []


def why_not_on_a_bench(model: Classifier) -> str:
    """A sentence if no bench can show this model's inputs, and otherwise nothing."""
    if not model.ideal_input:
        return ""
    return (
        "This model was trained for an ideal phase input, which SLM0 cannot show. "
        "Train it again, and its input will follow SLM0's curve."
    )


def cell_count(model: Model) -> int:
    """The cells of all its detectors together, with those that stand for a haze."""
    twin = model.calibration.twin
    around = HAZE_SAMPLES if twin is not None and len(twin.haze) else 0
    return sum(one.height * one.width + around for one in model.detectors)


def memory_to_predict(model: Model) -> dict[str, float]:
    """Bytes, by what would make them fewer."""
    geometry = model.geometry
    return {
        "a smaller window": 8 * geometry.largest_window_px**2 * (70 + 10 * len(geometry.layers)),
        "fewer labels, or smaller detectors or inputs": (
            32 * geometry.input_px**2 * cell_count(model)
        ),
    }


def require_memory(subject: str, needs: dict[str, float]) -> None:
    """`needs` are bytes, by what would make them fewer."""
    needed, free = sum(needs.values()), psutil.virtual_memory().available
    if needed > free:
        raise InputError(
            f"{subject} needs about {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB "
            f"is free. Choose {max(needs, key=needs.__getitem__)}."
        )


def _phase_ranges_rad(calibration: Calibration) -> list[float]:
    return [float(np.ptp(response.phase_rad)) for response in calibration.responses[1:]]


def _check_sampling(model: Model, ends: tuple[Plane, ...], gap_m: float) -> None:
    """`ends` are the planes on both sides of the gap, or the last layer alone."""
    wavelength_m = model.geometry.wavelength_m
    width_m = max(plane.window_px * max(plane.pitch_m) for plane in ends)
    pitches_m = [pitch_m for plane in ends for pitch_m in plane.pitch_m]
    # The gap at which light of one cycle a neuron just crosses the window.
    crossing_m = width_m * max(pitches_m) / wavelength_m
    refusal = (
        f"Behind {ends[0].name}, the {model.propagator} propagator cannot sample a gap of "
        f"{gap_m:.4g} m"
    )
    if model.propagator == "spectral" and gap_m > crossing_m:
        raise InputError(
            f"{refusal}: beyond {crossing_m:.3g} m its transfer function is aliased. "
            "Use the aperture propagator, or a larger window."
        )
    if model.propagator != "spectral" and gap_m < crossing_m / _MOST_FRINGES:
        raise InputError(
            f"{refusal}: below {crossing_m / _MOST_FRINGES:.3g} m its kernel changes too fast "
            "across a pixel. Check that gaps_m is in metres. Otherwise use a smaller window, or "
            "the spectral propagator."
        )
    reach_m = min(width_m, wavelength_m * gap_m / min(pitches_m))
    if (error_rad := math.pi * reach_m**4 / (4 * wavelength_m * gap_m**3)) > math.pi:
        raise InputError(
            f"{refusal}: the light is too steep for Fresnel's approximation, which would be "
            f"wrong by {error_rad:.0f} rad. Use a longer gap, a smaller window or larger neurons."
        )

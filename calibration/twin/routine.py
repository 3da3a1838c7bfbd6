"""The twin step: take frames, learn from most, and let the rest decide how much is learned."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray

from calibration.camera_references import CameraReferences
from calibration.monitored import monitored
from calibration.sweeps import CalibrationInputs, require_step
from calibration.twin.frames import (
    Scene,
    random_scenes,
    take_frames,
    trained_scenes,
)
from calibration.twin.learning import Learned, Seen, is_random, learn
from calibration.twin.terms import TwinModel, haze_of
from labctl.bench import Bench
from labctl.data import LabelledImages
from labctl.measurement.deployment import set_up_network
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image

RANDOM_FRAMES = 144
_HELD_OUT_EVERY = 6
# Above this, the twin explains too little of the light to be trusted.
_POOR_MISMATCH = 0.2


@dataclass(frozen=True)
class TwinInputs(CalibrationInputs):
    """How many frames of random masks to take, and any trained `model` and `images` to show too."""

    random_frames: int = RANDOM_FRAMES
    model: Model | None = None
    images: LabelledImages | None = None


@dataclass(frozen=True)
class TwinJudged(Event):
    """One pass over the frames, judged on those that it did not see."""

    freedom: str
    mismatch: float
    kept: bool


@dataclass(frozen=True)
class TwinExample(Event):
    """A held-out frame, and what the model made of it."""

    measured: Image
    before: Image
    after: Image


@dataclass(frozen=True)
class TwinMap(Event):
    """One of the things that the twin has learned, upright as the light meets it."""

    # A plane's name, or "Camera".
    part: str
    # "amplitude", "phase_rad", "depth", "crosstalk" or "gain".
    quantity: str
    values: Image


@emits(monitored, TwinJudged, TwinExample, TwinMap)
def learn_twin(bench: Bench, params: CalibrationInputs, run: RunContext) -> Calibration:
    """Learn what the fit has no formula for, such as dust, ripple and crosstalk.

    It goes on from the twin that the calibration has. `params` may be `TwinInputs`.
    """
    job = params if isinstance(params, TwinInputs) else TwinInputs(**vars(params))
    calibration, rng = job.calibration, np.random.default_rng([job.seed, 3])
    require_step(calibration, "fit", "The twin")
    set_up_network(bench, calibration)
    scenes = list(random_scenes(calibration, job.random_frames, rng))
    if job.model is not None and job.images is not None:
        trained = replace(job.model, calibration=calibration)
        scenes += trained_scenes(trained, trained.inputs(job.images))
    references = CameraReferences(bench, calibration)
    frames = monitored(bench, references, run, partial(take_frames, bench, calibration, scenes))
    return twin_from(calibration, scenes, frames, rng, run)


def twin_from(
    calibration: Calibration,
    scenes: list[Scene],
    frames: NDArray[np.float32],
    rng: np.random.Generator,
    run: RunContext,
) -> Calibration:
    model, seen = TwinModel(calibration), list(zip(scenes, torch.from_numpy(frames), strict=True))
    held_out = seen[1::_HELD_OUT_EVERY]
    fitted = [one for index, one in enumerate(seen) if index % _HELD_OUT_EVERY != 1]
    learned = learn(model, fitted, held_out, rng, run, lambda *row: run.emit(TwinJudged(*row)))
    before, after = float(learned.before.mean()), float(learned.after.mean())
    if len(haze := haze_of(learned.terms)):
        run.say(f"{haze[:, 1].sum():.0%} of the light does not interfere, or is lost to the model.")
    if after < before or len(haze):
        run.say(f"On held-out frames the twin took the mismatch from {before:.3f} to {after:.3f}.")
        calibration = model.calibration(learned.terms)
        # The drift check compares the speckle of random masks with this.
        random = is_random(held_out)
        if random.any() and (fitted_to := calibration.alignment.mismatch) is not None:
            mismatch = min(float(learned.after[random].mean()), fitted_to)
            calibration = replace(
                calibration, alignment=calibration.alignment.replace(mismatch=mismatch)
            )
    else:
        run.say(f"Held-out frames show nothing more to learn. Their mismatch is {before:.3f}.")
        calibration = calibration.with_steps("twin")
    if after > _POOR_MISMATCH:
        run.warn(
            "Even with the twin, much of the light is unexplained, so the bench may answer "
            "differently from the model. Look for vibration, stray reflections and a clipped beam."
        )
    _show(model, learned, held_out[-1], calibration, run)
    return calibration


@torch.no_grad()
def _show(
    model: TwinModel, learned: Learned, example: Seen, calibration: Calibration, run: RunContext
) -> None:
    scene, measured = example
    before, after = (
        model.seen(terms, model.predict(terms, scene)[0])[0]
        for terms in (model.start(), learned.terms)
    )
    run.emit(TwinExample(measured[0].nan_to_num().numpy(), before.numpy(), after.numpy()))
    if (twin := calibration.twin) is None:
        return
    screens, kernels = [twin.beam, *twin.screens], [twin.input_crosstalk, *twin.crosstalk.sum(0)]
    for plane in calibration.geometry.beam_path:
        screen = screens[plane.index]
        maps = {"amplitude": np.exp(screen.real), "phase_rad": screen.imag}
        if plane.index:
            maps["depth"] = 1 + twin.depths[plane.index - 1]
        edge = (len(screen) - plane.window_px) // 2
        window = slice(edge, len(screen) - edge)
        for quantity, values in maps.items():
            run.emit(TwinMap(plane.name, quantity, values[window, window]))
        run.emit(TwinMap(plane.name, "crosstalk", kernels[plane.index].real))
    run.emit(TwinMap("Camera", "gain", np.exp(twin.gains)))

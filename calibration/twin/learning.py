"""Fitting the twin from coarse to fine, for as long as frames that it has not seen improve.

The frames depend on a map's entry in proportion to the light that passes there. So a gradient over
that light is nearly a Gauss–Newton step, as in ptychography, and a few passes over the frames are
enough. Where no light passes, nothing is learned.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from calibration.twin.frames import INPUTS_PER_SCENE, Scene
from calibration.twin.terms import MAPS, Terms, TwinModel
from labctl.optics.mismatch import amplitudes, mismatch
from labctl.runs import RunContext
from labctl.training.adam import adam_step

# Each stage's name, and the rms width in neurons of the finest detail that it may learn.
FREEDOMS = {"smooth maps": 6.0, "fine maps": 1.5, "single neurons": 0.0}
_MOST_PASSES = 3
# A pass is kept if it gains this many standard errors and this share of the mismatch. It is
# followed by another like it if it gains the larger share.
_ERRORS, _LEAST_GAIN, _GOOD_GAIN = 2.0, 0.01, 0.08
# A pass has at least this many steps, so a few scenes are each shown several times.
_LEAST_STEPS = 24
# Of a whole Gauss–Newton step. Every plane answers the same error, so each takes only a part.
_LONGEST_STEP = 0.5
# Entries with less than this share of the usual light move more slowly.
_DAMPING = 0.05
# Phase depth follows the thickness of the cell, which changes over this share of a window.
_DEPTH_SHARE = 1 / 16
# Adam's rates for the few numbers that hold for a whole panel.
_RATES = {"crosstalk": 3e-3, "input_crosstalk": 4e-3, "curves": 1e-2, "leak": 1e-3}
_CAMERA_RATES = {"blur": 1.5e-3, "haze": 5e-3}
_CAMERA_SCENES, _CAMERA_STEPS = 4, 25
_BETAS = 0.6, 0.95

Seen = tuple[Scene, Tensor]
# Hears a pass's freedom, the held-out mismatch after it, and whether it was kept.
Report = Callable[[str, float, bool], None]


@dataclass(frozen=True)
class Learned:
    terms: Terms
    # Of each held-out frame.
    before: NDArray[np.float64]
    after: NDArray[np.float64]


def learn(
    model: TwinModel,
    fitted: Sequence[Seen],
    held_out: Sequence[Seen],
    rng: np.random.Generator,
    run: RunContext,
    report: Report,
) -> Learned:
    """Each pass over the `fitted` frames stands only if the `held_out` ones gain by it."""
    best = _with_camera(model, fitted[:: -(-len(fitted) // _CAMERA_SCENES)])
    least = first = mismatches(model, best, held_out)
    kinds = is_random(held_out), ~is_random(held_out)
    report("as it was", float(first.mean()), True)
    for freedom, width_px in FREEDOMS.items():
        rate = 1.0
        for _ in range(_MOST_PASSES):
            order = np.resize(rng.permutation(len(fitted)), max(len(fitted), _LEAST_STEPS))
            descent = _Descent(model, best, width_px)
            for step in run.steps(range(len(order)), f"Learning {freedom}"):
                scene, measured = fitted[int(order[step])]
                descent.step(scene, measured, rate * min(2 - 2 * step / len(order), 1))
            found = mismatches(model, descent.terms, held_out)
            gains = least - found
            # Random and trained masks gain differently, and that difference is no noise.
            scatter = np.concatenate([gains[k] - gains[k].mean() for k in kinds if k.any()]).std()
            doubt = _ERRORS * scatter / len(gains) ** 0.5
            kept = bool(gains.mean() > max(doubt, _LEAST_GAIN * least.mean()))
            report(freedom, float(found.mean()), kept)
            if kept:
                best, least = descent.terms, found
            elif rate == 1 and gains.mean() < 0:
                rate = 0.25  # Near the best, long steps only add noise.
                continue
            if not kept or gains.mean() < _GOOD_GAIN * least.mean():
                break
            rate *= 0.6
    return Learned(best, first, least)


def is_random(frames: Sequence[Seen]) -> NDArray[np.bool_]:
    """For each frame, whether its masks were random and not trained."""
    return np.repeat([not scene.masks.labels for scene, _ in frames], INPUTS_PER_SCENE)


@torch.no_grad()
def mismatches(model: TwinModel, terms: Terms, frames: Sequence[Seen]) -> NDArray[np.float64]:
    each = [
        mismatch(*_on_sensor(model.seen(terms, model.predict(terms, scene)[0]), measured))
        for scene, measured in frames
    ]
    return torch.cat(each).double().numpy()


def _error(predicted: Tensor, measured: Tensor) -> Tensor:
    """The mismatch as a share of a frame's light, in which terms a Gauss–Newton step is known."""
    predicted, measured = _on_sensor(predicted, measured)
    return (2 * amplitudes(measured).square().sum(1) * mismatch(predicted, measured)).mean()


def _on_sensor(predicted: Tensor, measured: Tensor) -> tuple[Tensor, Tensor]:
    """Both as (frame, cell), without the cells that are NaN in `measured`.

    Each prediction is moved as far as its frame has shaken. A shift that the frames share stays,
    since the model does have to know that.
    """
    cells = torch.from_numpy(np.flatnonzero(measured[0].isfinite()))
    slopes = torch.stack(torch.gradient(predicted.detach(), dim=(1, 2)), 1).flatten(2)[..., cells]
    predicted, measured = predicted.flatten(1)[:, cells], measured.flatten(1)[:, cells]
    with torch.no_grad():
        scale = predicted.sum(1, keepdim=True) / measured.sum(1, keepdim=True).clamp(min=1e-30)
        weighed = slopes / (predicted + predicted.mean(1, keepdim=True)).clamp(min=1e-30)[:, None]
        misses = (scale * measured - predicted)[..., None]
        shifts = torch.linalg.pinv(weighed @ slopes.mT) @ weighed @ misses
    return predicted + ((shifts - shifts.mean(0)).mT @ slopes)[:, 0], measured


def _with_camera(model: TwinModel, frames: Sequence[Seen]) -> Terms:
    """The starting terms with the blur and haze fitted, so that these count as no gain."""
    terms = model.start()
    with torch.no_grad():
        predicted = torch.cat([model.predict(terms, scene)[0] for scene, _ in frames])
    measured = torch.cat([one for _, one in frames])
    states = {name: torch.stack([terms[name], *[0 * terms[name]] * 2]) for name in _CAMERA_RATES}
    for step in range(_CAMERA_STEPS):
        free = {name: state[0].clone().requires_grad_() for name, state in states.items()}
        error = _error(model.seen(terms | free, predicted), measured)
        for name, slope in zip(free, torch.autograd.grad(error, list(free.values())), strict=True):
            rate = 8 * _CAMERA_RATES[name] * (1 - step / _CAMERA_STEPS)
            adam_step(states[name], slope, rate, step + 1, _BETAS)
        states["haze"][0].clamp_(min=0)
    return terms | {name: state[0] for name, state in states.items()}


class _Descent:
    def __init__(self, model: TwinModel, start: Terms, width_px: float) -> None:
        self._model, self._steps = model, 0
        self._widths_px = dict.fromkeys(MAPS, width_px)
        self._widths_px["depths"] = max(width_px, _DEPTH_SHARE * start["depths"].shape[-1])
        self.terms = {name: value.detach().clone() for name, value in start.items()}
        self._rates = _RATES | _CAMERA_RATES
        self._moments = {name: torch.zeros(2, *_real(start[name]).shape) for name in self._rates}
        self._light: Terms = {}

    def step(self, scene: Scene, measured: Tensor, rate: float) -> None:
        terms = {name: value.detach().requires_grad_() for name, value in self.terms.items()}
        predicted, light = self._model.predict(terms, scene)
        error = _error(self._model.seen(terms, predicted), measured)
        found = torch.autograd.grad(error, list(terms.values()), materialize_grads=True)
        slopes, moves = dict(zip(terms, found, strict=True)), {}
        self._steps += 1
        for name, width_px in self._widths_px.items():
            usual = self._light[name] = self._light.get(name, light[name]).lerp(
                light[name], 1 / self._steps
            )
            weight = _blurred((usual + light[name]) / 2, width_px)
            typical = weight.square().sum((-2, -1), True) / weight.sum((-2, -1), True)
            moves[name] = _blurred(slopes[name], width_px) / (weight + _DAMPING * typical + 1e-30)
        # One scene cannot settle so many unknowns: the step stops where its error would be gone.
        fall = sum(float((slopes[name].conj() * move).real.sum()) for name, move in moves.items())
        length = rate * min(2 * error.item() / max(fall, 1e-30), _LONGEST_STEP)
        for name, move in moves.items():
            if name != "depths":
                # A change that a whole plane shares shows in no frame, so it is left out.
                usual = self._light[name]
                move = move - (move * usual).sum((-2, -1), True) / usual.sum((-2, -1), True)
            self.terms[name] -= length * move
        for name, peak in self._rates.items():
            state = torch.cat([_real(self.terms[name])[None], self._moments[name]])
            adam_step(state, _real(slopes[name]), rate * peak, self._steps, _BETAS)
            _real(self.terms[name])[:], self._moments[name] = state[0], state[1:]
        self.terms["haze"].clamp_(min=0)


def _real(values: Tensor) -> Tensor:
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


def _blurred(maps: Tensor, width_px: float) -> Tensor:
    if not width_px:
        return maps
    if maps.ndim == 3:
        return torch.stack([_blurred(one, width_px) for one in maps])
    values = _real(maps.contiguous()).numpy()
    smooth = torch.from_numpy(cv2.GaussianBlur(values, (0, 0), width_px))
    return torch.view_as_complex(smooth) if maps.is_complex() else smooth

"""The twin as tensors that can be fitted, and the frames that they predict."""

import cmath
import math
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calibration.twin.frames import Scene, cells_seen
from labctl.models.calibration import Calibration
from labctl.optics.bench_optics import BenchOptics, CameraStage, Placement, power
from labctl.optics.haze import Haze, blurred, no_haze
from labctl.optics.twin import Twin, curves_of, mixed, shown, transmission_of

# A curve's correction is a broken line through this many grey levels.
_KNOTS = 13
# The rms widths, in cells, of the blurs of which a haze is made.
_HAZE_WIDTHS_PX = (2.0, 4.0, 8.0, 16.0, 32.0)
# A haze with less of the light than this turns no answer, and is not worth its computing.
_LEAST_HAZE = 0.1

Terms = dict[str, Tensor]
MAPS = ("beam", "screens", "depths", "gains")


class TwinModel:
    """Beside a `Twin`'s arrays, the terms correct the layers' `curves` and the input's `leak`.

    The camera's `blur` is only there so that vibration is not mistaken for anything else, and is
    not kept. The term `haze` has each blur's light over that which interferes.
    """

    def __init__(self, calibration: Calibration) -> None:
        geometry, alignment = calibration.geometry, calibration.alignment
        self._calibration, region = calibration, cells_seen(calibration)
        self._twin = calibration.twin or Twin.blank(geometry, alignment, region[2:])
        # These have no twin, since the terms stand in for it.
        self._optics = BenchOptics(geometry, Placement.of(alignment)).fast(rough=True)
        # Speckle is finer than a cell, so each cell is the mean of four points.
        self._camera = CameraStage.over(self._optics, region, samples=2)
        self._curves = curves_of(calibration.responses[1:])

    def start(self) -> Terms:
        """The terms as the calibration has them."""
        names = (*MAPS, "input_crosstalk", "crosstalk")
        shares = dict(self._twin.haze.tolist())
        haze = torch.tensor([shares.get(width_px, 0.0) for width_px in _HAZE_WIDTHS_PX])
        return {name: torch.tensor(getattr(self._twin, name)) for name in names} | {
            "curves": torch.zeros(*self._curves.shape[:2], _KNOTS),
            "leak": torch.zeros((), dtype=torch.complex64),
            "blur": torch.zeros(3, 3),
            "haze": haze / (1 - haze.sum()),
        }

    def predict(self, terms: Terms, scene: Scene) -> tuple[Tensor, Terms]:
        """The intensities (input, y, x), and for each map the light that tells of each entry."""
        inputs = torch.from_numpy(scene.masks.input_transmissions(scene.inputs))
        if scene.inputs.dtype == bool:
            inputs = inputs + terms["leak"] * torch.from_numpy(~scene.inputs)
        levels, curves = torch.from_numpy(scene.masks.levels).float(), self._corrected(terms)
        optics = self._optics.with_screens(
            transmission_of(terms["beam"]), transmission_of(terms["screens"])
        )
        optics.input_crosstalk = terms["input_crosstalk"]
        layers = shown(levels, curves, terms["crosstalk"], terms["depths"]) * optics.aberrations
        arriving = optics.arriving(inputs, layers)
        cells = self._camera.picture(arriving[-1] * layers[-1])
        with torch.no_grad():
            beam = _shares(power(optics.behind_input(inputs)))
            lit = [_shares(power(one * layer)) for one, layer in zip(arriving, layers, strict=True)]
            screens, swings = torch.stack(lit), curves[1].var(1)[:, None, None]
            light = beam, screens, screens * swings, _shares(cells) / 2
        return cells, dict(zip(MAPS, light, strict=True))

    def seen(self, terms: Terms, intensities: Tensor) -> Tensor:
        """What the camera makes of the predicted intensities."""
        # A blur with a centre of its own would hide a shift, which the model does have to know.
        recorded = intensities * terms["gains"].exp()
        seen = mixed(recorded, terms["blur"] + terms["blur"].flip(0, 1))
        for width_px, ratio in zip(_HAZE_WIDTHS_PX, terms["haze"], strict=True):
            seen = seen + ratio * blurred(recorded, width_px)
        return seen / (1 + terms["haze"].sum())

    def calibration(self, terms: Terms) -> Calibration:
        """The calibration with these terms in it."""
        before, names = self._calibration, vars(self._twin).keys() & terms.keys()
        learned: dict[str, Any] = {name: terms[name].detach().numpy() for name in names}
        learned["haze"] = haze_of(terms)
        twin = replace(self._twin, **learned)
        amplitudes, phases_rad = self._corrected(terms).detach().double().numpy()
        responses = [
            replace(response, amplitude=amplitude, phase_rad=phase_rad)
            for response, amplitude, phase_rad in zip(
                before.responses[1:], amplitudes, phases_rad, strict=True
            )
        ]
        dark = before.encoding.dark + terms["leak"].item()
        encoding = before.encoding.replace(
            dark_amplitude=min(abs(dark), 1),
            phase_rad=(before.encoding.phase_rad - cmath.phase(dark)) % math.tau,
        )
        return before.with_steps(
            "twin", twin=twin, responses=(before.responses[0], *responses), encoding=encoding
        )

    def _corrected(self, terms: Terms) -> Tensor:
        more = functional.interpolate(terms["curves"], 256, mode="linear", align_corners=True)
        return torch.stack([self._curves[0] * (more[0] / 2).exp(), self._curves[1] + more[1]])


def haze_of(terms: Terms) -> Haze:
    """As a twin keeps it."""
    shares = (terms["haze"] / (1 + terms["haze"].sum())).detach().numpy()
    if shares.sum() < _LEAST_HAZE:
        return no_haze()
    return np.column_stack([_HAZE_WIDTHS_PX, shares]).astype(np.float32)[shares > 0]


def _shares(powers: Tensor) -> Tensor:
    """The mean over the inputs of each one's share of its light."""
    return (powers / powers.sum((1, 2), keepdim=True).clamp(min=1e-30)).mean(0)

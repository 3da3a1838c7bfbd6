"""What a bench does that no formula describes, as it was learned from the camera.

Every term keeps the network linear in the input's transmissions, so the fast paths still hold.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.geometry import Geometry
from labctl.optics.alignment import Alignment
from labctl.optics.haze import Haze, no_haze
from labctl.optics.hops import phasor
from labctl.optics.response import Response

_MIDDLE = 4


@dataclass(frozen=True, eq=False)
class Twin:
    """Free-form corrections to a fitted model. Zero stands for no correction, in every array.

    Maps are upright, as the light meets them. A screen is the logarithm of a complex
    transmission: its real part is a change of amplitude, and its imaginary part is a phase in
    radians. A crosstalk kernel has, for each of a neuron's eight neighbours, the share that the
    neuron takes from it.
    """

    # (y, x): the beam and the input panel together.
    beam: NDArray[np.complex64]
    # (layer, y, x), in the shape of a model's levels.
    screens: NDArray[np.complex64]
    # (layer, y, x): by what share a layer's phase swings further than its curve says.
    depths: NDArray[np.float32]
    # (3, 3): on the input's transmissions.
    input_crosstalk: NDArray[np.complex64]
    # (3, layer, 3, 3): on the grey levels, then on the phases, then on the transmissions.
    crosstalk: NDArray[np.float32]
    # (y, x): the logarithm of the camera's gain, in the cells round the sensor's centre.
    gains: NDArray[np.float32]
    # (plane + 1, 2): where the maps' centres lie. For each plane this is in upright neurons from
    # its centre, and for the camera it is in cells from the axis.
    centres_px: NDArray[np.int64]
    # (blur, 2): the light that does not interfere, as rms widths in cells and their shares.
    haze: Haze = field(default_factory=no_haze)

    @classmethod
    def blank(cls, geometry: Geometry, alignment: Alignment, cells: tuple[int, int]) -> Self:
        """A twin that corrects nothing, with gains for an even number of `cells` each way."""
        layers = len(geometry.layers), *[geometry.largest_window_px] * 2
        return cls(
            np.zeros((geometry.input_px,) * 2, np.complex64),
            np.zeros(layers, np.complex64),
            np.zeros(layers, np.float32),
            np.zeros((3, 3), np.complex64),
            np.zeros((3, layers[0], 3, 3), np.float32),
            np.zeros(cells, np.float32),
            _centres_px(geometry, alignment),
        )

    def following(self, geometry: Geometry, alignment: Alignment) -> Self:
        """The same twin for windows that lie elsewhere on the panels. Dust stays on its panel."""
        centres_px = _centres_px(geometry, alignment)
        steps_px, side = centres_px - self.centres_px, geometry.largest_window_px
        same_sizes = (len(self.beam), self.screens.shape[-1]) == (geometry.input_px, side)
        if same_sizes and not steps_px.any():
            return self
        screens, depths = (
            np.array([_cut(*pair, side) for pair in zip(maps, steps_px[1:-1], strict=True)])
            for maps in (self.screens, self.depths)
        )
        beam = _cut(self.beam, steps_px[0], geometry.input_px).astype(np.complex64)
        return replace(self, beam=beam, screens=screens, depths=depths, centres_px=centres_px)

    def transmissions(
        self, layer: int, levels: NDArray[np.uint8], response: Response
    ) -> NDArray[np.complex64]:
        """What a layer passes when it is sent these grey levels, before its screen."""
        return shown(
            torch.from_numpy(levels.astype(np.float32))[None],
            curves_of([response]),
            torch.from_numpy(self.crosstalk[:, [layer]]),
            torch.from_numpy(self.depths[[layer]]),
        )[0].numpy()

    def amplitude_gains(self, rows_px: NDArray[np.int64], columns_px: NDArray[np.int64]) -> Tensor:
        """The root of the camera's gain in those cells, which are counted from the axis."""
        padded, corner = (
            np.pad(self.gains, 1),
            self.centres_px[-1] - np.array(self.gains.shape) // 2,
        )
        rows, columns = (
            np.clip(cells - first + 1, 0, size - 1)
            for cells, first, size in zip((rows_px, columns_px), corner, padded.shape, strict=True)
        )
        return torch.from_numpy(np.exp(padded[rows, columns] / 2))


def transmission_of(screen: Tensor) -> Tensor:
    """A screen's complex transmission, which is its exponential."""
    return screen.real.contiguous().exp() * phasor(screen.imag.contiguous())


def mixed(values: Tensor, kernel: Tensor) -> Tensor:
    """`values` (..., y, x) after crosstalk (..., 3, 3). Beyond their edge lie zeros.

    Its transpose is the same with the kernel turned by half a turn.
    """
    return _Crosstalk.apply(values, kernel)


class _Crosstalk(torch.autograd.Function):
    """Autograd's own way back through the eight slices makes many more arrays."""

    @staticmethod
    def forward(ctx: Any, values: Tensor, kernel: Tensor) -> Tensor:
        ctx.save_for_backward(values, kernel)
        shares = kernel.flatten(-2)[..., None, None].unbind(-3)
        total = values * (1 + shares[_MIDDLE] - kernel.sum((-2, -1), keepdim=True))
        for place, neighbours in enumerate(_neighbours(values)):
            if place != _MIDDLE:
                total.addcmul_(neighbours, shares[place])
        return total

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, Tensor]:
        (values, kernel), gradient = ctx.saved_tensors, gradients[0]
        sums = [(gradient * one).sum((-2, -1)) for one in _neighbours(values.conj_physical())]
        slopes = (torch.stack(sums, -1) - sums[_MIDDLE][..., None]).unflatten(-1, (3, 3))
        back = mixed(gradient, kernel.flip(-2, -1).conj()) if ctx.needs_input_grad[0] else None
        return back, slopes.sum_to_size(kernel.shape)


def _neighbours(values: Tensor) -> list[Tensor]:
    """The values at each of the nine places round a neuron, in reading order."""
    (height, width), padded = values.shape[-2:], functional.pad(values, [1] * 4)
    return [padded[..., y : y + height, x : x + width] for y in range(3) for x in range(3)]


def curves_of(responses: Sequence[Response]) -> Tensor:
    """(2, layer, grey): the amplitudes, and the phases without jumps."""
    amplitudes = [one.amplitude / one.amplitude.max() for one in responses]
    phases_rad = [np.unwrap(one.phase_rad) for one in responses]
    return torch.from_numpy(np.array([amplitudes, phases_rad], np.float32))


def shown(levels: Tensor, curves: Tensor, crosstalk: Tensor, depths: Tensor) -> Tensor:
    """The transmissions (layer, y, x) for real grey `levels`, with a gradient for all the rest."""
    drive = mixed(levels, crosstalk[0]).flatten(1)
    below = drive.detach().floor().clamp(0, 254).long()
    part = (drive - below).clamp(0, 1)
    amplitude, phase_rad = (
        (curve.gather(1, below) + part * curve.diff().gather(1, below)).view(levels.shape)
        for curve in curves
    )
    middle_rad = curves[1].mean(1)[:, None, None]
    phase_rad = middle_rad + (1 + depths) * mixed(phase_rad - middle_rad, crosstalk[1])
    parts = torch.stack([phase_rad.cos(), phase_rad.sin()]) * amplitude
    return torch.complex(*mixed(parts, crosstalk[2]))


def _centres_px(geometry: Geometry, alignment: Alignment) -> NDArray[np.int64]:
    planes = [pose.signs * np.rint(pose.axis_px) for pose in alignment.panels]
    return np.array([*planes, alignment.sensor_centre_px(geometry)], np.int64)


def _cut(values: NDArray[np.generic], step_px: NDArray[np.int64], side: int) -> NDArray[np.generic]:
    """A square whose centre is `step_px` from the old one. The edge's values go on beyond it."""
    rows, columns = (
        np.clip(np.arange(side) + (len(values) - side) // 2 + step, 0, len(values) - 1)
        for step in step_px
    )
    return values[np.ix_(rows, columns)]

"""Smooth wavefront errors, as weights of products of Legendre polynomials across a window."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.core.geometry import Geometry
from labctl.optics.hops import phasor

_HIGHEST_ORDER = 6
# The degree in y and in x of each mode, lowest first. Piston is left out.
MODES = [(y, total - y) for total in range(1, _HIGHEST_ORDER + 1) for y in range(total + 1)]


def wavefront_spans_px(geometry: Geometry) -> list[int]:
    """For each plane, the side of the square of neurons across which its modes are defined."""
    windows = [plane.window_px for plane in geometry.layers]
    return [max(geometry.input_px, windows[0]), *windows]


def wavefront_rad(weights_rad: Tensor, span_px: int) -> Tensor:
    """The phase (y, x) for weights of the first `MODES`, each of which has an rms of one."""
    along_y, along_x = _profiles(span_px)[:, : len(weights_rad)].to(weights_rad.dtype)
    return along_y.T @ (weights_rad[:, None] * along_x)


def narrowed(weights_rad: tuple[float, ...], share: float) -> tuple[float, ...]:
    """The weights that give the same phase, but for a constant, on this share of the span."""
    if share == 1 or not weights_rad:
        return weights_rad
    # A polynomial that is stretched is one of the same degree, so a few points settle it exactly.
    points = np.linspace(-1, 1, _HIGHEST_ORDER + 1)
    stretch = np.linalg.solve(_polynomials(points), _polynomials(share * points))
    by_degree, modes = np.zeros(stretch.shape), np.transpose(MODES[: len(weights_rad)])
    by_degree[*modes] = weights_rad
    return tuple((stretch @ by_degree @ stretch.T)[*modes].tolist())


def wavefront_screens(geometry: Geometry, weights_rad: Tensor) -> tuple[Tensor, Tensor]:
    """The transmissions of the input (y, x) and the layers (layer, y, x), for (plane, mode).

    Every layer has the size of the largest window, and is opaque outside its own.
    """
    sizes = (geometry.input_px, *[geometry.largest_window_px] * len(geometry.layers))
    screens = [
        # A negative margin crops.
        functional.pad(phasor(wavefront_rad(weights, span)), [(size - span) // 2] * 4)
        for weights, span, size in zip(
            weights_rad, wavefront_spans_px(geometry), sizes, strict=True
        )
    ]
    return screens[0], torch.stack(screens[1:])


@cache
def _profiles(span_px: int) -> Tensor:
    """(2, mode, neuron): each mode's factor in y, and its factor in x."""
    across = (2 * np.arange(span_px) + 1) / span_px - 1
    return torch.from_numpy(_polynomials(across).T[np.transpose(MODES)])


def _polynomials(across: NDArray[np.floating]) -> NDArray[np.float64]:
    """(place, degree), for places from -1 to 1. Each has an rms of one."""
    scales = np.sqrt(2 * np.arange(_HIGHEST_ORDER + 1) + 1)
    return np.asarray(np.polynomial.legendre.legvander(across, _HIGHEST_ORDER) * scales)

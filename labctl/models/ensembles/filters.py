"""The paper's input filters. A seed draws each one's shape."""

from collections.abc import Callable
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

Plane = NDArray[Any]
Rng = np.random.Generator
ObjectFilter = Literal[
    "none",
    "gaussian",
    "gaussians",
    "hamming",
    "hanning",
    "square",
    "squares",
    "patch",
    "circle",
    "grating",
    "zone-plate",
    "gaussian-and-square",
]
FourierFilter = Literal["rings", "band", "trainable"]
FOURIER_FILTERS = get_args(FourierFilter)

# A ring filter opens or closes each of so many rings of equal width.
_RINGS = 16


def draw_filter(family: ObjectFilter | FourierFilter, side: int, seed: int) -> NDArray[np.float32]:
    """The amplitude that passes, from 0 to 1, across the object or across the lenses."""
    along = (np.arange(side) + 0.5) / side - 0.5
    places = along + 1j * along[:, None]
    return np.clip(_FAMILIES[family](places, np.random.default_rng(seed)), 0, 1).astype(np.float32)


# Each takes the places as x + iy, from −½ to ½ each way.


def _moved(places: Plane, rng: Rng, reach: float = 0.3) -> Plane:
    return places - complex(*rng.uniform(-reach, reach, 2))


def _turned(places: Plane, rng: Rng) -> Plane:
    return places * np.exp(1j * rng.uniform(0, np.pi))


def _gaussian(places: Plane, rng: Rng, scale: float = 1.0) -> Plane:
    at, widths = _moved(places, rng), scale * rng.uniform(0.1, 0.35, 2)
    return np.exp(-((at.real / widths[0]) ** 2 + (at.imag / widths[1]) ** 2) / 2)


def _square(places: Plane, rng: Rng, scale: float = 1.0) -> Plane:
    half = scale * rng.uniform(0.17, 0.4)
    at = _moved(places, rng, 0.5 - half)
    return 1.0 * (np.maximum(abs(at.real), abs(at.imag)) <= half)


def _several(one: Callable[[Plane, Rng, float], Plane]) -> Callable[[Plane, Rng], Plane]:
    return lambda places, rng: np.sum([one(places, rng, 0.5) for _ in range(rng.integers(2, 5))], 0)


def _raised_cosine(floor: float) -> Callable[[Plane, Rng], Plane]:
    def window(places: Plane, rng: Rng) -> Plane:
        at = _moved(places, rng)
        x, y = (
            floor + (1 - floor) * np.cos(np.pi * u.clip(-0.5, 0.5)) ** 2 for u in (at.real, at.imag)
        )
        return x * y

    return window


def _patch(places: Plane, rng: Rng) -> Plane:
    at = _turned(_moved(places, rng, 0.15), rng)
    return 1.0 * (
        (abs(at.real) <= rng.uniform(0.3, 0.5)) & (abs(at.imag) <= rng.uniform(0.1, 0.25))
    )


def _rings(places: Plane, rng: Rng) -> Plane:
    """One, two or three bands. The first starts near the axis, where nearly all the light is."""
    first = rng.integers(0, 4)
    later = rng.choice(np.arange(first + 2, _RINGS + 1), 2 * rng.integers(0, 3) + 1, replace=False)
    return np.searchsorted(np.sort([first, *later]), 2 * _RINGS * abs(places), "right") % 2 * 1.0


def _band(places: Plane, rng: Rng) -> Plane:
    """One run of rings, with about the area of the innermost eight."""
    first, rings = rng.integers(0, 9), 2 * _RINGS * abs(places)
    return 1.0 * ((rings >= first) & (rings < round(np.hypot(first, rng.uniform(7, 9)))))


def _sector(places: Plane, rng: Rng) -> Plane:
    """Where a trainable filter starts, with the area of a band.

    A picture's spectrum fades outwards, which a ramp evens out. Its two halves are near mirror
    images, so a sector holds finer detail than a disc of that area.
    """
    half_rad = rng.choice([1, 0.5, 0.5, 1 / 3, 0.25]) * np.pi
    at, reach = _turned(places, rng), 0.25 * np.sqrt(np.pi / half_rad)
    inside = (abs(np.angle(at)) <= half_rad) | (abs(at) < 0.04)
    return (abs(at) / reach).clip(min=0.03) * (inside & (abs(at) < reach))


_FAMILIES: dict[str, Callable[[Plane, Rng], Plane]] = {
    "none": lambda places, _: np.ones(places.shape),
    "gaussian": _gaussian,
    "gaussians": _several(_gaussian),
    "hamming": _raised_cosine(0.08),
    "hanning": _raised_cosine(0.0),
    "square": _square,
    "squares": _several(_square),
    "patch": _patch,
    "circle": lambda places, rng: 1.0 * (abs(_moved(places, rng, 0.25)) <= rng.uniform(0.2, 0.45)),
    "grating": lambda places, rng: (
        np.cos(np.pi * _turned(_moved(places, rng), rng).real / rng.uniform(0.1, 0.5)) ** 2
    ),
    "zone-plate": lambda places, rng: (
        1.0 * (np.cos(np.pi * abs(_moved(places, rng)) ** 2 / rng.uniform(0.03, 0.1)) > 0)
    ),
    "gaussian-and-square": lambda places, rng: (
        _gaussian(places, rng, 0.6) + _square(places, rng, 0.7)
    ),
    "rings": _rings,
    "band": _band,
    "trainable": _sector,
}

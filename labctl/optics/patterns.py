"""Phase patterns across a whole plane. `Response.levels_for` turns them into grey levels."""

import numpy as np
from numpy.typing import NDArray

from labctl.core.planes import Plane


def lens_rad(
    plane: Plane,
    wavelength_m: float,
    focal_length_m: float,
    centre_px: tuple[float, float] = (0, 0),
) -> NDArray[np.float64]:
    """A lens that is round as the beam sees it, `centre_px` neurons from the plane's centre."""
    axes = zip(plane.shape, centre_px, plane.pitch_m, strict=True)
    y_m, x_m = ((np.arange(n) - (n - 1) / 2 - centre) * pitch_m for n, centre, pitch_m in axes)
    return -np.pi * (y_m[:, None] ** 2 + x_m**2) / (wavelength_m * focal_length_m)

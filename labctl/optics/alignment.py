"""Where the parts of a bench really are, relative to the optical axis.

A part's frame is centred on the axis and turned by the part's roll, from x towards y. A flip
reverses the part's rows or columns within its frame.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.settings import Settings


class Region(NamedTuple):
    """Whole cells from the axis, in the plane of the camera and the frame of the last layer."""

    top: int
    left: int
    height: int
    width: int

    def within(self, outer: "Region") -> tuple[slice, slice]:
        """Index this region in an image of `outer`."""
        top, left = self.top - outer.top, self.left - outer.left
        return slice(top, top + self.height), slice(left, left + self.width)


class Pose(Settings):
    roll_rad: float = 0.0
    flips: tuple[bool, bool] = (False, False)

    @property
    def signs(self) -> NDArray[np.float64]:
        """(y, x): −1 along an axis that is flipped, and otherwise 1."""
        return np.where(self.flips, -1.0, 1.0)


class PanelPose(Pose):
    """One plane's place, roll and flips, and its wavefront error in radians."""

    # Where the axis meets the plane, in its rows and columns of neurons from its centre.
    axis_px: tuple[float, float] = (0.0, 0.0)
    # The weights of `labctl.optics.wavefronts.MODES`.
    wavefront_rad: tuple[float, ...] = ()

    @property
    def remainder_px(self) -> NDArray[np.float64]:
        """The window's centre from the axis: what whole pixels cannot take out."""
        return self.signs * (np.rint(self.axis_px) - self.axis_px)

    def place(
        self, window: NDArray[np.uint8], background: int, shape: tuple[int, int]
    ) -> NDArray[np.uint8]:
        """A whole frame for the plane, with `window` upright on the axis."""
        frame = np.full(shape, background, np.uint8)
        self.window_in(frame, *window.shape)[:] = window
        return frame

    def window_in(self, frame: NDArray[np.uint8], height: int, width: int) -> NDArray[np.uint8]:
        """A view of the frame round the axis, upright."""
        shape = frame.shape
        top, left = (np.array(shape) - (height, width)) // 2 + np.rint(self.axis_px).astype(int)
        if min(top, left) < 0 or top + height > shape[0] or left + width > shape[1]:
            raise InputError(f"A window of {height} px does not fit the panel at {self.axis_px}.")
        step_y, step_x = self.signs.astype(int)
        return frame[top : top + height, left : left + width][::step_y, ::step_x]


class CameraPose(Pose):
    """The camera's place in metres, its roll and flips, and its scale."""

    # Where the axis meets the sensor, along its rows and columns from its centre.
    axis_m: tuple[float, float] = (0.0, 0.0)
    # The size of things on the sensor, over what the stated pixel sizes predict.
    scale: float = Field(default=1.0, gt=0)


class Beam(Settings):
    """The laser beam at SLM0: its 1/e² diameter and offset (y, x) in metres, and curvature."""

    diameter_m: float = Field(gt=0)
    offset_m: tuple[float, float] = (0.0, 0.0)
    # One over the wavefront's radius just behind SLM0; positive if the beam diverges.
    curvature_per_m: float = 0.0


class Alignment(Settings):
    """Where the planes, the beam and the camera really are, and the gaps in metres."""

    # One of each for each plane, in the order of `Geometry.beam_path`.
    panels: tuple[PanelPose, ...] = Field(min_length=2)
    gaps_m: tuple[float, ...]
    beam: Beam
    camera: CameraPose = CameraPose()
    # The rms error that is thought to remain in the panels' positions.
    uncertainty_px: float = Field(default=0.0, ge=0)
    # One less the correlation between predicted and measured speckle, if the model was fitted.
    mismatch: float | None = None

    @classmethod
    def nominal(cls, geometry: Geometry) -> Self:
        """A bench that is exactly as its geometry says."""
        panels = (PanelPose(),) * len(geometry.gaps_m)
        beam = Beam(diameter_m=geometry.beam_diameter_m)
        return cls(panels=panels, gaps_m=geometry.gaps_m, beam=beam)

    def sensor_to_plane(self, sensor_m: NDArray[np.float64]) -> NDArray[np.float64]:
        """Points (..., 2) from the sensor's centre, in metres from the axis, as `Region` is."""
        upright = (sensor_m - self.camera.axis_m) * self.camera.signs / self.camera.scale
        return upright @ rotation(self.camera.roll_rad - self.panels[-1].roll_rad).T

    def sensor_centre_px(self, geometry: Geometry) -> tuple[int, int]:
        """The sensor's centre (y, x), in whole cells from the axis."""
        y_px, x_px = np.rint(self.sensor_to_plane(np.zeros(2)) / geometry.cell_m)
        return int(y_px), int(x_px)

    @model_validator(mode="after")
    def _has_a_gap_for_each_plane(self) -> Self:
        if len(self.panels) != len(self.gaps_m):
            raise ValueError(f"there are {len(self.panels)} panels and {len(self.gaps_m)} gaps_m")
        return self


def rotation(roll_rad: float) -> NDArray[np.float64]:
    """Takes (y, x) in a frame with this roll to (y, x) in one without."""
    cos, sin = math.cos(roll_rad), math.sin(roll_rad)
    return np.array([[cos, sin], [-sin, cos]])

"""Test patterns, as whole frames for one plane."""

from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS, Plane
from labctl.core.settings import Settings
from labctl.data.pictures import read_picture
from labctl.models.calibration import Calibration
from labctl.optics.patterns import lens_rad

PatternKind = Literal[
    "flat", "grating", "lens", "checkerboard", "image", "crosshair", "rings", "number", "window"
]


class Pattern(Settings):
    # The plane's number. Lengths in pixels count its neurons.
    slm: int = Field(ge=0, le=MOST_LAYERS)
    kind: PatternKind = "flat"
    grey: int = Field(default=255, ge=0, le=255)
    # The other half of a grating or a checkerboard, and the border round a small image.
    second_grey: int = Field(default=0, ge=0, le=255)
    period_px: int = Field(default=16, ge=2)
    # Of a grating's normal, from the rows towards the columns.
    angle_rad: float = 0.0
    focal_length_m: float = 0.5
    file: Path | None = None

    def frame(
        self, geometry: Geometry, calibration: Calibration | None = None
    ) -> NDArray[np.uint8]:
        """With a calibration, a lens uses the measured curves and is centred on the beam."""
        if self.slm > (last := len(geometry.layers)):
            raise InputError(f"This bench has planes 0 to {last}, and no plane {self.slm}.")
        plane = geometry.beam_path[self.slm]
        if self.kind == "flat":
            return np.full(plane.shape, self.grey, np.uint8)
        if self.kind == "lens":
            return self._lens(geometry, calibration)
        if self.kind == "image":
            return self._image(plane)
        if self.kind in ("crosshair", "rings", "number", "window"):
            return self._two_levels(~self._marks(plane, geometry, calibration))
        rows, columns = (axis + 0.25 for axis in np.indices(plane.shape, sparse=True))
        if self.kind == "grating":
            first = self._stripes(columns * np.cos(self.angle_rad) + rows * np.sin(self.angle_rad))
        else:
            first = self._stripes(rows) == self._stripes(columns)
        return self._two_levels(first)

    def _marks(
        self, plane: Plane, geometry: Geometry, calibration: Calibration | None
    ) -> NDArray[np.bool_]:
        """For the eye, and sized by the beam. They lie round the plane's middle.

        A window lies where the calibration puts it, if there is one.
        """
        beam_px = geometry.beam_diameter_m / plane.pitch_m[0]
        line_px = max(round(beam_px / 25), 2)
        y, x = np.ogrid[: plane.shape[0], : plane.shape[1]]
        y, x = y - (plane.shape[0] - 1) / 2, x - (plane.shape[1] - 1) / 2
        if self.kind == "crosshair":
            return np.minimum(np.abs(y), np.abs(x)) < line_px / 2
        if self.kind == "rings":  # The second ring is as wide as the beam.
            radius_px = np.hypot(y, x * plane.pitch_m[1] / plane.pitch_m[0])
            return (radius_px + line_px / 2) % (beam_px / 4) < line_px
        if self.kind == "window":
            axis_px = calibration.alignment.panels[plane.index].axis_px if calibration else (0, 0)
            out_px = np.maximum(np.abs(y - round(axis_px[0])), np.abs(x - round(axis_px[1])))
            return (plane.window_px / 2 - line_px < out_px) & (out_px < plane.window_px / 2)
        # With a full stop, since a mirrored 0 would look right.
        text, font, canvas = (
            f"{plane.slm}.",
            cv2.FONT_HERSHEY_SIMPLEX,
            np.zeros(plane.shape, np.uint8),
        )
        scale = cv2.getFontScaleFromHeight(font, round(beam_px / 2), line_px)
        (width, height), _ = cv2.getTextSize(text, font, scale, line_px)
        corner = (plane.shape[1] - width) // 2, (plane.shape[0] + height) // 2
        cv2.putText(canvas, text, corner, font, scale, (255,), line_px)
        return canvas > 127

    def _stripes(self, position_px: NDArray[np.floating]) -> NDArray[np.bool_]:
        return position_px % self.period_px < self.period_px / 2

    def _two_levels(self, first: NDArray[np.bool_]) -> NDArray[np.uint8]:
        return np.where(first, np.uint8(self.grey), np.uint8(self.second_grey))

    def _lens(self, geometry: Geometry, calibration: Calibration | None) -> NDArray[np.uint8]:
        if not self.focal_length_m:
            raise InputError("A lens cannot have a focal length of zero.")
        centre_px = calibration.alignment.panels[self.slm].axis_px if calibration else (0, 0)
        plane = geometry.beam_path[self.slm]
        phase_rad = lens_rad(plane, geometry.wavelength_m, self.focal_length_m, centre_px)
        if calibration and self.slm and np.ptp(calibration.responses[self.slm].phase_rad):
            return calibration.responses[self.slm].levels_for(phase_rad)
        # A zone plate focuses whatever the panel does to the light.
        return self._two_levels(np.cos(phase_rad) > 0)

    def _image(self, plane: Plane) -> NDArray[np.uint8]:
        if self.file is None or not self.file.is_file():
            raise InputError(f"There is no image file at {self.file or 'the path given'}.")
        picture = read_picture(self.file)
        if picture.dtype != np.uint8:
            raise InputError(f"{self.file} is not an 8-bit image. Save it again with 8 bits.")
        (height, width), (rows, columns) = picture.shape, plane.shape
        if height > rows or width > columns:
            raise InputError(
                f"{self.file} is {width} × {height} px, and the panel only {columns} × {rows} px. "
                "Crop it: resizing would change its grey levels."
            )
        frame = np.full((rows, columns), self.second_grey, np.uint8)
        top, left = (rows - height) // 2, (columns - width) // 2
        frame[top : top + height, left : left + width] = picture
        return frame

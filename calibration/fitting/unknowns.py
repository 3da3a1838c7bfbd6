"""All that the fit may change, as one vector: offsets from the starting alignment, in units of
how far each is expected to be out."""

import cmath
import dataclasses
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.core.geometry import Geometry
from labctl.models.calibration import Calibration
from labctl.optics.alignment import Alignment, Beam
from labctl.optics.bench_optics import Placement
from labctl.optics.response import InputEncoding
from labctl.optics.wavefronts import MODES

# No slope is taken across more than this share of a gap.
_LONGEST_SPAN = 0.2
_CAMERA = ("camera_axis_m", "camera_roll_rad", "camera_scale")
# The faults by which the gap between model and bench is explained.
FAULTS = {
    "panel shifts below a pixel": ("centres_px",),
    "panel rolls": ("rolls_rad",),
    "gaps": ("gaps_m",),
    "beam": ("beam_diameter_m", "beam_offset_m", "beam_curvature_per_m"),
    "wavefront errors": ("wavefronts_rad",),
    "camera position, roll and scale": _CAMERA,
}

Values = dict[str, Tensor]


def values_of(alignment: Alignment, encoding: InputEncoding) -> Values:
    camera, leak = alignment.camera, encoding.dark / encoding.bright
    figures = dict(zip(_CAMERA, (camera.axis_m, camera.roll_rad, camera.scale), strict=True))
    # A dark input pixel's transmission, if a bright one's is 1, as its real and imaginary parts.
    figures["leak"] = (leak.real, leak.imag)
    return vars(Placement.of(alignment)) | {
        name: torch.tensor(figure, dtype=torch.float64) for name, figure in figures.items()
    }


def talbot_distances_m(geometry: Geometry) -> NDArray[np.float64]:
    """For each gap, that of the plane before it, or a share of the gap if that is less."""
    talbot_m = [
        2 * math.prod(plane.pitch_m) / geometry.wavelength_m for plane in geometry.beam_path
    ]
    return np.minimum(talbot_m, _LONGEST_SPAN * np.array(geometry.gaps_m))


def placement_of(values: Values) -> Placement:
    return Placement(**{field.name: values[field.name] for field in dataclasses.fields(Placement)})


class Unknowns:
    def __init__(self, calibration: Calibration) -> None:
        start, geometry, encoding = (
            calibration.alignment,
            calibration.geometry,
            calibration.encoding,
        )
        self._alignment, self._encoding, self._start = start, encoding, values_of(start, encoding)
        # The far camera measures the input's phase better, if it has been used.
        self._finds_leak = "slm0-phase" not in calibration.provenance.steps
        amplitude = calibration.responses[0].amplitude
        self._most_leak = float(amplitude[encoding.dark_grey] / amplitude[encoding.bright_grey])
        # The input is the origin of shifts and rolls. A tilted wavefront is the same as a shift of
        # all that follows, so tilts stay at zero. Finer ripples are expected to be weaker.
        after_first = np.arange(len(start.panels)) > 0
        ripples_rad = [0.4 / sum(o) ** 1.5 if sum(o) > 1 else 0 for o in MODES]
        expected = {
            "centres_px": 0.5 * after_first[:, None],
            "rolls_rad": 1e-3 * after_first,
            "gaps_m": 0.01 * np.array(start.gaps_m),
            "beam_diameter_m": 0.05 * start.beam.diameter_m,
            "beam_offset_m": 0.03 * start.beam.diameter_m,
            "beam_curvature_per_m": 0.03,
            "wavefronts_rad": ripples_rad,
            "camera_axis_m": 0.5 * geometry.cell_m[0],
            "camera_roll_rad": 1e-3,
            "camera_scale": 1e-3,
            "leak": 2 * self._most_leak if self._finds_leak else 0,
        }
        self._expected = self._flat(expected)
        self._free = self._expected.nonzero()[:, 0]
        self.count = len(self._free)
        # The pixel grids' orders put ripples on the mismatch. Along a gap, they repeat after each
        # Talbot distance, so a slope that is taken across one does not see them.
        spans = {
            "gaps_m": talbot_distances_m(geometry),
            "rolls_rad": after_first / geometry.input_px,
        }
        # For each unknown that has such ripples, by its place in the vector.
        in_units = (self._flat(spans) / self._expected)[self._free].tolist()
        self.spans = {place: span for place, span in enumerate(in_units) if span}
        # In the vector, the gaps come after the rolls.
        self.gaps = sorted(self.spans)[-len(geometry.gaps_m) :]

    def _flat(self, figures: dict[str, Any]) -> Tensor:
        return torch.cat(
            [
                torch.tensor(figures.get(name, 0)).double().expand(value.shape).flatten()
                for name, value in self._start.items()
            ]
        )

    def values(self, vector: Tensor) -> Values:
        offsets = torch.zeros_like(self._expected).index_put((self._free,), vector) * self._expected
        parts = offsets.split([value.numel() for value in self._start.values()])
        pairs = zip(self._start.items(), parts, strict=True)
        return {name: value + part.view(value.shape) for (name, value), part in pairs}

    def sizes(self, vector: Tensor) -> Values:
        """How far each value lies from its start, without the sign."""
        return {name: (one - self._start[name]).abs() for name, one in self.values(vector).items()}

    def alignment(self, vector: Tensor) -> Alignment:
        found = {name: value.tolist() for name, value in self.values(vector).items()}
        panels = [
            pose.replace(
                axis_px=tuple(np.rint(pose.axis_px) - pose.signs * found["centres_px"][slm]),
                roll_rad=found["rolls_rad"][slm],
                wavefront_rad=found["wavefronts_rad"][slm],
            )
            for slm, pose in enumerate(self._alignment.panels)
        ]
        beam = {name: found[f"beam_{name}"] for name in Beam.model_fields}
        camera = {name.removeprefix("camera_"): found[name] for name in _CAMERA}
        return self._alignment.replace(
            panels=panels,
            gaps_m=found["gaps_m"],
            beam=beam,
            camera=self._alignment.camera.replace(**camera),
        )

    def encoding(self, vector: Tensor) -> InputEncoding:
        """Flat frames gave all of a dark pixel's light. The fit gives the part that interferes."""
        if not self._finds_leak:
            return self._encoding
        leak = complex(*self.values(vector)["leak"].tolist())
        return self._encoding.replace(
            dark_amplitude=min(abs(leak), self._most_leak, 1),
            phase_rad=-cmath.phase(leak) % math.tau,
        )

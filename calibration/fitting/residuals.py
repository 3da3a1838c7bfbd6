"""How far the model's speckle is from the camera's."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from calibration.fitting.probes import Probe, binning_for
from calibration.fitting.unknowns import Values, placement_of
from labctl.devices import CameraSpec
from labctl.models.calibration import Calibration
from labctl.models.model import Model
from labctl.optics.alignment import Region
from labctl.optics.bench_optics import BenchOptics, CameraStage, Placement
from labctl.optics.mismatch import residuals
from labctl.optics.wavefronts import wavefront_screens


class Residuals:
    """The probes' frames, held against what the model predicts for some values of the unknowns."""

    def __init__(self, probes: Sequence[Probe], calibration: Calibration, spec: CameraSpec) -> None:
        self._geometry, alignment = calibration.geometry, calibration.alignment
        self._twin = calibration.twin
        self._signs = torch.from_numpy(alignment.camera.signs)
        self._lit = torch.from_numpy(np.array([probe.lit for probe in probes], bool))
        masks = [Model(probe.levels, (), (), calibration).transmissions() for probe in probes]
        self._masks = torch.from_numpy(np.stack(masks)).to(torch.complex64)
        self._frames = torch.from_numpy(np.array([probe.frame for probe in probes]))[:, None]

        sensor_m = np.array(spec.shape) * spec.pixel_m
        bin_m, cell_m = binning_for(self._geometry, spec) * spec.pixel_m, self._geometry.cell_m
        self._covered_m = torch.tensor(self._frames.shape[2:]).double() * bin_m
        self._half_sensor_m = torch.from_numpy(sensor_m / 2)
        # Cells that stay on the sensor however the fit moves it, and that the windows can light.
        roll_rad = abs(alignment.camera.roll_rad - alignment.panels[-1].roll_rad)
        half_px = (sensor_m - roll_rad * sensor_m[::-1]) / 2 / cell_m - 3
        half_px = np.minimum(half_px, self._geometry.layers[-1].window_px / 2).astype(int)
        corner_px = np.array(alignment.sensor_centre_px(self._geometry)) - half_px
        self._region = Region(*corner_px.tolist(), *(2 * half_px).tolist())
        cells_px = np.moveaxis(np.indices(tuple(2 * half_px)), 0, -1) + corner_px + 0.5
        self._cells_m = torch.from_numpy(cells_px * cell_m)
        self._built: tuple[Placement, BenchOptics, CameraStage] | None = None

    def images(self, values: Values, chosen: Sequence[int]) -> tuple[Tensor, Tensor]:
        """The predicted and the measured intensities of those probes, on the same cells."""
        (optics, camera), chosen = self._model_for(placement_of(values)), list(chosen)
        leak = torch.view_as_complex(values["leak"].float())
        # One at a time, which keeps the spectra in the processor's cache.
        leaving = (
            optics.behind_layers(torch.where(self._lit[i], 1, leak), self._masks[i]) for i in chosen
        )
        predicted = torch.stack([camera.picture(field) for field in leaving])

        roll_rad = values["camera_roll_rad"] - values["rolls_rad"][-1]
        cos, sin = roll_rad.cos(), roll_rad.sin()
        upright_m = self._cells_m @ torch.stack([cos, sin, -sin, cos]).view(2, 2)
        sensor_m = upright_m * values["camera_scale"] * self._signs + values["camera_axis_m"]
        places = (2 * (sensor_m + self._half_sensor_m) / self._covered_m - 1).flip(-1).float()
        frames = self._frames[chosen].transpose(0, 1)
        measured = functional.grid_sample(frames, places[None], "bicubic", align_corners=False)
        return predicted, measured[0]

    def __call__(self, values: Values, chosen: Sequence[int]) -> Tensor:
        """(probe, cell)"""
        return residuals(*map(_smoothed, self.images(values, chosen)))

    def by_part(self, values: Values, chosen: Sequence[int], count: int) -> Tensor:
        """The probes' summed mismatch, in `count`² parts of the picture that share its light."""
        predicted, measured = self.images(values, chosen)
        light = measured.detach().sum(0)[1:-1, 1:-1].clamp(min=0)
        rows, columns = (
            (count * one.cumsum(0) / one.sum()).long().clamp(0, count - 1)
            for one in (light.sum(1), light.sum(0))
        )
        squares = residuals(_smoothed(predicted), _smoothed(measured)).square().sum(0)
        parts = (rows[:, None] * count + columns).flatten()
        return squares.new_zeros(count**2).index_add(0, parts, squares)

    def mismatch(self, values: Values, chosen: Sequence[int]) -> float:
        with torch.no_grad():
            return self(values, chosen).square().sum(dim=1).mean().item()

    def _model_for(self, placement: Placement) -> tuple[BenchOptics, CameraStage]:
        """Most unknowns are wavefronts, which leave the hops as they were last built."""
        parts = vars(placement)
        is_fixed = not any(part.requires_grad for part in parts.values())
        if is_fixed and self._built:
            before, optics, camera = self._built
            others = (name for name in parts if name != "wavefronts_rad")
            if all(parts[name].equal(getattr(before, name)) for name in others):
                added_rad = (placement.wavefronts_rad - before.wavefronts_rad).float()
                return optics.with_screens(*wavefront_screens(self._geometry, added_rad)), camera
        optics = BenchOptics(self._geometry, placement, twin=self._twin)
        camera = CameraStage.over(optics, self._region)
        if is_fixed:
            self._built = placement, optics, camera
        return optics, camera


def _smoothed(pictures: Tensor) -> Tensor:
    """(probe, cell). Steep light, which the model has least right, adds fringes within a cell."""
    for axis in (1, 2):
        pictures = pictures.unfold(axis, 3, 1) @ torch.tensor([0.25, 0.5, 0.25])
    return pictures.flatten(1)

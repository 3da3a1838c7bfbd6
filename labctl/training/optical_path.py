"""A network's optics, on its device and in its precision, and shaken while it trains."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from labctl.core.errors import InputError
from labctl.models.model import Model
from labctl.models.prediction import optics_of
from labctl.optics.bench_optics import BenchOptics, CameraStage, Detectors, Placement
from labctl.optics.cascade import Cascade
from labctl.optics.passage import Passage, transfer_through
from labctl.training.layers import through_table

# From each layer's transmissions to the fields (input, detector, cell).
FieldsOf = Callable[[Sequence[Tensor]], Tensor]


class OpticalPath:
    """The bench as one forward pass meets it. Masks are given as each layer's transmissions.

    `like` gives the device and the precision. With an `rng`, a cell is sampled at a new point each
    time, since the camera sums all of it and speckle is finer than a cell. The point also shakes
    as the bench's picture does.
    """

    # Its tables outlive the call that makes them, so they must not be inference tensors.
    @torch.inference_mode(False)
    def __init__(
        self,
        model: Model,
        placement: Placement,
        like: Tensor,
        rough: bool,
        rng: np.random.Generator | None,
    ) -> None:
        if like.dtype not in (torch.float32, torch.float64):
            raise InputError(f"Optics need float32 or float64, and the network is {like.dtype}.")
        self._model, self._rng = model, rng
        self._device, self._dtype = like.device, like.dtype
        self._plain = optics_of(model, placement, like.dtype.to_complex())
        detectors = Detectors(self._plain, model.detectors, drawn=rng is not None)
        self._cascade = Cascade(self._plain, detectors, like.device, rough)

    def is_by_cells(self, inputs: Tensor) -> bool:
        """Whether the inputs are so many that it is quicker to send the cells backwards."""
        return len(inputs) > self._cascade.detectors.shape.numel()

    def sending(self, inputs: Tensor) -> FieldsOf:
        """The quicker way for these inputs. It may be used again with another last mask."""
        if self.is_by_cells(inputs):
            return lambda masks: self._times(inputs, self.transfer(masks))
        passage = Passage(self.transmissions(inputs))
        return lambda masks: passage(self._with_new_points(), self._layers(masks))

    def transfer(self, masks: Sequence[Tensor]) -> Tensor:
        """(input pixel, detector, cell): the field at each cell for a unit transmission."""
        return transfer_through(self._with_new_points(), self._layers(masks))

    def transmissions(self, inputs: Tensor) -> Tensor:
        """The input's, for brightnesses from 0 to 1. Complex inputs are transmissions already."""
        if inputs.is_complex():
            return inputs.to(self._device, self._dtype.to_complex())
        brightness, table = inputs.to(self._device, self._dtype), self._model.input_table
        if self._model.input_mode != "binary":
            return through_table(brightness, table.transmissions)
        dark, bright = table.transmissions[[0, -1]].tolist()
        return dark + (bright - dark) * brightness

    def planes(self, inputs: Tensor, masks: Sequence[Tensor]) -> list[Tensor]:
        """The fields that leave the input, reach each layer, and leave the last one."""
        transmissions, layers = self.transmissions(inputs), self._layers(masks)
        arriving = self._optics.arriving(transmissions, layers)
        return [self._optics.behind_input(transmissions), *arriving, arriving[-1] * layers[-1]]

    def on_detectors(self, leaving: Tensor) -> Tensor:
        """(input, detector, cell), from the field that leaves the last layer."""
        return self._with_new_points().detectors(leaving)

    def on_camera(self, leaving: Tensor) -> Tensor:
        """(input, y, x) in the model's view, from the field that leaves the last layer."""
        return CameraStage.over(self._plain, self._model.view).to(self._device).fields(leaving)

    @property
    def _optics(self) -> BenchOptics:
        return self._cascade.optics

    def _layers(self, masks: Sequence[Tensor]) -> list[Tensor]:
        return [mask * screen for mask, screen in zip(masks, self._optics.aberrations, strict=True)]

    def _with_new_points(self) -> Cascade:
        if self._rng is None:
            return self._cascade
        cascade, within = copy.copy(self._cascade), self._rng.random(2)
        if (temper := self._model.calibration.temper) is not None:
            within += self._rng.normal(0, temper.shake_m, 2) / self._model.geometry.cell_m
        detectors = Detectors(self._plain, self._model.detectors, within.tolist(), drawn=True)
        cascade.detectors = detectors.to(self._device)
        return cascade

    def _times(self, inputs: Tensor, transfer: Tensor) -> Tensor:
        if inputs.is_complex() or self._model.input_mode != "binary":
            fields = self.transmissions(inputs).flatten(1) @ transfer.flatten(1)
            return fields.unflatten(1, transfer.shape[1:])
        # A real product, at half the cost of a complex one.
        pixels = inputs.to(self._device, self._dtype).flatten(1)
        lit = pixels @ torch.view_as_real(transfer).flatten(1)
        lit = torch.view_as_complex(lit.view(-1, *transfer.shape[1:], 2))
        dark, bright = self._model.input_table.transmissions[[0, -1]].tolist()
        return (bright - dark) * lit + dark * transfer.sum(0)


class OpticalPaths:
    """Gives each forward pass its path, and keeps those that can serve again."""

    def __init__(self, model: Model, jitter_px: float, rng: np.random.Generator) -> None:
        self._model, self._rng, self.jitter_px = model, rng, jitter_px
        # Whether training may use the hops that `BenchOptics.fast` calls rough.
        self.rough = True
        self._placement = Placement.of(model.calibration.alignment)
        self._kept: dict[object, OpticalPath] = {}

    def next(self, like: Tensor, training: bool) -> OpticalPath:
        """In training, each panel is shifted at random by the jitter."""
        model, rough = self._model, self.rough and training
        placement = self._placement
        # The paper's models are defined at the cells' centres.
        rng = self._rng if training and model.propagator == "aperture" else None
        if training and self.jitter_px:
            shifts_px = self._rng.normal(0, self.jitter_px, placement.centres_px.shape)
            centres_px = placement.centres_px + torch.from_numpy(shifts_px)
            return OpticalPath(model, replace(placement, centres_px=centres_px), like, rough, rng)
        if (key := (like.device, like.dtype, training, rough)) not in self._kept:
            self._kept[key] = OpticalPath(model, placement, like, rough, rng)
        return self._kept[key]

    def __getstate__(self) -> dict[str, Any]:
        """A path has buffers that belong to threads, so a copy of the network makes its own."""
        return vars(self) | {"_kept": {}}

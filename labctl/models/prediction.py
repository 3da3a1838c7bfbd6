"""What a model says the camera will see, by exact propagation of its final grey levels."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from labctl.models.classifier import Classifier
from labctl.models.input_modes import Inputs
from labctl.optics.bench_optics import BenchOptics, CameraStage, Detectors, Placement, power
from labctl.optics.cascade import Cascade
from labctl.optics.passage import transfer_through

# A model is often validated, tested and attacked in turn, so its transfer matrix is kept.
_last_transfer: dict[object, Tensor] = {}
# Beyond this share of edges among the pixels, a plain product is quicker than summing over them.
_MOST_EDGES = 0.08


class Predictor:
    """What the camera will see, for a model or an ensemble, by exact propagation.

    Images are as `Classifier.inputs` makes them. Powers are shares of the laser's. A cell is a
    square of the camera's plane, one SLM pixel wide. An ensemble's members each have all the
    detectors, and stand one after another along the detector axis.
    """

    def __init__(self, model: Classifier) -> None:
        self.model = model
        self._optics = optics_of(model)
        self._windows = [torch.from_numpy(one.window).flatten() for one in model.members]
        self._masks = [
            torch.from_numpy(one.model.transmissions()).to(torch.complex64) for one in model.members
        ]

    @cached_property
    def transfer(self) -> Tensor:
        """(input pixel, detector, cell): the field at each cell for a unit transmission.

        The network is linear in its input, so the detectors' cells are sent backwards once, and
        every image after that costs one matrix product. It takes no account of the members'
        windows, outside which SLM0 stays dark. Do not change it in place.
        """
        model = self.model
        levels = tuple(one.model.levels.tobytes() for one in model.members)
        key = (levels, model.calibration, model.detectors, model.propagator)
        if (known := _last_transfer.get(key)) is not None:
            return known
        _last_transfer.clear()
        detectors = Detectors(self._optics, model.detectors)
        each = [transfer_matrix(self._optics, detectors, masks) for masks in self._masks]
        found = _last_transfer[key] = _joined(each)
        return found

    def fields(self, images: Tensor) -> Tensor:
        """(image, detector, cell), for real images that are 0 where dark and 1 where bright."""
        # A real product, at half the cost of a complex one.
        each = [
            (images.flatten(1) * window) @ torch.view_as_real(rows).flatten(1)
            for window, rows in self._each_member()
        ]
        return self._lit(_joined(each))

    def fields_of(self, transmissions: Tensor) -> Tensor:
        """(image, detector, cell), for any complex transmissions (image, y, x) of SLM0."""
        dark = complex(self.model.input_table.transmissions[0])
        each = [
            transmissions.flatten(1).where(window, dark) @ rows.flatten(1)
            for window, rows in self._each_member()
        ]
        return _joined(each).unflatten(1, self.transfer.shape[1:])

    def powers(self, images: Inputs) -> NDArray[np.float64]:
        """(image, label), as `Classifier.per_label` makes them. The largest is the answer."""
        return self.model.per_label(self.detector_powers(images))

    def detector_powers(self, images: Inputs) -> NDArray[np.float64]:
        """(image, detector): the share of the laser's power that falls on each detector."""
        batches = (images[start : start + 512] for start in range(0, len(images), 512))
        powers = torch.cat([power(self._fields_for(batch)).sum(-1) for batch in batches])
        return powers.double().numpy()

    def pattern(self, image: Inputs) -> NDArray[np.float32]:
        """The power in each cell (y, x) of `model.view`. For an ensemble, the first member's."""
        shown = self.model.input_transmissions(image * self.model.members[0].window)
        leaving = self._optics.behind_layers(torch.from_numpy(shown), self._masks[0])
        return self._camera.picture(leaving).numpy()

    def _each_member(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Its flat window, and its part of `transfer`."""
        return zip(self._windows, self.transfer.chunk(len(self._windows), dim=1), strict=True)

    def _fields_for(self, images: Inputs) -> Tensor:
        if images.dtype != bool or self.model.input_mode != "binary":
            return self.fields_of(torch.from_numpy(self.model.input_transmissions(images)))
        # A binary image is a few runs of bright pixels, and each run is a difference of two sums.
        pixels = images.reshape(len(images), -1)
        edges = pixels.copy()
        edges[:, 1:] ^= pixels[:, :-1]
        if np.count_nonzero(edges) > _MOST_EDGES * edges.size:
            return self.fields(torch.from_numpy(images).float())
        places, size = np.flatnonzero(edges), pixels.shape[1]
        sums = functional.embedding_bag(
            torch.from_numpy(places % size),
            self._sums_to_the_end,
            torch.from_numpy(np.searchsorted(places, np.arange(0, pixels.size, size))),
            mode="sum",
            per_sample_weights=torch.from_numpy(pixels.ravel()[places] * np.float32(2) - 1),
        )
        return self._lit(sums)

    def _lit(self, sums: Tensor) -> Tensor:
        """The fields, from the sums of the bright pixels' rows of `transfer` as real numbers."""
        encoding = self.model.calibration.encoding
        lit = torch.view_as_complex(sums.view(len(sums), *self.transfer.shape[1:], 2))
        return self._all_dark + (encoding.bright - encoding.dark) * lit

    @cached_property
    def _sums_to_the_end(self) -> Tensor:
        seen = (
            torch.view_as_real(rows).flatten(1).flip(0).mul_(window.flip(0)[:, None])
            for window, rows in self._each_member()
        )
        return _joined([rows.cumsum_(0).flip(0) for rows in seen])

    @cached_property
    def _all_dark(self) -> Tensor:
        return self.model.calibration.encoding.dark * self.transfer.sum(0)

    @cached_property
    def _camera(self) -> CameraStage:
        return CameraStage.over(self._optics, self.model.view)


def optics_of(
    model: Classifier, placement: Placement | None = None, dtype: torch.dtype = torch.complex64
) -> BenchOptics:
    """The bench as the model's calibration has it, or with another `placement`."""
    placement = placement or Placement.of(model.calibration.alignment)
    return BenchOptics(model.geometry, placement, model.propagator, dtype, model.calibration.twin)


def _joined(each: list[Tensor]) -> Tensor:
    """The members' tensors along the detector axis. One alone is not copied."""
    return each[0] if len(each) == 1 else torch.cat(each, dim=1)


def transfer_matrix(optics: BenchOptics, detectors: Detectors, masks: Tensor) -> Tensor:
    """(input pixel, detector, cell), by sending each of the detectors' cells backwards."""
    return transfer_through(Cascade(optics, detectors), (masks * optics.aberrations).unbind())

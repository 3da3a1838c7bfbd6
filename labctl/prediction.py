"""What a model says the camera will see, by exact propagation of its final grey levels."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.input_modes import Inputs
from labctl.model import Model
from labctl.optics.hops import SeparableHop
from labctl.optics.network import Detectors, Network, Placement, power
from labctl.optics.response import InputEncoding


class Predictor:
    """Images are as `Model.inputs` makes them. Powers are shares of the laser's."""

    def __init__(self, model: Model) -> None:
        self.model = model
        placement = Placement.of(model.calibration.alignment)
        self._network = Network(model.geometry, placement, model.propagator)
        self._masks = torch.from_numpy(model.transmissions()).to(torch.complex64)

    @cached_property
    def transfer(self) -> Tensor:
        """(input pixel, detector, cell): the field at each cell for a unit transmission.

        The network is linear in its input, so the detectors' cells are sent backwards once, and
        every image after that costs one matrix product.
        """
        detectors = Detectors(self._network, self.model.detectors)
        rows = [
            self._network.back(detectors.weights(index), self._masks)
            for index in range(len(self.model.detectors))
        ]
        return torch.stack(rows).flatten(2).permute(2, 0, 1).contiguous()

    def fields(self, images: Tensor) -> Tensor:
        """(image, detector, cell), for real images that are 0 where dark and 1 where bright."""
        encoding = self.model.calibration.encoding
        # A real product, at half the cost of a complex one.
        sums = images.flatten(1) @ torch.view_as_real(self.transfer).flatten(1)
        lit = torch.view_as_complex(sums.view(len(images), *self.transfer.shape[1:], 2))
        return self._all_dark + (encoding.bright - encoding.dark) * lit

    def fields_of(self, transmissions: Tensor) -> Tensor:
        """(image, detector, cell), for any complex transmissions of SLM0."""
        return torch.tensordot(transmissions.flatten(1), self.transfer, dims=1)

    def powers(self, images: Inputs) -> NDArray[np.float64]:
        """(image, label), as `Model.per_label` makes them."""
        batches = (images[start : start + 512] for start in range(0, len(images), 512))
        powers = torch.cat([power(self._fields_for(batch)).sum(-1) for batch in batches])
        return self.model.per_label(powers.double().numpy())

    def pattern(self, image: Inputs) -> NDArray[np.float32]:
        """The power in each cell of `model.view`."""
        arriving = self._network.enter(torch.from_numpy(self.model.input_transmissions(image)))
        return power(self._to_view(self._network.through(arriving, self._masks))).numpy()

    def _fields_for(self, images: Inputs) -> Tensor:
        if images.dtype == bool and self.model.input_mode == "binary":
            return self.fields(torch.from_numpy(images).float())
        return self.fields_of(torch.from_numpy(self.model.input_transmissions(images)))

    @cached_property
    def _all_dark(self) -> Tensor:
        return self.model.calibration.encoding.dark * self.transfer.sum(0)

    @cached_property
    def _to_view(self) -> SeparableHop:
        return self._network.to_region(self.model.view)


def input_transmissions(images: NDArray[np.bool_], encoding: InputEncoding) -> Tensor:
    return torch.from_numpy(np.where(images, encoding.bright, encoding.dark).astype(np.complex64))

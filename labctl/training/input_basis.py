"""A model's training images, as transmissions of SLM0 on a basis."""

import math
from itertools import product

import numpy as np
import torch
from torch import Tensor

from labctl.data import LabelledImages
from labctl.data.warps import warped
from labctl.models.model import Model
from labctl.training.basis import SAMPLE_IMAGES, Basis, detector_powers, quadratic_forms, whitened

_CHUNK = 500
# Warped copies are made until there are so many images, or so many copies of each.
WARPED_IMAGES, _MOST_COPIES = 200_000, 40


class InputBasis:
    """The mean image and the principal components, with each pixel weighted by its light.

    With a `warp` above zero, warped copies of the images follow them. `classes` is for them all.
    """

    def __init__(
        self, images: LabelledImages, count: int, lighting: Tensor, model: Model, warp: float = 0
    ) -> None:
        def features(chosen: LabelledImages) -> Tensor:
            """Real numbers, in which the transmissions are linear."""
            inputs = model.inputs(chosen)
            if inputs.dtype == bool:
                return torch.from_numpy(inputs.astype(np.float32)).flatten(1)
            return torch.from_numpy(model.input_transmissions(inputs).view(np.float32)).flatten(1)

        sample, size = features(images[:SAMPLE_IMAGES]), len(lighting)
        weights = (lighting / lighting.max()).flatten().clamp(min=1e-3)
        weights = weights.repeat_interleave(sample.shape[1] // size**2)
        mean = sample.mean(0)
        basis = Basis(sample.sub_(mean), weights, count - 1, rounds=1)

        copies = min(math.ceil(WARPED_IMAGES / len(images)), _MOST_COPIES) if warp else 1
        self.classes, rng = np.tile(images.classes, copies), np.random.default_rng(0)
        coefficients = torch.ones(copies, len(images), 1 + len(basis.images))
        for copy, start in product(range(copies), range(0, len(images), _CHUNK)):
            some = images[start : start + _CHUNK]
            some = warped(some, size, warp, rng) if copy else some
            coefficients[copy, start : start + _CHUNK, 1:] = features(some) @ basis.projection
        coefficients[..., 1:] -= mean @ basis.projection
        self._coefficients = coefficients.flatten(0, 1)

        parts = torch.cat([mean[None], basis.images])
        if model.input_mode == "binary":
            encoding = model.calibration.encoding
            parts = parts * (encoding.bright - encoding.dark)
            parts[0] += encoding.dark
        else:
            parts = torch.view_as_complex(parts.view(len(parts), -1, 2))
        self.transmissions = parts.view(-1, size, size)
        sizes = torch.linalg.vector_norm(self.transmissions * lighting, dim=(1, 2))
        self._light = (sizes * torch.linalg.vector_norm(self._coefficients, dim=0)).square()

    def whitened(self, fields: Tensor, power: float) -> Tensor:
        """The fields of the first basis images, as `basis.whitened` makes them."""
        return whitened(fields, self._light, power)

    def powers(self, fields: Tensor, chosen: Tensor | slice = slice(None)) -> Tensor:
        """(image, detector), from the fields (basis, detector, cell) of the first basis images."""
        coefficients = self._coefficients[chosen, : len(fields)]
        if 2 * fields.shape[-1] >= len(fields):
            return detector_powers(quadratic_forms(fields), coefficients)
        # A small detector has fewer real numbers in its cells than a row of its quadratic form has.
        mixed = coefficients @ torch.view_as_real(fields).flatten(1)
        return torch.linalg.vector_norm(mixed.unflatten(1, (fields.shape[1], -1)), dim=-1).square()

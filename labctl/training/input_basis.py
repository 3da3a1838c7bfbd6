"""A model's training images, as transmissions of SLM0 on a basis."""

import numpy as np
import torch
from torch import Tensor

from labctl.data import LabelledImages
from labctl.data.warps import random_warps, resampled, warped
from labctl.models.model import Model
from labctl.training.basis import (
    SAMPLE_IMAGES,
    Basis,
    detector_powers,
    powers_by_cells,
    quadratic_forms,
    whitened,
)

_CHUNK = 500
# A warp mixes fainter components into those that are kept, so this many more are stored for it.
WARPED_COMPONENTS = 64
# So many warps are made ready. A batch is cut into groups, of which the first few stay as they are.
_WARPS, _GROUPS, _PLAIN_GROUPS = 256, 24, 6


class InputBasis:
    """The mean image and the principal components, with each pixel weighted by its light.

    Binary images are real mixtures. The others are complex ones, so that one propagated component
    serves for both the real and the imaginary part of their transmissions.

    With a `warp` above zero, `batch` warps the images. A warp is linear, so it acts on their
    coefficients, and every step can see new ones at almost no cost.
    """

    def __init__(
        self, images: LabelledImages, count: int, lighting: Tensor, model: Model, warp: float = 0
    ) -> None:
        def features(chosen: LabelledImages) -> Tensor:
            """Numbers in which the transmissions are linear."""
            inputs = model.inputs(chosen)
            if inputs.dtype == bool:
                return torch.from_numpy(inputs.astype(np.float32)).flatten(1)
            return torch.from_numpy(model.input_transmissions(inputs)).flatten(1)

        sample, size = features(images[:SAMPLE_IMAGES]), len(lighting)
        if warp and len(images) < SAMPLE_IMAGES:
            # So few images would not span their own warps.
            rng = np.random.default_rng(0)
            copies = images[rng.integers(len(images), size=SAMPLE_IMAGES - len(images))]
            sample = torch.cat([sample, features(warped(copies, size, warp, rng))])
        weights = (lighting / lighting.max()).flatten().clamp(min=1e-3)
        mean, stored = sample.mean(0), count + WARPED_COMPONENTS if warp else count
        basis = Basis(sample.sub_(mean), weights, stored - 1, rounds=1)
        parts = torch.cat([mean[None], basis.images])

        self._coefficients = parts.new_ones(len(images), len(parts))
        for start in range(0, len(images), _CHUNK):
            some = features(images[start : start + _CHUNK])
            self._coefficients[start : start + _CHUNK, 1:] = some @ basis.projection
        self._coefficients[:, 1:] -= mean @ basis.projection
        self._warps = None
        if warp:
            self._warps = _warp_matrices(parts, basis.projection[:, : count - 1], size, warp)

        parts = parts[:count]
        if model.input_mode == "binary":
            encoding = model.calibration.encoding
            parts = parts * (encoding.bright - encoding.dark)
            parts[0] += encoding.dark
        self.transmissions = parts.view(-1, size, size)
        sizes = torch.linalg.vector_norm(self.transmissions * lighting, dim=(1, 2))
        amounts = torch.linalg.vector_norm(self._coefficients[:, :count], dim=0)
        self._light = (sizes * amounts).square()

    def whitened(self, fields: Tensor, power: float) -> Tensor:
        """The fields of the first basis images, as `basis.whitened` makes them."""
        return whitened(fields, self._light, power)

    def batch(self, chosen: Tensor, rng: np.random.Generator) -> Tensor:
        """The coefficients (image, component) of the chosen images, most of them warped."""
        coefficients = self._coefficients[chosen]
        if self._warps is None:
            return coefficients
        groups = list(coefficients.tensor_split(_GROUPS))
        plain = [group[:, : self._warps.shape[-1]] for group in groups[:_PLAIN_GROUPS]]
        moved = [group @ self._warps[rng.integers(_WARPS)] for group in groups[_PLAIN_GROUPS:]]
        return torch.cat(plain + moved)

    def powers(self, fields: Tensor, chosen: Tensor | slice = slice(None)) -> Tensor:
        """(image, detector), from the fields (basis, detector, cell) of the first basis images."""
        return mixed_powers(fields, self._coefficients[chosen])


def mixed_powers(fields: Tensor, coefficients: Tensor) -> Tensor:
    """(image, detector), for those mixtures of the fields (basis, detector, cell)."""
    coefficients = coefficients[:, : len(fields)].contiguous()
    if 2 * fields.shape[-1] >= len(fields):
        return detector_powers(quadratic_forms(fields), coefficients)
    # A small detector has fewer real numbers in its cells than a row of its quadratic form has.
    return powers_by_cells(fields, coefficients)


def _warp_matrices(parts: Tensor, projection: Tensor, size: int, strength: float) -> Tensor:
    """(warp, stored component, kept component). The first of `parts` is the mean image."""
    matrices = torch.eye(len(parts), 1 + projection.shape[1]).to(parts).repeat(_WARPS, 1, 1)
    pictures = parts.view(torch.float32).view(len(parts), size, size, -1).numpy()
    warps = random_warps(_WARPS, (size, size), size, strength, np.random.default_rng(0))
    for matrix, warp in zip(matrices, warps, strict=True):
        moved = torch.from_numpy(np.array([resampled(one, warp, size) for one in pictures]))
        matrix[:, 1:] = moved.flatten(1).view(parts.dtype) @ projection
    matrices[:, 0, 1:] -= parts[0] @ projection
    return matrices

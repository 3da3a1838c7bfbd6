"""Training images as mixtures of a few basis images.

The network is linear in its input, so once the basis has been propagated each detector's power is
a small quadratic form in an image's coefficients, and one step sees the whole training set.
"""

import numpy as np
import torch
from torch import Tensor

from labctl.data import LabelledImages
from labctl.optics.response import InputEncoding

# The leading components are settled long before this many images.
_IMAGES_FOR_COMPONENTS = 4000
_CHUNK = 2000


class Basis:
    def __init__(
        self, images: LabelledImages, count: int, lighting: Tensor, encoding: InputEncoding
    ) -> None:
        """The mean image and the principal components, with each pixel weighted by its light."""
        size = len(lighting)
        weights = (lighting / lighting.max()).flatten().clamp(min=1e-3)
        sample = torch.from_numpy(images[:_IMAGES_FOR_COMPONENTS].binary(size)).flatten(1).float()
        mean = sample.mean(0)
        components = _leading_components(sample.sub_(mean).mul_(weights), count - 1)

        parts = []
        for start in range(0, len(images), _CHUNK):
            chunk = torch.from_numpy(images[start : start + _CHUNK].binary(size)).flatten(1)
            parts.append(chunk.float().sub_(mean).mul_(weights) @ components.T)
        self._coefficients = torch.cat([torch.ones(len(images), 1), torch.cat(parts)], dim=1)

        step = encoding.bright - encoding.dark
        transmissions = torch.cat([encoding.dark + step * mean[None], step * components / weights])
        self.transmissions = transmissions.view(-1, size, size)

    def powers(self, fields: Tensor) -> Tensor:
        """(image, detector), from the basis images' fields (basis, detector, cell)."""
        parts = torch.view_as_real(fields).flatten(2).transpose(0, 1)
        forms = parts @ parts.mT
        return ((self._coefficients @ forms) * self._coefficients).sum(-1).T


def _leading_components(centred: Tensor, count: int) -> Tensor:
    """By subspace iteration from a fixed start, which leaves PyTorch's global seed alone."""
    start = np.random.default_rng(0).standard_normal((centred.shape[1], count + 16), np.float32)
    space = torch.from_numpy(start)
    for _ in range(3):
        space = torch.linalg.qr(centred.T @ (centred @ space)).Q
    return torch.linalg.svd(centred @ space, full_matrices=False).Vh[:count] @ space.T

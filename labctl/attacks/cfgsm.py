"""The paper's complex-valued fast gradient sign method."""

import numpy as np
import torch
from numpy.typing import NDArray

from labctl.optics.network import power
from labctl.prediction import Predictor
from labctl.training.losses import shares


def cfgsm(
    predictor: Predictor, images: NDArray[np.bool_], classes: NDArray[np.int64], budget: int | None
) -> NDArray[np.bool_]:
    """Light every dark pixel whose lighting raises the loss, or the `budget` that raise it most.

    The slope is taken from dark towards bright. With the paper's values, 0.0316 and −1, that is
    the real part of the complex gradient with its sign reversed, so flipping "where the gradient
    is positive" would help the classifier.
    """
    pixels = torch.from_numpy(images).float().requires_grad_()
    right = shares(power(predictor.fields(pixels)).sum(-1))[np.arange(len(images)), classes]
    (slopes,) = torch.autograd.grad(-right.log().sum(), pixels)
    gains = np.where(images, 0, slopes.numpy()).reshape(len(images), -1)
    flips = gains > 0
    if budget is not None:
        flips &= np.argsort(np.argsort(-gains, axis=1), axis=1) < budget
    return images | flips.reshape(images.shape)

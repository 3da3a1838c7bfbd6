"""Finding a linear read-out's weights: along with the masks, or for light that is given."""

import math
from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import optimize
from torch import Tensor
from torch.nn import functional

from labctl.data import LabelledImages
from labctl.models.classifier_base import shares
from labctl.models.linear_readout import LinearReadout
from labctl.models.model import Model
from labctl.models.prediction import Predictor
from labctl.runs import RunContext
from labctl.training.adam import adam_step
from labctl.training.losses import light_reward

# On the squared weights. Large weights would magnify a bench's errors, so this makes the masks
# provide the contrast instead.
_PENALTY = 3e-4
_RATE, _BETAS = 0.03, (0.9, 0.99)
# A step on the weights costs far less than the powers that it needs, so several are taken.
_STEPS_PER_BATCH = 3
# Blank masks get whichever of these suits them best, so that the comparison is fair.
_BLANK_PENALTIES = (1e-3, 1e-4, 1e-5, 1e-6)
# A few hundred weights are settled by this many images.
_BLANK_IMAGES = 12_000


class ReadoutLearner:
    """Weights that take their own steps whenever the masks' loss is asked for.

    They act on the shares times their number, whose mean is one, so no rate depends on the grid.
    """

    def __init__(self, start: LinearReadout) -> None:
        weights = torch.from_numpy(start.weights) / start.weights.shape[1]
        # All that changes: the weights with Adam's moments, and the number of steps.
        self.state = torch.stack([weights, *[torch.zeros_like(weights)] * 2])
        self.steps = np.zeros(1, np.int64)

    def weights(self) -> NDArray[np.float32]:
        """As `LinearReadout` holds them."""
        return self.state[0].numpy() * np.float32(self.state.shape[-1])

    def loss(self, powers: Tensor, classes: Tensor, pace: float) -> Tensor:
        """Improve the weights at `pace` times the peak rate, and give the loss that remains."""
        features = _features(powers)
        for _ in range(_STEPS_PER_BATCH):
            self.steps += 1
            _, slope = _loss_and_slope(self.state[0], features.detach(), classes, _PENALTY)
            adam_step(self.state, slope, _RATE * pace, int(self.steps[0]), _BETAS)
        margin = functional.cross_entropy(features @ self.state[0].T, classes)
        return margin - light_reward(powers.sum(-1))


def first_readout(labels: int, detectors: int, rng: np.random.Generator) -> LinearReadout:
    """Small random weights, which give each detector a different task from the first step."""
    weights = rng.normal(0, math.sqrt(detectors), (labels, detectors))
    return LinearReadout(weights.astype(np.float32))


def fit_behind_blank_masks(
    model: Model, images: LabelledImages, validation: LabelledImages, run: RunContext
) -> tuple[NDArray[np.float32], float]:
    """The weights for `LinearReadout.untrained_weights`, and their validation accuracy."""
    predictor, images = (
        Predictor(replace(model, levels=model.blank_levels())),
        images[:_BLANK_IMAGES],
    )
    features, held = (
        _features(torch.from_numpy(predictor.detector_powers(model.inputs(some))))
        for some in (images, validation)
    )
    classes, wanted = torch.from_numpy(images.classes), torch.from_numpy(validation.classes)
    weights, tried = features.new_zeros(len(model.labels), len(model.detectors)), []
    for penalty in run.steps(_BLANK_PENALTIES, "Training the read-out on blank masks"):
        weights = _fitted(weights, features, classes, penalty)
        tried.append((((held @ weights.T).argmax(1) == wanted).double().mean().item(), weights))
    accuracy, weights = max(tried, key=lambda pair: pair[0])
    return (weights * len(model.detectors)).float().numpy(), accuracy


def _fitted(start: Tensor, features: Tensor, classes: Tensor, penalty: float) -> Tensor:
    # Neighbouring detectors see much the same, so the search is far shorter in whitened terms.
    strengths, axes = torch.linalg.eigh(features.T @ features / len(features))
    whiten = axes * (strengths.clamp(min=0) + 10 * penalty).rsqrt()

    def judge(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = torch.from_numpy(flat).view(start.shape) @ whiten.T
        loss, slope = _loss_and_slope(weights, features, classes, penalty)
        return loss, (slope @ whiten).numpy().ravel()

    first = torch.linalg.solve(whiten, start.T).T.numpy().ravel()
    found = optimize.minimize(judge, first, jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return torch.from_numpy(found.x).view(start.shape) @ whiten.T


def _features(powers: Tensor) -> Tensor:
    return shares(powers) * powers.shape[-1]


def _loss_and_slope(
    weights: Tensor, features: Tensor, classes: Tensor, penalty: float
) -> tuple[float, Tensor]:
    logs = (features @ weights.T).log_softmax(-1)
    errors = logs.exp() - functional.one_hot(classes, len(weights))
    loss = functional.nll_loss(logs, classes) + penalty / 2 * weights.square().sum()
    return loss.item(), errors.T @ features / len(features) + penalty * weights

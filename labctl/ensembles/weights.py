"""Class-specific weights for a sum of networks' scores: the paper's Eq. 2."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.special import log_softmax

_MOST_ITERATIONS = 300


def by_class(scores: NDArray[np.float32]) -> NDArray[np.float32]:
    """From (network, image, class) to (class, network, image), as `fit_weights` takes them."""
    return np.ascontiguousarray(scores.transpose(2, 0, 1))


def fit_weights(
    scores: NDArray[np.float32],
    labels: NDArray[np.int64],
    penalty: float,
    start: NDArray[np.float64] | None = None,
) -> NDArray[np.float64]:
    """(network, class). The loss is convex, so L-BFGS finds what the paper's Adam does."""
    classes, networks, images = scores.shape
    every = np.arange(images)
    # The search runs in units of the scores' size, so that anyone's scores converge alike.
    scale = max(float(np.sqrt(np.mean(np.square(scores[:, :, :64], dtype=float)))), 1e-3)

    def loss(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = flat.reshape(classes, networks) / scale
        sums = (weights.astype(np.float32)[:, None] @ scores)[:, 0]
        logs = log_softmax(sums.astype(float), axis=0)
        errors = np.exp(logs)
        errors[labels, every] -= 1
        slopes = (scores @ (errors / images).astype(np.float32)[..., None])[..., 0]
        value = penalty / 2 * np.sum(weights**2) - logs[labels, every].mean()
        return value, (slopes + penalty * weights).ravel() / scale

    first = np.zeros(classes * networks) if start is None else start.T.ravel() * scale
    options = {"maxiter": _MOST_ITERATIONS, "ftol": 1e-7, "gtol": 1e-6}
    found = minimize(loss, first, jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(classes, networks).T / scale

"""An attack that knows nothing of the network, and sees only the detectors' readings.

It takes each rival's margin to be linear in the flips, and smooth across the image. Every frame
tries the pixels that a random draw from that belief favours, and its reading sharpens the belief.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from labctl.attacks.methods import register_attack
from labctl.attacks.problem import AttackProblem
from labctl.models.input_modes import Inputs

# The belief is about this many blocks each way, which are alike over so many blocks.
_BLOCKS, _SMOOTH_BLOCKS = 20, 1.2
# In log ratio: what a whole budget may do before anything is known, and what no line explains.
_PRIOR, _SCATTER = 1.5, 0.06
# How boldly a frame departs from the best guess.
_DARING = 0.5
# A win that the camera's noise will not undo.
_ENOUGH = 0.15


@register_attack("black-box", needs_budget=True)
def black_box(problem: AttackProblem) -> Inputs:
    # Noise can decide when an image's attack stops. With shared draws, that would change the
    # attack on every later image.
    rngs = map(np.random.default_rng, problem.rng.integers(2**63, size=len(problem.images)))
    return np.array([_attack(problem, index, rng) for index, rng in enumerate(rngs)], bool)


def _attack(problem: AttackProblem, index: int, rng: np.random.Generator) -> Inputs:
    image, allowed = problem.images[index], problem.allowed[index]
    true, target = problem.classes[index], problem.target
    budget, size = min(problem.budget, int(allowed.sum())), len(image)
    signs = np.where(image, -1, 1).astype(np.float32)

    def margins_of(shown: Inputs) -> NDArray[np.float64]:
        readings = problem.read(index, shown)
        logs = np.log(np.maximum(readings, 1e-3 * np.abs(readings).max() + 1e-30))
        if target is None:
            return np.delete(logs, true) - logs[true]
        return logs[[target]] - np.delete(logs, target).max()

    clean = margins_of(image)
    best, best_margin = image, clean.max()
    # The belief is mean + root @ noise. Keeping the root makes a draw one product.
    root, mean = _prior_root(), np.zeros((_BLOCKS**2, len(clean)))
    for _ in range(problem.frames - 1):
        if best_margin > _ENOUGH:
            break
        guesses = mean + _DARING * root @ rng.standard_normal(mean.shape)
        tried = [_best_flips(guess, signs, allowed, budget) for guess in guesses.T]
        features = np.array([_by_block(flips * signs) for flips in tried]) * size**2
        features /= budget * _BLOCKS**2
        rival = int(np.argmax(clean + np.einsum("rb,br->r", features, guesses)))
        shown, feature = image ^ tried[rival], features[rival]
        margins = margins_of(shown)
        if margins.max() > best_margin:
            best, best_margin = shown, margins.max()
        # Potter's square-root form of a Kalman update.
        seen = feature @ root
        variance = seen @ seen + _SCATTER**2
        gain = root @ seen / variance
        mean += np.outer(gain, margins - clean - feature @ mean)
        root -= np.outer(gain / (1 + _SCATTER / np.sqrt(variance)), seen)
    return best


def _prior_root() -> NDArray[np.float64]:
    places = np.arange(_BLOCKS)
    blur = np.exp(-(((places[:, None] - places) / _SMOOTH_BLOCKS) ** 2))
    # Beam and subject lie in the middle, so the edges matter less.
    middle = np.exp(-((places / (_BLOCKS - 1) - 0.5) ** 2) / 0.25)
    along = blur * (middle / np.linalg.norm(blur, axis=1))[:, None]
    return _PRIOR * np.kron(along, along)


def _best_flips(
    guess: NDArray[np.float64], signs: NDArray[np.float32], allowed: NDArray[np.bool_], budget: int
) -> NDArray[np.bool_]:
    smooth = cv2.resize(guess.reshape(_BLOCKS, _BLOCKS), signs.shape, interpolation=cv2.INTER_CUBIC)
    flips = np.zeros(signs.shape, bool)
    costs = np.where(allowed, -smooth * signs, np.inf).ravel()
    flips.flat[np.argpartition(costs, budget - 1)[:budget]] = True
    return flips


def _by_block(changes: NDArray[np.float32]) -> NDArray[np.float64]:
    return (
        cv2.resize(changes, (_BLOCKS, _BLOCKS), interpolation=cv2.INTER_AREA).ravel().astype(float)
    )

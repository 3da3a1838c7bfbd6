"""What a classifier's answers cost in light. docs/experiments.md defines each figure."""

import bisect
import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import constants

from labctl.models.classifier import Classifier
from labctl.models.shot_noise import counted

# An image has enough photons if shot noise spoils no more than this share of the answers.
SPOILT_SHARE = 0.01
# A small set is repeated, so that a hundred spoilt answers stand behind the figure.
_FEWEST_TRIALS = 10_000
# The numbers of photons that are tried: twenty to a decade, over the range of --photons.
_PHOTONS = [float(f"{one:.2g}") for one in np.logspace(0, 15, 301)]


@dataclass(frozen=True)
class LightCost:
    """A figure that cannot be known is None."""

    share_on_detectors: float | None = None
    photons_per_image: float | None = None
    energy_per_image_j: float | None = None


def light_cost(model: Classifier, powers: NDArray[np.float64]) -> LightCost:
    """From the model's exact `powers` (image, detector), which are shares of the laser's."""
    members = len(model.members)
    share = float(powers.sum(1).mean()) / members
    if (each := photons_needed(model, powers)) is None:
        return LightCost(share)
    photon_j = constants.h * constants.c / model.geometry.wavelength_m
    return LightCost(share, each * members, each * members * photon_j)


def photons_needed(model: Classifier, powers: NDArray[np.float64]) -> float | None:
    """For each member. It is None if there are too few images, or if no number is enough."""
    if len(powers) * SPOILT_SHARE < 1:  # One close image would decide the figure.
        return None
    repeats = math.ceil(_FEWEST_TRIALS / len(powers))
    answers = np.tile(model.per_label(powers).argmax(1), repeats)
    trials = torch.from_numpy(powers).repeat(repeats, 1)

    def is_enough(photons: float) -> bool:
        # The figure belongs to the model and its images, so it does not follow the user's seed.
        figures = model.per_label(counted(trials, photons, np.random.default_rng(0)).numpy())
        own = figures[np.arange(len(figures)), answers]
        # A tie is spoilt too, or darkness would count as an answer for the first label.
        spoilt = (figures >= own[:, None]).sum(1) > 1
        return bool(spoilt.mean() <= SPOILT_SHARE)

    first = bisect.bisect_left(_PHOTONS, True, key=is_enough)
    return _PHOTONS[first] if first < len(_PHOTONS) else None

"""Training with a limit on the number of grey levels that a layer may use."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from labctl.models.model import Model
from labctl.optics.response import GREYS, Response, light_in_phase

_EXCHANGE_ROUNDS = 4


@dataclass(frozen=True, eq=False)
class LimitedResponse(Response):
    """A panel's curves, of which only the `usable` grey levels are ever chosen."""

    usable: NDArray[np.uint8] = field(kw_only=True)

    @cached_property
    def _best_levels(self) -> NDArray[np.uint8]:
        return self.usable[light_in_phase(self.transmission[self.usable]).argmax(axis=1)]


def usable_responses(model: Model, grey_levels: int | None = None) -> list[Response]:
    """The layers' curves, with that limit or else with the one that the model was trained with."""
    count = grey_levels or model.history.get("settings", {}).get("grey_levels") or len(GREYS)
    responses = model.calibration.responses[1:]
    if count >= len(GREYS):
        return list(responses)
    return [
        LimitedResponse(one.amplitude, one.phase_rad, usable=best_levels(one, count))
        for one in responses
    ]


def best_levels(response: Response, count: int) -> NDArray[np.uint8]:
    """The levels that send most light in phase with a wanted phase, on average over all phases.

    Levels that are evenly spaced in grey would not do: on a 2π panel, 0 and 255 are alike.
    """
    light = light_in_phase(response.transmission)[::2]  # Half of the phases do for an average.

    def best_beside(others: list[int]) -> int:
        gain = np.maximum(light, light[:, others].max(1, keepdims=True)).sum(0)
        gain[others] = -np.inf
        return int(gain.argmax())

    chosen = [response.brightest]
    while len(chosen) < count:
        chosen.append(best_beside(chosen))
    for at in list(range(count)) * _EXCHANGE_ROUNDS:
        chosen[at] = best_beside(chosen[:at] + chosen[at + 1 :])
    return np.sort(chosen).astype(np.uint8)

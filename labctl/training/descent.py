"""The loop of every gradient descent: rates, progress, checkpoints, and the ways to stop."""

import math
import threading
import time
from collections.abc import Callable, Sequence

import numpy as np
from torch import Tensor

from labctl.core.errors import Cancelled, LabctlError
from labctl.runs import RunContext
from labctl.training.checkpoint import Checkpoint, State

_SAVE_EVERY_S = 30
_SMOOTHING_STEPS = 3

# Given its number, from 0, and its learning rate, it takes one step and returns the loss.
TakeStep = Callable[[int, float], float]


class Descent:
    """Takes the steps of one or more stages, and resumes from `checkpoint` if that is written.

    `state` names all that the steps change in place. Setting `stop_early`, from any thread, ends
    the descent after the step in hand.
    """

    def __init__(
        self,
        run: RunContext,
        state: State,
        checkpoint: Checkpoint | None = None,
        stop_early: threading.Event | None = None,
    ) -> None:
        self._run, self._state, self._checkpoint = run, state, checkpoint
        self._stop_early, self._saved_s = stop_early or threading.Event(), time.monotonic()
        self.steps_done = checkpoint.restore(state, run.say) if checkpoint else 0
        if self.steps_done:
            run.say(f"Resuming after step {self.steps_done}.")

    def continues_to(self, steps: int) -> bool:
        """Whether any of the first `steps` steps is still to be taken."""
        stopped = self._stop_early.is_set() and self.steps_done > 0
        return self.steps_done < steps and not stopped

    def stage(
        self, task: str, steps: int, peak_rate: float, take_step: TakeStep, after: int = 0
    ) -> None:
        """Take what remains of `steps` steps, which follow `after` steps of earlier stages."""
        rates = _rate_schedule(steps, peak_rate)
        try:
            for step in self._run.steps(range(self.steps_done, after + steps), task):
                loss = take_step(step, rates[step - after])
                self.steps_done += 1
                self._require_finite(loss, "loss")
                if self._stop_early.is_set():
                    break
                if self._checkpoint and time.monotonic() - self._saved_s > _SAVE_EVERY_S:
                    self._check_and_save()
        except Cancelled:
            self._check_and_save()
            raise
        self._check_and_save()

    def _check_and_save(self) -> None:
        # Even a phase that is not a number snaps to a grey level, so the loss may not show it.
        for value in self._state.values():
            if isinstance(value, Tensor):
                self._require_finite(value.sum().item(), "state")
        if self._checkpoint:
            self._checkpoint.save(self._state, self.steps_done)
        self._saved_s = time.monotonic()

    def _require_finite(self, value: float, what: str) -> None:
        if not math.isfinite(value):
            raise LabctlError(
                f"The training diverged: after step {self.steps_done}, its {what} is not a "
                "finite number. Try a lower learning rate."
            )


def has_risen(losses: Sequence[float]) -> bool:
    """Whether a descent ended far above where it had been, by more than its batches' scatter."""
    if len(losses) < 2 * _SMOOTHING_STEPS:
        return False
    smooth = np.median(np.lib.stride_tricks.sliding_window_view(losses, _SMOOTHING_STEPS), axis=1)
    # The rate is nearly zero at the end, so there the loss changes only with the batch.
    scatter = np.median(np.abs(np.diff(losses[-max(len(losses) // 4, _SMOOTHING_STEPS + 1) :])))
    return bool(smooth[-1] - smooth.min() > abs(smooth.min()) / 2 + 5 * scatter)


def _rate_schedule(steps: int, peak_rate: float) -> list[float]:
    """A short warm-up, then half a cosine."""
    done = (np.arange(steps) + 0.5) / steps
    return (peak_rate * np.minimum(done / 0.05, 1) * np.cos(np.pi / 2 * done) ** 2).tolist()

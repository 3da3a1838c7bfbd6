"""Runs an attack on a set of images, holds it to its limits, and makes its control."""

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np
from numpy.typing import NDArray

from labctl.attacks.control import random_control
from labctl.attacks.job import Attack
from labctl.attacks.methods import method_named
from labctl.attacks.problem import AttackProblem
from labctl.attacks.reach import ends_within, move_in_words
from labctl.core.errors import LabctlError
from labctl.measurement.monitor.reader import CheckedReader
from labctl.models.input_modes import Inputs, brightness
from labctl.models.prediction import Predictor
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Image, Levels, Masks, Vector

_BATCH = 48
# The image's index, the frame's number, what was shown, and what was read.
_Query = tuple[int, int, Inputs, NDArray[np.float32]]


@dataclass(frozen=True)
class Shown(Event):
    """One whole set of images, exactly as they were classified."""

    key = ("condition", "budget")
    # "clean", "attacked" or "random control".
    condition: str
    # In pixels or, on a curve over `moves`, in grey levels or radians.
    budget: float
    # Each pixel's brightness, which the model's input table turns into a grey level.
    images: Masks
    classes: Vector
    # For each image, the pixels that changed and the readings that the attack took.
    flips: Vector
    frames: Vector


@dataclass(frozen=True)
class Identified(Event):
    """The hash of each attacked image, by which another model can tell if it has learned that."""

    key = ("split",)
    split: str
    # (image, byte)
    hashes: Levels


@dataclass(frozen=True)
class Queried(Event):
    """What an attack showed while it worked on one image, and what it read."""

    key = ("budget", "index", "first_frame")
    budget: float
    index: int
    first_frame: int
    images: Masks
    powers: Image


@dataclass(frozen=True, eq=False)
class _Budget:
    """The most pixels that may change, and how far. The record knows an attack by its `key`."""

    key: float
    pixels: int
    move: float
    # The lowest and the highest value of each pixel of each image.
    ends: tuple[Inputs, Inputs]


@dataclass(frozen=True, eq=False)
class Attacked:
    images: Inputs
    control: Inputs
    flips: NDArray[np.int64]
    frames: NDArray[np.int64]


@emits(Shown, Identified, Queried)
class Attacker:
    def __init__(
        self,
        job: Attack,
        predictor: Predictor,
        run: RunContext,
        reader: CheckedReader | None = None,
        kept: dict[Hashable, Any] | None = None,
    ) -> None:
        """Readings come from the `reader`'s bench, or else from the model.

        `kept` is work from earlier attacks that differ only in their images or budget.
        """
        self._job, self._predictor, self._run = job, predictor, run
        self._reader = reader
        self._kept = {} if kept is None else kept
        self.clean, self.classes = job.model.inputs(job.images), job.images.classes
        self._allowed = job.allowed_in(self.clean)
        self._allowed[self.classes == job.target_class] = False
        # What a resumed run has read already, by budget, image and frame.
        self._known = {
            (budget, index, first + frame): pair
            for (budget, index, first), row in run.earlier(Queried).items()
            for frame, pair in enumerate(zip(row["images"], row["powers"], strict=True))
        }
        none = np.zeros(len(self.clean))
        run.emit(Shown("clean", 0, brightness(self.clean), self.classes + none, none, none))
        hashes = job.images.hashes.astype("<u8").view(np.uint8).reshape(-1, 8)
        run.emit(Identified(job.images.split, hashes))

    def attack(
        self, pixels: int | None, task: str = "Attacking", move: float | None = None
    ) -> Attacked:
        """Change so many pixels at most, each by the job's own move or else by `move`."""
        clean, mode = self.clean, self._job.model.input_mode
        pixels = clean[0].size if pixels is None else min(pixels, clean[0].size)
        key, move = (pixels, self._job.move) if move is None else (move, move)
        budget = _Budget(key, pixels, move, ends_within(self._job.model, clean, move))
        if mode != "binary":
            which = "Each pixel" if pixels == clean[0].size else f"Each of {pixels} pixels"
            self._run.say(f"{which} may move by {move_in_words(move, mode)}.")
        rng = np.random.default_rng(self._job.seed)
        images, frames = clean.copy(), np.zeros(len(clean), np.int64)
        chosen = np.flatnonzero(self._allowed.any(axis=(1, 2)) & (key > 0))
        batches = [chosen[start : start + _BATCH] for start in range(0, len(chosen), _BATCH)]
        earlier = self._run.earlier(Shown)
        if row := earlier.get(("attacked", key)):
            images, frames = row["images"].astype(clean.dtype), row["frames"].astype(np.int64)
            batches = []
        for batch in self._run.steps(batches, task):
            images[batch] = self._attack_watched(batch, budget, frames, rng)
        control = random_control(clean, images, self._allowed, budget.ends, rng)
        if row := earlier.get(("random control", key)):
            control = row["images"].astype(clean.dtype)
        flips = (images != clean).sum(axis=(1, 2))
        sets = (("attacked", images, frames), ("random control", control, 0 * frames))
        for condition, shown, used in sets:
            vectors = (values.astype(float) for values in (self.classes, flips, used))
            self._run.emit(Shown(condition, key, brightness(shown), *vectors))
        return Attacked(images, control, flips, frames)

    def _attack_watched(
        self,
        batch: NDArray[np.intp],
        budget: _Budget,
        frames: NDArray[np.int64],
        rng: np.random.Generator,
    ) -> Inputs:
        """After a fault that passes, the attack takes the same turns up to the last good check."""
        queries: list[_Query] = []
        state, kept = rng.bit_generator.state, dict(self._kept)

        def afresh() -> Inputs:
            queries.clear()
            frames[batch], rng.bit_generator.state = 0, state
            for key in self._kept.keys() - kept.keys():
                del self._kept[key]
            return self._attack_batch(batch, budget, frames, rng, queries)

        if self._reader is not None:
            return self._reader.monitor.protect(afresh)
        try:
            return afresh()
        finally:
            self._record(queries, budget)

    def _attack_batch(
        self,
        batch: NDArray[np.intp],
        budget: _Budget,
        frames: NDArray[np.int64],
        rng: np.random.Generator,
        queries: list[_Query],
    ) -> Inputs:
        job = self._job

        def read(place: int, image: Inputs) -> NDArray[np.float64]:
            index = int(batch[place])
            self._run.check_cancelled()
            self._check(image[None], batch[place : place + 1], budget)
            if frames[index] == job.frames:
                raise LabctlError(f"The {job.method} attack asked for over {job.frames} frames.")
            if self._reader is None and queries and queries[-1][0] != index:
                self._record(queries, budget)
            frame, frames[index] = int(frames[index]), frames[index] + 1
            shown, powers = self._known.get((budget.key, index, frame), (None, None))
            if powers is None or not np.array_equal(shown, brightness(image)):
                # At the record's precision, so that a resumed attack takes the same turns.
                powers = self._read(image, index).astype(np.float32)
                queries.append((index, frame, image.copy(), powers))
                if self._reader is not None:
                    self._reader.monitor.hold(lambda: self._accept(queries, budget))
            return powers.astype(float)

        found = method_named(job.method).function(
            AttackProblem(
                images=self.clean[batch],
                classes=self.classes[batch],
                allowed=self._allowed[batch],
                budget=budget.pixels,
                lowest=budget.ends[0][batch],
                highest=budget.ends[1][batch],
                target=job.target_class,
                predictor=self._predictor,
                rng=rng,
                read=read,
                frames=job.frames,
                phase_rad=budget.move if job.model.input_mode == "phase" else job.phase_rad,
                training=job.training,
                check_cancelled=self._run.check_cancelled,
                allowed_in=job.allowed_in,
                _kept=self._kept,
            )
        )
        self._check(found, batch, budget)
        return found

    def _read(self, image: Inputs, index: int) -> NDArray[np.float64]:
        if self._reader is None:
            return self._predictor.powers(image[None])[0]
        return self._reader.read(image, index, "Attacking").powers

    def _accept(self, queries: list[_Query], budget: _Budget) -> None:
        """A good check of the bench has followed these, so they need never be read again."""
        for index, frame, image, powers in queries:
            self._known[budget.key, index, frame] = brightness(image), powers
        self._record(queries, budget)

    def _record(self, queries: list[_Query], budget: _Budget) -> None:
        waiting = queries.copy()
        queries.clear()
        for index, ones in groupby(waiting, lambda query: query[0]):
            _, numbers, images, powers = map(np.array, zip(*ones, strict=True))
            self._run.emit(Queried(budget.key, index, numbers[0], brightness(images), powers))

    def _check(self, images: Inputs, batch: NDArray[np.intp], budget: _Budget) -> None:
        clean, fault = self.clean[batch], ""
        if np.shape(images) != clean.shape or images.dtype != clean.dtype:
            fault = f"gave no {clean.dtype} images of shape {clean.shape}"
        elif (most := (images != clean).sum(axis=(1, 2)).max()) > budget.pixels:
            fault = f"changed {most} pixels, on a budget of {budget.pixels}"
        elif ((images != clean) & ~self._allowed[batch]).any():
            fault = "changed pixels that it may not"
        elif ((images < budget.ends[0][batch]) | (images > budget.ends[1][batch])).any():
            limit = move_in_words(budget.move, self._job.model.input_mode)
            fault = f"moved a pixel by more than {limit}"
        if fault:
            raise LabctlError(f"The {self._job.method} attack {fault}.")

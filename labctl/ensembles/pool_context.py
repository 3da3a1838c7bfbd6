"""The training of one member. It depends on nothing but this and the member's design."""

import time
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray

from labctl.core.errors import InputError
from labctl.data.splits import Splits
from labctl.ensembles.learning import BETAS_ALONE, Batches, Learner, step_together
from labctl.ensembles.pool import Pool
from labctl.models.bench_ensemble import member_scores
from labctl.models.calibration import Calibration
from labctl.models.ensembles.design import Design
from labctl.models.ensembles.filters import draw_filter
from labctl.models.ensembles.member import Member
from labctl.models.ensembles.passive import PassiveLayers, PassiveNetwork
from labctl.models.model import WindowedModel
from labctl.models.prediction import Predictor
from labctl.runs import RunContext
from labctl.training import Training, train
from labctl.training.descent import Descent
from labctl.training.feasibility import choose_device


@dataclass(frozen=True, eq=False)
class PoolContext:
    """All that a pool's members share. Raises InputError if the parts do not fit together.

    `calibration` is for members on the bench, and for no others. `device` is auto, cpu or cuda.
    """

    pool: Pool
    splits: Splits
    calibration: Calibration | None = None
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.pool.bench is None:
            if self.calibration is not None:
                raise InputError("Curves are for a pool with a [bench] table. This one has none.")
            self.pool.network.detector_corners(len(self.splits.labels))
        elif self.calibration is None:
            raise InputError("Members for the bench need its calibration, or a table of curves.")
        elif self.pool.bench.readout != "none":
            raise InputError(
                "An ensemble weighs its members' scores itself, so they cannot have a read-out. "
                "Take `readout` out of the pool's [bench] table."
            )
        else:
            Training(self.splits.training, self.calibration, self.pool.bench)

    def train(self, design: Design, run: RunContext | None = None) -> Member:
        """Train one member, and score it on the validation and test images."""
        started_s, run = time.perf_counter(), run or RunContext()
        make = self._passive if self.pool.bench is None else self._for_the_bench
        return replace(make(design, run), seconds=time.perf_counter() - started_s)

    def _passive(self, design: Design, run: RunContext) -> Member:
        layout, schedule, images = self.pool.network, self.pool.training, self.splits.training
        layers, device = PassiveLayers.untrained(layout, design), choose_device(self.device)
        network = PassiveNetwork(design, layers, len(images.labels), device)
        batches = Batches(images.grey(layout.image_px), images.classes, schedule, design.seed)
        learner = Learner(network, batches, design.filter == "trainable", BETAS_ALONE)

        def take_step(step: int, rate: float) -> float:
            return step_together([learner], batches, step, rate)[0]

        descent = Descent(run, {"phases": learner.state})
        descent.stage("Training a member", schedule.steps, schedule.learning_rate, take_step)
        return judged(network, self.splits)

    def _for_the_bench(self, design: Design, run: RunContext) -> Member:
        assert self.calibration is not None and self.pool.bench is not None
        window = window_for(design, self.calibration.geometry.input_px)
        settings = self.pool.bench.replace(seed=design.seed, device=self.device)
        images = replace(self.splits.training, window=window)
        model = train(None, Training(images, self.calibration, settings), run)
        model = replace(model, seen=None)  # The pool keeps that once, for all its members.
        return judged_for_the_bench(design, WindowedModel(model, window), self.splits)


def window_for(design: Design, size_px: int) -> NDArray[np.bool_]:
    """Where SLM0 shows the image to a member for the bench."""
    return draw_filter(design.filter, size_px, design.seed) > 0.5


def judged(network: PassiveNetwork, splits: Splits) -> Member:
    """The network as a member, with its exact scores on the validation and test images."""
    layers = network.layers()
    sets = (images.grey(layers.layout.image_px) for images in (splits.validation, splits.test))
    (validation, efficiency), (test, _) = network.judge(*sets)
    return Member(network.design, layers, validation, test, efficiency, 0.0)


def judged_for_the_bench(design: Design, optics: WindowedModel, splits: Splits) -> Member:
    """As `judged`, for a model that sees the images through its window."""
    model, predictor = optics.model, Predictor(optics.model)
    both = [
        predictor.detector_powers(model.inputs(replace(images, window=optics.window)))
        for images in (splits.validation, splits.test)
    ]
    validation, test = (member_scores(model, torch.from_numpy(p)).float().numpy() for p in both)
    return Member(design, optics, validation, test, float(both[0].sum(1).mean()), 0.0)

"""An ensemble and each of its members on test images: by exact propagation, or on a bench."""

from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.bench import Bench
from labctl.data import LabelledImages
from labctl.measurement.answers import Answered
from labctl.measurement.deployment import Reading
from labctl.measurement.monitor.reader import CheckedReader
from labctl.models.ensembles.ensemble import Ensemble
from labctl.models.ensembles.passive import PassiveLayers, PassiveNetwork, scores_of
from labctl.models.prediction import Predictor
from labctl.models.scores import Scores
from labctl.models.shot_noise import check_in_the_model, counted
from labctl.runs import Event, RunContext, emits
from labctl.runs.events import Vector
from labctl.training.feasibility import choose_device


@dataclass(frozen=True)
class EnsembleEvaluation:
    """The ensemble and the images for `evaluate_ensemble`. `device` is auto, cpu or cuda.

    With `photons`, the model's detectors have the shot noise of so many photons for each image
    and member, drawn from `seed`. A bench has its own noise, so it takes none.
    """

    ensemble: Ensemble
    images: LabelledImages
    device: str = "auto"
    photons: float | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        object.__setattr__(self, "images", self.ensemble.fair_test(self.images))


@dataclass(frozen=True)
class EnsembleScores:
    """The scores (image, label) of the weighted sum, and those of each member alone.

    If they have shot noise, `without_noise` is the weighted sum without it.
    """

    together: Scores
    alone: list[Scores]
    without_noise: Scores | None = None


@dataclass(frozen=True)
class EnsembleRead(Event):
    """What the camera read for one image."""

    key = ("index",)
    index: int
    true_class: int
    # Every member's detectors, one member after another.
    powers: Vector


@emits(EnsembleRead, Answered, CheckedReader)
def evaluate_ensemble(
    bench: Bench | None, params: EnsembleEvaluation, run: RunContext
) -> EnsembleScores:
    """Classify the images on the bench or, if `bench` is None, by exact propagation."""
    ensemble, classes = params.ensemble, params.images.classes
    check_in_the_model(params.photons, bench)

    def each_of(powers: Tensor) -> NDArray[np.float64]:
        """From (image, member, detector) to (member, image, label)."""
        if not ensemble.is_for_the_bench:
            return scores_of(powers).transpose(0, 1).double().numpy()
        scores = ensemble.for_the_bench().each_members_scores(powers.flatten(1))
        return scores.transpose(0, 1).double().numpy()

    def together(powers: Tensor) -> Scores:
        return Scores(classes, np.einsum("mic,mc->ic", each_of(powers), ensemble.weights))

    read = None if bench is None else _on_slms(bench, params, run)
    exact = _on_slms(None, params, run) if ensemble.is_for_the_bench else _passive(params, run)
    noisy = counted(exact, params.photons, np.random.default_rng(params.seed))
    powers = noisy if read is None else read
    alone = [Scores(classes, one) for one in each_of(powers)]
    found = EnsembleScores(together(powers), alone, together(exact) if params.photons else None)
    run.emit(Answered.of("test", together(noisy)))
    if bench is not None:
        run.emit(Answered.of("test", found.together, "bench"))
    for index, scores in enumerate(found.alone):
        run.emit(Answered.of("test", scores, f"member_{index}"))
    return found


def _on_slms(bench: Bench | None, params: EnsembleEvaluation, run: RunContext) -> Tensor:
    model = params.ensemble.for_the_bench()
    inputs = model.inputs(params.images)
    if bench is None:
        powers = Predictor(model).detector_powers(inputs)
    else:
        found = {index: row["powers"] for (index,), row in run.earlier(EnsembleRead).items()}

        def keep(index: int, reading: Reading) -> EnsembleRead:
            return EnsembleRead(index, int(params.images.classes[index]), reading.detector_powers)

        def accept(row: EnsembleRead) -> None:
            run.emit(row)
            found[row.index] = row.powers

        CheckedReader(bench, model, run).read_each(inputs, "Classifying", keep, accept, done=found)
        powers = np.array([found[index] for index in range(len(inputs))])
    return torch.from_numpy(powers).unflatten(1, (len(model.members), -1))


def _passive(params: EnsembleEvaluation, run: RunContext) -> Tensor:
    ensemble, images, each = params.ensemble, params.images, []
    for member in run.steps(ensemble.members, "Propagating exactly"):
        assert isinstance(member.optics, PassiveLayers)
        device = choose_device(params.device)
        network = PassiveNetwork(member.design, member.optics, len(ensemble.labels), device)
        each += network.powers(images.grey(member.optics.layout.image_px))
    return torch.stack(each, dim=1)

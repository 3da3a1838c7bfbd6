"""`labctl ensemble tune`."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core.options.ensembles import BENCH_TUNING, TUNING, Schedule
from labctl.core.options.fields import ComputeDevice, Photons, Seed
from labctl.reports import answer_tables
from labctl.workflows import fields
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import last_stage_fields
from labctl.workflows.records import headlines
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, Share


class Tuned(Result):
    """The new `ensemble`, and its accuracies."""

    headline = "test_accuracy"
    stage: str
    size: int
    validation_accuracy: Share
    test_accuracy: Share
    images: int
    validation_images: int
    ensemble: Path


class TuneEnsemble(Job):
    """Train an ensemble's members further, all together."""

    title = "Tuning together"
    commands = (Command("ensemble tune", "ensemble"),)
    runs = (
        RunKind(
            "tune_together",
            title,
            headlines.last_stage_accuracy,
            (answer_tables.answered,),
            makes_a_model=True,
        ),
    )

    ensemble: fields.EnsembleFile
    out: Annotated[Path, Writes(".ensemble")] = Field(description="The ensemble file to write.")
    data: fields.ModelData = None
    steps: int | None = Field(default=None, ge=1, description="Steps of gradient descent.")
    learning_rate: float | None = Field(default=None, gt=0, description="Adam's peak rate.")
    components: int | None = Field(
        default=None, ge=0, description="Principal components, or 0 for exact steps."
    )
    batch: int | None = Field(default=None, ge=1, description="The images in each step.")
    photons: Photons = Field(
        default=None,
        description="Train with the shot noise of so many photons for each image and member. "
        "For the paper's networks, the default is 1e8.",
    )
    device: ComputeDevice = "auto"
    seed: Seed = 0
    report: fields.Report = None
    checkpoint: fields.Checkpoint = None

    def run(self, lab: Lab) -> Tuned:
        from labctl import ensembles
        from labctl.workflows.input_checks import check_inputs

        start = ensembles.Ensemble.load(self.ensemble)
        usual = BENCH_TUNING if start.is_for_the_bench else TUNING
        given = self.model_dump(include=set(Schedule.model_fields), exclude_none=True)
        params = ensembles.EnsembleTuning(
            start,
            start.splits(self.data),
            usual.replace(**given),
            checkpoint=self.checkpoint,
            device=self.device,
            seed=self.seed,
        )
        check_inputs(lab, params.splits.training, start, params.splits.test)
        ensemble = lab.runner.run(ensembles.tune_together, None, params)
        ensemble.save(self.out)
        return Tuned(**last_stage_fields(ensemble, Tuned), ensemble=self.out)

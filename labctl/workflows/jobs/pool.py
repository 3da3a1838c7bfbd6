"""`labctl ensemble init` and `labctl ensemble train`: a pool's file, and its members."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core import files
from labctl.core.errors import InputError
from labctl.core.options.fields import ComputeDevice
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, Share


class PoolFileWritten(Result):
    """The new `pool_file`."""

    pool_file: Path


class WritePoolFile(Job):
    """Write a preset's pool file, to edit."""

    title = "Writing a pool file"
    commands = (Command("ensemble init"),)
    is_recorded = False

    out: Annotated[Path, Writes(".toml")] = Field(description="The pool file to write.")
    preset: str = Field(default="desktop", description="desktop, full, paper or bench.")

    def run(self, lab: Lab) -> PoolFileWritten:
        from labctl.ensembles.pool import PRESETS, preset_path

        if self.preset not in PRESETS:
            raise InputError(
                f"There is no preset '{self.preset}'. Choose one of {', '.join(PRESETS)}."
            )
        with files.replacing(self.out) as scratch:
            scratch.write_bytes(preset_path(self.preset).read_bytes())
        return PoolFileWritten(pool_file=self.out)


class PoolTrained(Result):
    """The number of `members`, and the accuracies of the one that validation prefers."""

    headline = "validation_accuracy"
    members: int
    best_member: str
    validation_accuracy: Share
    test_accuracy: Share
    images: int
    validation_images: int
    training_seconds: float
    pool: Path


def _best_member(record: Record) -> Headline:
    best = max(member["validation_accuracy"] for member in record.detail)
    images = record.header["parameters"]["splits"]["validation"]
    return Headline("Best validation accuracy", best, images=images)


class TrainPool(Job):
    """Train a pool's members. Run it again to resume, or after adding to the pool file."""

    title = "Training the pool"
    commands = (Command("ensemble train", "pool"),)
    runs = (RunKind("train_pool", "The pool", _best_member),)

    pool: Annotated[Path, Reads("pool")] = Field(
        title="Members", description="A pool file, or a preset's name."
    )
    out: fields.ResumedFolder = Field(
        description="The folder where the members go, and from which they resume."
    )
    data: fields.Data = None
    labels: fields.Labels = tuple("0123456789")
    curves: fields.OptionalCalibration = Field(
        default=None, description="For members on the bench: its calibration."
    )
    geometry: fields.Layout = None
    workers: int | None = Field(
        default=None, description="Members to train at once. By default, one for each core."
    )
    scheduler: str | None = Field(
        default=None, description="Train on the workers of the Dask scheduler at this address."
    )
    device: ComputeDevice = "auto"
    report: fields.Report = None

    def run(self, lab: Lab) -> PoolTrained:
        from labctl import ensembles
        from labctl.data import Dataset
        from labctl.data.images import ImageSource
        from labctl.ensembles.folder import PoolFolder
        from labctl.workflows.curve_files import calibration_for
        from labctl.workflows.input_checks import check_data

        pool = ensembles.Pool.load(self.pool)
        calibration = calibration_for(self.curves, self.geometry, lab) if self.curves else None
        size_px = calibration.geometry.input_px if calibration else pool.network.image_px
        splits = PoolFolder(self.out).splits_of(ImageSource.read(self.data, self.labels, size_px))
        mode = pool.bench.input_mode if pool.bench else "grey"
        check_data(lab, Dataset(splits.training, splits.test), size_px, mode)
        context = ensembles.PoolContext(pool, splits, calibration, self.device)
        params = ensembles.PoolTraining(context, self.out, self.workers, self.scheduler)
        members = lab.runner.run(ensembles.train_pool, None, params)
        best = max(members, key=lambda member: member.validation_accuracy)
        return PoolTrained(
            members=len(members),
            best_member=f"{best.name} ({best.design})",
            validation_accuracy=best.validation_accuracy,
            test_accuracy=best.test_accuracy,
            images=len(splits.test),
            validation_images=len(splits.validation),
            training_seconds=sum(member.seconds for member in members),
            pool=self.out,
        )

"""The specs of the jobs that make and test ensembles."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from labctl.core.options.ensembles import PruningSettings
from labctl.core.options.fields import ComputeDevice, Photons, Seed
from labctl.workflows.specs import base
from labctl.workflows.specs.base import Spec, Writes

_EnsembleFile = Annotated[Path, Field(description="An ensemble from `labctl ensemble prune`.")]


class WritePoolFile(Spec):
    """Write a preset's pool file, to edit."""

    out: Annotated[Path, Writes(overwrite=False)] = Field(description="The pool file to write.")
    preset: str = Field(default="desktop", description="desktop, full, paper or bench.")


class TrainPool(Spec):
    """Train a pool's members. Run it again to resume, or after adding to the pool file."""

    pool: Path = Field(description="A pool file, or a preset's name.")
    out: Annotated[Path, Writes(folder=True)] = Field(
        description="The folder where the members go, and from which they resume."
    )
    data: base.Data = None
    labels: base.Labels = tuple("0123456789")
    curves: Path | None = Field(
        default=None, description="For members on the bench: its calibration."
    )
    geometry: base.Layout = None
    workers: int | None = Field(
        default=None, description="Members to train at once. By default, one for each core."
    )
    scheduler: str | None = Field(
        default=None, description="Train on the workers of the Dask scheduler at this address."
    )
    device: ComputeDevice = "auto"
    report: base.Report = None


class PruneEnsemble(PruningSettings, Spec):
    """Choose members and their weights, on the validation images alone."""

    scores: Path = Field(description="A pool's folder, or anyone's scores as an .npz file.")
    out: Annotated[Path | None, Writes("ensemble")] = Field(
        default=None, description="For a pool: the ensemble file to write."
    )
    report: base.Report = None
    draws: int = Field(
        default=3,
        ge=0,
        le=100,
        description="Also prune so many random smaller pools of each size, to show accuracy "
        "against the pool's size.",
    )


class _TrainEnsemble(Spec):
    ensemble: _EnsembleFile
    out: Annotated[Path, Writes("ensemble")] = Field(description="The ensemble file to write.")
    data: base.ModelData = None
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
    report: base.Report = None


class TuneEnsemble(_TrainEnsemble):
    """Fine-tune an ensemble's members together."""

    checkpoint: base.Checkpoint = None


class EvaluateEnsemble(Spec):
    """Classify the test images with the ensemble, and with each member alone."""

    ensemble: _EnsembleFile
    data: base.ModelData = None
    bench: base.OptionalBench = None
    limit: base.Limit = None
    device: ComputeDevice = "auto"
    check_drift: base.ChecksDrift = True
    photons: Photons = Field(
        default=None,
        description="In the model, add shot noise: so many photons for each image and member.",
    )
    seed: Seed = 0

"""`labctl ensemble prune`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from labctl.core.errors import InputError
from labctl.core.options.ensembles import PruningSettings
from labctl.reports import answer_tables
from labctl.reports.table_rows import Tables
from labctl.runs import Record
from labctl.workflows import fields
from labctl.workflows.fields import Reads, Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.model_tests import last_stage_fields
from labctl.workflows.records import headlines
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, Share


class Pruned(Result):
    """The chosen `members` with their `weights` (member, label), and their accuracies."""

    headline = "test_accuracy"
    unspoken = ("weights",)
    # Scores alone make no ensemble, and give none of the fields that have a default.
    stage: str | None = None
    size: int | None = None
    pool_size: int | None = None
    members: list[int]
    # The test accuracies of simpler choices of members.
    baselines: dict[str, Share]
    # The mean test accuracy that pruning reaches in smaller pools.
    by_pool_size: dict[str, Share]
    validation_accuracy: Share
    test_accuracy: Share
    images: int
    validation_images: int
    ensemble: Path | None = None
    weights: list[list[float]]


def _test_accuracy(record: Record) -> Headline:
    images = record.header["parameters"]["scores"]["test"]
    return Headline("Test accuracy", record.detail["test_accuracy"], images=images)


def _rounds(record: Record) -> Tables:
    chosen = record.row_counts.get("MemberChosen")
    if record.routine == "prune" and record.status == "completed":
        chosen = len(record.detail["members"])
    rows = record.rows("PruningRound")
    return {"PruningRound": [row | {"chosen": row["size"] == chosen} for row in rows]}


class PruneEnsemble(PruningSettings, Job):
    """Choose members and their weights, on the validation images alone."""

    title = "Pruning"
    commands = (Command("ensemble prune", "scores"),)
    runs = (
        RunKind("prune", title, _test_accuracy, (_rounds,)),
        RunKind(
            "prune_pool",
            title,
            headlines.last_stage_accuracy,
            (_rounds, answer_tables.answered),
            makes_a_model=True,
        ),
    )

    scores: Annotated[Path, Reads("folder")] = Field(
        description="A pool's folder, or anyone's scores as an .npz file."
    )
    out: Annotated[Path | None, Writes(".ensemble")] = Field(
        default=None, description="For a pool: the ensemble file to write."
    )
    report: fields.Report = None
    draws: int = Field(
        default=3,
        ge=0,
        le=100,
        description="Also prune so many random smaller pools of each size, to show accuracy "
        "against the pool's size.",
    )

    def run(self, lab: Lab) -> Pruned:
        return self._of_a_pool(lab) if self.scores.is_dir() else self._of_scores(lab)

    @classmethod
    def outputs_of_a_point(cls, values: Mapping[str, Any]) -> list[str]:
        return [] if Path(str(values.get("scores"))).is_file() else ["out"]

    def _of_a_pool(self, lab: Lab) -> Pruned:
        from labctl import ensembles

        params = ensembles.PoolPruning(self.scores, self.settings(PruningSettings), self.draws)
        ensemble = lab.runner.run(ensembles.prune_pool, None, params)
        if self.out is not None:
            ensemble.save(self.out)
        return Pruned(
            **last_stage_fields(ensemble, Pruned),
            ensemble=self.out,
            weights=ensemble.weights.astype(float).tolist(),
        )

    def _of_scores(self, lab: Lab) -> Pruned:
        from labctl import ensembles

        if self.out is not None:
            raise InputError("Scores alone hold no networks, so --out needs a pool's folder.")
        table = ensembles.ScoreTable.load(self.scores)
        params = ensembles.Pruning(table, self.settings(PruningSettings), self.draws)
        found = lab.runner.run(ensembles.prune, None, params)
        return Pruned(
            members=found.members.tolist(),
            baselines=found.baselines,
            by_pool_size={str(size): share for size, share in found.by_pool_size.items()},
            validation_accuracy=found.validation_accuracy,
            test_accuracy=found.test_accuracy,
            images=len(table.test_labels),
            validation_images=len(table.validation_labels),
            weights=found.weights.tolist(),
        )

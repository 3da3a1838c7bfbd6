"""`labctl sweep`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, field_validator
from pydantic_core import to_jsonable_python

from labctl.core.options.fields import Unset
from labctl.workflows import fields
from labctl.workflows.job import Job, job_named
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result, Table, as_text

# Paths and lists that are longer would not fit on a line. They are in the table.
_WIDEST_CELL = 30


class Swept(Result):
    """The `rows`, one for each point, and how many `failed`.

    A row has the `varied` settings, the job's own result, and an `error` if the point failed. They
    are also in the `table`. The `summary` has the means over seeds, which the `plot` shows.
    """

    rows: Table
    failed: int
    table: Path
    summary: Path | None
    plot: Path | None
    job: str
    varied: list[str]
    unspoken = ("rows", "job", "varied")

    @property
    def exit_status(self) -> int:
        return 1 if self.failed else 0

    def in_words(self) -> Iterator[str | Table]:
        kind, rows = job_named(self.job).result_type(), self.rows
        short = [key for key in rows[0] if all(len(str(row[key])) < _WIDEST_CELL for row in rows)]
        shown = [key for key in (*short, "error") if key not in self.varied]
        # A setting such as learning_rate is shown as it was typed, and is not rounded.
        yield [
            {key: "default" if row[key] is None else str(row[key]) for key in self.varied}
            | {key: as_text(row[key], kind.is_share(key)) for key in shown}
            for row in rows
        ]
        yield from super().in_words()


class RunSweep(Job):
    """Run a job for every combination of some settings. Run it again to resume."""

    title = "Sweep"
    # Its command takes another command's words, so the command line makes it by hand.
    commands = ()
    is_series = True

    base: dict[str, Any] = Field(
        description="The name of the `job`, and the settings that all its points share."
    )
    vary: tuple[str, ...] = Field(
        min_length=1,
        description="A setting and its values, such as seed=0,1,2 or layers=1,2,3. "
        "Give it once for each setting.",
    )
    out: fields.ResumedFolder = Field(
        description="The folder where the results go, and from which the sweep resumes."
    )
    plot: str | None = Field(
        default=None, description="The figure to plot. By default, the job's headline."
    )
    scheduler: Annotated[str | None, Unset("none")] = Field(
        default=None,
        title="Dask",
        description="Run points that need no bench on the Dask scheduler at this address.",
    )

    @field_validator("base", mode="before")
    @classmethod
    def _as_plain_values(cls, base: Any) -> Any:
        return base.to_dict() if isinstance(base, Job) else to_jsonable_python(base)

    def run(self, lab: Lab) -> Swept:
        from labctl.workflows.series.sweeping import run_sweep

        return run_sweep(self, lab)

    def outlines(self) -> list[Job]:
        from labctl.workflows.series.points import Plan

        return Plan(self).outlines()

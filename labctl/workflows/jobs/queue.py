"""`labctl queue run`."""

from pathlib import Path
from typing import Any

from pydantic import Field

from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result


class QueueRow(Result):
    """A job in the list of a queue."""

    unspoken = ("figures",)
    number: int
    job: str
    name: str
    status: str
    needs_a_person: str
    out: str | None
    # Its result, once it has one.
    figures: dict[str, Any]
    error: str


class QueueListed(Result):
    """A queue's `jobs`, and whether it is `running` or `paused`."""

    jobs: list[QueueRow]
    running: bool
    paused: bool


class QueueRun(Result):
    """The queue's `jobs` as they now stand, and how many `failed` or are still `waiting`."""

    jobs: list[QueueRow]
    failed: int
    waiting: int

    @property
    def exit_status(self) -> int:
        return 1 if self.failed else 0


class RunQueue(Job):
    """Run a queue's waiting jobs in turn. Run it again to go on after a pause or a restart.

    The exit status is 1 if a job failed.
    """

    title = "Queue"
    commands = (Command("queue run", without=("name",)),)
    is_series = True

    queue: Path = Field(default=Path("queue.json"), description="The file that holds the queue.")
    unattended: bool = Field(
        default=False,
        title="Nobody is here",
        description="Leave the jobs that need a person waiting.",
    )
    bench_jobs: bool = Field(default=True, description="Run the jobs that need a bench too.")

    def run(self, lab: Lab) -> QueueRun:
        from labctl.workflows.series.queueing import run_queue

        return run_queue(self, lab)

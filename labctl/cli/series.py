"""`labctl sweep` and `labctl queue`, which take another command's words and options."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer
from typer.main import get_command

from labctl import workflows
from labctl.cli.commands import DEFAULT_RECORDS, Json, Records, job_commands
from labctl.cli.terminal import finish, running
from labctl.core.errors import InputError
from labctl.workflows import Job, RunQueue, RunSweep
from labctl.workflows.jobs.queue import QueueListed
from labctl.workflows.running import carry_out

if TYPE_CHECKING:
    from labctl.workflows import JobQueue

# What these commands do not know themselves belongs to the job.
PASSING_ON = {"ignore_unknown_options": True}

_HELP = {name: info.description for name, info in RunSweep.model_fields.items()}
_Vary = Annotated[list[str], Option(metavar="NAME=VALUES", help=_HELP["vary"])]
_Out = Annotated[Path, Option(metavar="DIR", help=_HELP["out"])]
_Plot = Annotated[str | None, Option(help=_HELP["plot"])]
_Scheduler = Annotated[str | None, Option(help=_HELP["scheduler"])]
_Words = Annotated[
    list[str], Argument(metavar="COMMAND [ITS OPTIONS]", help="Such as: train --curves curves.csv")
]
_Queue = Annotated[Path, Option(metavar="FILE", help="The file that holds the queue.")]
_Number = Annotated[int, Argument(metavar="JOB", help="The job's number in `labctl queue list`.")]
_USUAL_QUEUE = RunQueue.model_fields["queue"].default


def sweep(
    words: _Words,
    vary: _Vary,
    out: _Out,
    plot: _Plot = None,
    scheduler: _Scheduler = None,
    records: Records = DEFAULT_RECORDS,
    as_json: Json = False,
) -> None:
    """Run a command for every combination of some settings. Run it again to resume.

    The exit status is 1 if a point failed. The others still run.
    """
    spec = _sweep_spec(words, vary, out, plot, scheduler)
    with running(records) as lab:
        result = carry_out(spec, lab)
    finish(result, as_json)


def add(words: _Words, queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """Add a command to the queue, a sweep too; or the jobs that a TOML file lists."""
    jobs = workflows.JobQueue(queue)
    if len(words) == 1 and words[0].lower().endswith(".toml"):
        jobs.add_file(words[0])
    elif words[0] == "sweep":
        jobs.add(_parsed(_sweep_spec, words[1:], "labctl queue add sweep", PASSING_ON))
    else:
        job, values = _job_values(words, "labctl queue add", whole=True)
        jobs.add(job.parse(values, "The options"))
    _list(jobs, as_json)


def list_jobs(queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """List the queue's jobs, and say which will need a person."""
    _list(workflows.JobQueue(queue), as_json)


def move(
    number: _Number,
    place: Annotated[int, Argument(metavar="PLACE", min=1, help="1 is the top of the list.")],
    queue: _Queue = _USUAL_QUEUE,
    as_json: Json = False,
) -> None:
    """Move a job to another place in the queue."""
    (jobs := workflows.JobQueue(queue)).move(number, place)
    _list(jobs, as_json)


def cancel(number: _Number, queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """Cancel a job, whether it is waiting or running. The queue goes on with the next."""
    (jobs := workflows.JobQueue(queue)).cancel(number)
    _list(jobs, as_json)


def retry(number: _Number, queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """Let a failed or cancelled job wait for its turn again."""
    (jobs := workflows.JobQueue(queue)).retry(number)
    _list(jobs, as_json)


def pause(queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """Stop the queue once its running job, or a sweep's running point, has ended."""
    (jobs := workflows.JobQueue(queue)).pause()
    _list(jobs, as_json)


def clear(queue: _Queue = _USUAL_QUEUE, as_json: Json = False) -> None:
    """Take the jobs that have ended off the list. Their files and records stay."""
    (jobs := workflows.JobQueue(queue)).clear()
    _list(jobs, as_json)


def _list(queue: "JobQueue", as_json: bool) -> None:
    from labctl.workflows.series.queueing import describe

    rows = [describe(job) for job in queue.jobs]
    finish(QueueListed(jobs=rows, running=queue.is_running, paused=queue.paused), as_json)


def _sweep_spec(
    words: _Words, vary: _Vary, out: _Out, plot: _Plot = None, scheduler: _Scheduler = None
) -> RunSweep:
    job, values = _job_values(words, "labctl sweep", whole=False)
    own = {"vary": vary, "out": out, "plot": plot, "scheduler": scheduler}
    named = {"name": values.pop("name", ""), "base": {"job": job.job} | values}
    return RunSweep.parse(own | named, "The options")


def _job_values(words: list[str], before: str, whole: bool) -> tuple[type[Job], dict[str, Any]]:
    commands = {name: one for name, one in job_commands().items() if not one.job.is_series}
    for count in (2, 1):
        if command := commands.get(name := " ".join(words[:count])):
            return command.job, _parsed(command.reader(whole), words[count:], f"{before} {name}")
    raise InputError(f"There is no command '{words[0]}'. Begin with one of: {', '.join(commands)}.")


def _parsed(
    function: Callable[..., Any],
    words: list[str],
    name: str,
    settings: dict[str, Any] | None = None,
) -> Any:
    app = Typer(add_completion=False, rich_markup_mode=None)
    app.command(context_settings=settings)(function)
    return get_command(app).main(words, name, standalone_mode=False)

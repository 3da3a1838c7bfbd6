"""What the jobs' declarations say of a record."""

from contextlib import suppress

from labctl.reports import answer_tables
from labctl.runs import Record
from labctl.workflows.job import Job, all_jobs
from labctl.workflows.records import headlines
from labctl.workflows.records.headlines import Headline
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result, heading_of
from labctl.workflows.running import is_its_own_run


def _refitted(record: Record) -> Headline:
    row = record.rows("ReadoutRefitted")[-1]
    return Headline("Refitted, on training images", row["accuracy_after"], images=row["frames"])


# No job runs these any more, but users have their records.
_STORED_ONLY = (
    RunKind(
        "fine_tune",
        "Fine-tuning on the bench",
        headlines.last_value("FineTuningStep", "bench_loss", "Last loss on the bench"),
        answer_tables.OF_A_CLASSIFICATION,
        makes_a_model=True,
    ),
    RunKind(
        "refit_readout",
        "Refitting the read-out",
        _refitted,
        answer_tables.OF_A_CLASSIFICATION,
        makes_a_model=True,
    ),
    RunKind(
        "boost",
        "New members, trained on the errors",
        headlines.last_stage_accuracy,
        (answer_tables.answered,),
        makes_a_model=True,
    ),
)


def run_kind_of(routine: str) -> RunKind:
    """A routine that no job declares is a user's own."""
    jobs = all_jobs()
    for kind in (*(kind for job in jobs.values() for kind in job.runs), *_STORED_ONLY):
        if kind.routine == routine:
            return kind
    if routine in jobs and is_its_own_run(jobs[routine]):
        return _of_whole_job(jobs[routine])
    return RunKind(routine, heading_of(routine.strip("_")))


def headline_of(record: Record) -> Headline | None:
    """None unless the run has completed, and has such a number."""
    if record.status == "completed":
        # A user's routine may share a name with one of ours, and return something else.
        with suppress(LookupError, TypeError, ValueError, AttributeError):
            return run_kind_of(record.routine).headline(record)
    return None


def _of_whole_job(job: type[Job]) -> RunKind:
    kind = job.result_type()

    def result_in(record: Record) -> Result | None:
        return kind.model_validate(record.detail) if record.status == "completed" else None

    return RunKind(
        job.job,
        job.title,
        lambda record: headlines.of_field(record, kind.headline, kind.is_share(kind.headline)),
        (lambda record: found.tables() if (found := result_in(record)) else {},),
        lambda record: found.charts() if (found := result_in(record)) else [],
    )

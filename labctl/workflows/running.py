"""What is done for every job, and running a record's job again."""

import dataclasses
from pathlib import Path
from typing import Any

from labctl.core import files
from labctl.core.desktop import kept_awake
from labctl.core.errors import InputError, LabctlError
from labctl.core.memory import memory_errors_in_words
from labctl.runs import Record, RunContext
from labctl.workflows.job import Job, all_jobs
from labctl.workflows.lab import Lab
from labctl.workflows.paths import anchored, check_outputs, followed, guarding_outputs
from labctl.workflows.result import Result


def run(spec: Job, lab: Lab | None = None) -> dict[str, Any]:
    """Carry out any spec, and return what its command prints with --json."""
    return carry_out(spec, lab or Lab()).to_dict()


def resume(record: Path | str, lab: Lab | None = None, spec: Job | None = None) -> dict[str, Any]:
    """Finish the job of an interrupted, cancelled or failed record, and return what `run` would.

    A measurement goes on in that record. Other work goes on from its checkpoint or its folder if
    it has one, and otherwise starts again. Give `spec`, a changed `spec_of(record, resuming=True)`,
    to name another bench file.
    """
    return carry_out(spec or spec_of(record, resuming=True), lab or Lab(), record).to_dict()


def carry_out(spec: Job, lab: Lab, resumes: Path | str | None = None) -> Result:
    """Check the outputs first, store the spec in each record, and write any report afterwards.

    `resumes` is the job's unfinished record.
    """
    lab = dataclasses.replace(lab, unfinished=Record(resumes) if resumes else None)
    if lab.unfinished is not None:
        lab.unfinished.check_resumable()
    check_outputs(spec)
    runner, first = lab.runner, len(lab.runner.written)
    before = runner.records, runner.job, runner.preface
    runner.job = {"spec": anchored(spec.to_dict())}
    try:
        with (
            kept_awake(),
            memory_errors_in_words(),
            files.warning_through(lab.display.warn),
            guarding_outputs(spec, lab.display.say),
        ):
            result = _recorded(spec, lab) if is_its_own_run(type(spec)) else spec.run(lab)
            _write_report(spec, result, runner.written[first:])
    finally:
        runner.records, runner.job, runner.preface = before
    return result


def is_its_own_run(kind: type[Job]) -> bool:
    """Whether the job's record is one of the whole job, which holds its result."""
    return kind.is_recorded and not (kind.runs or kind.is_series)


def spec_of(record: Record | Path | str, resuming: bool = False) -> Job:
    """The job that wrote a record, as it would be repeated or, with `resuming`, finished.

    A repeated job writes beside its earlier files, and never over them. A resumed one keeps its
    files, and names the bench just as the record has it.
    """
    record = record if isinstance(record, Record) else Record(record)
    header = record.header
    # A calibration's record of labctl 0.1 has the steps that were still to take as its `rest`.
    stored = (resuming and header.get("rest")) or header.get("spec")
    spec = Job.from_dict(stored, str(record.path)) if stored else _from_parameters(record)
    spec = followed(spec, record.move)
    if not resuming:
        return spec.replace(**{name: files.unused_path(path) for name, path, _ in spec.outputs()})
    record.check_resumable()
    return spec.on_bench(header["bench"]) if spec.bench_used and "bench" in header else spec


def why_it_failed(error: Exception) -> str:
    """In words, for one job of many. Its record has the traceback."""
    known = isinstance(error, LabctlError | OSError)
    return str(error) if known else f"Unexpected {type(error).__name__}: {error}"


def _recorded(spec: Job, lab: Lab) -> Result:
    results = []

    def routine(bench: None, params: Job, run: RunContext) -> dict[str, Any]:
        results.append(spec.run(lab))
        return results[0].to_dict()

    routine.__name__ = spec.job
    lab.runner.run(routine, None, spec)
    return results[0]


def _write_report(spec: Job, result: Result, records: list[Path]) -> None:
    for _, path, mark in spec.outputs():
        if mark.suffix != ".html":
            continue
        # A record that holds the result shows its charts itself.
        charts = [] if records and is_its_own_run(type(spec)) else result.charts()
        if records or charts:
            from labctl.workflows.records.report import write_report

            found = result.to_dict()
            titles = {"measured_in": "Measured in the", "identity": "Calibration"}
            headline = {title: found[key] for key, title in titles.items() if key in found}
            write_report(path, records, headline | result.report_lines(), summary=charts)


def _from_parameters(record: Record) -> Job:
    for kind in all_jobs().values():
        if any(one.routine == record.routine and one.is_whole_job for one in kind.runs):
            return kind.from_parameters(record)
    raise InputError(
        f"{record.path} does not say which job made it. Run that command or script again; "
        "a routine of your own goes on with Runner.resume."
    )

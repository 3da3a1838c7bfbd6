"""`labctl runs`: looking into records, and running their jobs again."""

from pathlib import Path
from pprint import pformat
from typing import Annotated

from typer import Argument, Option

from labctl import workflows
from labctl.cli.commands import DEFAULT_RECORDS, Json
from labctl.cli.terminal import finish, print_json, print_words, running
from labctl.core.errors import InputError
from labctl.runs import Notice, Record
from labctl.runs.csv_export import write_table
from labctl.runs.notes import read_note, write_note
from labctl.workflows.records.catalogue import COLUMNS, catalogue, matching, ordered
from labctl.workflows.records.summaries import RunSummary, sources_of, title_of
from labctl.workflows.result import heading_of
from labctl.workflows.running import carry_out

_RecordFile = Annotated[Path, Argument(metavar="RECORD", help="A run's .h5 file.")]
_Bench = Annotated[
    Path | None, Option(metavar="FILE", help="By default, the bench that the job ran on.")
]
_Check = Annotated[bool, Option(help="With --no-check, leave out the job's check for drift.")]


def list_runs(
    folder: Annotated[
        Path, Argument(metavar="DIR", envvar="LABCTL_RECORDS", help="A folder of records.")
    ] = DEFAULT_RECORDS,
    as_json: Json = False,
    find: Annotated[
        str, Option(help="Only runs with all these words. seed:1 or model:wide looks in a column.")
    ] = "",
    sort: Annotated[str, Option(help=f"The column to sort by: {', '.join(COLUMNS)}.")] = "started",
    reverse: Annotated[bool, Option("--reverse", help="Turn the order round.")] = False,
    out: Annotated[Path | None, Option(help="Also write the list as a CSV file.")] = None,
) -> None:
    """List the runs in a folder: the newest first, or by a column, the best result first."""
    if not folder.is_dir():
        raise InputError(f"There is no folder at {folder}.")
    if out is not None and out.suffix.lower() != ".csv":
        raise InputError(f"The list's name must end in .csv, unlike {out}.")
    descending = (sort.lower() in ("started", "result")) != reverse
    entries = ordered(matching(catalogue(folder), find), sort.lower(), descending)
    if out is not None:
        write_table(out, [entry.facts for entry in entries])
    if as_json:
        print_json({"runs": [entry.facts for entry in entries]})
    else:
        lines = [one.cells | {"path": one.path.name, "problem": one.problem} for one in entries]
        print_words([lines or "Runs: none"])


def name(
    record: _RecordFile,
    text: Annotated[str, Argument(metavar="NAME", help="An empty one brings back the first name.")],
) -> None:
    """Name a run afterwards. The name is kept beside the record, which does not change."""
    write_note(Record(record).path, text, "name")


def show(record: _RecordFile, as_json: Json = False) -> None:
    """Show a run's status, parameters, tables and result. It may still be running."""
    opened = Record(record)
    run, sources = RunSummary.of(opened), sources_of(opened)
    result = {
        "name": read_note(record, "name") or run.name or None,
        "job": title_of(run.routine),
        "headline": run.headline and str(run.headline),
        **{f"{kind}_file": source.path or None for kind, source in sources.items()},
        "routine": opened.routine,
        "started": opened.started,
        "status": opened.status,
        "bench": opened.header.get("nature"),
        "note": read_note(record) or None,
        "rows": {name: count for name, count in opened.row_counts.items() if count},
        "notices": [row["text"] for row in opened.rows(Notice)],
        "parameters": opened.header["parameters"],
        "result": opened.detail,
    }
    if as_json:
        print_json(result)
        return
    for key, value in result.items():
        if isinstance(value, dict | list):
            value = pformat(value, compact=True, sort_dicts=False, width=100) if value else "none"
        if value is not None:
            print_words([f"{heading_of(key)}: {value}"])


def resume(
    record: _RecordFile, bench: _Bench = None, check: _Check = True, as_json: Json = False
) -> None:
    """Finish an interrupted, cancelled or failed job. A measurement goes on in its own record."""
    spec = _changed(workflows.spec_of(record, resuming=True), bench, check)
    with running(record.parent) as lab:
        result = carry_out(spec, lab, record)
    last = Record(lab.runner.written[-1] if lab.runner.written else record)
    if as_json:
        outcome = {"status": "completed", "result": last.detail}
        print_json(outcome | result.to_dict() | {"record": last.path})
    else:
        print_words(["Status: completed", *result.in_words()])
        if "record" not in type(result).model_fields:
            print_words([f"Record: {last.path}"])


def repeat(
    record: _RecordFile, bench: _Bench = None, check: _Check = True, as_json: Json = False
) -> None:
    """Run a record's job again. Its new files go beside the earlier ones."""
    spec = _changed(workflows.spec_of(record), bench, check)
    with running(record.parent) as lab:
        result = carry_out(spec, lab)
    finish(result, as_json)


def _changed(spec: workflows.Job, bench: Path | None, check: bool) -> workflows.Job:
    if bench:
        spec = spec.on_bench(bench)
    if not check and "check_drift" in type(spec).model_fields:
        spec = spec.replace(check_drift=False)
    return spec

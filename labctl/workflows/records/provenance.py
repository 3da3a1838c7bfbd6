"""Where a figure came from."""

from labctl.runs import Record
from labctl.runs.notes import read_note
from labctl.workflows.records.summaries import RunSummary, sources_of, title_of


def provenance(record: Record) -> dict[str, str]:
    """What a reader needs to trace a figure back: its run, model, calibration and bench file."""
    run = RunSummary.of(record)
    known = {
        "Record": record.path.absolute(),
        "Name": read_note(record.path, "name").strip() or run.name,
        "Job": f"{title_of(run.routine)}, started at {run.started}: {run.status}",
        "Result": run.headline,
        "Measured in": f"the {run.nature} bench" if run.nature else None,
        **{kind.capitalize(): source for kind, source in sources_of(record).items()},
    }
    return {title: str(value) for title, value in known.items() if value}

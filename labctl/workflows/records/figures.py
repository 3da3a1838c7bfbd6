"""A record's figures, as the window, a report and an export all show them."""

from labctl.reports.charts import Drawing
from labctl.reports.record_figures import figures_of
from labctl.runs import Record
from labctl.workflows.records.declared import run_kind_of


def charts_of(record: Record) -> list[Drawing]:
    """Those that its job declares, and then those that its tables give."""
    return [*run_kind_of(record.routine).charts(record), *figures_of(record)]

"""The first inputs of a job, as the SLM shows them."""

from collections.abc import Iterator

from labctl.reports.charts import Panels, Rows, grey_picture
from labctl.runs import Record


def inputs_figure(rows: Rows) -> Panels:
    """From rows of `InputShown`."""
    pictures = [grey_picture(row["label"], row["brightness"]) for row in rows]
    caption = "The first inputs as the input SLM shows them, under their labels. White is lit."
    return Panels("First inputs", [pictures], 1.1, caption=caption)


def first_inputs(record: Record) -> Iterator[Panels]:
    """Those that a run began with."""
    if rows := record.rows("InputShown"):
        yield inputs_figure(rows)

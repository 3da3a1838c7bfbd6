"""The first inputs of a job, as the SLM shows them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from labctl.reports.canvas import CaptionedFigure, fitted, grid, picture, styled
from labctl.runs import Record
from labctl.runs.events import InputShown


def first_inputs(record: Record) -> Iterator[CaptionedFigure]:
    if rows := record.rows(InputShown):
        yield inputs_figure(rows)


def inputs_figure(rows: Sequence[Mapping[str, Any]]) -> CaptionedFigure:
    with styled():
        figure, (row_of_axes,) = grid(1, len(rows), (1.0, 1.3))
        for axes, row in zip(row_of_axes, rows, strict=True):
            picture(axes, row["brightness"], fitted(row["label"]), vmin=0, vmax=255)
            # Without a frame, an input that is all lit would vanish into the page.
            axes.set_axis_on()
            axes.set(xticks=[], yticks=[])
            axes.spines[:].set_visible(True)
    caption = "The first inputs as the input SLM shows them, under their labels. White is lit."
    return CaptionedFigure(figure, caption, name="first-inputs")

"""How a job says what the records of its routines mean."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from labctl.reports.table_rows import Tables
from labctl.runs import Record
from labctl.workflows.records.headlines import Headline, first_accuracy

if TYPE_CHECKING:
    from labctl.reports.charts import Drawing


@dataclass(frozen=True)
class RunKind:
    """The records of one routine, whether a job or a script ran it."""

    routine: str
    title: str
    # The number by which a completed run is judged.
    headline: Callable[[Record], Headline] = first_accuracy
    # Each gives tidy tables, which an export has in place of the stored ones of the same names.
    tables: tuple[Callable[[Record], Tables], ...] = ()
    # Figures beside those that its tables give.
    charts: Callable[[Record], Sequence["Drawing"]] = lambda record: ()
    # It returns a model or an ensemble, whose file is its job's `out`.
    makes_a_model: bool = False
    # Its parameters are enough to run its job again.
    is_whole_job: bool = False

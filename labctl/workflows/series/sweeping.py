"""Running a sweep."""

import copy
import time
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from labctl.core import files
from labctl.core.errors import Cancelled, InputError
from labctl.runs.events import Notice, RunStarted
from labctl.workflows.jobs.sweep import RunSweep, Swept
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result
from labctl.workflows.running import carry_out, why_it_failed
from labctl.workflows.series import kept_points, results
from labctl.workflows.series.axes import Axis
from labctl.workflows.series.needs import lab_for, needs_bench, person_needed
from labctl.workflows.series.points import Plan, Point
from labctl.workflows.series.results import Row

# The table is written after each point, unless that would take over this share of the sweep's time.
_TABLE_SHARE = 0.02


@dataclass(frozen=True)
class PointEnded:
    """For a display: the sweep is between two points."""


@dataclass(frozen=True)
class SweepProgress:
    """For a display: the rows so far, of `points` in all."""

    axes: list[Axis]
    rows: list[Row]
    points: int
    # What can be plotted, with the usual choice first.
    figure_names: list[str]
    # That of each point.
    result_type: type[Result]


class _WithoutRepeats:
    """A sink for points. What they all say of their inputs before they begin is shown once."""

    def __init__(self, lab: Lab) -> None:
        self._display = lab.display
        self._earlier: set[Notice] = set()
        self._said: set[Notice] = set()
        self._has_begun = False

    def next_point(self) -> None:
        self._earlier |= self._said
        self._said, self._has_begun = set(), False

    def __call__(self, update: object) -> None:
        self._has_begun |= isinstance(update, RunStarted)
        # A warning may hold for some points only, so each of those shows it.
        if isinstance(update, Notice) and not (self._has_begun or update.warning):
            if update in self._earlier:
                return
            self._said.add(update)
        self._display.display(update)


def run_sweep(spec: RunSweep, lab: Lab) -> Swept:
    """The work of `RunSweep`."""
    display, plan = lab.display, Plan(spec, [lab.runner.records])
    kept_points.check_folder(plan, spec.out)
    points, kind = plan.points(), plan.kind.result_type()
    for remark in plan.remarks:
        display.warn(remark)
    rows: dict[str, Row] = {}
    for point in points:
        if point.error:
            display.warn(f"{point} cannot run. {point.error}")
            rows[str(point)] = results.row_of(point, {}, point.error)
        elif (figures := kept_points.figures_of(point)) is not None:
            rows[str(point)] = results.row_of(point, figures)
    left = [point for point in points if str(point) not in rows]
    if finished := sum(not row["error"] for row in rows.values()):
        display.say(f"{finished} of {len(points)} points are finished already.")
    for sentence in kept_points.why_done_again(left, spec.out):
        display.say(sentence)
    if left and left[0].spec and (why := person_needed(left[0].spec)):
        display.warn(f"Each point needs a person: {why}.")

    def publish() -> list[Row]:
        table = results.aligned([rows[str(point)] for point in points if str(point) in rows])
        names = results.figure_names(table, plan.axes, kind)
        results.chosen_figure(names, spec.plot)  # A slip shows at the first point.
        if table:
            results.write_rows(spec.out / "results.csv", table)
        display.display(SweepProgress(plan.axes, table, len(points), names, kind))
        return table

    # They would show an earlier sweep, beside this one's table.
    for stale in ("results.csv", "summary.csv", "plot.pdf"):
        files.set_aside(spec.out / stale)
    table, due_s = publish(), 0.0
    try:
        with closing(_outcomes(left, len(points), lab, spec.scheduler)) as outcomes:
            for point, figures, error in outcomes:
                if point.spec and (path := plan.inputs.changed(point.spec)):
                    raise InputError(f"{path} changed during the sweep. Run the sweep again.")
                if error:
                    display.warn(f"{point} failed. {error}")
                else:
                    kept_points.keep(point, figures)
                rows[str(point)] = results.row_of(point, figures, error)
                if (now_s := time.perf_counter()) >= due_s or len(rows) >= 2 * len(table):
                    table = publish()
                    due_s = now_s + (time.perf_counter() - now_s) / _TABLE_SHARE
                display.display(PointEnded())
    finally:
        if len(table) < len(rows):
            table = publish()
    summary, plot = _summary(spec, table, plan.axes, kind)
    return Swept(
        rows=table,
        failed=sum(bool(row["error"]) for row in table),
        table=spec.out / "results.csv",
        summary=summary,
        plot=plot,
        job=plan.kind.job,
        varied=[axis.name for axis in plan.axes],
    )


def _outcomes(
    points: Sequence[Point], total: int, lab: Lab, scheduler: str | None
) -> Generator[tuple[Point, Row, str], None, None]:
    display = lab.display
    away = [p for p in points if scheduler and p.spec and not needs_bench(p.spec)]
    if scheduler and away:
        from labctl.workflows.series.remote import on_workers

        display.say(f"{len(away)} points go to the workers of {scheduler}.")
        yield from on_workers(away, lab, scheduler)
    sent = set(map(str, away))
    here = [point for point in points if str(point) not in sent]
    runner, sink = copy.copy(lab.runner), _WithoutRepeats(lab)
    runner.sinks = [sink]
    for number, point in enumerate(here, start=total - len(here) + 1):
        assert point.spec is not None
        display.check_cancelled()
        display.say(f"Point {number} of {total}: {point}.")
        sink.next_point()
        try:
            with lab_for(point.spec, replace(lab, runner=runner)) as its_lab:
                figures, error = carry_out(point.spec, its_lab).to_plain(), ""
        except Cancelled:
            raise
        except Exception as failure:
            figures, error = {}, why_it_failed(failure)
        yield point, figures, error


def _summary(
    spec: RunSweep, rows: list[Row], axes: list[Axis], kind: type[Result]
) -> tuple[Path, Path] | tuple[None, None]:
    """The files of the means and of their plot, unless the job gives no numbers."""
    names = results.figure_names(rows, axes, kind)
    if (figure := results.chosen_figure(names, spec.plot)) is None:
        return None, None
    from labctl.reports.sweep_figures import sweep_figure

    means = [mean for name in names for mean in results.summarise(rows, axes, name, kind)]
    drawn = sweep_figure(results.plotted(rows, axes, figure, kind), rows, kind.is_share(figure))
    plot = drawn.save(spec.out / "plot.pdf", sources=str(spec.out / "results.csv"))
    return results.write_rows(spec.out / "summary.csv", means), plot

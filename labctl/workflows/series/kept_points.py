"""What a sweep's folder keeps of its finished points."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from labctl.core.errors import InputError
from labctl.core.places import Move, folder_of
from labctl.core.text import change_to
from labctl.runs.work import Part
from labctl.workflows.series.points import Plan, Point
from labctl.workflows.series.results import Row


def keep(point: Point, figures: Row) -> None:
    """The point then counts as finished, for as long as its files stay as they are."""
    assert point.part is not None and point.spec is not None
    made = [path for _, path, mark in point.spec.outputs() if path.is_file() and not mark.resumes]
    point.part.keep(
        made,
        spec=point.spec.to_dict(),
        figures=figures,
        varied=list(point.values),
        folder=folder_of(point.part.path),
    )


def figures_of(point: Point) -> Row | None:
    """None unless this very point is finished. The paths in them are those of today's folder."""
    if point.part is None or (kept := point.part.kept()) is None:
        return None
    move = Move(kept.values.get("folder"), folder_of(point.part.path))
    figures = kept.values["figures"].items()
    return {key: move.carried(one) if isinstance(one, str) else one for key, one in figures}


def check_folder(plan: Plan, out: Path) -> None:
    """Refuse the folder of another sweep. One that only adds or drops a setting is the same."""
    ours = {axis.name for axis in plan.axes}
    other = ""
    for path in out.glob("points/*/result.json"):
        if "varied" in (kept := Part(path, {}).described()):
            job, theirs = kept["spec"]["job"], set(kept["varied"])
            if job == plan.kind.job and (ours <= theirs or theirs <= ours):
                return
            other = f"{job} over {', '.join(kept['varied'])}"
    if other:
        raise InputError(f"{out} holds another sweep, of {other}. Choose another folder.")


def why_done_again(points: Sequence[Point], out: Path) -> Iterator[str]:
    """A sentence for each cause, about those of the unfinished `points` that were run before."""
    earlier: dict[str, list[Path]] = {}
    for path in out.glob("points/*/result.json"):
        earlier.setdefault(_settings_in(path), []).append(path)
    causes: Counter[str] = Counter()
    for part in (point.part for point in points if point.part):
        paths = earlier.get(_settings_in(part.path), [])
        if part.path in paths:
            causes["a change to the files that were written"] += 1
        elif changes := [found for path in paths if (found := replace(part, path=path).changes())]:
            causes[change_to(min(changes, key=len))] += 1
    for cause, count in causes.items():
        points_are = "One point is" if count == 1 else f"{count} points are"
        yield f"{points_are} run again, because of {cause}."


def _settings_in(result: Path) -> str:
    """A point's folder is named by its varied settings, and then by its digest."""
    return result.parent.name.rpartition("_")[0]

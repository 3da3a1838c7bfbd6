"""A sweep's points: one spec for each combination of values, and where its result is kept."""

import itertools
import math
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_origin

from labctl.bench import BenchConfig, simulated_config
from labctl.core.errors import InputError
from labctl.core.geometry import SIZES
from labctl.runs.work import Part, digest_of
from labctl.workflows import paths
from labctl.workflows.bench_use import config_of
from labctl.workflows.fields import COMMAS, Writes
from labctl.workflows.job import Job, job_named
from labctl.workflows.jobs.sweep import RunSweep
from labctl.workflows.series.axes import Axis, bench_field, read_axes
from labctl.workflows.series.bench_variants import is_simulated, varied_bench

if TYPE_CHECKING:
    from labctl.models.calibration import Calibration

_MOST_POINTS = 10_000


@dataclass(frozen=True)
class Point:
    """One combination of a sweep's values, with its job and the place of its result."""

    # The varied settings, by their names.
    values: dict[str, Any]
    # Both are None if those values cannot work, and `error` then says why.
    spec: Job | None = None
    part: Part | None = None
    error: str = ""

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


class Plan:
    """Raises InputError for a sweep that names a job or a setting wrongly.

    `written` is what changes while the sweep runs, beside its own folder.
    """

    def __init__(self, sweep: RunSweep, written: Collection[Path] = ()) -> None:
        self._sweep, self.kind = sweep, job_named(sweep.base.get("job"))
        if self.kind.is_series or self.kind.is_interactive:
            raise InputError(f"{self.kind.job} cannot be swept: it has no result of its own.")
        self.axes = read_axes(self.kind, sweep.vary)
        if (count := math.prod(len(axis.values) for axis in self.axes)) > _MOST_POINTS:
            raise InputError(f"That makes {count} points, and the limit is {_MOST_POINTS}.")
        self.count = count
        # What the user should know about how the points were made.
        self.remarks: list[str] = []
        if self.kind.fields_reading("layout") and any(
            axis.key == "geometry.wavelength_m" for axis in self.axes
        ):
            self.remarks.append(
                "Only the diffraction follows the wavelength. Every point has the same curves, "
                "although a real panel's phase range changes with the wavelength."
            )
        self.inputs = paths.Inputs([sweep.out, *written])

    def outlines(self) -> list[Job]:
        """The points' specs before any file is read, which tell what the sweep will need."""
        return [p.spec for p in self._checked([self._outline(v) for v in self._grid()]) if p.spec]

    def points(self) -> list[Point]:
        """Every point, ready to run or else with its error. This reads the input files."""
        points = [self._with_its_bench(self._outline(values)) for values in self._grid()]
        folders = {one.name.rpartition("_")[2]: one for one in self._sweep.out.glob("points/*_*")}
        return [self._placed(p, folders) for p in self._checked(self._on_fitting_curves(points))]

    def _grid(self) -> list[dict[str, Any]]:
        names = [axis.name for axis in self.axes]
        combinations = itertools.product(*(axis.values for axis in self.axes))
        return [dict(zip(names, values, strict=True)) for values in combinations]

    def _checked(self, points: list[Point]) -> list[Point]:
        if all(point.error for point in points):
            raise InputError(f"No point of the sweep can run. At {points[0]}: {points[0].error}")
        return points

    def _outline(self, values: dict[str, Any]) -> Point:
        given = {key: value for key, value in self._sweep.base.items() if key != "job"}
        given |= {a.key: self._typed(a, values[a.name]) for a in self.axes if not a.is_of_the_bench}
        for name, mark in self.kind.marked(Writes).items():
            if name in self.kind.outputs_of_a_point(given):
                given[name] = f"{name}{mark.suffix}"
            elif given.get(name):
                given[name] = Path(given[name]).name
        try:
            return Point(values, self.kind.parse(given, "The settings"))
        except InputError as error:
            return Point(values, error=str(error))

    def _typed(self, axis: Axis, value: Any) -> Any:
        info = self.kind.model_fields[axis.key]
        is_list = str(info.annotation).startswith("tuple") and COMMAS not in info.metadata
        return str(value).split(",") if is_list else value

    def _with_its_bench(self, point: Point) -> Point:
        changes = {a.key: point.values[a.name] for a in self.axes if a.is_of_the_bench}
        if point.spec is None or not changes:
            return point
        field = bench_field(self.kind)
        try:
            config = varied_bench(_starting_bench(point.spec, field), changes)
            return replace(point, spec=point.spec.replace(**{field: config}))
        except InputError as error:
            return Point(point.values, error=str(error))

    def _on_fitting_curves(self, points: list[Point]) -> list[Point]:
        """A measured alignment and a twin belong to one layout.

        Unless they hold for every point, all points take the curves alone.
        """
        of_the_layout = (axis.is_of_the_bench or axis.key in SIZES for axis in self.axes)
        if not self.kind.fields_reading("layout") or not any(of_the_layout):
            return points
        from labctl.models.calibration import Calibration
        from labctl.models.curve_tables import write_curves

        specs: list[Any] = [point.spec for point in points if point.spec]
        tables: dict[Path, Path] = {}
        for curves in dict.fromkeys(filter(None, map(_curves_of, specs))):
            if not curves.is_file() or (known := Calibration.load(curves)).provenance.bench is None:
                continue
            if not _holds_for_all(known, specs):
                tables[curves] = self._sweep.out / f"curves-{known.identity}.csv"
                write_curves(known.responses[1], tables[curves])
                self.remarks.append(
                    f"{curves.name} was measured for one layout. So every point has its first "
                    "layer's curves on all layers, with the usual input and a perfect alignment."
                )

        def swapped(field: str, path: str) -> str:
            return str(tables.get(Path(path), path))

        return [
            replace(point, spec=Job.from_dict(paths.with_paths(point.spec.to_dict(), swapped)))
            if point.spec and _curves_of(point.spec) in tables
            else point
            for point in points
        ]

    def _placed(self, point: Point, folders: Mapping[str, Path]) -> Point:
        """Its folder is named by all that its result depends on, so no stale result is reused."""
        if (spec := point.spec) is None:
            return point
        outputs = self.kind.marked(Writes)
        made_from = self.inputs.made_from(spec)
        words = "_".join(f"{k}-{Path(str(v)).name}" for k, v in sorted(point.values.items()))
        digest = digest_of(made_from)
        root = self._sweep.out / "points"
        safe = re.sub(r"[^\w.-]+", "-", words)[:60]
        folder = folders.get(digest, root / f"{safe}_{digest}")
        placed = {name: folder / path for name in outputs if (path := getattr(spec, name))}
        name = f"{spec.name or self._sweep.name or self._sweep.out.name}: {point}"
        return replace(
            point,
            spec=spec.replace(name=name, **placed),
            part=Part(folder / "result.json", made_from),
        )


def _curves_of(spec: Job) -> Path | None:
    """The job's calibration or table, if it takes exactly one."""
    given = list(spec.inputs("calibration"))
    return given[0] if len(given) == 1 else None


def _holds_for_all(known: "Calibration", specs: list[Job]) -> bool:
    """Whether it fits each point's layout, and all points keep the same steps of it."""
    from labctl.training.sizes import sized

    steps = set()
    for spec in specs:
        source = getattr(spec, bench_field(type(spec)))
        geometry = known.geometry if source is None else config_of(source).geometry
        try:
            known.check_fits(geometry)
        except InputError:
            return False
        input_px, window_px = getattr(spec, "input_px", None), getattr(spec, "window_px", None)
        with suppress(InputError):  # That point alone fails, when it is run.
            geometry = sized(geometry, 0, input_px, window_px, known.geometry)
            steps.add(frozenset(known.for_geometry(geometry).provenance.steps))
    return len(steps) <= 1


def _starting_bench(spec: Job, field: str) -> BenchConfig:
    if (source := getattr(spec, field)) is not None:
        config = config_of(source)
        if spec.fields_reading("bench") and not is_simulated(config):
            raise InputError("Only a simulated bench can be varied. A real one is as it is built.")
        return config
    if spec.fields_reading("bench"):
        raise InputError("To vary a bench, name its file with --bench.")
    from labctl.models.calibration import Calibration

    if (curves := _curves_of(spec)) is None:
        raise InputError("To vary the geometry, name a bench file to start from with --geometry.")
    known = Calibration.load(curves)
    config = simulated_config(geometry=known.geometry)
    sensor = known.sensor.model_dump(mode="json") if known.sensor else {}
    return config.replace(camera={"driver": "simulated", **sensor})


def anchored_values(spec: Job, folder: Path) -> dict[str, Any]:
    """Any job's plain values, a sweep's too, with relative paths taken from `folder`."""
    return with_all_paths(spec.to_dict(), partial(paths.absolute, folder=folder))


def with_all_paths(
    values: Mapping[str, Any], change: Callable[[type[Job], str, str], str]
) -> dict[str, Any]:
    """With `change(job, field, path)` in place of each path, and of those in a sweep's points."""
    own = job_named(values.get("job"))
    changed = paths.with_paths(values, partial(change, own))
    if own is not RunSweep:
        return changed
    kind = job_named(values["base"].get("job"))

    def of_an_axis(field: str, value: str | None) -> str:
        if value is None:
            return "none"
        is_list = get_origin(kind.model_fields[field].annotation) is tuple
        listed = value.split(",") if is_list else [value]
        return ",".join(change(kind, field, path) for path in listed)

    vary = [
        f"{axis.name}={';'.join(of_an_axis(axis.key, value) for value in axis.values)};"
        if axis.key in kind.path_fields()
        else text
        for axis, text in zip(read_axes(kind, values["vary"]), values["vary"], strict=True)
    ]
    return changed | {"base": paths.with_paths(values["base"], partial(change, kind)), "vary": vary}

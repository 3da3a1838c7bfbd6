"""A sweep's points: one spec for each combination of values, and the folder of its result."""

import functools
import hashlib
import itertools
import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_origin

from labctl.bench import BenchConfig, simulated_config
from labctl.core.errors import InputError
from labctl.workflows.bench_use import config_of
from labctl.workflows.series import paths
from labctl.workflows.series.axes import Axis, bench_field, read_axes
from labctl.workflows.series.bench_variants import is_simulated, varied_bench
from labctl.workflows.specs.base import COMMAS, Spec
from labctl.workflows.specs.series import RunSweep

_MOST_POINTS = 10_000
_NEVER_ENDING_OR_NESTED = ("deploy", "run_sweep", "run_queue")
# Where a job's output is neither a folder, a table nor a file that says its own kind.
_OUTPUT_NAMES = {
    "calibrate": "out.calibration",
    "set_up_bench": "bench.toml",
    "show_inputs": "inputs.png",
}


@dataclass(frozen=True)
class Point:
    # The varied settings, by their names.
    values: dict[str, Any]
    # Both are None if those values cannot work, and `error` then says why.
    spec: Spec | None = None
    folder: Path | None = None
    error: str = ""

    def __str__(self) -> str:
        return ", ".join(f"{name}={value}" for name, value in self.values.items())


class Plan:
    """Raises InputError for a sweep that names a job or a setting wrongly."""

    def __init__(self, sweep: RunSweep) -> None:
        self._sweep, self.kind = sweep, paths.kind_named(sweep.base.get("job"))
        if self.kind.job in _NEVER_ENDING_OR_NESTED:
            raise InputError(f"{self.kind.job} cannot be swept: it has no result of its own.")
        self.axes = read_axes(self.kind, sweep.vary)
        if (count := math.prod(len(axis.values) for axis in self.axes)) > _MOST_POINTS:
            raise InputError(f"That makes {count} points, and the limit is {_MOST_POINTS}.")
        self.count = count
        # What the user should know about how the points were made.
        self.remarks: list[str] = []
        if bench_field(self.kind) == "geometry" and any(
            axis.key == "geometry.wavelength_m" for axis in self.axes
        ):
            self.remarks.append(
                "Only the diffraction follows the wavelength. Every point has the same curves, "
                "although a real panel's phase range changes with the wavelength."
            )
        self._fingerprint = functools.cache(paths.fingerprint)

    def outlines(self) -> list[Spec]:
        """The points' specs before any file is read, which tell what the sweep will need."""
        return [p.spec for p in self._checked([self._outline(v) for v in self._grid()]) if p.spec]

    def points(self) -> list[Point]:
        points = [self._with_its_bench(self._outline(values)) for values in self._grid()]
        return [self._placed(point) for point in self._checked(self._on_fitting_curves(points))]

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
        for name, mark in paths.output_fields(self.kind).items():
            if name == "out" and not (self.kind.job == "prune_ensemble" and _is_file(given)):
                usual = "out" if mark.folder else f"out.{mark.kind or 'csv'}"
                given[name] = _OUTPUT_NAMES.get(self.kind.job, usual)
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
        """A measured alignment belongs to one layout. Across several, all take the curves alone."""
        if bench_field(self.kind) != "geometry" or not any(a.is_of_the_bench for a in self.axes):
            return points
        from labctl.models.calibration import Calibration
        from labctl.models.curve_tables import write_curves

        specs: list[Any] = [point.spec for point in points if point.spec]
        tables: dict[Path, Path] = {}
        for curves in dict.fromkeys(filter(None, map(_curves_of, specs))):
            if not curves.is_file() or (known := Calibration.load(curves)).provenance.bench is None:
                continue
            try:
                for spec in specs:
                    known.check_fits(spec.geometry.geometry)
            except InputError:
                tables[curves] = self._sweep.out / f"curves-{known.identity}.csv"
                write_curves(known.responses[1], tables[curves])
                self.remarks.append(
                    f"{curves.name} was measured for one layout. So every point has its first "
                    "layer's curves on all layers, with the usual input and a perfect alignment."
                )
        return [
            replace(point, spec=point.spec.replace(curves=tables[own]))
            if point.spec and (own := _curves_of(point.spec)) and own in tables
            else point
            for point in points
        ]

    def _placed(self, point: Point) -> Point:
        """Its folder is named by all that its result depends on, so no stale result is reused."""
        if (spec := point.spec) is None:
            return point
        outputs = paths.output_fields(self.kind)

        def content(field: str, path: str) -> str:
            return path if field in outputs else self._fingerprint(Path(path)) or path

        # A default is left out, so that a later labctl's new settings leave the name as it is.
        chosen = spec.model_dump(mode="json", exclude_defaults=True, exclude={"name"})
        identity = json.dumps(paths.with_paths(chosen | {"job": spec.job}, content), sort_keys=True)
        words = "_".join(f"{k}-{Path(str(v)).name}" for k, v in sorted(point.values.items()))
        digest = hashlib.sha256(identity.encode()).hexdigest()[:10]
        root = self._sweep.out / "points"
        safe = re.sub(r"[^\w.-]+", "-", words)[:60]
        folder = next(root.glob(f"*_{digest}"), root / f"{safe}_{digest}")
        placed = {name: folder / path for name in outputs if (path := getattr(spec, name))}
        name = f"{spec.name or self._sweep.name or self._sweep.out.name}: {point}"
        return replace(point, spec=spec.replace(name=name, **placed), folder=folder)


def _is_file(given: Mapping[str, Any]) -> bool:
    """Pruning a file of scores makes no ensemble."""
    return Path(str(given.get("scores"))).is_file()


def _curves_of(spec: Spec) -> Path | None:
    """The job's calibration or table, if it takes exactly one."""
    return curves if isinstance(curves := getattr(spec, "curves", None), Path) else None


def _starting_bench(spec: Spec, field: str) -> BenchConfig:
    if (source := getattr(spec, field)) is not None:
        config = config_of(source)
        if field == "bench" and not is_simulated(config):
            raise InputError("Only a simulated bench can be varied. A real one is as it is built.")
        return config
    if field == "bench":
        raise InputError("To vary a bench, name its file with --bench.")
    from labctl.models.calibration import Calibration

    if (curves := _curves_of(spec)) is None:
        raise InputError("To vary the geometry, name a bench file to start from with --geometry.")
    known = Calibration.load(curves)
    config = simulated_config(geometry=known.geometry)
    sensor = known.sensor.model_dump(mode="json") if known.sensor else {}
    return config.replace(camera={"driver": "simulated", **sensor})


def anchored_values(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Any job's plain values, a sweep's too, with relative paths taken from `folder`."""

    def anchored(field: str, path: str | None) -> str:
        return "none" if path is None else paths.absolute(field, path, folder)

    def varied(kind: type[Spec], field: str, value: str | None) -> str:
        if get_origin(kind.model_fields[field].annotation) is tuple:
            return ",".join(anchored(field, path) for path in str(value).split(","))
        return anchored(field, value)

    found = paths.with_paths(values, anchored)
    if paths.kind_named(values.get("job")) is RunSweep and isinstance(found.get("base"), dict):
        found["base"] = anchored_values(found["base"], folder)
        kind, texts = paths.kind_named(found["base"]["job"]), tuple(found.get("vary", ()))
        found["vary"] = [
            f"{axis.name}={';'.join(varied(kind, axis.key, value) for value in axis.values)};"
            if axis.key in paths.path_fields(kind)
            else text
            for axis, text in zip(read_axes(kind, texts), texts, strict=True)
        ]
    return found

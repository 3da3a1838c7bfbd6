"""A sweep's points on Dask workers, which need share neither files nor a system with us.

Only text and bytes travel: a Path of Windows cannot be unpickled on Linux.
"""

import json
import tempfile
from collections.abc import Generator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from labctl.core import files, limits, stamped
from labctl.core.fingerprints import files_in
from labctl.runs import Notice, Runner
from labctl.runs.cluster import as_finished, connected, shared
from labctl.workflows.fields import Writes
from labctl.workflows.job import Job, job_named
from labctl.workflows.lab import Lab
from labctl.workflows.paths import with_paths
from labctl.workflows.running import carry_out, why_it_failed
from labctl.workflows.series.points import Point
from labctl.workflows.series.results import Row

# A file under "", or a folder's files by their names within it.
_Parcel = dict[str, bytes]


def on_workers(
    points: Sequence[Point], lab: Lab, address: str
) -> Generator[tuple[Point, Row, str], None, None]:
    """Each point as it ends, with its figures or else its error. Only this process keeps files."""
    display = lab.display
    sent: dict[Path, Any] = {}
    with connected(address, display) as client:
        tasks = {}
        for point in points:
            assert point.spec is not None
            spec, parcels = _with_its_data(point.spec), {}
            for path in spec.inputs():
                if path not in sent and (found := files_in(path)):
                    limits.check_arrays(sum(file.stat().st_size for file in found.values()), path)
                    sent[path] = shared(client, {k: file.read_bytes() for k, file in found.items()})
                if path in sent:
                    parcels[str(path)] = sent[path]
            tasks[client.submit(_work, json.dumps(spec.to_dict()), parcels, pure=False)] = point
        for point, answer, lost in as_finished(tasks, display):
            if answer is None:
                yield point, {}, f"The cluster lost this point: {lost}"
            else:
                yield point, _received(point, answer, lab), answer["error"]


def _with_its_data(spec: Job) -> Job:
    """A model names its images by a path on this computer, so they must travel too."""
    model, fields = next(spec.inputs("model"), None), spec.fields_reading("data")
    if fields and not any(spec.inputs("data")) and model and stamped.kind_of(model) == "model":
        from labctl.models.model import Model

        return spec.replace(**{fields[0]: Model.load(model).history.get("data", {}).get("source")})
    return spec


def _work(job: str, parcels: Mapping[str, _Parcel]) -> dict[str, Any]:
    values = json.loads(job)
    warnings: list[str] = []
    outputs = job_named(values["job"]).marked(Writes)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)

        def here(field: str, path: str) -> str:
            name = path.replace("\\", "/").rpartition("/")[2]
            if field in outputs:
                return str(root / "point" / name)
            if path not in parcels:
                return path
            _unpack(parcels[path], copy := root / str(list(parcels).index(path)) / name)
            return str(copy)

        def note(update: object) -> None:
            if isinstance(update, Notice) and update.warning:
                warnings.append(update.text)

        runner = Runner(root / "runs", [note])
        figures, error = {}, ""
        try:
            figures = carry_out(Job.from_dict(with_paths(values, here)), Lab(runner)).to_plain()
        except Exception as failure:
            error = why_it_failed(failure)
        made = {
            f"{part}/{name}": file.read_bytes()
            for part in ("point", "runs")
            for name, file in files_in(root / part).items()
        }
        return {"figures": figures, "error": error, "warnings": warnings, "files": made}


def _received(point: Point, answer: dict[str, Any], lab: Lab) -> Row:
    assert point.part is not None and point.spec is not None
    places = {}
    for name, content in answer["files"].items():
        part, _, rest = name.partition("/")
        if part == "point":
            places[name] = point.part.path.parent / rest
        else:
            places[name] = files.unused_path(lab.runner.records / rest)
        with files.replacing(places[name]) as scratch:
            scratch.write_bytes(content)
        if part == "point" and stamped.kind_of(places[name]) == "model":
            _name_our_data(places[name], _with_its_data(point.spec))
    for warning in answer["warnings"]:
        lab.display.warn(f"{point}: {warning}")

    def ours(value: Any) -> Any:
        text = value.replace("\\", "/") if isinstance(value, str) else ""
        return next((str(p) for name, p in places.items() if text.endswith(f"/{name}")), value)

    return {key: ours(value) for key, value in answer["figures"].items()}


def _name_our_data(path: Path, spec: Job) -> None:
    """In place of the worker's copy, which is gone."""
    from labctl.models.model import Model

    model, data = Model.load(path), next(spec.inputs("data"), None)
    if data is not None and data.exists() and "data" in model.history:
        ours = model.history["data"] | {"source": str(data.absolute())}
        replace(model, history=model.history | {"data": ours}).save(path)


def _unpack(parcel: _Parcel, path: Path) -> None:
    for name, content in parcel.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)

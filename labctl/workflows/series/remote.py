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
from labctl.runs import Notice, Runner
from labctl.runs.cluster import as_finished, connected, shared
from labctl.workflows.lab import Figures, Lab, display_of
from labctl.workflows.running import in_words, run
from labctl.workflows.series import paths
from labctl.workflows.series.points import Point
from labctl.workflows.series.results import plain
from labctl.workflows.specs.base import Spec

# A file under "", or a folder's files by their names within it.
_Parcel = dict[str, bytes]


def on_workers(
    points: Sequence[Point], lab: Lab, address: str
) -> Generator[tuple[Point, Figures, str], None, None]:
    """Each point as it ends, with its figures or else its error. Only this process keeps files."""
    display = display_of(lab)
    sent: dict[Path, Any] = {}
    with connected(address, display) as client:
        tasks = {}
        for point in points:
            assert point.spec is not None
            spec, parcels = _with_its_data(point.spec), {}
            for path in paths.inputs_of(spec):
                if path not in sent and (found := paths.files_in(path)):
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


def _with_its_data(spec: Spec) -> Spec:
    """A model names its images by a path on this computer, so they must travel too."""
    model = getattr(spec, "model", None)
    if getattr(spec, "data", "") is None and model and stamped.kind_of(model) == "model":
        from labctl.models.model import Model

        return spec.replace(data=Model.load(model).history.get("data", {}).get("source"))
    return spec


def _work(job: str, parcels: Mapping[str, _Parcel]) -> dict[str, Any]:
    values = json.loads(job)
    warnings: list[str] = []
    outputs = paths.output_fields(paths.kind_named(values["job"]))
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
            figures = plain(run(Spec.from_dict(paths.with_paths(values, here)), Lab(runner)))
        except Exception as failure:
            error = in_words(failure)
        made = {
            f"{part}/{name}": file.read_bytes()
            for part in ("point", "runs")
            for name, file in paths.files_in(root / part).items()
        }
        return {"figures": figures, "error": error, "warnings": warnings, "files": made}


def _received(point: Point, answer: dict[str, Any], lab: Lab) -> Figures:
    assert point.folder is not None and point.spec is not None
    places = {}
    for name, content in answer["files"].items():
        part, _, rest = name.partition("/")
        if part == "point":
            places[name] = point.folder / rest
        else:
            places[name] = files.unused_path(lab.runner.records / rest)
        with files.replacing(places[name]) as scratch:
            scratch.write_bytes(content)
        if part == "point" and stamped.kind_of(places[name]) == "model":
            _name_our_data(places[name], _with_its_data(point.spec))
    for warning in answer["warnings"]:
        display_of(lab).warn(f"{point}: {warning}")

    def ours(value: Any) -> Any:
        text = value.replace("\\", "/") if isinstance(value, str) else ""
        return next((str(p) for name, p in places.items() if text.endswith(f"/{name}")), value)

    return {key: ours(value) for key, value in answer["figures"].items()}


def _name_our_data(path: Path, spec: Spec) -> None:
    """In place of the worker's copy, which is gone."""
    from labctl.models.model import Model

    model, data = Model.load(path), getattr(spec, "data", None)
    if data is not None and data.exists() and "data" in model.history:
        ours = model.history["data"] | {"source": str(data.absolute())}
        replace(model, history=model.history | {"data": ours}).save(path)


def _unpack(parcel: _Parcel, path: Path) -> None:
    for name, content in parcel.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)

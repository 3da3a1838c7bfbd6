"""A model as plain files, for other programs."""

import io
import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from labctl.core import destinations, files, integrity
from labctl.data.pictures import png_bytes
from labctl.models.calibration import Calibration
from labctl.models.model import Model

# The parts of a history that say what a model was trained for, and on which data.
RECIPE_KEYS = ("settings", "defended", "data")


def export_model(model: Model, folder: Path | str) -> list[Path]:
    """Write `layout.json`, and `slm1.png` and so on for the layers' panels. Return their paths.

    Each picture is what a whole panel shows, with all the layers that lie on it. A model with
    a twin also gets `twin.npz`, with what the twin has learned.
    """
    destinations.check_output_folder(folder := Path(folder))
    calibration = model.calibration
    as_numbers = all(label.isdecimal() and label == str(int(label)) for label in model.labels)
    layout = {
        "format_version": 1,
        "labels": [int(label) if as_numbers else label for label in model.labels],
        "detectors": model.detectors,
        "geometry": calibration.geometry.model_dump(),
        "input": calibration.encoding.model_dump(),
        "input_mode": model.input_mode,
        "input_levels": model.input_table.levels.tolist(),
        "alignment": calibration.alignment.model_dump(),
    }
    if model.propagator != "aperture":
        layout["propagator"] = model.propagator
    if calibration.sensor is not None:
        layout["sensor"] = calibration.sensor.model_dump()
    if calibration.twin is not None:
        layout["twin"] = twin_digest(calibration)
    if model.readout is not None:
        tables = vars(model.readout).items()
        layout["readout"] = {name: table.tolist() for name, table in tables if table is not None}
    if recipe := {key: model.history[key] for key in RECIPE_KEYS if key in model.history}:
        layout["recipe"] = recipe
    if model.seen is not None:
        layout["seen"] = model.seen.to_texts()
    contents = {f"slm{slm}.png": png_bytes(picture) for slm, picture in _panels(model).items()}
    contents["layout.json"] = json.dumps(layout, indent=2).encode()
    if calibration.twin is not None:
        np.savez_compressed(packed := io.BytesIO(), **vars(calibration.twin))
        contents["twin.npz"] = packed.getvalue()
    for name in contents:
        destinations.check_output_file(folder / name)
    if (folder / "layout.json").exists():
        # An earlier export may have had more panels, or a twin.
        for path in (*folder.glob("slm[0-9].png"), folder / "twin.npz"):
            if path.name not in contents:
                files.set_aside(path)
    return [files.write_export(folder / name, content) for name, content in contents.items()]


def twin_digest(calibration: Calibration) -> str | None:
    """What a layout calls this calibration's twin, if it has one."""
    return None if calibration.twin is None else integrity.digest(*vars(calibration.twin).values())


def _panels(model: Model) -> dict[int, NDArray[np.uint8]]:
    panels: dict[int, NDArray[np.uint8]] = {}
    for plane, frame in zip(model.geometry.layers, model.frames().values(), strict=True):
        plane.paint(panels.setdefault(plane.slm, np.zeros(plane.panel_shape, np.uint8)), frame)
    return dict(sorted(panels.items()))

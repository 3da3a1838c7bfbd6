"""A model from masks that were made elsewhere."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ConfigDict, Field

from labctl.core import limits
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.options.fields import Propagator
from labctl.core.planes import MOST_LAYERS
from labctl.core.settings import Settings
from labctl.core.text import now_text
from labctl.data.arrays import kind_of_name
from labctl.data.mask_files import TOO_MANY_LAYERS, read_masks
from labctl.data.seen import Seen
from labctl.models.calibration import Calibration, Sensor
from labctl.models.classifier_base import sensor_view
from labctl.models.curve_tables import check_phase_unit
from labctl.models.export import twin_digest
from labctl.models.feasibility import check_runnable
from labctl.models.input_modes import InputMode
from labctl.models.linear_readout import LinearReadout
from labctl.models.mask_fitting import (
    Warn,
    as_levels,
    check_not_blank,
    check_values,
    neurons_of,
    padded,
    window_needed,
)
from labctl.models.model import Model, stacked
from labctl.optics.alignment import Alignment, Region
from labctl.optics.response import InputEncoding


class _Readout(Settings):
    weights: tuple[tuple[float, ...], ...]
    untrained_weights: tuple[tuple[float, ...], ...] | None = None

    def built(self) -> LinearReadout:
        tables = [table for _, table in self if table is not None]
        if len({len(row) for table in tables for row in table}) > 1:
            raise InputError("Each row of a read-out needs one weight for each detector.")
        return LinearReadout(*(np.array(table, np.float32) for table in tables))


class _Recipe(Settings):
    settings: dict[str, Any] | None = None
    defended: dict[str, Any] | None = None
    data: dict[str, Any] | None = None


class _Layout(Settings):
    """As `labctl export` writes it. Only the first two keys are needed."""

    model_config = ConfigDict(coerce_numbers_to_str=True)
    labels: tuple[str, ...] = Field(min_length=2)
    detectors: tuple[tuple[int, int, int, int], ...]
    format_version: int = Field(default=1, le=1)
    geometry: Geometry | None = None
    alignment: Alignment | None = None
    input: InputEncoding | None = None
    input_mode: InputMode = "binary"
    input_levels: tuple[int, ...] = ()
    propagator: Propagator = "aperture"
    sensor: Sensor | None = None
    readout: _Readout | None = None
    twin: str | None = None
    recipe: _Recipe = _Recipe()
    seen: dict[str, str] | None = None

    def seen_images(self, layout: Path) -> Seen | None:
        try:
            return None if self.seen is None else Seen.from_texts(self.seen)
        except (TypeError, ValueError) as error:
            raise InputError(f"{layout}: `seen` is damaged. Export the model again.") from error


def import_masks(
    masks: Sequence[Path],
    layout: Path,
    curves: Sequence[Path],
    phase_unit: str | None = None,
    variables: str | None = None,
    bench: Geometry | None = None,
    say: Warn = lambda _: None,
    warn: Warn = lambda _: None,
) -> Model:
    """`masks` are a square of neurons for each layer, or a whole picture for each of their panels.

    They are grey levels, or phases in `phase_unit`. `curves` are for each layer in turn, or one
    file serves all. `bench` is the geometry, if the layout has none.
    """
    check_phase_unit(phase_unit)
    try:
        given = _Layout.parse(
            limits.parse_nested(json.loads, limits.read_text(layout, layout), layout), str(layout)
        )
    except json.JSONDecodeError as error:
        raise InputError(f"{layout} is not valid JSON: {error}.") from error
    named = [pair for path in masks for pair in read_masks(path, variables).items()]
    loaded = [Calibration.load(path) for path in curves]
    measured = len(loaded) == 1 and loaded[0].provenance.bench is not None
    if bench is not None and measured:
        loaded[0].check_fits(bench)
    elif bench is not None and given.geometry not in (None, bench):
        raise InputError(f"{layout} has another geometry than the bench file. Give only one.")
    geometry = loaded[0].geometry if measured else bench or given.geometry or Geometry()

    def calibration_for(geometry: Geometry) -> Calibration:
        return loaded[0].for_geometry(geometry) if measured else _of(loaded, given, geometry)

    panels = dict(sorted({plane.slm: plane.panel_shape for plane in geometry.layers}.items()))
    if not (whole := [mask.shape for _, mask in named] == list(panels.values())):
        # The layout's geometry counts only if nothing else brings one.
        first = "" if bench is None else "leave --geometry out, and "
        if measured:
            first = f"give --curves a table in place of {curves[0]}, and {first}"
        _check_count(named, geometry, f"{first}give {layout}")
        _check_squares(named, geometry, f"{first}give {layout}")
    check_not_blank(named, phase_unit)
    places = (
        [f"SLM{slm}'s whole picture" for slm in panels]
        if whole
        else [f"the mask of {plane.name}" for plane in geometry.layers]
    )
    for (name, mask), place in zip(named, places, strict=True):
        check_values(name, mask, phase_unit)
        say(f"{name} is {place}, in {phase_unit or 'grey levels'}.")
    frames = [mask for _, mask in named]
    if whole:
        pictures = dict(zip(panels, frames, strict=True))
        frames = [neurons_of(pictures[plane.slm], plane) for plane in geometry.layers]
        is_set = given.geometry is not None and "window_px" in given.geometry.model_fields_set
        frames = _windows_in(frames, calibration_for(geometry), not is_set, warn)
    calibration = calibration_for(_with_windows(geometry, _sides(frames, geometry, layout, warn)))
    if given.twin not in (None, twin_digest(calibration)):
        # A twin corrects one fit with one set of curves, so it cannot be laid over others.
        has = "has no twin" if calibration.twin is None else "has another twin"
        warn(
            f"These masks were exported with a twin, and the imported model {has}, so it will "
            "predict differently. twin.npz is not read, since it holds only with the curves that "
            "it was learned with. To keep it, give the exported model's calibration as --curves."
        )
    layers = zip(frames, calibration.responses[1:], calibration.geometry.layers, strict=True)
    frames = [
        padded(as_levels(one, phase_unit, response, plane, warn), plane.window_px, response.darkest)
        for one, response, plane in layers
    ]
    detectors = tuple(Region(*box) for box in given.detectors)
    _check_detectors(given.labels, detectors, sensor_view(calibration), layout)
    recipe = {key: value for key, value in given.recipe if value is not None}
    model = Model(
        stacked(frames),
        given.labels,
        detectors,
        calibration,
        given.propagator,
        history={"imported": now_text(), "masks": [path.name for path in masks]} | recipe,
        seen=given.seen_images(layout),
        input_mode=given.input_mode,
        ideal_input=given.input_mode == "phase" and given.input_levels == tuple(range(256)),
        readout=None if given.readout is None else given.readout.built(),
    )
    check_runnable(model)
    return model


def _check_count(
    named: Sequence[tuple[str, NDArray[Any]]], geometry: Geometry, give_layout: str
) -> None:
    if (count := len(named)) == (layers := len(geometry.layers)):
        return
    listed = ", ".join(f"{name} {mask.shape}" for name, mask in named[:12])
    sentences = [f"This bench has {layers} layers, but there are {count} masks: {listed}."]
    variables = [found[1] for name, _ in named if (found := re.search(r" \[(.+)\]$", name))]
    kinds = Counter(map(kind_of_name, variables))
    if choices := [kind.replace("#", "*") for kind in kinds if kinds[kind] == layers]:
        options = " or ".join(f'--variables "{choice}"' for choice in choices)
        sentences.append(f"If only some are masks, choose them with {options}.")
    elif count > layers and "[" in listed:
        sentences.append("If some are not masks, name the others with --variables.")
    if count > MOST_LAYERS:
        sentences.append(TOO_MANY_LAYERS)
    else:
        gaps = json.dumps([geometry.gaps_m[0]] * (count + 1))
        sentences.append(
            f"For {count} layers, {give_layout} the gap behind the input and behind each, as in "
            f'"geometry": {{"gaps_m": {gaps}}}.'
        )
    raise InputError(" ".join(sentences))


def _check_squares(
    named: Sequence[tuple[str, NDArray[Any]]], geometry: Geometry, give_layout: str
) -> None:
    for (name, mask), plane in zip(named, geometry.layers, strict=True):
        if mask.shape[0] != mask.shape[1]:
            least = {
                key: min(getattr(geometry, key), min(mask.shape) // 2 * 2)
                for key in ("input_px", "window_px")
            }
            advice = json.dumps({"panel_shape": mask.shape} | least)
            advice = f'If it is the picture of such a panel, {give_layout} "geometry": {advice}.'
            if mask.shape[::-1] == plane.panel_shape:
                advice = "It has its rows and columns swapped: transpose it."
            raise InputError(
                f"{name} has {mask.shape[0]} rows and {mask.shape[1]} columns. A mask must be "
                f"square, or a whole panel of {plane.panel_shape}. {advice}"
            )
        if len(mask) > min(plane.shape):
            raise InputError(
                f"{name} has {len(mask)} neurons a side, and {plane.name} has room for "
                f'{min(plane.shape)}. Crop it, or {give_layout} a larger "panel_shape".'
            )


def _sides(
    frames: Sequence[NDArray[Any]], geometry: Geometry, layout: Path, warn: Warn
) -> list[int]:
    """A window is even and, unless the planes are listed, no smaller than the input."""
    least = 0 if geometry.planes else geometry.input_px
    if (smallest := min(map(len, frames))) < least:
        warn(
            f"The masks have {smallest} px a side and the input has {least}, so they are set in "
            f"a border of the darkest grey level. If they were made for a smaller input, give "
            f'{layout} "geometry": {{"input_px": {smallest // 2 * 2}, "window_px": '
            f"{smallest + smallest % 2}}}."
        )
    return [max(len(frame) + len(frame) % 2, least) for frame in frames]


def _with_windows(geometry: Geometry, sides: Sequence[int]) -> Geometry:
    changes: dict[str, Any] = {"window_px": sides[0]}
    if list(sides) == [plane.window_px for plane in geometry.layers]:
        return geometry
    if geometry.planes or len(set(sides)) > 1:
        planes = [dict(one) for one in geometry.planes] or [{}] * len(geometry.beam_path)
        layers = (one | {"window_px": side} for one, side in zip(planes[1:], sides, strict=True))
        changes = {"planes": [planes[0], *layers]}
    return Geometry.parse(dict(geometry) | changes, "The masks' size")


def _windows_in(
    frames: Sequence[NDArray[Any]], calibration: Calibration, may_grow: bool, warn: Warn
) -> list[NDArray[Any]]:
    """Each layer's window in its whole frame. The windows grow to hold the masks, if they can."""
    layers, poses = calibration.geometry.layers, calibration.alignment.panels[1:]
    needs = [window_needed(frame, pose) for frame, pose in zip(frames, poses, strict=True)]
    widest = max(filter(None, needs), default=0)
    windows = []
    for frame, pose, plane, needed in zip(frames, poses, layers, needs, strict=True):
        side = plane.window_px
        if may_grow and None not in needs:
            side = max(side, (needed or 0) if calibration.geometry.planes else widest)
        elif needed is None or needed > side:
            remedy = (
                f"A window_px of {needed} holds all of it."
                if needed
                else ("No window holds all of it, but the beam lights only the middle.")
            )
            warn(
                f"The mask of {plane.name} reaches beyond the window, and is cropped to the "
                f"middle {side} px. {remedy}"
            )
        windows.append(pose.window_in(frame, side, side))
    return windows


def _of(curves: Sequence[Calibration], given: _Layout, geometry: Geometry) -> Calibration:
    """The layout's bench, with these curves."""
    count = len(geometry.layers)
    if len(curves) not in (1, count):
        raise InputError(
            f"Give --curves once, or once for each of the {count} layers, not {len(curves)} times."
        )
    # A table has the same curves on each of its layers, however many those are.
    each = [
        one.responses[min(index, len(one.responses) - 1)]
        for index, one in enumerate([*curves] * (count // len(curves)), start=1)
    ]
    plain = Calibration.from_response(each[0], geometry)
    same_input = curves[0].geometry.beam_path[0].kind == geometry.beam_path[0].kind
    return Calibration(
        geometry,
        ((curves[0] if same_input else plain).responses[0], *each),
        given.alignment or plain.alignment,
        given.input or plain.encoding,
        curves[0].provenance,
        curves[0].angles_deg,
        sensor=given.sensor or curves[0].sensor,
        twin=curves[0].twin if len(curves) == 1 and curves[0].geometry == geometry else None,
    )


def _check_detectors(
    labels: tuple[str, ...], detectors: tuple[Region, ...], view: Region, layout: Path
) -> None:
    if len(set(labels)) < len(labels) or len({one[2:] for one in detectors}) != 1:
        raise InputError(f"{layout} needs different labels, and detectors of one size.")
    for one in detectors:
        rows, columns = one.within(view)
        inside = 0 <= rows.start < rows.stop <= view.height
        if not (inside and 0 <= columns.start < columns.stop <= view.width):
            raise InputError(
                f"{layout}: the detector {list(one)} is not on the sensor, {list(view)}. Give "
                "[top, left, height, width] in neurons of the last layer from the optical axis."
            )

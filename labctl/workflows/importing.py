"""A lab's own curves and masks."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from labctl.core import stamped
from labctl.core.errors import InputError
from labctl.core.options.tables import TableOptions
from labctl.models import curve_tables, importing
from labctl.models.feasibility import phase_range_warnings
from labctl.workflows.bench_use import config_of
from labctl.workflows.lab import Figures, Lab, display_of, workflow
from labctl.workflows.specs.base import part_of
from labctl.workflows.specs.benches import ImportCurves
from labctl.workflows.specs.models import ImportMasks


@workflow
def import_curves(spec: ImportCurves, lab: Lab) -> Figures:
    """Write the `table`. Give its `least_amplitude` and `phase_range_rad`."""
    if stamped.kind_of(spec.out) or spec.out.resolve() in [one.resolve() for one in spec.tables]:
        raise InputError(f"{spec.out} would be lost. Choose another name for the new table.")
    found = curve_tables.import_curves(spec.tables, part_of(spec, TableOptions))
    _tell(lab, found.taken, found.warnings)
    curve_tables.write_curves(found.response, spec.out)
    return {
        "least_amplitude": float(found.response.amplitude.min()),
        "phase_range_rad": float(np.ptp(found.response.phase_rad)),
        "table": spec.out,
    }


@workflow
def import_masks(spec: ImportMasks, lab: Lab) -> Figures:
    """Write the `model`, and give its `labels` and `window_px`."""
    display = display_of(lab)
    for curves in dict.fromkeys(spec.curves):
        tell_how_read(curves, lab)
    bench = None if spec.geometry is None else config_of(spec.geometry).geometry
    options = (spec.phase_unit, spec.variables, bench, display.say, display.warn)
    model = importing.import_masks(spec.masks, spec.layout, spec.curves, *options)
    _tell(lab, [], phase_range_warnings(model.calibration))
    replace(model, name=spec.name).save(spec.out)
    window_px = model.geometry.largest_window_px
    return {"labels": list(model.labels), "window_px": window_px, "model": spec.out}


def tell_how_read(curves: Path, lab: Lab) -> None:
    """If these curves are a table, say which of its columns became what."""
    if curve_tables.is_table(curves):
        found = curve_tables.import_curves([curves], TableOptions())
        _tell(lab, found.taken, found.warnings)


def _tell(lab: Lab, taken: list[str], warnings: list[str]) -> None:
    display = display_of(lab)
    for line in taken:
        display.say(line)
    for line in warnings:
        display.warn(line)

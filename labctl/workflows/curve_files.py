"""The curves that a job is given, as a calibration or as a lab's own table."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from labctl.bench import BenchConfig, build_bench
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.options.tables import TableOptions
from labctl.devices import Camera, CameraSpec
from labctl.models import curve_tables
from labctl.models.calibration import Calibration
from labctl.models.geometry_changes import covers
from labctl.optics.response import Response
from labctl.training.sizes import sized_like
from labctl.workflows.bench_use import config_of
from labctl.workflows.fields import BenchSource
from labctl.workflows.lab import Lab


def read_tables(tables: Sequence[Path], options: TableOptions, lab: Lab) -> Response:
    """The curves in a lab's tables. The user is told which column became what."""
    found = curve_tables.import_curves(tables, options)
    for line in found.taken:
        lab.display.say(line)
    for line in found.warnings:
        lab.display.warn(line)
    return found.response


def tell_how_read(curves: Path, lab: Lab) -> None:
    """If these curves are a table, say which of its columns became what."""
    if curve_tables.is_table(curves):
        read_tables([curves], TableOptions(), lab)


def calibration_for(
    curves: Path,
    bench: BenchSource | None,
    lab: Lab,
    resized: Callable[[Geometry], Geometry] = lambda geometry: geometry,
) -> Calibration:
    """The curves, with that bench's geometry and camera if one is named, and then `resized`."""
    calibration = Calibration.load(curves)
    tell_how_read(curves, lab)
    geometry, camera = calibration.geometry, None
    if bench is not None:
        config = config_of(bench)
        geometry, camera = config.geometry, _stated_camera(config)
    if calibration.provenance.bench is not None:
        calibration.check_fits(geometry)
        if camera is not None:
            calibration.check_camera(camera)
        if calibration.geometry.states_sizes and not geometry.states_sizes:
            geometry = sized_like(geometry, calibration.geometry)
    wanted, measured = resized(geometry), calibration.geometry
    if (
        wanted != geometry
        and "fit" in calibration.provenance.steps
        and not covers(measured, wanted)
    ):
        raise InputError(
            f"{curves.name} was fitted with images of {measured.input_px} px and masks of "
            f"{measured.largest_window_px} px, and knows nothing of the light beyond them. Choose "
            "sizes up to these, or put larger ones in the bench file and calibrate again."
        )
    fitted = calibration.for_geometry(wanted)
    if camera is not None:
        fitted = fitted.for_camera(camera)
    if lost := [
        step for step in calibration.provenance.steps if step not in fitted.provenance.steps
    ]:
        lab.display.warn(
            f"The bench file's geometry has changed since `{'`, `'.join(lost)}`, so the model may "
            "agree less well with the bench. Take those calibration steps again."
        )
    return fitted


def _stated_camera(config: BenchConfig) -> CameraSpec | None:
    """The bench's camera, if its driver knows it without opening it."""
    with suppress(InputError):  # A bench that is only planned may name drivers not yet installed.
        if (spec := build_bench(config).camera.spec) is not Camera.spec:
            return spec
    return None

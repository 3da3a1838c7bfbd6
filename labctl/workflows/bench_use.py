"""A job's use of a bench: opening or borrowing it, checking it, and putting it back."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from labctl.bench import Bench, BenchConfig, load_bench_config, open_bench
from labctl.bench.claims import ADDRESSES
from labctl.core.errors import Cancelled, InputError, LabctlError
from labctl.workflows.fields import BenchSource
from labctl.workflows.lab import Lab

if TYPE_CHECKING:
    from labctl.models.calibration import Calibration


def config_of(source: BenchSource) -> BenchConfig:
    """The bench file, which is read if only its path is given."""
    return source if isinstance(source, BenchConfig) else load_bench_config(source)


def borrowed(lab: Lab, source: BenchSource) -> Bench | None:
    """The lab's own bench, if it has one."""
    if lab.bench is not None and (wanted := config_of(source)) != lab.bench.config:
        raise InputError(
            f"The job's bench file, for '{wanted.name}', differs from the one with which the bench "
            f"'{lab.bench.config.name}' was opened. Open the bench again from that file."
        )
    return lab.bench


@contextmanager
def using_bench(
    lab: Lab, source: BenchSource, calibration: "Calibration | None" = None, drift: bool = False
) -> Iterator[Bench]:
    """The bench, which `calibration` must fit.

    With `drift`, an aligned one is checked first, and a measurement stops if a part has moved.
    """
    if calibration is not None:
        calibration.check_fits(config_of(source).geometry)
    lent = borrowed(lab, source)
    with nullcontext(lent) if lent else open_bench(source, lab.ask) as bench, _put_back(lab, bench):
        if calibration is not None:
            calibration.check_bench(bench)
        if drift and calibration is not None and "align" in calibration.provenance.steps:
            # Fitting takes a while to load, and most jobs never need it.
            from calibration import CalibrationInputs
            from calibration.drift import check_drift

            lab.runner.run(check_drift, bench, CalibrationInputs(calibration))
        before, bench.allow_drift = bench.allow_drift, bench.allow_drift or not drift
        try:
            yield bench
        finally:
            bench.allow_drift = before


def identity_of(config: BenchConfig) -> dict[str, Any]:
    """What a part that was measured on this bench is made from.

    How a device is reached is left out, so that work goes on after a port has changed.
    """
    told = config.model_dump(mode="json", include={"name", "geometry", "angles_deg", "simulation"})
    devices = {
        name: {"driver": table.driver}
        | {key: value for key, value in table.options.items() if not _says_how_to_reach(key)}
        for _, name, table in config.devices()
    }
    return told | {"devices": devices}


def _says_how_to_reach(key: str) -> bool:
    return key in (*ADDRESSES, "link") or key.endswith(("_folder", "timeout_s"))


def place_of(bench: Bench | None) -> str:
    """Where a result was measured, in words."""
    return "model" if bench is None else f"{bench.nature} bench"


@contextmanager
def _put_back(lab: Lab, bench: Bench) -> Iterator[None]:
    """The next job takes the bench for the plain network, so it is left so however this one ends.

    A bench that cannot be put back gets a warning, and costs neither the result nor the error.
    """
    as_found, may_ask = (bench.setup, bench.optical_density), True
    try:
        yield
    except (Cancelled, KeyboardInterrupt):
        may_ask = "operator" in bench.devices  # Whoever cancels a job wants no further question.
        raise
    finally:
        bench.temper = None
        if (bench.setup, bench.optical_density) != as_found:
            try:
                if may_ask:
                    bench.put_back()
            except (LabctlError, Cancelled):
                may_ask = False
            if not may_ask:
                lab.display.warn(
                    "The bench has not been put back. Before the next job, take the meter, the "
                    "slits and any filter out of the beam, and return the camera to its place."
                )

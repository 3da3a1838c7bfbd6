"""From a bench file to devices, by way of the registered back ends."""

from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from labctl.bench.bench import Ask, Bench
from labctl.bench.config import BenchConfig, load_bench_config
from labctl.core.errors import InputError
from labctl.devices import Backend, BackendContext, Device

_ENTRY_POINT_GROUP = "labctl.backends"


def build_bench(config: BenchConfig | Path | str, ask: Ask | None = None) -> Bench:
    """Check every table and make the devices, but touch no hardware.

    `ask` puts a request to the person at the bench, and returns once it is done.
    """
    path = None
    if not isinstance(config, BenchConfig):
        path, config = Path(config), load_bench_config(config)
    shared: dict[str, Any] = {}
    devices: dict[str, Device] = {}
    for role, name, table in config.devices():
        backend = find_backend(role, name, table.driver)
        options = backend.options.parse(table.options, f"[{name}] in the bench file")
        slm = name.removeprefix("slm")
        geometry = config.geometry.for_panel(int(slm)) if role == "slm" else config.geometry
        context = BackendContext(name, geometry, config.simulation, config.angles_deg, shared)
        devices[name] = backend.build(options, context)
        devices[name].bench_address = f"the {role} of driver '{table.driver}' with {dict(options)}"
    return Bench(config, devices, ask, path)


def open_bench(config: BenchConfig | Path | str, ask: Ask | None = None) -> Bench:
    """Build a bench and open it on this thread. Use the result in a `with` block."""
    bench = build_bench(config, ask)
    bench.open()
    return bench


def driver_names(role: str) -> list[str]:
    names = entry_points(group=_ENTRY_POINT_GROUP).names
    return sorted(name.partition(".")[2] for name in names if name.startswith(f"{role}."))


def find_backend(role: str, name: str, driver: str) -> Backend[Any]:
    for entry_point in entry_points(group=_ENTRY_POINT_GROUP, name=f"{role}.{driver}"):
        return entry_point.load()
    raise InputError(
        f"[{name}] in the bench file: there is no {role} driver '{driver}'. "
        f"The installed ones are: {', '.join(driver_names(role))}."
    )

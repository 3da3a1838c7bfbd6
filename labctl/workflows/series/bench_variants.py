"""A bench file with other layers, gaps or simulated faults, for one point of a sweep."""

from collections.abc import Mapping
from typing import Any

from labctl.bench import BenchConfig
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS
from labctl.devices.operator import optics_of


def is_simulated(config: BenchConfig) -> bool:
    """Whether every device has the simulator's driver."""
    return all(table.driver == "simulated" for _, _, table in config.devices())


def varied_bench(config: BenchConfig, changes: Mapping[str, Any]) -> BenchConfig:
    """`changes` has keys such as geometry.layers and simulation.seed."""
    tables: dict[str, dict[str, Any]] = {"geometry": {}, "simulation": {}}
    for key, value in changes.items():
        table, _, name = key.partition(".")
        tables[table][name] = value
    geometry = _varied_geometry(config.geometry, tables["geometry"])
    slms = {
        f"slm{slm}": getattr(config, f"slm{slm}") or {"driver": "simulated"}
        if slm < geometry.slm_count
        else None
        for slm in range(MOST_LAYERS + 1)
    }
    optics = optics_of(geometry)
    return config.replace(
        geometry=geometry,
        simulation=config.simulation | tables["simulation"],
        mounts={optic: one for optic, one in config.mounts.items() if optic in optics},
        angles_deg={optic: deg for optic, deg in config.angles_deg.items() if optic in optics},
        **slms,
    )


def _varied_geometry(geometry: Geometry, changes: dict[str, Any]) -> Geometry:
    values = {k: v.split(",") if isinstance(v, str) and "," in v else v for k, v in changes.items()}
    if "layers" in values:
        geometry = _with_layers(geometry, values.pop("layers"))
    if isinstance(gaps_m := values.get("gaps_m"), list):
        if "layers" in changes and len(gaps_m) != len(geometry.gaps_m):
            raise InputError(f"{geometry.layers} layers need {len(geometry.gaps_m)} gaps_m.")
        geometry = _with_layers(geometry, len(gaps_m) - 1)
    elif "gaps_m" in values:
        values["gaps_m"] = [gaps_m] * len(geometry.gaps_m)
    # A value that is varied holds for every plane, whatever each had of its own.
    own = set(values) & {"window_px", "pitch_m", "fill_factor", "panel_shape"}
    planes = [plane.replace(**dict.fromkeys(own)) for plane in geometry.planes]
    return geometry.replace(**values | {"planes": planes})


def _with_layers(geometry: Geometry, layers: Any) -> Geometry:
    """Layers leave from the end, or copies of the last one join there. The camera's gap stays."""
    if not isinstance(layers, int) or not 1 <= layers <= MOST_LAYERS:
        raise InputError(f"layers is {layers}, and a bench has 1 to {MOST_LAYERS}.")
    *between_m, camera_m = geometry.gaps_m
    gaps_m = [*(between_m + between_m[-1:] * layers)[:layers], camera_m]
    planes = list(geometry.planes)
    if planes:
        last = geometry.beam_path[-1]
        panel = {"kind": last.kind, "panel_shape": last.panel_shape, "pitch_m": last.pixel_m}
        copy = planes[-1].replace(slm=None, fill_factor=last.fill_factor, **panel)
        planes = (planes + [copy] * layers)[: layers + 1]
    return geometry.replace(gaps_m=gaps_m, planes=planes)

"""The bench file."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field

from labctl.devices.operator import Optic
from labctl.errors import InputError
from labctl.geometry import SLM_COUNT, Geometry
from labctl.settings import Settings


class DeviceConfig(Settings):
    """A driver's name. The other keys are that driver's, and its back end checks them."""

    model_config = ConfigDict(extra="allow")
    driver: str

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})


class BenchConfig(Settings):
    format_version: Literal[1] = 1
    # Calibrations carry this name, so that one from another bench is noticed.
    name: str = Field(default="bench", min_length=1)
    geometry: Geometry = Geometry()
    simulation: dict[str, Any] = Field(default_factory=dict)
    # Where each polariser and plate stands, on its mount's own scale.
    angles_deg: dict[Optic, float] = Field(default_factory=dict)
    slm0: DeviceConfig
    slm1: DeviceConfig
    slm2: DeviceConfig
    slm3: DeviceConfig
    camera: DeviceConfig
    meter: DeviceConfig | None = None
    shutter: DeviceConfig | None = None
    mounts: dict[Optic, DeviceConfig] = Field(default_factory=dict)
    operator: DeviceConfig | None = None

    def devices(self) -> list[tuple[str, str, DeviceConfig]]:
        """The role, name and table of each device."""
        slms = [("slm", f"slm{i}", getattr(self, f"slm{i}")) for i in range(SLM_COUNT)]
        singles = [(r, r, getattr(self, r)) for r in ("camera", "meter", "shutter", "operator")]
        mounts = [("mount", optic, table) for optic, table in self.mounts.items()]
        return [entry for entry in (*slms, *singles, *mounts) if entry[2] is not None]


def load_bench_config(path: Path | str) -> BenchConfig:
    where = f"Bench file {path}"
    try:
        values = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{where} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{where} is not UTF-8 text. Save it again as UTF-8.") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{where} is not valid TOML: {error}.") from error
    version = values.get("format_version", 1)
    if isinstance(version, int) and version > 1:
        raise InputError(f"{where} has format version {version}. Update labctl to open it.")
    return BenchConfig.parse(values, where)


def simulated_config(
    preset: str = "ideal", seed: int = 0, geometry: Geometry | None = None
) -> BenchConfig:
    """The paper's bench, simulated: four SLMs, a camera and a meter, with no motors."""
    names = ("slm0", "slm1", "slm2", "slm3", "camera", "meter", "operator")
    values = {
        "name": f"simulated {preset} {seed}",
        "geometry": geometry or Geometry(),
        "simulation": {"preset": preset, "seed": seed},
        **{name: {"driver": "simulated"} for name in names},
    }
    return BenchConfig.parse(values, "The simulated bench")

"""The bench file."""

import unicodedata
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Literal, Self

import tomli_w
from pydantic import (
    ConfigDict,
    Field,
    SerializationInfo,
    field_serializer,
    field_validator,
    model_validator,
)

from labctl.core import destinations, files
from labctl.core.geometry import Geometry
from labctl.core.planes import MOST_LAYERS
from labctl.core.settings import BACKSLASH_ADVICE, Settings, read_toml
from labctl.devices.operator import Optic, optics_of


class DeviceConfig(Settings):
    """A driver's name. The other keys are that driver's, and its back end checks them."""

    model_config = ConfigDict(extra="allow")
    driver: str

    @property
    def options(self) -> dict[str, Any]:
        """The table's keys other than `driver`."""
        return dict(self.model_extra or {})

    @field_validator("driver")
    @classmethod
    def _as_it_is_installed(cls, driver: str) -> str:
        # "Screen" is our "screen", but another package's driver may really have capitals.
        plain = unicodedata.normalize("NFKC", driver).lower().strip(" .")
        if plain == driver:
            return driver
        names = {name.partition(".")[2] for name in entry_points(group="labctl.backends").names}
        return plain if plain in names and driver not in names else driver

    @model_validator(mode="after")
    def _no_accidental_escapes(self) -> Self:
        # "C:\tools\bin" is valid TOML, and holds a tab and a backspace.
        for key, value in self.options.items():
            if isinstance(value, str) and any(character < " " for character in value):
                raise ValueError(f"'{key}' holds a control character. {BACKSLASH_ADVICE}")
        return self


class BenchConfig(Settings):
    """A bench file's contents: its name, its geometry, and a table for each device."""

    format_version: Literal[1] = 1
    # Calibrations carry this name, so that one from another bench is refused.
    name: str = Field(default="bench", min_length=1)
    geometry: Geometry = Geometry()
    simulation: dict[str, Any] = Field(default_factory=dict)
    # Where each polariser and plate stands, on its mount's own scale.
    angles_deg: dict[Optic, float] = Field(default_factory=dict)
    slm0: DeviceConfig
    slm1: DeviceConfig
    slm2: DeviceConfig | None = None
    slm3: DeviceConfig | None = None
    slm4: DeviceConfig | None = None
    slm5: DeviceConfig | None = None
    slm6: DeviceConfig | None = None
    camera: DeviceConfig
    meter: DeviceConfig | None = None
    shutter: DeviceConfig | None = None
    mounts: dict[Optic, DeviceConfig] = Field(default_factory=dict)
    operator: DeviceConfig | None = None

    def devices(self) -> list[tuple[str, str, DeviceConfig]]:
        """The role, name and table of each device."""
        slms = [("slm", f"slm{i}", getattr(self, f"slm{i}")) for i in range(MOST_LAYERS + 1)]
        singles = [(r, r, getattr(self, r)) for r in ("camera", "meter", "shutter", "operator")]
        mounts = [("mount", optic, table) for optic, table in self.mounts.items()]
        return [entry for entry in (*slms, *singles, *mounts) if entry[2] is not None]

    @field_validator("camera")
    @classmethod
    def _migrated(cls, camera: DeviceConfig) -> DeviceConfig:
        # Bench files and records of earlier releases may hold a value that has been withdrawn.
        if camera.driver == "slmsuite" and camera.options.get("flushes") == 0:
            return DeviceConfig(**camera.model_dump(exclude={"flushes"}))
        return camera

    @field_serializer("geometry")
    def _without_open_sizes(self, geometry: Geometry, how: SerializationInfo) -> dict[str, Any]:
        # A size that is written down is obeyed, so none is written that nobody gave.
        return geometry.model_dump(
            mode=how.mode, exclude=geometry.open_sizes, exclude_none=how.exclude_none
        )

    @model_validator(mode="after")
    def _devices_suit_the_geometry(self) -> Self:
        given = [name for role, name, _ in self.devices() if role == "slm"]
        wanted = [f"slm{index}" for index in range(self.geometry.slm_count)]
        if given != wanted:
            missing = [f"'{name}' is missing. " for name in wanted if name not in given]
            raise ValueError(
                f"{''.join(missing)}With {len(self.geometry.gaps_m)} gaps_m the geometry needs the "
                f"tables [slm0] to [{wanted[-1]}], and the file has {', '.join(given)}. "
                "Give each plane its panel, and one entry of gaps_m"
            )
        optics = optics_of(self.geometry)
        for optic in (*self.mounts, *self.angles_deg):
            if optic not in optics:
                known = ", ".join(optics) or "none"
                raise ValueError(f"this bench has no {optic}. Its optics are: {known}")
        return self


def load_bench_config(path: Path | str) -> BenchConfig:
    """Read a TOML bench file. Raises InputError, naming each key that is wrong."""
    where = f"Bench file {path}"
    return BenchConfig.parse(read_toml(path, where), where)


def save_bench_config(config: BenchConfig, path: Path | str, overwrite: bool = False) -> None:
    """Write a file that loads as `config`. The comments of an overwritten file are lost."""
    destinations.check_output_file(Path(path), overwrite)
    values = config.model_dump(mode="json", exclude_none=True)
    text = tomli_w.dumps({key: value for key, value in values.items() if value != {}})
    with files.replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def simulated_name(preset: object, seed: object) -> str:
    """What a simulated bench is called if no file names it."""
    return f"simulated {preset} {seed}"


def simulated_config(
    preset: str = "ideal", seed: int = 0, geometry: Geometry | None = None
) -> BenchConfig:
    """A simulated bench with a camera, a meter and no motors. By default it is the paper's."""
    geometry = geometry or Geometry()
    names = (*(f"slm{index}" for index in range(geometry.slm_count)), "camera", "meter", "operator")
    values = {
        "name": simulated_name(preset, seed),
        "geometry": geometry,
        "simulation": {"preset": preset, "seed": seed},
        **{name: {"driver": "simulated"} for name in names},
    }
    return BenchConfig.parse(values, "The simulated bench")

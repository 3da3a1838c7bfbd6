"""A calibration: all that is known about one bench, and its file."""

import dataclasses
import hashlib
import math
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import h5py
import numpy as np
from pydantic import Field

from labctl.bench import Bench, BenchConfig
from labctl.bench.config import simulated_name
from labctl.bench.temper import Temper
from labctl.core import destinations, stamped
from labctl.core.errors import InputError
from labctl.core.geometry import Geometry
from labctl.core.notebooks import DrawsItself
from labctl.core.settings import Settings
from labctl.core.text import now_text
from labctl.devices import CameraSpec, DeviceKind
from labctl.devices.operator import Optic
from labctl.models.curve_tables import is_table, read_curves
from labctl.models.geometry_changes import (
    OUTDATING_ALIGNMENT,
    OUTDATING_EVERYTHING,
    follow_geometry,
    is_same_gap,
    misfits,
)
from labctl.optics.alignment import Alignment, CameraPose
from labctl.optics.response import GREYS, InputEncoding, Response
from labctl.optics.twin import Twin

_KIND, _VERSION = "calibration", 2
_FRESH_DAYS = 14
# The steps that change nothing which a twin has corrected.
KEEPING_THE_TWIN = {"twin", "cross-check", "input-curve"}


class Provenance(Settings):
    """Where a calibration was measured, and when each of its steps was done (ISO 8601)."""

    # The bench's name and nature; both are None for curves that came from a table.
    bench: str | None = None
    nature: DeviceKind | None = None
    # When each step was last done, by the step's name.
    steps: dict[str, str] = Field(default_factory=dict)


class Sensor(Settings):
    """A camera's pixels: how many rows and columns, and their size in metres."""

    shape: tuple[int, int]
    pixel_m: float = Field(gt=0)

    @classmethod
    def of(cls, spec: CameraSpec) -> Self:
        """The sensor of the camera that `spec` describes."""
        return cls(shape=spec.shape, pixel_m=spec.pixel_m)

    def matches(self, other: "Sensor") -> bool:
        """Whether they are the same, but for the rounding of a pixel's size by a driver."""
        return self.shape == other.shape and math.isclose(self.pixel_m, other.pixel_m, rel_tol=1e-3)

    def __str__(self) -> str:
        return f"{self.shape[1]} × {self.shape[0]} pixels of {self.pixel_m * 1e6:.3g} µm"


@dataclass(frozen=True, eq=False)
class Calibration(DrawsItself):
    """All that is known about one bench: its geometry, its panels' curves and its alignment.

    `geometry` is what the bench file says, and `alignment` is what the light is propagated with.
    A copy with another geometry (`dataclasses.replace`) takes the changed gaps, beam diameter or
    window into its alignment, and drops the steps that this outdates.
    """

    geometry: Geometry
    # One for each plane. The first serves grey inputs; `encoding` has the two binary levels.
    responses: tuple[Response, ...]
    alignment: Alignment
    encoding: InputEncoding = field(default_factory=InputEncoding)
    provenance: Provenance = field(default_factory=Provenance)
    # The curves hold only with the optics at these angles.
    angles_deg: dict[Optic, float] = field(default_factory=dict)
    # The file from which it was loaded.
    path: Path | None = None
    # None for a bare table and for the first file format. Models then plan for a CS165MU.
    sensor: Sensor | None = field(default=None, kw_only=True)
    # What its user calls it. It is no part of its identity.
    name: str = field(default="", kw_only=True)
    # What the step `twin` learned. It corrects one fit with one set of curves, so it goes when
    # any of those is measured again or outdated.
    twin: Twin | None = field(default=None, kw_only=True, repr=False)
    # How the bench behaved in time. It says how to measure, and is no part of the identity.
    temper: Temper | None = field(default=None, kw_only=True, repr=False)
    # The pair that this was made with. A copy inherits it, and so can tell what was changed.
    _copied: tuple[Geometry, Alignment] | None = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if self._copied is not None and self._copied[0] != self.geometry:
            alignment, outdated = follow_geometry(*self._copied, self.geometry, self.alignment)
            object.__setattr__(self, "alignment", alignment)
            object.__setattr__(self, "provenance", self._provenance_without(outdated))
        counts = len(self.geometry.beam_path), len(self.responses), len(self.alignment.panels)
        if len(set(counts)) > 1:
            raise InputError(
                "The geometry has {} planes, but the curves are for {} and the alignment is for "
                "{}. `for_geometry` carries a calibration over to another layout.".format(*counts)
            )
        if self.twin is not None and "twin" in self.provenance.steps:
            object.__setattr__(self, "twin", self.twin.following(self.geometry, self.alignment))
        elif self.twin is not None or "twin" in self.provenance.steps:
            object.__setattr__(self, "twin", None)
            object.__setattr__(self, "provenance", self._provenance_without({"twin"}))
        object.__setattr__(self, "_copied", (self.geometry, self.alignment))

    def __repr__(self) -> str:
        made = self.provenance
        facts = [
            f"the {made.nature} bench {made.bench!r}" if made.bench else "curves from a table",
            f"{len(self.geometry.layers)} layers at {self.geometry.wavelength_m * 1e9:.4g} nm",
            *([f"steps {', '.join(made.steps)}"] if made.steps else []),
        ]
        return (
            f"<Calibration {repr(self.name) if self.name else self.identity}: {'; '.join(facts)}>"
        )

    @classmethod
    def from_response(cls, response: Response, geometry: Geometry | None = None) -> Self:
        """An aligned bench with this response on each layer, and the paper's input or a DMD."""
        geometry, encoding = geometry or Geometry(), InputEncoding()
        amplitude = np.linspace(encoding.dark_amplitude, 1, len(GREYS))
        if geometry.beam_path[0].kind == "dmd":
            # What little light the tilted mirrors leak has no phase that could be known.
            amplitude[:], encoding = GREYS > 127, InputEncoding(dark_amplitude=0, phase_rad=0)
        responses = (Response(amplitude, np.zeros(GREYS.shape)), *[response] * len(geometry.layers))
        return cls(geometry, responses, Alignment.nominal(geometry), encoding)

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """Read a calibration file, or a table of one panel's curves."""
        if is_table(Path(path)):
            loaded = cls.from_response(read_curves(Path(path)))
        else:
            with stamped.reading(path, _KIND, _VERSION) as file:
                loaded = cls.read_from(file)
        return dataclasses.replace(loaded, path=Path(path).absolute())

    def save(self, path: Path | str, overwrite: bool = False) -> None:
        """A calibration takes hours to measure, so a taken name is refused without `overwrite`."""
        destinations.check_output_file(Path(path), overwrite)
        with stamped.writing(path, _KIND, _VERSION) as file:
            self.write_to(file)

    @property
    def identity(self) -> str:
        """A short digest of the measured values. It leaves out `geometry`: compare that too."""
        digest = hashlib.sha256()
        for response in self.responses:
            digest.update(np.array([response.amplitude, response.phase_rad], "<f8").tobytes())
        digest.update((self.alignment.model_dump_json() + self.encoding.model_dump_json()).encode())
        for learned in vars(self.twin).values() if self.twin else ():
            digest.update(learned.tobytes())
        return digest.hexdigest()[:12]

    def with_steps(self, *done: str, outdates: Collection[str] = (), **changes: Any) -> Self:
        """A copy with what the steps `done` found, dated now, less the steps that they outdate."""
        if set(done) - KEEPING_THE_TWIN:
            outdates = {*outdates, "twin"}
        steps = self._provenance_without(outdates).steps | dict.fromkeys(done, now_text())
        return dataclasses.replace(
            self, provenance=self.provenance.replace(steps=steps), path=None, **changes
        )

    def check_fits(self, geometry: Geometry) -> None:
        """Raise InputError if a bench of this geometry cannot use this calibration or its models.

        The wavelength and the planes must be the same. Each gap must be within 2 % of the one
        that was stated or the one that was measured. The window, input and detector sizes are
        choices, and may differ.
        """
        if differing := misfits(self.geometry, self.alignment, geometry):
            ours = ", ".join(f"{key} = {values[0]}" for key, values in differing.items())
            theirs = ", ".join(f"{key} = {values[1]}" for key, values in differing.items())
            raise InputError(
                f"The bench has {theirs}, but this was made for {ours}. If the bench file is "
                "wrong, correct it. Otherwise calibrate and train again for this bench."
            )

    def for_geometry(self, geometry: Geometry) -> Self:
        """This calibration carried over to an edited bench file, less the steps that are outdated.

        Other gaps outdate `align` and `fit`, unless they are the gaps that `align` measured.
        So do other regions or neurons. Another fill factor, or a larger window or input, outdates
        `fit`. Another wavelength, panel or number of layers outdates every step, and only curves
        that came from a table are kept.
        """
        if geometry == self.geometry:
            return self
        differing = misfits(self.geometry, self.alignment, geometry).keys()
        if differing & OUTDATING_EVERYTHING:
            return self._started_again(geometry)
        if differing & OUTDATING_ALIGNMENT:
            return dataclasses.replace(
                self,
                geometry=geometry,
                alignment=Alignment.nominal(geometry),
                provenance=self._provenance_without({"align", "fit"}),
                _copied=None,
            )
        start = self.geometry
        if "align" in self.provenance.steps:
            # What was measured stands, where the file has only been brought into line with it.
            gaps = zip(geometry.gaps_m, start.gaps_m, self.alignment.gaps_m, strict=True)
            start = start.replace(
                gaps_m=[new if is_same_gap(new, found) else old for new, old, found in gaps],
                beam_diameter_m=geometry.beam_diameter_m,
            )
        return dataclasses.replace(self, geometry=geometry, _copied=(start, self.alignment))

    def check_camera(self, spec: CameraSpec) -> None:
        """Raise InputError if this was made for another sensor than that camera's."""
        if self.sensor is not None and not self.sensor.matches(theirs := Sensor.of(spec)):
            raise InputError(
                f"The bench's camera has {theirs}, but this was made for one with {self.sensor}. "
                "Use that camera, with its whole sensor and no binning, or align and train again."
            )

    def for_camera(self, spec: CameraSpec) -> Self:
        """This calibration carried over to a camera. Another sensor outdates `align` and `fit`."""
        sensor = Sensor.of(spec)
        if self.sensor is None:
            return dataclasses.replace(self, sensor=sensor)
        if self.sensor.matches(sensor):
            return self
        return dataclasses.replace(
            self,
            sensor=sensor,
            temper=None,
            alignment=self.alignment.replace(camera=CameraPose(), mismatch=None),
            provenance=self._provenance_without({"align", "fit"}),
        )

    def is_of(self, config: BenchConfig, nature: DeviceKind) -> bool:
        """Whether it was measured on that bench, which is known by its name and its nature."""
        names, simulation = [config.name], config.simulation
        if nature == "simulated":  # The demo's bench has no file, and so no other name.
            names.append(
                simulated_name(simulation.get("preset", "ideal"), simulation.get("seed", 0))
            )
        return self.provenance.bench in names and self.provenance.nature == nature

    def check_bench(self, bench: Bench) -> None:
        """Raise InputError if it was measured on another bench. A table's curves are of none."""
        made = self.provenance
        if made.bench is None or self.is_of(bench.config, bench.nature):
            return
        remedy = f"Use the bench file of '{made.bench}'"
        if found := re.fullmatch(simulated_name(r"(\w+)", r"(\d+)"), made.bench):
            remedy = f'Use a simulated bench with preset = "{found[1]}" and seed = {found[2]}'
        renamed = " If you have only renamed the bench, give it its old name again."
        raise InputError(
            f"Calibration {self.identity} is from the {made.nature} bench '{made.bench}', and this "
            f"is the {bench.nature} bench '{bench.config.name}'. Masks work only on the bench that "
            f"they were made for. {remedy}, or make a model for this one with `labctl prepare`."
            + (renamed if made.nature == bench.nature != "simulated" else "")
        )

    def warnings(self) -> list[str]:
        """Reasons not to trust this calibration today."""
        made = self.provenance
        if made.bench is None:
            return ["The curves came from a table, not from a calibration of this bench."]
        if made.nature == "simulated":  # It starts from its seed each time, and so does not age.
            return []
        now = datetime.now(UTC)
        ages = {step: (now - datetime.fromisoformat(at)).days for step, at in made.steps.items()}
        stale = [f"{step} {days} days ago" for step, days in ages.items() if days > _FRESH_DAYS]
        return [f"Calibration {self.identity} is stale: {', '.join(stale)}."] if stale else []

    def summary(self) -> dict[str, Any]:
        """What a run's record keeps of it: its identity, file, geometry and provenance."""
        known = {
            "identity": self.identity,
            "name": self.name,
            "path": self.path,
            "geometry": self.geometry.model_dump(mode="json"),
        }
        return known | dict(self.provenance)

    def write_to(self, group: h5py.Group) -> None:
        """Store the calibration in an open HDF5 group."""
        for name in ("geometry", "alignment", "encoding", "provenance"):
            group.attrs[name] = getattr(self, name).model_dump_json()
        for name in ("sensor", "temper"):
            if (known := getattr(self, name)) is not None:
                group.attrs[name] = known.model_dump_json()
        group.attrs["name"] = self.name
        group.attrs["open_sizes"] = " ".join(sorted(self.geometry.open_sizes))
        group.create_group("angles_deg").attrs.update(self.angles_deg)
        for index, response in enumerate(self.responses):
            for curve in dataclasses.fields(Response):
                group[f"slm{index}/{curve.name}"] = getattr(response, curve.name)
        for name, learned in vars(self.twin).items() if self.twin else ():
            group[f"twin/{name}"] = learned

    @classmethod
    def read_from(cls, group: h5py.Group) -> Self:
        """The calibration that `write_to` stored in `group`."""
        curves = [curve.name for curve in dataclasses.fields(Response)]
        sensor, temper = group.attrs.get("sensor"), group.attrs.get("temper")
        geometry = Geometry.model_validate_json(group.attrs["geometry"])
        geometry.model_fields_set.difference_update(group.attrs.get("open_sizes", "").split())
        learned = {name: values[()] for name, values in group.get("twin", {}).items()}
        return cls(
            twin=Twin(**learned) if learned else None,
            name=group.attrs.get("name", ""),
            sensor=None if sensor is None else Sensor.model_validate_json(sensor),
            temper=None if temper is None else Temper.model_validate_json(temper),
            geometry=geometry,
            responses=tuple(
                Response(*(group[f"slm{index}/{curve}"][()] for curve in curves))
                for index in range(len(geometry.beam_path))
            ),
            alignment=Alignment.model_validate_json(group.attrs["alignment"]),
            encoding=InputEncoding.model_validate_json(group.attrs["encoding"]),
            provenance=Provenance.model_validate_json(group.attrs["provenance"]),
            angles_deg={optic: float(deg) for optic, deg in group["angles_deg"].attrs.items()},
        )

    def _started_again(self, geometry: Geometry) -> Self:
        """For other light or other panels: nominal, with any curves that came from a table."""
        from_table = self.provenance.bench is None
        flat = Response(np.ones(GREYS.shape), np.zeros(GREYS.shape))
        fresh = self.from_response(self.responses[1] if from_table else flat, geometry)
        kinds = [[plane.kind for plane in one.beam_path] for one in (self.geometry, geometry)]
        curves = self if from_table and kinds[0] == kinds[1] else fresh
        return dataclasses.replace(
            fresh,
            responses=curves.responses,
            encoding=curves.encoding,
            provenance=self.provenance.replace(steps={}),
            path=self.path if from_table else None,
            sensor=self.sensor,
        )

    def _provenance_without(self, outdated: Collection[str]) -> Provenance:
        steps = self.provenance.steps.items()
        if "fit" in outdated:
            outdated = {*outdated, "twin"}
        return self.provenance.replace(steps={s: at for s, at in steps if s not in outdated})

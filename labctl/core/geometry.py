"""The bench as it was designed. What it turns out to be is an `Alignment`."""

import itertools
import math
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from labctl.core.planes import MOST_LAYERS, EvenPixels, FillFactor, Pitch, Plane, PlaneOptions
from labctl.core.settings import Settings

_Gap = Annotated[float, Field(ge=1e-3, le=10)]
# What regions of one panel have in common.
_OF_THE_PANEL = ("kind", "panel_shape", "pitch_m", "fill_factor")
# What a training may choose for itself, where a bench file does not.
SIZES = frozenset({"input_px", "window_px", "detector_px"})


class Geometry(Settings):
    """A bench's light, planes and distances: the `[geometry]` table of its file.

    A bench is an input and one to six layers, with one entry of `gaps_m` behind each. The default
    is four LC 2012 panels. `planes`, if it is given, says for each how it differs from the values
    here, and `beam_path` has the result. The limits catch lengths typed in the wrong unit.
    """

    wavelength_m: float = Field(default=532e-9, ge=200e-9, le=3e-6)
    pitch_m: Pitch = 36e-6
    # The share of a pixel's area that passes light.
    fill_factor: FillFactor = 0.58
    panel_shape: tuple[EvenPixels, EvenPixels] = (768, 1024)
    # From each plane to the next, and from the last to the camera.
    gaps_m: tuple[_Gap, ...] = Field(
        default=(0.2794,) * 4, min_length=2, max_length=MOST_LAYERS + 1
    )
    # At 1/e² of the peak intensity.
    beam_diameter_m: float = Field(default=4e-3, ge=1e-4, le=0.1)
    # The side of the image, of the masks and of a detector, in neurons. A detector's neurons are
    # those of the last layer. If the first two are left out, a training may choose smaller ones.
    input_px: EvenPixels = 100
    window_px: EvenPixels = 260
    detector_px: int = Field(default=10, ge=1, le=100)
    # Files name them only if there are any, so that a user can add [[geometry.planes]] tables.
    planes: tuple[PlaneOptions, ...] = Field(default=(), exclude_if=lambda planes: not planes)

    @property
    def beam_path(self) -> tuple[Plane, ...]:
        """The input and then the layers, in the order in which the light meets them."""
        return _resolved(self)

    @property
    def layers(self) -> tuple[Plane, ...]:
        """The planes behind the input, which show the masks."""
        return self.beam_path[1:]

    @property
    def largest_window_px(self) -> int:
        """The side of the largest mask, in neurons."""
        return max(plane.window_px for plane in self.layers)

    @property
    def cell_m(self) -> tuple[float, float]:
        """The (height, width) of a cell of the camera's plane: a neuron of the last layer."""
        return self.beam_path[-1].pitch_m

    @property
    def slm_count(self) -> int:
        """The number of panels, which is less than that of the planes if one is passed again."""
        return 1 + max(plane.slm for plane in self.beam_path)

    @property
    def open_sizes(self) -> set[str]:
        """Which of `input_px`, `window_px` and `detector_px` were not given."""
        return set(SIZES - self.model_fields_set)

    @property
    def states_sizes(self) -> bool:
        """Whether the image or any mask was given a size, which a training then keeps."""
        given = {"input_px", "window_px"} & self.model_fields_set
        return bool(given) or any(plane.window_px for plane in self.planes)

    def replace(self, **changes: Any) -> Self:
        """A validated copy with some fields changed. A size that was not given stays open."""
        given = {key: value for key, value in self if key not in self.open_sizes}
        return self.parse(given | changes, type(self).__name__)

    def planes_on(self, slm: int) -> tuple[Plane, ...]:
        """The planes that lie on one panel."""
        return tuple(plane for plane in self.beam_path if plane.slm == slm)

    def for_panel(self, slm: int) -> Self:
        """The same bench, with this panel's shape as `panel_shape`, where its driver looks."""
        if (shape := self.planes_on(slm)[0].panel_shape) == self.panel_shape:
            return self
        pairs = zip(self.planes, self.beam_path, strict=True)
        planes = [given.replace(panel_shape=plane.panel_shape) for given, plane in pairs]
        return self.replace(panel_shape=shape, planes=planes)

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        if not self.planes:
            if not self.input_px <= self.window_px <= min(self.panel_shape):
                raise ValueError("window_px must be at least input_px, and must fit on the panel")
            return self
        if len(self.planes) != len(self.gaps_m):
            raise ValueError(
                f"there are {len(self.planes)} planes and {len(self.gaps_m)} gaps_m. "
                "Each plane needs one gap: to the next plane, or to the camera"
            )
        if self.planes[0].window_px is not None:
            raise ValueError("the first plane is the input, whose size is input_px")
        for plane in self.beam_path:
            _check_plane(plane)
        if unused := [slm for slm in range(self.slm_count) if not self.planes_on(slm)]:
            raise ValueError(f"no plane is on slm = {unused[0]}. Number the panels without gaps")
        for one, other in itertools.combinations(self.beam_path, 2):
            if one.slm == other.slm:
                _check_sharing(one, other)
        return self


@lru_cache(maxsize=64)
def _resolved(geometry: Geometry) -> tuple[Plane, ...]:
    options = geometry.planes or (PlaneOptions(),) * len(geometry.gaps_m)
    slms: list[int] = []
    for given in options:
        slms.append(max(slms, default=-1) + 1 if given.slm is None else given.slm)
    planes = []
    for index, (given, slm) in enumerate(zip(options, slms, strict=True)):
        # A later pass need not describe its panel again.
        panel = options[slms.index(slm)].model_dump(include=set(_OF_THE_PANEL), exclude_none=True)
        panel |= given.model_dump(include=set(_OF_THE_PANEL), exclude_defaults=True)
        shape = panel.get("panel_shape", geometry.panel_shape)
        passed = f" pass {slms[: index + 1].count(slm)}" if slms.count(slm) > 1 else ""
        plane = Plane(
            index=index,
            name=f"SLM{slm}{passed}",
            kind=panel["kind"],
            slm=slm,
            panel_shape=shape,
            pixel_m=panel.get("pitch_m", geometry.pitch_m),
            fill_factor=panel.get("fill_factor", geometry.fill_factor),
            region=given.region or (0, 0, shape[0], shape[1]),
            neuron_px=given.neuron_px,
            window_px=given.window_px or (geometry.window_px if index else geometry.input_px),
            incidence_rad=math.radians(given.incidence_deg),
            gap_m=geometry.gaps_m[index],
        )
        planes.append(plane)
    return tuple(planes)


def _check_plane(plane: Plane) -> None:
    top, left, height, width = plane.region
    if plane.kind == "dmd" and plane.index:
        raise ValueError(f"{plane.name} is a DMD, which can only be the input")
    if plane.kind == "phase" and not plane.index:
        raise ValueError("the input must switch the light on and off: use dmd or twisted-nematic")
    if top + height > plane.panel_shape[0] or left + width > plane.panel_shape[1]:
        raise ValueError(
            f"the region of {plane.name}, {list(plane.region)}, reaches beyond its panel of "
            f"{list(plane.panel_shape)}. Give [top, left, height, width] in pixels"
        )
    if plane.window_px > min(plane.shape):
        key = "window_px" if plane.index else "input_px"
        raise ValueError(
            f"{plane.name} has room for {min(plane.shape)} neurons of {plane.neuron_px} px, and "
            f"its {key} is {plane.window_px}. Make {key} or neuron_px smaller"
        )


def _check_sharing(one: Plane, other: Plane) -> None:
    if any(
        getattr(one, k) != getattr(other, k)
        for k in ("kind", "panel_shape", "pixel_m", "fill_factor")
    ):
        raise ValueError(
            f"{one.name} and {other.name} are one panel, so they must agree in "
            f"{', '.join(_OF_THE_PANEL)}"
        )
    if all(
        a.start < b.stop and b.start < a.stop for a, b in zip(one.pixels, other.pixels, strict=True)
    ):
        raise ValueError(f"{one.name} and {other.name} overlap. Give each a region of its own")

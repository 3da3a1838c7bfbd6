"""Changes to the bench that take hands, and the role that carries them out."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Literal, get_args

from labctl.core.geometry import Geometry
from labctl.core.planes import Plane
from labctl.devices.base import Device

Optic = Literal[
    "polariser0", "analyser0", "plate1", "analyser1", "plate2", "analyser2", "plate3", "analyser3",
    "plate4", "analyser4", "plate5", "analyser5", "plate6", "analyser6",
]  # fmt: skip
# In the order in which the light meets them, numbered by their plane. A plate is a half-wave plate.
ALL_OPTICS: tuple[Optic, ...] = get_args(Optic)


def optics_of(geometry: Geometry) -> tuple[Optic, ...]:
    """The polarisers and plates that this bench has."""
    planes = (plane.index for plane in geometry.beam_path if plane.has_polarisers)
    return tuple(optic for index in planes for optic in ALL_OPTICS[2 * index : 2 * index + 2])


class Request(ABC):
    """A change to the bench that takes hands. A bench passes it to its `ask` function."""

    @property
    @abstractmethod
    def instruction(self) -> str:
        """What a person is to do."""


class Setup(Request):
    """An arrangement of the whole bench. It replaces the one before it."""


@dataclass(frozen=True)
class RestoreBeamPath(Setup):
    """The request to put the SLMs and the camera in place, with nothing else in the beam."""

    @property
    def instruction(self) -> str:
        return (
            "Restore the network: take the meter and the slits out of the beam, "
            "and put every SLM and the camera in its usual place."
        )


@dataclass(frozen=True)
class MeterBehind(Setup):
    slm: int
    # For the wording. Without it, the plane is taken to be a whole panel between polarisers.
    plane: Plane | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def instruction(self) -> str:
        name = self.plane.name if self.plane else f"SLM{self.slm}"
        part = name if self.plane and not self.plane.has_polarisers else f"the analyser of {name}"
        return (
            f"Put the power meter in the beam just behind {part}. "
            "Leave everything before it in its usual place."
        )


@dataclass(frozen=True)
class DoubleSlit(Setup):
    slm: int
    slit_width_m: float = 0.1e-3
    separation_m: float = 2e-3
    distance_m: float = 0.5588
    # For the wording, as in `MeterBehind`.
    plane: Plane | None = field(default=None, compare=False, repr=False, kw_only=True)

    @property
    def distance_in_words(self) -> str:
        """From the panel to the camera, for the instruction and its drawing."""
        return f"{self.distance_m * 100:.0f} cm"

    @property
    def instruction(self) -> str:
        name, part = f"SLM{self.slm}", "the panel"
        between = "only its analyser in between. Turn no polariser or plate"
        if self.plane:
            name, part = self.plane.name, part if self.plane.is_whole_panel else "its region"
            between = between if self.plane.has_polarisers else "nothing in between"
        return (
            f"Put two upright slits, about {self.slit_width_m * 1e3:g} mm wide and "
            f"{self.separation_m * 1e3:g} mm apart, just before {name}, one on each half "
            f"of {part}. Put the camera about {self.distance_in_words} behind it, with "
            f"{between}."
        )


@dataclass(frozen=True)
class FarCamera(Setup):
    distance_m: float = 1.1176

    @property
    def distance_in_words(self) -> str:
        """From the panel to the camera, for the instruction and its drawing."""
        return f"{self.distance_m * 100:.2f} cm"

    @property
    def instruction(self) -> str:
        return (
            f"Put the camera {self.distance_in_words} behind SLM0, centred on the beam, "
            "with only the analyser of SLM0 in between."
        )


@dataclass(frozen=True)
class BlockBeam(Request):
    blocked: bool

    @property
    def instruction(self) -> str:
        return "Block the beam at the laser." if self.blocked else "Unblock the beam."


@dataclass(frozen=True)
class FitFilter(Request):
    optical_density: float

    @property
    def instruction(self) -> str:
        if self.optical_density == 0:
            return "Take the neutral-density filter out of the beam."
        return (
            f"Put a neutral-density filter of optical density {self.optical_density:g} "
            "just after the laser, in place of any that is there."
        )


@dataclass(frozen=True)
class TurnOptic(Request):
    optic: Optic
    angle_rad: float

    @property
    def instruction(self) -> str:
        kind, slm = self.optic[:-1], self.optic[-1]
        part = {
            "polariser": "polariser before",
            "plate": "half-wave plate before",
            "analyser": "analyser behind",
        }[kind]
        return f"Turn the {part} SLM{slm} to {math.degrees(self.angle_rad) % 360:.1f}°."


@dataclass(frozen=True)
class MovePart(Request):
    """A turn of one part's screws, as someone sees it who looks along the beam from the laser.

    `plane` is None for the camera. A panel that is passed again moves with its first pass, and the
    mirror's aim moves a later pass and those behind it. A part turns about its own middle.
    """

    plane: int | None
    up_m: float = 0.0
    right_m: float = 0.0
    clockwise_rad: float = 0.0
    # Away from the laser, together with all that is behind it.
    along_m: float = 0.0

    @property
    def instruction(self) -> str:
        part = "the camera" if self.plane is None else f"plane {self.plane}"
        return (
            f"Move {part} {self.up_m * 1e3:.2f} mm up, {self.right_m * 1e3:.2f} mm to the right "
            f"and {self.along_m * 1e3:.1f} mm along the beam, and turn it "
            f"{math.degrees(self.clockwise_rad):.1f}° clockwise."
        )


class Operator(Device):
    """Stands in for the person on a bench that can rearrange itself, such as a simulated one."""

    def carry_out(self, request: Request) -> None:
        """Return once the change has been made."""
        self._require_owner()
        self._carry_out(request)

    @abstractmethod
    def _carry_out(self, request: Request) -> None: ...

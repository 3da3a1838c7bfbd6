"""What sets one member apart from the others."""

import math
from typing import Annotated, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from labctl.core.settings import Settings
from labctl.models.ensembles.filters import FOURIER_FILTERS, FourierFilter, ObjectFilter

# A phase's range is in units of π. The last two are SLM0's input modes, for members on the bench.
Encoding = Literal["amplitude", "phase-0.5", "phase-1", "phase-1.5", "phase-2", "binary", "grey"]
PHASES: tuple[Encoding, ...] = ("phase-0.5", "phase-1", "phase-1.5", "phase-2")
# The square aperture behind a 4-f system, in units of the object's size.
Aperture = Annotated[float, Field(ge=1, le=2, multiple_of=0.5)]


class Design(Settings):
    """What sets one member apart: how it encodes an image, its filter, and its seed.

    `aperture` is the side of the opening behind a 4-f system, in units of the object's size.
    """

    encoding: Encoding
    filter: ObjectFilter | FourierFilter
    aperture: Aperture = 1.0
    # Draws the filter, the first phases and the batches.
    seed: int = Field(ge=0)

    @property
    def fourier(self) -> bool:
        """Whether the filter lies in the Fourier plane, and not on the object."""
        return self.filter in FOURIER_FILTERS

    @property
    def name(self) -> str:
        """The filter and the encoding, in words."""
        encoding = self.encoding.replace("-", " ")
        unit = "π" if self.encoding in PHASES else ""
        return f"{self.filter}, {encoding}{unit}"


def field_table(encoding: Encoding) -> NDArray[np.complex64]:
    """The object's field for each brightness."""
    brightness = np.arange(256) / 255
    if encoding == "amplitude":
        return brightness.astype(np.complex64)
    range_rad = math.pi * float(encoding.removeprefix("phase-"))
    return np.exp(1j * range_rad * brightness).astype(np.complex64)

"""What each grey level does to the light."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import scipy  # It loads its slow parts at their first use, which `labctl doctor` never makes.
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from labctl.core.errors import InputError
from labctl.core.settings import Settings

GREYS = np.arange(256)
# A wanted phase is rounded to one of so many round a turn. It is a power of two.
PHASE_BINS = 1024


def interpolated(greys: ArrayLike, values: ArrayLike) -> NDArray[np.float64]:
    """At all 256 levels, without overshoot, and holding the end values beyond those given."""
    order = np.argsort(greys)
    known, ordered = np.asarray(greys)[order], np.asarray(values)[order]
    curve = scipy.interpolate.PchipInterpolator(known, ordered)
    return curve(np.clip(GREYS, known[0], known[-1]))


def light_in_phase(transmissions: NDArray[np.complex128]) -> NDArray[np.float64]:
    """(wanted phase, level): each level's amplitude in phase with each of many, round a turn."""
    return np.outer(np.exp(-2j * np.pi * np.arange(PHASE_BINS) / PHASE_BINS), transmissions).real


def _unknown() -> NDArray[np.float64]:
    return np.full(len(GREYS), np.nan)


@dataclass(frozen=True, eq=False)
class Response:
    """One panel's curves, at all 256 grey levels."""

    amplitude: NDArray[np.float64]
    phase_rad: NDArray[np.float64]
    # Half-widths of 95 % intervals; NaN where they are not known.
    amplitude_error: NDArray[np.float64] = field(default_factory=_unknown)
    phase_error_rad: NDArray[np.float64] = field(default_factory=_unknown)

    def __post_init__(self) -> None:
        for curve in (self.amplitude, self.phase_rad):
            if np.shape(curve) != GREYS.shape or not np.isfinite(curve).all():
                raise InputError("A curve needs a finite value for each of the 256 grey levels.")
        if self.amplitude.min() < 0 or self.amplitude.max() == 0:
            raise InputError("Amplitudes cannot be negative, nor all zero.")

    def __repr__(self) -> str:
        return (
            f"<Response: amplitude from {self.amplitude.min():.2g} to {self.amplitude.max():.2g}; "
            f"phase range {np.ptp(self.phase_rad):.2f} rad>"
        )

    @property
    def transmission(self) -> NDArray[np.complex128]:
        """Scaled so that the brightest level passes everything."""
        return self.amplitude / self.amplitude.max() * np.exp(1j * self.phase_rad)

    @property
    def brightest(self) -> int:
        """The grey level that passes the most light."""
        return int(self.amplitude.argmax())

    @property
    def darkest(self) -> int:
        """The grey level that passes the least light."""
        return int(self.amplitude.argmin())

    def levels_for(self, phase_rad: ArrayLike) -> NDArray[np.uint8]:
        """The grey levels that send the most light in phase with `phase_rad`.

        This holds for any curve: falling, not monotonic, or short of 2π.
        """
        bins = np.rint(np.asarray(phase_rad) * (PHASE_BINS / (2 * np.pi))).astype(np.int64)
        return self._best_levels[bins % PHASE_BINS]

    @cached_property
    def _best_levels(self) -> NDArray[np.uint8]:
        return light_in_phase(self.transmission).argmax(axis=1).astype(np.uint8)


class InputEncoding(Settings):
    """How SLM0 shows a binary image. The defaults are the paper's."""

    dark_grey: int = Field(default=0, ge=0, le=255)
    bright_grey: int = Field(default=255, ge=0, le=255)
    # A dark pixel's amplitude, if a bright one's is 1.
    dark_amplitude: float = Field(default=0.0316, ge=0, le=1)
    # A bright pixel's phase, if a dark one's is 0, and the range that fits if it was measured.
    phase_rad: float = np.pi
    phase_range_rad: tuple[float, float] | None = None

    @property
    def dark(self) -> complex:
        """A dark pixel's complex amplitude transmission."""
        return complex(self.dark_amplitude)

    @property
    def bright(self) -> complex:
        """A bright pixel's complex amplitude transmission."""
        return complex(np.exp(1j * self.phase_rad))

    def levels(self, image: NDArray[np.bool_]) -> NDArray[np.uint8]:
        """SLM0's grey levels for a binary image, in the same shape."""
        return np.where(image, self.bright_grey, self.dark_grey).astype(np.uint8)

"""How a bench behaves in time."""

import math

from pydantic import Field

from labctl.core.settings import Settings


class Temper(Settings):
    """How long a bench's panels take to settle, and how its picture flickers and shakes.

    Flicker is the rms change in a speckle pattern that no shift explains, as a share of the
    pattern's contrast.
    """

    # For each plane, the wait after a frame.
    settle_s: tuple[float, ...]
    # For each plane, the wait that the bench file gave when these were measured.
    stated_s: tuple[float, ...] = ()
    # In one short exposure, and in a frame as it is taken with this temper.
    flicker: float = Field(default=0.0, ge=0)
    flicker_left: float = Field(default=0.0, ge=0)
    # Exposures are whole multiples of this, behind this filter. None if that gains nothing.
    period_s: float | None = Field(default=None, gt=0)
    optical_density: float = Field(default=0.0, ge=0)
    # The rms movement of the picture along each axis, from one frame to the next.
    shake_m: float = Field(default=0.0, ge=0)
    # The plain beam's brightest pixel with no filter, in counts per second.
    peak_rate: float = Field(default=0.0, ge=0)

    def wait_s(self, plane: int, stated_s: float) -> float:
        """The measured wait, or the bench file's if its user has raised that since."""
        is_raised = bool(self.stated_s) and stated_s > self.stated_s[plane]
        return max(self.settle_s[plane], stated_s if is_raised else 0)

    def whole_periods_s(self, exposure_s: float) -> float:
        """That exposure, cut to whole periods if it is as long as one."""
        if self.period_s is None or (periods := self.periods_in(exposure_s)) < 1:
            return exposure_s
        return periods * self.period_s

    def periods_in(self, exposure_s: float) -> int:
        """A camera rounds its exposures, so nearly a period counts as one."""
        return math.floor(exposure_s / self.period_s + 0.1) if self.period_s else 0

    def in_words(self) -> str:
        """For the user."""
        waits = ", ".join(f"{wait_s:.2f}" for wait_s in self.settle_s)
        cure = ""
        if self.period_s is not None:
            cure = (
                f", or by {self.flicker_left:.0%} over whole periods of "
                f"{self.period_s * 1e3:.1f} ms"
            )
        return (
            f"The planes settle in {waits} s. The picture shakes by {self.shake_m * 1e6:.0f} µm "
            f"rms, and flickers by {self.flicker:.0%}{cure}."
        )

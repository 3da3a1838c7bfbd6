"""How finely a calibration measures."""

from pydantic import Field

from labctl.core.settings import Settings


class GreyLevelSampling(Settings):
    """How finely a calibration step goes through the grey levels. The rest are interpolated."""

    levels: int = Field(
        default=33, ge=8, le=256, description="The number of grey levels to measure in each sweep."
    )
    readings: int = Field(
        default=4, ge=2, le=1000, description="The number of meter readings at each level."
    )

    @property
    def greys(self) -> list[int]:
        """The grey levels to measure, evenly spread from 0 to 255."""
        return [round(index * (255 / (self.levels - 1))) for index in range(self.levels)]

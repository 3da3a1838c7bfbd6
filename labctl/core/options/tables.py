"""The answers to what a lab's table of curves leaves open."""

from typing import Annotated

from pydantic import Field

from labctl.core.options.fields import PHASE_UNITS, Choices, Flag, Unset
from labctl.core.settings import Settings


class TableOptions(Settings):
    """How to read one or two tables of curves, where their headings do not say."""

    columns: tuple[str, ...] = Field(
        default=(), description="Once for each file: its columns, as in grey,-,phase_rad."
    )
    sheets: Annotated[tuple[str, ...], Flag("--sheet")] = Field(
        default=(),
        description="Once for each file: a workbook's sheet, or a .mat file's variables with "
        "commas between.",
    )
    phase_unit: Annotated[str | None, PHASE_UNITS, Unset("as headed")] = Field(
        default=None, description="rad, deg, pi or waves, for a phase whose heading has no unit."
    )
    wrapped: Annotated[
        bool | None,
        Flag("--wrapped/--unwrapped"),
        Choices({True: "wrapped", False: "unwrapped"}),
        Unset("find out"),
    ] = Field(default=None, title="Wraps", description="Whether steps of over π are wraps.")
    flat_amplitude: bool = Field(
        default=False, description="Take the amplitude to be the same at every grey level."
    )
    first_level: int = Field(
        default=0, ge=0, description="The number that stands for grey level 0, such as MATLAB's 1."
    )
    last_level: int | None = Field(
        default=None,
        ge=1,
        description="The number that stands for grey level 255, such as 1023 in a ten-bit table.",
    )

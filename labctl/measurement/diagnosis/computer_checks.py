"""What the doctor can tell from the computer's own settings."""

from collections.abc import Iterator
from pathlib import Path

from labctl.bench import BenchConfig
from labctl.core import desktop, shares
from labctl.measurement.diagnosis.findings import FAULT, OK, Finding


def check_computer(config: BenchConfig, records: Path | None) -> Iterator[Finding]:
    """Only what is out of the ordinary is reported."""
    managed = {identity.casefold() for identity in desktop.colour_managed_screens()}
    for role, name, table in config.devices():
        if role == "slm" and str(table.options.get("screen")).casefold() in managed:
            yield Finding(
                name,
                "colour",
                FAULT,
                "Windows' automatic colour management or HDR changes the grey levels of its screen",
                "In Settings > System > Display, choose that screen. Turn off HDR and, under "
                'Colour profile, "Automatically manage colour for apps". Then calibrate again.',
            )
    if records is not None and shares.is_on_a_share(records):
        yield Finding(
            "bench",
            "records",
            OK,
            f"{records} is on a network share, so a running record grows on this computer and "
            "reaches the share in whole copies, which lag behind it",
        )

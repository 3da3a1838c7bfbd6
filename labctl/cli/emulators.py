"""`labctl emulate`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from labctl.bench import load_bench_config, save_bench_config
from labctl.cli.terminal import running
from labctl.core import destinations, files
from labctl.core.fingerprints import fingerprint
from labctl.runs import RunContext


class _SlmDriver(StrEnum):
    SCREEN = "screen"
    HOLOEYE_SDK = "holoeye-sdk"


def emulate(
    out: Annotated[Path, Option(metavar="FILE", help="The bench file to write.")] = Path(
        "emulated.toml"
    ),
    preset: Annotated[str, Option(help="ideal, typical, harsh, rough or restless.")] = "ideal",
    seed: Annotated[int, Option(help="Draws the bench's faults.")] = 0,
    slm: Annotated[
        _SlmDriver, Option(help="Screens need Linux and Xvfb; the SDK's stand-in runs anywhere.")
    ] = _SlmDriver.SCREEN,
    like: Annotated[
        Path | None, Option(metavar="FILE", help="A bench file to take the geometry from.")
    ] = None,
) -> None:
    """Run emulators of all the instruments, with a bench file for them, until Ctrl-C."""
    from sim_backends.emulators.bench import EmulatedBench
    from sim_backends.presets import Simulation

    destinations.check_output_file(out)
    simulation = Simulation.parse({"preset": preset, "seed": seed}, "The emulated bench")
    geometry = load_bench_config(like).geometry if like else None
    with (
        running(None) as lab,
        EmulatedBench(simulation, geometry, slm.value) as emulated,
    ):
        with files.keeping_earlier([], lab.display.say):
            save_bench_config(emulated.config, out, overwrite=True)
        written = fingerprint(out)
        try:
            lab.display.say(f"Emulating. Use --bench {out} in another terminal. Ctrl-C stops.")
            RunContext(cancel=lab.runner.cancel).hold()
        finally:
            # Its addresses end with the emulators, but a file that someone has edited is theirs.
            if fingerprint(out) == written:
                files.discard(out)

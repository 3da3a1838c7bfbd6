"""`labctl devices` and `labctl init`: finding the devices, and writing a bench file for them."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from labctl.bench import BenchConfig, discover, draft_config, save_bench_config
from labctl.bench.discovery import Found
from labctl.bench.templates import TEMPLATES, template_config
from labctl.core.errors import InputError
from labctl.core.options.fields import Flag
from labctl.workflows import fields
from labctl.workflows.bench_use import config_of, using_bench
from labctl.workflows.fields import Writes
from labctl.workflows.job import Command, Job
from labctl.workflows.lab import Lab
from labctl.workflows.records.kinds import RunKind
from labctl.workflows.result import Result

_Like = Annotated[
    fields.Layout, Field(description="A bench file to take SDK folders and geometry from.")
]


class DevicesListed(Result):
    """The devices `found`, and the `problems` of drivers that could not look."""

    found: list[Found]
    problems: list[str]

    def in_words(self) -> Iterator[str]:
        uses: dict[str, list[str]] = {}
        for item in self.found:
            use = (
                f'{item.role}, driver "{item.driver}"'
                if item.table
                else f"not usable as {item.role}"
            )
            uses.setdefault(item.description, []).append(use)
        yield from (f"{description}: {'; '.join(offers)}" for description, offers in uses.items())
        yield from self.problems


class ListDevices(Job):
    """List the screens, cameras, meters and serial ports of this computer."""

    title = "Looking for devices"
    commands = (Command("devices"),)
    is_recorded = False

    like: _Like = None

    def run(self, lab: Lab) -> DevicesListed:
        discovery = discover(config_of(self.like) if self.like else None)
        return DevicesListed(
            found=list(discovery.found), problems=list(map(str, discovery.problems))
        )


class BenchFileWritten(Result):
    """The `bench_file`, and the screen of each SLM, as `slm0` and so on."""

    model_config = ConfigDict(extra="allow")
    bench_file: Path

    def in_words(self) -> Iterator[str]:
        yield f"Bench file: {self.bench_file}"
        # In quotes, as --screen takes them.
        yield from (f'{slm.upper()}: "{name}"' for slm, name in (self.model_extra or {}).items())


class SetUpBench(Job):
    """Write a bench file, finding out with the laser and the camera which screen is which SLM."""

    title = "Setting the bench up"
    commands = (Command("init"),)
    runs = (RunKind("identify_slms", "Telling the screens apart"),)
    is_interactive = True

    out: Annotated[Path, Writes(".toml")] = Field(
        default=Path("bench.toml"), description="The bench file to write."
    )
    like: _Like = None
    screens: Annotated[tuple[str, ...], Flag("--screen")] = Field(
        default=(), description="Name each screen, from SLM0 onwards, to set the order by hand."
    )
    template: str | None = Field(
        default=None,
        description="Look for no devices, and write a simulated bench of this layout: "
        f"{', '.join(TEMPLATES)}.",
    )

    def run(self, lab: Lab) -> BenchFileWritten:
        """No bench may be open meanwhile."""
        from labctl.measurement.diagnosis import SlmOrder, identify_slms

        if self.template is not None:
            if self.like or self.screens:
                raise InputError("Write the template first. Then give that file to --like.")
            save_bench_config(template_config(self.template), self.out, overwrite=True)
            return BenchFileWritten(bench_file=self.out)
        like = config_of(self.like) if self.like else None
        discovery = discover(like)
        draft = draft_config(discovery, like)
        for problem in discovery.problems:
            lab.display.warn(str(problem))
        if self.screens:
            found = list(_screens(draft).values())
            if sorted(self.screens) != sorted(found):
                quoted = ", ".join(f'"{screen}"' for screen in found)
                raise InputError(f"Give --screen once for each of: {quoted}.")
            order = SlmOrder(tuple(map(found.index, self.screens)), margin=1)
        else:
            # Trouble with a meter or a mount should not stand in the way.
            with using_bench(lab, draft.replace(meter=None, mounts={})) as bench:
                order = lab.runner.run(identify_slms, bench, None)
        config = order.applied_to(draft, like)
        save_bench_config(config, self.out, overwrite=True)
        return BenchFileWritten(bench_file=self.out, **_screens(config))

    def handwork(self) -> list[str]:
        return [] if self.template else ["to let the light in while the screens are told apart"]


def _screens(config: BenchConfig) -> dict[str, Any]:
    tables = {name: table.options for role, name, table in config.devices() if role == "slm"}
    return {name: table.get("screen", str(table)) for name, table in tables.items()}

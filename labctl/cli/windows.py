"""The commands that open a window: `labctl gui`, and the demo."""

from functools import partial
from pathlib import Path
from typing import Annotated, cast

from typer import Option

from labctl import workflows
from labctl.bench import build_bench, load_bench_config
from labctl.core import destinations
from labctl.core.errors import InputError
from labctl.workflows.running import carry_out


def gui(
    bench: Annotated[
        Path | None, Option(metavar="FILE", help="A bench file to open. By default, the last one.")
    ] = None,
    folder: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where records, calibrations and models go. It is remembered."),
    ] = None,
) -> None:
    """Open the operator's window: calibrate, train, deploy and attack without a terminal."""
    from gui.display import require_display

    if bench is not None:
        load_bench_config(bench)
    if folder is not None:
        destinations.check_output_folder(folder)
    require_display("The other commands do the same work without one.")
    from gui.application import run

    run(bench, folder)


def demo(
    spec: workflows.RunDemo,
    lab: workflows.Lab,
    *,
    headless: Annotated[bool, Option("--headless", help="Run without a window.")] = False,
) -> workflows.Result:
    """The demo's job, watched in a window of its own."""
    if headless:
        return carry_out(spec, lab)
    from gui.display import require_display

    config = spec.bench_config()
    if build_bench(config).nature == "real":
        raise InputError("A real bench asks its operator to rearrange it. Add --headless.")
    require_display("Add --headless to run without a window.")
    from gui.demo_window import Work, watch

    job = partial(carry_out, spec, workflows.Lab(lab.runner))
    return watch(cast(Work, job), lab.runner, config.name)

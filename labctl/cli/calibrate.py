"""`labctl calibrate`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Option, Typer

from labctl import files
from labctl.bench import open_bench
from labctl.cli import options
from labctl.cli.terminal import print_result, running

_STEPS = {
    "all": "Take every step that a model needs, in order.",
    "amplitude": "Measure all four panels' amplitude with the power meter.",
    "phase": "Measure the phase of SLM1–3 from double-slit fringes.",
}


def register(app: Typer) -> None:
    group = Typer(no_args_is_help=True, help="Measure a bench.", rich_markup_mode=None)
    for step, summary in _STEPS.items():
        group.command(step, help=summary)(_command(step))
    app.add_typer(group, name="calibrate")


def _command(step: str) -> Callable[..., None]:
    def command(
        bench: options.BenchFile,
        out: Annotated[Path, Option(metavar="FILE", help="The new calibration file.")],
        start: Annotated[
            Path | None, Option("--from", metavar="FILE", help="The calibration to add to.")
        ] = None,
        levels: Annotated[int, Option(help="Grey levels to measure in each sweep.")] = 33,
        readings: Annotated[int, Option(help="Meter readings at each level.")] = 4,
        seed: options.Seed = 0,
        report: options.Report = None,
        records: options.Records = options.DEFAULT_RECORDS,
        as_json: options.Json = False,
    ) -> None:
        from calibration.steps import ALL, calibrate
        from calibration.sweeps import Calibrating, Sweep, blank_calibration
        from labctl.calibrations import Calibration
        from labctl.reports import write_report

        sweep = Sweep.parse({"levels": levels, "readings": readings}, "The sweep options")
        files.check_output_file(out, overwrite=False)
        if report is not None:
            files.check_output_file(report)
        known = None if start is None else Calibration.load(start)
        with running(records) as (runner, terminal), open_bench(bench, terminal.ask) as opened:
            params = Calibrating(known or blank_calibration(opened), sweep, seed)
            calibration = calibrate(opened, params, runner, ALL if step == "all" else [step])
            calibration.save(out)
        result = {"calibration": out, "identity": calibration.identity, "bench": opened.nature}
        if report is not None:
            write_report(report, runner.written, {"Calibration": calibration.identity})
        print_result(result, as_json)

    return command

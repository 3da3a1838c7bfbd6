"""The table of commands, and the turning of errors into messages and exit codes."""

import io
import logging
import sys
from collections.abc import Callable
from typing import Annotated

import typer

from labctl.cli import emulators, runs, series, windows
from labctl.cli.commands import job_commands
from labctl.core.errors import Cancelled, LabctlError
from labctl.core.version import __version__

_GROUPS = {
    "calibrate": "Measure a bench.",
    "ensemble": "Train a pool of networks, and prune it to an ensemble.",
    "queue": "Line jobs up, and run them one after another.",
    "runs": "Look into, resume, repeat and export records.",
}
# The commands that are not simply a job's.
_OTHERS: dict[str, Callable[..., None]] = {
    "gui": windows.gui,
    "runs list": runs.list_runs,
    "runs show": runs.show,
    "runs name": runs.name,
    "runs resume": runs.resume,
    "runs repeat": runs.repeat,
    "sweep": series.sweep,
    "queue add": series.add,
    "queue list": series.list_jobs,
    "queue move": series.move,
    "queue pause": series.pause,
    "queue cancel": series.cancel,
    "queue retry": series.retry,
    "queue clear": series.clear,
    "emulate": emulators.emulate,
}


def build_app() -> typer.Typer:
    """With a command for every job that is declared by now."""
    app = typer.Typer(
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        callback=_labctl,
    )
    commands = job_commands()
    functions = {words: command.function() for words, command in commands.items()}
    functions["demo"] = commands["demo"].function(windows.demo)
    groups = {"": app}
    for words, function in (functions | _OTHERS).items():
        group, _, name = words.rpartition(" ")
        if group not in groups:
            summary = _GROUPS.get(group)
            groups[group] = typer.Typer(no_args_is_help=True, help=summary, rich_markup_mode=None)
            app.add_typer(groups[group], name=group)
        settings = series.PASSING_ON if function in (series.sweep, series.add) else None
        groups[group].command(name, context_settings=settings)(function)
    return app


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"labctl {__version__}")
        raise typer.Exit


def _labctl(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Run a diffractive optical neural network bench, real or simulated."""


def main() -> None:
    """Run the command that `sys.argv` gives."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Redirected on Windows, it has a code page that lacks π and most users' scripts.
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.basicConfig(format="%(message)s")
    try:
        build_app()(prog_name="labctl")
    except Cancelled:
        print("Cancelled.", file=sys.stderr)
        sys.exit(130)
    except MemoryError:
        print("Error: out of memory. Use fewer or smaller images.", file=sys.stderr)
        sys.exit(1)
    except (LabctlError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)

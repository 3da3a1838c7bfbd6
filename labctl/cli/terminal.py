"""Progress, questions and results in a terminal. Only results go to standard output."""

import json
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Column, Table
from typer import Exit

from labctl.bench import OperatorNeeded
from labctl.core import destinations
from labctl.core.hang_ups import hang_ups_as_ctrl_c
from labctl.devices.operator import Request
from labctl.runs import Notice, Progress, Runner
from labctl.workflows.lab import Lab
from labctl.workflows.result import Result, Table as Rows, as_text, heading_of

# A user's text must not steer the terminal.
_CONTROLS = dict.fromkeys({*range(32), *range(127, 160)} - {ord("\n")}, " ")


class Terminal:
    """A sink for a runner's events, and the `ask` of a bench."""

    def __init__(self) -> None:
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False)
        self._bar: progress.Progress | None = None
        self._task = ""

    def __call__(self, update: object) -> None:
        if isinstance(update, Progress):
            self._advance(update)
        elif isinstance(update, Notice):
            self.say(f"Warning: {update.text}" if update.warning else update.text)

    def say(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)

    def ask(self, request: Request) -> None:
        self.end_bar()
        self.say(f"{request.instruction} Then press Enter.")
        # Ctrl-C has to get through while we wait for a key.
        handler = signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            input()
        except EOFError as error:
            raise OperatorNeeded(request) from error
        finally:
            signal.signal(signal.SIGINT, handler)

    def end_bar(self) -> None:
        if self._bar is not None:
            self._bar.stop()
            self._bar = None

    def _advance(self, update: Progress) -> None:
        if self._bar is None or update.task != self._task:
            self.end_bar()
            self._task = update.task
            self._bar = progress.Progress(
                progress.TextColumn("{task.description:<34}", markup=False),
                progress.BarColumn(20),
                progress.MofNCompleteColumn(),
                progress.TimeRemainingColumn(elapsed_when_finished=True),
                console=self._console,
                redirect_stdout=False,
                refresh_per_second=4,
            )
            self._bar.add_task(update.task, total=update.total)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], completed=update.done, total=update.total)
        if update.done == update.total:
            self.end_bar()


@contextmanager
def running(records: Path | None) -> Iterator[Lab]:
    """A first Ctrl-C stops at the next step, between device calls. A second stops at once.

    So does a closed terminal or Ctrl-Break, since a step may outlast the time that Windows allows.
    """
    if records is not None:
        destinations.check_output_folder(records)
    terminal, cancel = Terminal(), threading.Event()

    def interrupt(*_: object) -> None:
        if cancel.is_set():
            raise KeyboardInterrupt
        cancel.set()

    handlers = {kind: signal.signal(kind, interrupt) for kind in (signal.SIGINT, signal.SIGTERM)}
    try:
        # Ctrl-Z may suspend a training. An open bench takes that signal itself.
        with hang_ups_as_ctrl_c(first=cancel.set, may_suspend=True):
            yield Lab(Runner(records or Path(), [terminal], cancel), ask=terminal.ask)
    finally:
        terminal.end_bar()
        for kind, handler in handlers.items():
            signal.signal(kind, handler)


def finish(result: Result, as_json: bool) -> None:
    """Print a job's result, and end with its exit status."""
    if as_json:
        print_json(result.to_dict())
    else:
        print_words(result.in_words())
    if result.exit_status:
        raise Exit(result.exit_status)


def print_json(values: Mapping[str, Any]) -> None:
    """As one line."""
    print(json.dumps(values, default=str))


def print_words(parts: Iterable[str | Rows]) -> None:
    """Lines and tables."""
    for part in parts:
        if isinstance(part, str):
            print(part.translate(_CONTROLS))
        elif part:
            _print_table(part)


def _print_table(rows: Rows) -> None:
    keys = [key for key in rows[0] if any(row.get(key) not in (None, "") for row in rows)]
    table = Table(*(Column(heading_of(key), overflow="fold") for key in keys), box=None)
    for row in rows:
        table.add_row(*(as_text(row.get(key)).translate(_CONTROLS) for key in keys))
    Console(markup=False, highlight=False, emoji=False, width=160).print(table)

"""Progress, questions and results in a terminal. Only results go to standard output."""

import json
import signal
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from pprint import pformat
from typing import Any

from rich import progress
from rich.console import Console
from rich.table import Column, Table

from labctl.bench import OperatorNeeded
from labctl.core import destinations
from labctl.core.hang_ups import hang_ups_as_ctrl_c
from labctl.devices.operator import Request
from labctl.runs import Notice, Progress, Runner

# The endings of the keys whose values are fractions.
_SHARES = ("accuracy", "interval", "rate")
_ACCURACIES_BY_NAME = ("stages", "accuracies", "baselines", "alone")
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
def running(records: Path | None) -> Iterator[tuple[Runner, Terminal]]:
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
        with hang_ups_as_ctrl_c(first=cancel.set):
            yield Runner(records or Path(), [terminal], cancel), terminal
    finally:
        terminal.end_bar()
        for kind, handler in handlers.items():
            signal.signal(kind, handler)


def print_result(result: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(result, default=str))
        return
    for key, value in result.items():
        if value is None:
            continue
        if value and isinstance(value, list) and isinstance(value[0], dict):
            _print_table(value)
            continue
        if isinstance(value, list):
            value = ", ".join(map(str, value)) or "none"
        elif isinstance(value, dict) and key in _ACCURACIES_BY_NAME:
            value = ", ".join(f"{name} {share:.1%}" for name, share in value.items()) or "none"
        elif isinstance(value, dict):
            value = pformat(value, compact=True, sort_dicts=False, width=100)
        print(f"{_title(key)}: {_text(key, value)}")


def _print_table(rows: Sequence[Mapping[str, Any]]) -> None:
    keys = [key for key in rows[0] if any(row[key] not in (None, "") for row in rows)]
    table = Table(*(Column(_title(key), overflow="fold") for key in keys), box=None)
    for row in rows:
        table.add_row(*(_text(key, row[key]) for key in keys))
    Console(markup=False, highlight=False, emoji=False, width=160).print(table)


def _title(key: str) -> str:
    return key.replace("_", " ").capitalize()


def _text(key: str, value: object) -> str:
    if isinstance(value, tuple):
        return " to ".join(_text(key, end) for end in value)
    if isinstance(value, float):
        return f"{value:.1%}" if key.endswith(_SHARES) else f"{value:.4g}"
    return "" if value is None else str(value).translate(_CONTROLS)

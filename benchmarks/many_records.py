"""The window's longest stall while its list opens, sorts and searches a large folder of records.

python -m benchmarks.many_records [RECORDS] [NEW]

Of the RECORDS (5000), the NEW ones (100) have never been listed, so each of those is opened.
A stall is the time between two beats of a 5 ms timer. The CPU time that the program spent in it is
shown too, since on a busy computer the rest is spent waiting for a core.
"""

import dataclasses
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import numpy as np
from PySide6.QtCore import QEventLoop, QSettings, Qt, QTimer
from PySide6.QtWidgets import QApplication

import labctl
from gui.application import first_bench, stay_responsive
from gui.window import MainWindow
from labctl import workflows
from labctl.workflows.records.catalogue import COLUMNS, catalogue
from labctl.workflows.records.summaries import RunSummary
from tests.support import random_model


def fill(folder: Path, count: int, new: int) -> None:
    """With links to one real record, which the list cannot tell from copies."""
    random_model().save(folder / "model")
    lab = workflows.Lab(labctl.Runner(folder))
    record = workflows.run(workflows.Evaluate(model=folder / "model", limit=20), lab)["record"]
    (folder / "runs").mkdir()
    summary = dataclasses.asdict(RunSummary.of(labctl.Record(record)))
    for index in range(count):
        if index == count - new:
            with mock.patch("labctl.workflows.records.catalogue._summarised", lambda *_: summary):
                catalogue(folder / "runs")
        os.link(record, folder / "runs" / f"20260101-{index:06}-evaluate-0000.h5")


def measure(window: MainWindow, name: str, act: Callable[[], object]) -> None:
    beats = [(time.perf_counter(), time.process_time())]
    heart = QTimer(interval=5, timerType=Qt.TimerType.PreciseTimer)
    heart.timeout.connect(lambda: beats.append((time.perf_counter(), time.process_time())))
    heart.start()
    act()
    while len(beats) < 40 or not window.session.idle:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.WaitForMoreEvents)
    heart.stop()
    wall_ms, cpu_ms = 1e3 * np.diff(beats, axis=0).max(axis=0)
    total_s, rows = beats[-1][1] - beats[0][1], len(window.records.table.listed)
    print(
        f"{name:<28} longest stall {wall_ms:4.0f} ms, or {cpu_ms:3.0f} ms of CPU; "
        f"{total_s:4.1f} s of CPU in all, {rows} rows",
        flush=True,
    )


def main(count: int = 5000, new: int = 100) -> None:
    application = QApplication(["labctl"])
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), count, new)
        settings = QSettings(str(Path(folder, "gui.ini")), QSettings.Format.IniFormat)
        window = MainWindow(settings, first_bench())
        window.session.remember("work", Path(folder))
        collector, page = stay_responsive(), window.records
        window.resize(1366, 768)
        window.show()
        QApplication.processEvents()
        table, result = page.table, COLUMNS.index("result")
        steps = {
            f"Opening, with {new} new": lambda: window.go_to(page),
            "Opening again": page.reload,
            "Sorting by result": lambda: table.sortByColumn(result, Qt.SortOrder.DescendingOrder),
            "Searching": lambda: page.search.setText("classification labels:7"),
            "Scrolling to the end": table.scrollToBottom,
            "Choosing one": lambda: table.selectRow(count - 1),
            "Choosing all": table.selectAll,
        }
        try:
            for name, act in steps.items():
                measure(window, name, act)
        finally:
            window.leave()
            application.exec()
            collector.timer.stop()


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

"""A calibration step under the health monitor.

The checks slip in between the step's own readings through the devices' observers, so a step needs
no code for them. After a fault, the step's measuring is done again from its beginning.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from labctl.bench import Bench
from labctl.devices import Device, Slm
from labctl.devices.operator import BlockBeam, Request
from labctl.measurement.monitor.monitor import HealthMonitor
from labctl.measurement.monitor.references import References
from labctl.runs import Event, Notice, RunContext, emits

T = TypeVar("T")


@emits(HealthMonitor)
def monitored(
    bench: Bench,
    references: References[Any] | None,
    run: RunContext,
    measure: Callable[[RunContext], T],
) -> T:
    """`measure(run)`, on a bench that has been arranged for it.

    `measure` may be called again, and must itself show every frame that it needs. With no
    `references`, it has to raise BenchFault by its own checks.
    """
    monitor = HealthMonitor(bench, references, run, resumable=False)
    shown: dict[int, NDArray[np.uint8]] = {}

    def work() -> T:
        monitor.start()
        shown.clear()
        with _checking_between_readings(bench, monitor, shown), monitor.suspecting_the_bench():
            return measure(_HoldingContext(run, monitor))

    result = monitor.protect(work)
    if shown:  # The last check left a reference on the panels.
        bench.send(shown)
    return result


class _HoldingContext(RunContext):
    """Events are displayed at once, and recorded if the monitor accepts them. Notices wait too."""

    def __init__(self, run: RunContext, monitor: HealthMonitor) -> None:
        super().__init__([run.display])
        self._run, self._monitor = run, monitor

    def emit(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._monitor.hold(partial(self._run.emit, event))
        else:
            super().emit(event)

    def record(self, event: Event) -> None:
        self._monitor.hold(partial(self._run.record, event))

    def check_cancelled(self) -> None:
        self._run.check_cancelled()


@contextmanager
def _checking_between_readings(
    bench: Bench, monitor: HealthMonitor, shown: dict[int, NDArray[np.uint8]]
) -> Iterator[None]:
    """`shown` follows the step's own frames, which are put back after each check."""
    instruments = [bench.devices[name] for name in ("camera", "meter") if name in bench.devices]
    observers = {device: device.observer for device in (*bench.slms, *instruments)}
    request_observer = bench.observer
    is_checking = is_blocked_by_hand = False

    def observe(device: Device, value: Any) -> None:
        nonlocal is_checking
        if observer := observers[device]:
            observer(device, value)
        if is_checking:
            return
        if isinstance(device, Slm):
            shown[bench.slms.index(device)] = value.copy()
            return
        monitor.count_reading()
        is_dark = is_blocked_by_hand if bench.shutter is None else bench.shutter.blocking
        if not is_dark:
            is_checking = True
            if monitor.check_if_due() and shown:
                bench.send(shown)
            is_checking = False

    def observe_request(request: Request) -> None:
        nonlocal is_blocked_by_hand
        if request_observer:
            request_observer(request)
        if isinstance(request, BlockBeam):
            is_blocked_by_hand = request.blocked

    bench.observer = observe_request
    for device in observers:
        device.observer = observe
    try:
        yield
    finally:
        bench.observer = request_observer
        for device, observer in observers.items():
            device.observer = observer

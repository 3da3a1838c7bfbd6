"""The one way in which routines run, whether from a script, the command line or a window."""

import json
import logging
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, TypeVar

from labctl.bench import Bench
from labctl.core.desktop import kept_awake
from labctl.core.errors import Cancelled, InputError, InputsChanged
from labctl.core.text import now_text
from labctl.devices import Camera, Device, Shutter, Slm
from labctl.runs.context import RunContext
from labctl.runs.events import (
    BenchChanged,
    Event,
    FrameGrabbed,
    InputShown,
    Notice,
    PowerRead,
    RunStarted,
    ShutterMoved,
    Sink,
    SlmShown,
    events_of,
)
from labctl.runs.record import Record, to_json
from labctl.runs.writer import RecordWriter

BenchT = TypeVar("BenchT", bound=Bench | None)
ParamsT = TypeVar("ParamsT")
ResultT = TypeVar("ResultT")
Recording = AbstractContextManager[tuple[RunContext, list[Any]]]

_PLACES = ("path", "source", "record")
_log = logging.getLogger(__name__)


class Runner:
    """Runs routines, writing a record of each into the folder `records`.

    Each of the `sinks` is called with every event. Setting `cancel`, from any thread, stops the
    routine at its next step.
    """

    def __init__(
        self,
        records: Path | str,
        sinks: Sequence[Sink] = (),
        cancel: threading.Event | None = None,
    ) -> None:
        self.records = Path(records)
        self.sinks = list(sinks)
        self.cancel = cancel or threading.Event()
        # The records written so far, oldest first.
        self.written: list[Path] = []
        # More for each record's header. A workflow puts its spec here.
        self.job: dict[str, Any] = {}
        # What a job showed before it began. The next record keeps it, and each keeps the notices.
        self.preface: list[Event] = []

    def run(
        self,
        routine: Callable[[BenchT, ParamsT, RunContext], ResultT],
        bench: BenchT,
        params: ParamsT,
    ) -> ResultT:
        """Return the routine's result. If it raises, make the bench safe and raise the same."""
        with self.recording(routine, bench, params) as (run, results):
            results.append(routine(bench, params, run))
        return results[0]

    def recording(self, routine: Callable[..., Any], bench: Bench | None, params: Any) -> Recording:
        """As `run`, for work that stands in a `with` block. `routine` names it, and its events.

        It gives the run's context, and a list to which the block may add its result.
        """
        header: dict[str, Any] = {"parameters": params, **self.job}
        if bench is not None:
            header |= {"nature": bench.nature, "bench": bench.config, "devices": bench.snapshot()}
        kinds = list(dict.fromkeys([*events_of(routine), *map(type, self.preface)]))
        record = RecordWriter.new(self.records, routine.__name__, header, kinds)
        return self._recording(routine.__name__, bench, record, None)

    def resume(
        self,
        record: Path | str,
        routine: Callable[[BenchT, ParamsT, RunContext], ResultT],
        bench: BenchT,
        params: ParamsT,
    ) -> ResultT:
        """Run it again in an unfinished record. It finds its rows with `RunContext.earlier`."""
        before, kinds = Record(record), events_of(routine)
        before.check_resumable()
        # The table of the preface is carried over too, although no routine declares it.
        if InputShown.__name__ in before.row_counts and InputShown not in kinds:
            kinds.append(InputShown)
        header, name = before.header, before.header.get("bench", {}).get("name")
        if before.routine != routine.__name__:
            raise InputError(f"{record} cannot be resumed with a change of routine.")
        if changed := differences({"": header["parameters"]}, {"": json.loads(to_json(params))}):
            raise InputsChanged(
                f"{record} cannot be resumed with a change of parameters, model or images"
                f"{changed[0].replace('.', ': ', 1)}."
            )
        now = (None, None) if bench is None else (bench.nature, bench.config.name)
        if (header.get("nature"), name) != now:
            raise InputsChanged(f"{record} cannot be resumed with a change of bench.")
        earlier = {kind.__name__: before.rows(kind) for kind in kinds if kind.key}
        writer = RecordWriter(before.path, before.routine, header, kinds, before)
        with self._recording(routine.__name__, bench, writer, earlier) as (run, results):
            results.append(routine(bench, params, run))
        return results[0]

    @contextmanager
    def _recording(
        self,
        name: str,
        bench: Bench | None,
        record: RecordWriter,
        earlier: dict[str, list[dict[str, Any]]] | None,
    ) -> Iterator[tuple[RunContext, list[Any]]]:
        self.written.append(record.path)
        results: list[Any] = []
        run = RunContext(self.sinks, self.cancel, record.append, earlier)
        try:
            if earlier is not None:
                run.say(f"Resumed at {now_text()}.")
            else:
                for event in self.preface:
                    record.append(event)
            self.preface = [event for event in self.preface if isinstance(event, Notice)]
            run.display(RunStarted(name, record.path))
            # Whatever its driver, an SLM is usually a monitor, which Windows would blank.
            with kept_awake(screens=bench is not None), _watched(bench, run):
                yield run, results
        except BaseException as error:
            cancelled = isinstance(error, Cancelled | KeyboardInterrupt)
            try:
                if cancelled:
                    record.finish("cancelled", None)
                else:
                    record.finish("failed", traceback.format_exc())
            except Exception as second:  # The first error is the one that the user needs.
                _log.warning("The record could not be closed: %s", second)
            raise
        record.finish("completed", results[0] if results else None)


def differences(then: Mapping[str, Any], now: Mapping[str, Any]) -> list[str]:
    """The dotted names of the stored values that have changed.

    What was not stored cannot have changed, so a later labctl may describe its inputs more fully.
    """
    changed = []
    for key, value in then.items():
        if isinstance(now.get(key), Mapping) and isinstance(value, Mapping | None):
            changed += [f"{key}.{inner}" for inner in differences(value or {}, now[key])]
        # A model, images or a record are known by their content, wherever they now lie.
        elif value != now.get(key) and not (key in _PLACES and {"history", "identity"} & set(then)):
            changed.append(key)
    return changed


def device_update(bench: Bench, device: Device, value: Any) -> object:
    """What a display is told when a device has shown, read or moved something."""
    if isinstance(device, Slm):
        return SlmShown(bench.slms.index(device), value, id(bench))
    if isinstance(device, Shutter):
        return ShutterMoved(value, id(bench))
    return FrameGrabbed(value) if isinstance(device, Camera) else PowerRead(value)


def _seen(bench: Bench) -> list[Device]:
    """Displays follow the planes, and not the panels that they lie on."""
    return [*bench.slms, *(one for one in bench.devices.values() if not isinstance(one, Slm))]


@contextmanager
def _watched(bench: Bench | None, run: RunContext) -> Iterator[None]:
    """Pass on what the devices do, and leave them safe if the routine does not finish."""
    if bench is None:
        yield
        return
    observers = bench.observer, {device: device.observer for device in _seen(bench)}
    bench.observer = lambda request: run.emit(BenchChanged(request.instruction))
    for device in observers[1]:
        device.observer = lambda device, value: run.display(device_update(bench, device, value))
    try:
        yield
    except BaseException:
        bench.make_safe()
        raise
    finally:
        bench.observer = observers[0]
        for device, observer in observers[1].items():
            device.observer = observer

"""One program at a time for a bench file, and for each instrument whatever file names it."""

from contextlib import ExitStack
from pathlib import Path

from labctl.bench.config import BenchConfig
from labctl.core import locks
from labctl.devices import DeviceBusy

# The keys by which a table tells one instrument from another.
ADDRESSES = (
    "screen",
    "x_display",
    "preselect",
    "serial",
    "resource",
    "port",
    "instrument",
    "device",
    "arguments",
)


class Claims:
    def __init__(self, config: BenchConfig, path: Path | None) -> None:
        self._held: ExitStack | None = None
        self._wanted = {str(path.resolve()): "bench"} if path else {}
        # Each set of emulators has the same serial numbers, and a link of its own.
        link = config.operator and config.operator.options.get("link")
        for _, name, table in config.devices():
            address = {key: table.options[key] for key in ADDRESSES if key in table.options}
            if address:
                self._wanted.setdefault(f"{table.driver} {address} {link}", name)

    def take(self) -> None:
        """All or none."""
        if self._held is not None:
            return
        with ExitStack() as held:
            for key, name in self._wanted.items():
                lock = locks.take_named(key)
                if lock is None:
                    remedy = "Stop that command or script, or disconnect in labctl's window."
                    raise DeviceBusy(name, "it is in use by another labctl program", remedy)
                held.callback(lock.release)
            self._held = held.pop_all()

    def release(self) -> None:
        held, self._held = self._held, None
        if held is not None:
            held.close()

"""A record on a network share grows on the local disk, and reaches the share in whole copies.

HDF5's SWMR needs writes to arrive in their order, which a share does not promise.
"""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from labctl.core import files
from labctl.core.errors import LabctlError

_LEAST_INTERVAL_S = 2.0
# The wait after a copy, in multiples of the time that it took.
_WAIT_PER_COPY = 20


class Spool:
    """The local file at `path` stands in for `record`."""

    def __init__(self, record: Path) -> None:
        handle, name = tempfile.mkstemp(prefix=f"labctl-{record.stem}-", suffix=record.suffix)
        os.close(handle)
        self.path, self._record, self._due_s = Path(name), record, 0.0
        shutil.copyfile(record, self.path)

    def copy_if_due(self) -> None:
        """Call it between rows. If the share is away, a later copy makes up for this one."""
        if (started_s := time.monotonic()) < self._due_s:
            return
        with suppress(OSError, files.TargetHeld):
            self._copy()
        took_s = time.monotonic() - started_s
        self._due_s = time.monotonic() + max(_LEAST_INTERVAL_S, _WAIT_PER_COPY * took_s)

    def hand_over(self) -> None:
        """Make the last copy. The local file goes only once that has arrived."""
        try:
            self._copy()
        except (OSError, files.TargetHeld) as error:
            raise LabctlError(
                f"{self._record} cannot be written: its network share is away or full, or another "
                f"program has it open. The whole record is kept as {self.path}. Copy it there."
            ) from error
        files.discard(self.path)

    def _copy(self) -> None:
        with files.replacing(self._record, keep=False) as scratch:
            shutil.copyfile(self.path, scratch)

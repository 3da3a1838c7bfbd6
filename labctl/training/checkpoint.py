"""A descent's state on disk, from which it goes on as if it had never stopped."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.core import destinations, files, stamped
from labctl.core.errors import InputError

_KIND, _VERSION = "checkpoint", 2

# All that a descent changes as it goes, by name. Each value is restored in place.
State = Mapping[str, Tensor | NDArray[Any] | list[NDArray[Any]] | np.random.Generator]


@dataclass(frozen=True)
class Checkpoint:
    """The file in which one job keeps its state."""

    path: Path
    # What the run depends on, by name. The values must survive JSON.
    job: dict[str, Any]

    def check(self) -> None:
        """Refuse a file that is in the way, or another job's."""
        destinations.check_output_file(self.path, replaces=_KIND)
        if not self._is_written():
            return
        with stamped.reading(self.path, _KIND, _VERSION) as file:
            theirs = json.loads(file.attrs["job"])
        if other := [key for key, value in self.job.items() if theirs.get(key) != value]:
            raise InputError(
                f"{self.path} is from a training with other {', '.join(other)}. "
                "Repeat that one's options, or name another checkpoint."
            )

    def save(self, state: State, steps_done: int) -> None:
        """Replace the file or, while another program holds it, a spare one beside it."""
        try:
            self._write(state, steps_done)
        except files.TargetHeld as held:
            is_news = not self._spare.exists()
            with suppress(OSError):
                held.kept = held.kept and held.kept.replace(self._spare)
            if is_news:
                files.warn(f"{held} The training goes on.")
        else:
            files.discard(self._spare)

    def restore(self, state: State) -> int:
        """Fill `state`, and return the steps done. They are 0 if nothing has been saved yet."""
        if not self._is_written():
            return 0
        with stamped.reading(self._newest(), _KIND, _VERSION) as file:
            for name, value in state.items():
                if isinstance(value, np.random.Generator):
                    value.bit_generator.state = json.loads(file.attrs[name])
                elif isinstance(value, Tensor):
                    value.copy_(torch.from_numpy(file[name][()]))
                else:
                    value[:] = file[name][()]
            return int(file.attrs["steps_done"])

    @property
    def _spare(self) -> Path:
        return self.path.with_name(f"{self.path.name}.spare")

    def _newest(self) -> Path:
        """The spare, if it is this job's and is further on."""
        with suppress(InputError), stamped.reading(self._spare, _KIND, _VERSION) as spare:
            with stamped.reading(self.path, _KIND, _VERSION) as own:
                job, steps_done = own.attrs["job"], own.attrs["steps_done"]
            if spare.attrs["job"] == job and spare.attrs["steps_done"] > steps_done:
                return self._spare
        return self.path

    def _write(self, state: State, steps_done: int) -> None:
        with stamped.writing(self.path, _KIND, _VERSION) as file:
            file.attrs.update(job=json.dumps(self.job), steps_done=steps_done)
            for name, value in state.items():
                if isinstance(value, np.random.Generator):
                    file.attrs[name] = json.dumps(value.bit_generator.state)
                else:
                    file[name] = value.cpu().numpy() if isinstance(value, Tensor) else value

    def _is_written(self) -> bool:
        return self.path.exists() and self.path.stat().st_size > 0

"""A descent's state on disk, from which it goes on as if it had never stopped."""

import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from labctl.core import destinations, files, stamped
from labctl.core.text import change_to
from labctl.runs.record import to_json
from labctl.runs.work import Part

_KIND, _VERSION = "checkpoint", 2

# All that a descent changes as it goes, by name. Each value is restored in place.
State = Mapping[str, Tensor | NDArray[Any] | list[NDArray[Any]] | np.random.Generator]


class Checkpoint(Part):
    """The steps taken so far: a part whose one file holds the arrays too."""

    def check(self) -> None:
        """Refuse a file of another kind that is in the way."""
        destinations.check_output_file(self.path, replaces=_KIND)

    def save(self, state: State, steps_done: int) -> None:
        """While another program holds the file, it keeps an earlier step and the work goes on."""
        try:
            with stamped.writing(self.path, _KIND, _VERSION, keep=False) as file:
                file.attrs.update(job=to_json(self.made_from), steps_done=steps_done)
                for name, value in state.items():
                    if isinstance(value, np.random.Generator):
                        file.attrs[name] = json.dumps(value.bit_generator.state)
                    else:
                        file[name] = value.cpu().numpy() if isinstance(value, Tensor) else value
        except files.TargetHeld:
            files.warn(f"{self.path} is held by another program, so this step is not saved in it.")

    def restore(self, state: State, say: Callable[[str], None]) -> int:
        """Fill `state`, and return the steps done. They are 0 unless this very job was saved."""
        if (kept := self.kept()) is None:
            if self.path.is_file() and self.path.stat().st_size:
                changes = self.changes()
                cause = f"of {change_to(changes)}" if changes else f"{self.path} is damaged"
                say(f"The training starts afresh, because {cause}.")
                with files.keeping_earlier([], say):
                    files.set_aside(self.path)
            return 0
        with stamped.reading(self.path, _KIND, _VERSION) as file:
            for name, value in state.items():
                if isinstance(value, np.random.Generator):
                    value.bit_generator.state = json.loads(file.attrs[name])
                elif isinstance(value, Tensor):
                    value.copy_(torch.from_numpy(file[name][()]))
                else:
                    value[:] = file[name][()]
        return kept.values["steps_done"]

    def _read(self) -> dict[str, Any]:
        with stamped.reading(self.path, _KIND, _VERSION) as file:
            made_from, steps_done = json.loads(file.attrs["job"]), int(file.attrs["steps_done"])
        return {"made_from": made_from, "steps_done": steps_done}

"""Misbehaviour that can be switched on."""

import math
import threading


class Faults:
    def __init__(self, *names: str) -> None:
        self._left: dict[str, float] = dict.fromkeys(names, 0)
        self._lock = threading.Lock()
        # How often each has come into play.
        self.struck = dict.fromkeys(names, 0)

    def inject(self, name: str, times: float = math.inf) -> None:
        """Make the fault strike at its next `times` chances; by default, until it is cleared."""
        if name not in self._left:
            raise ValueError(f"the faults are {', '.join(self._left)}; there is no '{name}'")
        with self._lock:
            self._left[name] = times

    def clear(self) -> None:
        with self._lock:
            self._left = dict.fromkeys(self._left, 0)

    def strikes(self, name: str) -> bool:
        with self._lock:
            if self._left[name] < 1:
                return False
            self._left[name] -= 1
            self.struck[name] += 1
            return True

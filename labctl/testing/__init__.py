"""What every driver must do, as pytest classes. Importing this needs pytest.

Subclass a role's contract as `Test…`, and give it a `device` fixture that returns the device
unopened. `python -m labctl.testing BENCH_FILE` does that for each device of a bench.
"""

import pytest

pytest.register_assert_rewrite("labctl.testing.contracts")

from labctl.testing.contracts import (  # noqa: E402 - pytest must hear of the module first
    CameraContract,
    MeterContract,
    MountContract,
    ShutterContract,
    SlmContract,
)

__all__ = ["CameraContract", "MeterContract", "MountContract", "ShutterContract", "SlmContract"]

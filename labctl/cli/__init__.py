"""The `labctl` command: the one place that joins all the packages.

Commands import PyTorch and Qt only when they run, so that `--help` answers at once.
"""

from labctl.cli.app import main

__all__ = ["main"]
